//! `grump sessions attach`.

use std::time::Duration;

use anyhow::Result;
use grump::{Event, Outcome, RunReport, SessionStatus, Sessions};
use serde_json::json;

use crate::status::Status;
use crate::terminal::events::{EventPrinter, advise_resuming, report_failed_start};
use crate::terminal::output;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const KILLED: &str = "the run was killed before it ended";

/// Shows the session's latest run from its start to its end.
pub async fn attach(sessions: &Sessions, id: &str, json: bool) -> Result<Status> {
    let mut printer = EventPrinter::new(json);
    let ending = follow(sessions, id, json, &mut printer).await;
    let Some(report) = ending.inspect_err(|error| report_failed_start(error, Some(id), json))? else {
        drop(printer);
        if let SessionStatus::Ended(outcome) = sessions.get(id).await?.status {
            // A rewind has taken the ending back.
            if json {
                output::json(&json!({"type": "finished", "outcome": outcome, "session": id, "text": ""}))?;
            }
            return Ok(outcome.into());
        }
        if json {
            let (outcome, error) = (Outcome::Failed, json!({"kind": "killed", "message": KILLED}));
            output::json(&json!({"type": "finished", "outcome": outcome, "session": id, "text": "", "error": error}))?;
        }
        output::error(KILLED);
        advise_resuming(id);
        return Ok(Status::Failed);
    };
    let status = report.outcome.into();
    printer.show(&Event::Finished(report))?;
    Ok(status)
}

/// Shows all but the ending, which it gives back. A run that was killed has none.
async fn follow(
    sessions: &Sessions,
    id: &str,
    json: bool,
    printer: &mut EventPrinter,
) -> Result<Option<Box<RunReport>>> {
    let mut follower = sessions.follow(id);
    let mut events = follower.poll().await?.unwrap_or_default();
    // A run that holds the session may have written nothing yet.
    let is_over = !events.is_empty() && matches!(sessions.get(id).await?.status, SessionStatus::Ended(_));
    if is_over {
        events.extend(follower.poll().await?.unwrap_or_default());
    }
    let mut endings = events.iter().enumerate().rev().filter(|(_, event)| matches!(event, Event::Finished(_)));
    let start = endings.nth(is_over.into()).map_or(0, |(position, _)| position + 1);
    let earlier = events.drain(..start).next_back();
    if json {
        output::json(&json!({"type": "started", "session": id}))?;
    }

    let ending = 'following: loop {
        for event in events {
            match event {
                Event::Finished(_) => break 'following Some(event),
                event => printer.show(&event)?,
            }
        }
        tokio::time::sleep(POLL_INTERVAL).await;
        match follower.poll().await? {
            Some(more) => events = more,
            // A run that found nothing to do leaves the ending of the one before.
            None if matches!(sessions.get(id).await?.status, SessionStatus::Ended(_)) => break earlier,
            None => break None,
        }
    };
    let Some(Event::Finished(mut report)) = ending else { return Ok(None) };
    if report.outcome == Outcome::Paused {
        // This has the calls of sub-agents, and not those that were decided since.
        let session = sessions.get(id).await?;
        report.pending = session.pending;
        report.awaited = session.awaited;
    }
    Ok(Some(report))
}
