use std::time::Duration;

use grump::{AllowAll, Sessions};

use super::*;

#[tokio::test]
async fn a_run_outlives_its_request_and_what_was_missed_is_told_once() {
    let (bank, model) = (Bank::new(0), calling("pay").text("Paid."));
    let site = Site::of(bank.agent(&model).approver(AllowAll)).await;
    drop(site.say("ann", "c", "Pay.").await);
    bank.until_begun().await;
    // The server learns that a client has left when it next reads from it.
    site.get("ann", "/api/chat/c").await;
    bank.permits.add_permits(1);
    until(|| model.remaining() == 0).await;
    assert_eq!(text(site.get("ann", "/api/chat/c/stream").await).await, "Paid.");
    assert_eq!(site.get("ann", "/api/chat/c/stream").await.status(), 204);
    assert_eq!(bank.paid(), ["9"]);
}

#[tokio::test]
async fn stop_ends_a_read_at_once_and_lets_a_write_finish() {
    for (tool, paid) in [("wait", 0), ("pay", 1)] {
        let (bank, model) = (Bank::new(0), calling(tool).text("Never."));
        let site = Site::of(bank.agent(&model).approver(AllowAll)).await;
        let response = site.say("ann", "c", "Go.").await;
        until(|| model.remaining() == 1 && bank.begun.load(Ordering::SeqCst) == paid).await;
        let stop = async |user| site.post(user, "/api/chat/c/stop", json!({})).await.text().await.unwrap();
        assert_eq!([stop("bob").await, stop("ann").await], [r#"{"stopped":false}"#, r#"{"stopped":true}"#]);
        bank.permits.add_permits(paid);
        assert!(chunks(response).await.contains(&json!({"type": "abort"})));
        assert_eq!((bank.paid().len(), model.remaining()), (paid, 1));
    }
}

#[tokio::test]
async fn a_message_during_a_run_is_answered_after_its_tools() {
    let (bank, model) = (Bank::new(0), calling("pay").text("Both are noted."));
    let site = Site::of(bank.agent(&model).approver(AllowAll)).await;
    let first = site.say("ann", "c", "Pay.").await;
    bank.until_begun().await;
    let release = async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        bank.permits.add_permits(1);
    };
    let (second, ()) = tokio::join!(site.say("ann", "c", "And hurry."), release);
    let second = chunks(second).await;
    assert_eq!(field(&chunks(first).await, "tool-output-available", "output"), "Paid.");
    assert_eq!(field(&second, "start", "messageId") + &field(&second, "text-delta", "delta"), "reply-2Both are noted.");
}

#[tokio::test]
async fn shutting_down_finishes_a_write_and_the_next_start_does_the_rest() {
    let (bank, model) = (Bank::new(0), calling("pay").call("wait", json!({"text": ""})).text("Paid."));
    let site = Site::of(bank.agent(&model).approver(AllowAll)).await;
    let response = site.say("ann", "c", "Pay.").await;
    bank.until_begun().await;
    let meanwhile = async {
        assert_eq!(site.say("bob", "c", "Hello.").await.status(), 503);
        bank.permits.add_permits(1);
    };
    tokio::join!(site.web.shutdown(Duration::ZERO), meanwhile);
    assert!(field(&chunks(response).await, "error", "errorText").contains("restarting"));

    bank.permits.add_permits(1);
    let _other_agent = Site::of(bank.agent(&calling("pay")).approver(AllowAll).name("sales")).await;
    let next = Site::of(bank.agent(&model).approver(AllowAll)).await;
    until(|| model.remaining() == 0).await;
    assert_eq!(text(next.get("ann", "/api/chat/c/stream").await).await, "Paid.");
    assert_eq!(bank.paid(), ["9"]);
}

#[tokio::test]
async fn a_run_with_state_never_resumes_without_it() {
    for restores in [true, false] {
        let (bank, model) = (Bank::new(9), calling("pay").text("Paid."));
        let restore = |web: WebBuilder| if restores { web.restore_state(async |_| Some(" in silver")) } else { web };
        let site = Site::with(bank.agent(&model), restore).await;
        chunks(site.say("rich", "c", "Pay.").await).await;
        let request = Sessions::new(bank.store.clone()).waiting().await.unwrap().remove(0).pending.remove(0);
        site.web.decide(&request, Decision::Edit(json!({"text": "5"}))).await.unwrap();
        assert_eq!(text(site.get("rich", "/api/chat/c/stream").await).await, "Paid.");
        assert_eq!(bank.paid(), [if restores { "5 in silver" } else { "5 in gold" }]);
    }
}

#[tokio::test]
async fn only_the_last_of_several_messages_is_answered_and_stop_clears_the_line() {
    for stops in [false, true] {
        let (bank, model) = (Bank::new(0), calling("pay").text("Very well."));
        let site = Site::of(bank.agent(&model).approver(AllowAll)).await;
        let _first = site.say("ann", "c", "Pay.").await;
        bank.until_begun().await;
        let pause = |millis| tokio::time::sleep(Duration::from_millis(millis));
        let third = async {
            pause(300).await;
            text(site.say("ann", "c", "No, wait.").await).await
        };
        let release = async {
            pause(800).await;
            if stops {
                site.post("ann", "/api/chat/c/stop", json!({})).await;
            }
            bank.permits.add_permits(1);
        };
        let (second, third, ()) = tokio::join!(site.say("ann", "c", "Pay again."), third, release);
        assert_eq!([text(second).await, third], ["", if stops { "" } else { "Very well." }]);
        assert_eq!(Sessions::new(bank.store.clone()).get("ann/c").await.unwrap().prompts.len(), 3);
    }
}

#[tokio::test]
async fn a_message_that_is_refused_does_not_end_the_answer_under_way() {
    let (bank, model) = (Bank::new(0), calling("pay").text("Paid."));
    let site = Site::with(bank.agent(&model).approver(AllowAll), |web| web.max_open_runs(1)).await;
    let first = site.say("ann", "c", "Pay.").await;
    bank.until_begun().await;
    assert_eq!(site.say("ann", "c", "And hurry.").await.status(), 429);
    bank.permits.add_permits(1);
    assert_eq!(text(first).await, "Paid.");
}

#[tokio::test]
async fn a_message_that_was_rewound_is_new_when_it_is_sent_again() {
    let (bank, model) = (Bank::new(0), ScriptedProvider::new().text("One.").text("Two.").text("Three."));
    let site = Site::of(bank.agent(&model)).await;
    for message in ["first", "second"] {
        text(site.say("ann", "c", message).await).await;
    }
    let sessions = grump::Sessions::new(bank.store.clone());
    let id = grump::SessionStore::list(&bank.store).await.unwrap().remove(0).id;
    while let Err(grump::SessionError::Busy(_)) = sessions.rewind(&id, None).await {
        tokio::task::yield_now().await;
    }
    assert_eq!(text(site.say("ann", "c", "first").await).await, "One.");
    assert_eq!(text(site.say("ann", "c", "second").await).await, "Three.");
}
