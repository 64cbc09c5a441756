//! `grump sessions`.

mod attach;
pub mod rewind;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use grump::testing::{Cassette, CassetteMode};
use grump::{ApprovalRequest, CancelToken, Decision, Session, SessionError, SessionQuery, Sessions};
use serde_json::{Value, json};

use super::session_id;
use crate::home::Home;
use crate::interrupt::unless_cancelled;
use crate::status::{Status, UsageError};
use crate::terminal::events::advise_resuming;
use crate::terminal::{output, transcript};

#[derive(clap::Args)]
pub struct SessionsCommand {
    #[command(subcommand)]
    action: Action,
    /// Print one JSON value a line
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the sessions, the latest first
    List {
        /// Only those with a call that waits for a decision or a result
        #[arg(long)]
        waiting: bool,
        /// Only those that have been answered and not yet resumed
        #[arg(long, conflicts_with = "waiting")]
        ready: bool,
        /// Only this many, by the start or end of their latest run
        #[arg(long, value_name = "N", conflicts_with_all = ["waiting", "ready"])]
        limit: Option<usize>,
    },
    /// Show a session's conversation, and the calls that wait
    Show(Id),
    /// Follow a run that another process is driving, and exit as it does. Ctrl-C leaves it running
    Attach(Id),
    /// Allow calls that wait. They run when the session is resumed
    Approve {
        #[command(flatten)]
        calls: Calls,
        /// Run one call with this JSON object as its arguments, in place of the model's
        #[arg(long, value_name = "JSON", value_parser = json_value)]
        arguments: Option<Value>,
    },
    /// Refuse calls that wait
    Deny {
        #[command(flatten)]
        calls: Calls,
        /// What the model is told
        #[arg(long, value_name = "TEXT", default_value = "the user said no")]
        reason: String,
    },
    /// Start a new session from the history of another, and print its id
    Fork {
        #[command(flatten)]
        from: Id,
        /// The new session's id. By default one is made up
        #[arg(value_parser = session_id)]
        new: Option<String>,
    },
    /// Take the conversation, the files and the memories back to before a prompt
    Rewind(rewind::RewindCommand),
    /// Print a session's whole journal, as JSON lines
    Export(Id),
    /// Write a session as a cassette, with secrets masked. `run --cassette DIR` with the same prompt and flags replays it
    Record {
        #[command(flatten)]
        id: Id,
        /// The cassette's folder
        dir: PathBuf,
        /// Mask this too, such as a name or an address. It can be repeated
        #[arg(long, value_name = "TEXT")]
        secret: Vec<String>,
    },
    /// Erase a session. What was remembered from it stays
    Delete(Id),
}

#[derive(clap::Args)]
struct Id {
    /// The session's id
    #[arg(value_parser = session_id)]
    session: String,
}

#[derive(clap::Args)]
struct Calls {
    #[command(flatten)]
    id: Id,
    /// One call's id, as `show` gives it. By default, all that wait
    call: Option<String>,
}

impl SessionsCommand {
    pub async fn execute(self, cancel: &CancelToken) -> Result<Status> {
        unless_cancelled(cancel, self.act()).await?
    }

    async fn act(self) -> Result<Status> {
        let sessions = Sessions::new(Home::open()?.sessions().await?);
        let json = self.json;
        match self.action {
            Action::Attach(Id { session }) => return attach::attach(&sessions, &session, json).await,
            Action::List { waiting: true, .. } => show_rows(&sessions.waiting().await?, json)?,
            Action::List { ready: true, .. } => show_rows(&sessions.ready().await?, json)?,
            Action::List { limit, .. } => return list(&sessions, limit, json).await,
            Action::Show(Id { session }) => show(&sessions, &session, json).await?,
            Action::Approve { calls, arguments } => {
                decide(&sessions, calls, arguments.map_or(Decision::Allow, Decision::Edit), json).await?;
            }
            Action::Deny { calls, reason } => decide(&sessions, calls, Decision::deny(reason), json).await?,
            Action::Fork { from, new } => {
                let id = sessions.fork(&from.session, new.as_deref()).await?;
                if json { output::json(&json!({"session": id, "from": from.session}))? } else { output::row(id)? }
            }
            Action::Rewind(command) => _ = command.execute(json).await?,
            Action::Export(Id { session }) => return export(&sessions, &session).await,
            Action::Record { id, dir, secret } => record(&sessions, &id.session, dir, secret, json).await?,
            Action::Delete(Id { session }) => {
                sessions.delete(&session).await?;
                if json {
                    output::json(&json!({"deleted": session}))?;
                } else {
                    output::row(format_args!("Deleted {session}."))?;
                }
            }
        }
        Ok(Status::Completed)
    }
}

fn json_value(text: &str) -> Result<Value, serde_json::Error> {
    serde_json::from_str(text)
}

fn show_rows(sessions: &[Session], json: bool) -> Result<()> {
    for session in sessions {
        if json { output::json(session)? } else { transcript::show_row(session)? }
    }
    Ok(())
}

/// One session that cannot be read does not hide the others.
async fn list(sessions: &Sessions, limit: Option<usize>, json: bool) -> Result<Status> {
    let ids = match limit {
        Some(limit) => {
            let page = sessions.page(&SessionQuery::default().limit(limit)).await?;
            page.into_iter().map(|session| session.id).collect()
        }
        None => sessions.ids().await?,
    };
    let mut status = Status::Completed;
    for id in ids {
        match sessions.get(&id).await {
            Ok(session) => show_rows(&[session], json)?,
            // It was deleted meanwhile.
            Err(SessionError::NotFound(_)) => {}
            Err(error) => {
                output::error(format_args!("{id}: {error}"));
                status = Status::Failed;
            }
        }
    }
    Ok(status)
}

/// An entry that is damaged is named, and hides no other.
async fn export(sessions: &Sessions, id: &str) -> Result<Status> {
    let mut status = Status::Completed;
    for (line, number) in sessions.rescue(id).await?.into_iter().zip(1..) {
        match line {
            Ok(line) => output::json(&serde_json::from_str::<&serde_json::value::RawValue>(&line)?)?,
            Err(SessionError::Damaged(cause)) => {
                output::error(format_args!("entry {number} is damaged, and is left out: {cause}"));
                status = Status::Failed;
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(status)
}

async fn record(sessions: &Sessions, id: &str, folder: PathBuf, secrets: Vec<String>, json: bool) -> Result<()> {
    let mut cassette = Cassette::new(&folder, CassetteMode::Record);
    for secret in secrets {
        cassette = cassette.secret(secret);
    }
    // A session of this command has its workspace as its project.
    if let Some(workspace) = sessions.get(id).await?.scope.project.filter(|name| Path::new(name).is_absolute()) {
        cassette = cassette.workspace(workspace);
    }
    cassette.record_session(sessions, id).await?;
    if json {
        output::json(&json!({"session": id, "cassette": folder}))?;
    } else {
        output::row(format_args!("Recorded {id} in {}. Read it before you commit it.", folder.display()))?;
    }
    Ok(())
}

async fn show(sessions: &Sessions, id: &str, json: bool) -> Result<()> {
    let session = sessions.get(id).await?;
    if !json {
        return transcript::show(&session);
    }
    let mut value: Value = serde_json::to_value(&session)?;
    value["messages"] = serde_json::to_value(&session.messages)?;
    output::json(&value)
}

async fn decide(sessions: &Sessions, Calls { id, call }: Calls, decision: Decision, json: bool) -> Result<()> {
    let session = sessions.get(&id.session).await?;
    let pending = &session.pending;
    if pending.is_empty() {
        bail!("nothing waits for a decision in the session {:?}", id.session);
    }
    let chosen: Vec<_> =
        pending.iter().filter(|request| call.as_ref().is_none_or(|id| *id == request.call_id)).collect();
    if let Some(call) = call.filter(|_| chosen.len() != 1) {
        // A sub-agent's call may have the id of another's, and is then named through its own session.
        let known: Vec<_> =
            pending.iter().map(|request| format!("{:?} in {:?}", request.call_id, request.session)).collect();
        return Err(UsageError(format!("{call:?} does not name one call; these wait: {}", known.join(", "))).into());
    }
    if matches!(decision, Decision::Edit(_)) && chosen.len() > 1 {
        return Err(UsageError("several calls wait, and --arguments is for one; name it".to_owned()).into());
    }
    let verb = if matches!(decision, Decision::Deny(_)) { "Denied" } else { "Approved" };
    for request in &chosen {
        sessions.decide(request, decision.clone()).await?;
        let ApprovalRequest { session, call_id, tool, .. } = request;
        if json {
            output::json(&json!({"session": session, "call_id": call_id, "tool": tool, "decision": decision}))?;
        } else {
            output::row(format_args!("{verb} {tool}, call {call_id}."))?;
        }
    }
    match pending.len() - chosen.len() {
        // A goal's session, which its daemon goes on with.
        0 if session.scope.session.is_some() => {}
        0 => advise_resuming(&id.session),
        left => output::note(format_args!("Still waiting: {left}.")),
    }
    Ok(())
}
