//! A file holds only what its request adds.

use std::fs;
use std::sync::Arc;

use tempfile::tempdir;

use crate::*;

/// Request `step` of a conversation, whose tools change at every step if they `vary`.
fn request(step: usize, topic: &str, vary: bool) -> Request {
    let message =
        |at: usize| Message::new([Role::User, Role::Assistant][at % 2], [format!("{topic} {at}. ").repeat(100)]);
    let tool = ToolSpec::new(format!("tool_{}", if vary { step } else { 0 }), "Does.", serde_json::json!({}));
    Request::from_messages((0..2 * step + 1).map(message).map(Arc::new)).with_tools([tool])
}

fn size(folder: impl AsRef<Path>) -> u64 {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().metadata().unwrap().len()).sum()
}

#[tokio::test]
async fn size_follows_the_conversation_across_processes_and_changing_tools() {
    for vary in [false, true] {
        let mut sizes = Vec::new();
        for steps in [4, 20] {
            let folder = tempdir().unwrap();
            let lasting = recorder(&folder);
            for step in 0..steps {
                record(&if vary { lasting.clone() } else { recorder(&folder) }, &request(step, "a", vary), "ok").await;
            }
            sizes.push(size(&folder));
        }
        assert!(sizes[1] < 6 * sizes[0], "{sizes:?}");
    }
}

#[tokio::test]
async fn a_miss_is_explained_through_earlier_files_and_a_replay_needs_none() {
    let folder = tempdir().unwrap();
    let cassette = recorder(&folder);
    record(&cassette, &request(0, "a", true), "0").await;
    let first = only_file(&folder);
    for step in 1..4 {
        record(&cassette, &request(step, "a", true), &step.to_string()).await;
    }
    let mut changed = request(3, "a", true);
    Arc::make_mut(&mut changed.messages)[2] = Arc::new(Message::user("Other."));
    let error = play(&replayer(&folder), &changed).await.unwrap_err().to_string();
    assert!(error.contains("request.messages[2].parts[0].text") && error.contains("Other."), "{error}");

    fs::remove_file(first).unwrap();
    assert_eq!(play(&replayer(&folder), &request(3, "a", true)).await.unwrap(), "3");
    assert!(play(&replayer(&folder), &changed).await.unwrap_err().to_string().contains("missing or damaged"));
}

#[tokio::test]
async fn two_branches_recordings_share_no_file() {
    let (ours, theirs) = (tempdir().unwrap(), tempdir().unwrap());
    for step in 0..3 {
        record(&recorder(&ours), &request(step, "ours", false), "ours").await;
        record(&recorder(&theirs), &request(step, "theirs", false), "theirs").await;
    }
    for entry in fs::read_dir(&theirs).unwrap().map(Result::unwrap) {
        fs::hard_link(entry.path(), ours.path().join(entry.file_name())).unwrap();
    }
    for topic in ["ours", "theirs"] {
        assert_eq!(play(&replayer(&ours), &request(2, topic, false)).await.unwrap(), topic);
    }
}

#[tokio::test]
async fn a_reply_is_saved_once_and_plays_in_its_chunks_even_when_edited() {
    let (folder, request) = (tempdir().unwrap(), Request::new("Hi"));
    let done = |text: &str| Ok(StreamEvent::Done(Response::from_text(text)));
    events(recorder(&folder).wrap(Streams(claude(), vec![delta("Grü"), delta("ß dich"), done("Grüß dich")])), &request)
        .await;
    assert_eq!(saved(&folder).matches("dich").count(), 1);
    assert_eq!(events(replayer(&folder).player(claude()), &request).await[..2], [delta("Grü"), delta("ß dich")]);
    fs::write(only_file(&folder), saved(&folder).replace("dich", "euch alle")).unwrap();
    assert_eq!(events(replayer(&folder).player(claude()), &request).await[..2], [delta("Grü"), delta("ß euch alle")]);
}
