//! A turn's events on their way to one client.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use grump_core::{Event, Follower, SessionError};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
pub(super) const CUT_OFF: &str = "The answer was cut off. Reconnect to go on.";

/// Batches that end with [`Event::Finished`], or with why they broke off.
pub(super) type Batches = BoxStream<'static, Result<Vec<Event>, &'static str>>;

pub(super) struct Feed {
    /// Which of the session's prompts is being answered, from 1.
    pub(super) turn: usize,
    /// Whether it starts with what the client may have had before.
    pub(super) is_replay: bool,
    pub(super) batches: Batches,
}

/// What the journal has since the latest prompt.
pub(super) async fn latest_turn(follower: &mut Follower) -> Result<Vec<Event>, SessionError> {
    let mut events = follower.poll().await?.unwrap_or_default();
    let prompt = events.iter().rposition(|event| matches!(event, Event::UserMessage { .. }));
    Ok(events.split_off(prompt.map_or(0, |position| position + 1)))
}

/// The latest turn, from the journal, for as long as any process works on it.
pub(super) fn follow(mut follower: Follower) -> Batches {
    let batches = async_stream::stream! {
        let mut polled = latest_turn(&mut follower).await.map(Some);
        // A turn that pauses has several runs, and only the last one's ending is its own.
        let mut ending = None;
        while let Ok(Some(events)) = polled {
            let is_next_turn = |event: &Event| matches!(event, Event::UserMessage { .. });
            let has_ended = events.iter().any(is_next_turn);
            let mut batch = Vec::new();
            for event in events.into_iter().take_while(|event| !is_next_turn(event)) {
                match event {
                    Event::Finished(_) => ending = Some(event),
                    Event::ApprovalDecided { .. } | Event::Rewound { .. } => {}
                    event => {
                        ending = None;
                        batch.push(event);
                    }
                }
            }
            if batch.is_empty() && !has_ended {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
            yield Ok(batch);
            polled = if has_ended { Ok(None) } else { follower.poll().await };
        }
        yield ending.map(|ending| vec![ending]).ok_or(CUT_OFF);
    };
    batches.boxed()
}
