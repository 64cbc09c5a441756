//! Connects the approver's questions with the rest of what uses the terminal.

use std::collections::BTreeSet;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};

use grump::ApprovalRequest;
use grump::tools::terminal::{KeptRules, TerminalApprover, TerminalHost};
use grump::tools::{Project, Workspace};

use crate::home::Home;

/// A process has one terminal.
static SHARED: Mutex<Shared> = Mutex::new(Shared { listener: None, shown: BTreeSet::new() });

struct Shared {
    listener: Option<Sender<Notice>>,
    /// The ids of calls whose previews came with a question.
    shown: BTreeSet<String>,
}

/// What a question tells whoever reads the keys meanwhile.
pub enum Notice {
    /// It needs the terminal, and waits until this is dropped.
    Waiting(Sender<()>),
    /// The user typed something that was no answer.
    Typed(String),
    /// It is answered. The run waits until this is dropped, so that what was typed goes with its next step.
    Over(Sender<()>),
}

pub async fn kept_rules(home: &Home, project: &Project) -> KeptRules {
    KeptRules::of_project(project, home.path().join("allowed")).await
}

pub fn approver(workspace: &Workspace, rules: KeptRules) -> TerminalApprover {
    TerminalApprover::new().within(workspace).keeping(rules).sharing(Host)
}

/// Questions take turns with the caller until it drops the receiver.
pub fn listen() -> Receiver<Notice> {
    let (sender, receiver) = channel();
    shared().listener = Some(sender);
    receiver
}

/// Whether a question showed this call's preview. It says so once.
pub fn take_shown(call_id: &str) -> bool {
    shared().shown.remove(call_id)
}

fn shared() -> MutexGuard<'static, Shared> {
    SHARED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Says whether anyone listens.
fn tell(notice: Notice) -> bool {
    shared().listener.as_ref().is_some_and(|listener| listener.send(notice).is_ok())
}

fn tell_and_wait(notice: fn(Sender<()>) -> Notice) {
    let (waiting, released) = channel();
    tell(notice(waiting));
    // Nothing is ever sent: this ends when the sender is dropped.
    let _ = released.recv();
}

struct Host;

impl TerminalHost for Host {
    fn pause(&self) {
        tell_and_wait(Notice::Waiting);
    }

    fn resume(&self) {
        tell_and_wait(Notice::Over);
    }

    fn shown(&self, request: &ApprovalRequest) {
        shared().shown.insert(request.call_id.clone());
    }

    fn typed(&self, text: &str) -> bool {
        tell(Notice::Typed(text.to_owned()))
    }
}
