//! The sweeps pass a sound agent, and each of their checks can fail.

use std::sync::atomic::{AtomicUsize, Ordering};

use grump::memory::{InMemorySessions, SqliteSessions};
use grump::testing::{SweepError, crash_sweep, fault_sweep};
use grump::*;
use serde_json::json;

use crate::recorded_sessions::Shop;

fn refunds() -> ScriptedProvider {
    let model = ScriptedProvider::new().call("status", json!({"id": 7}));
    model.calls([("refund", json!({"id": 7})), ("refund", json!({"id": 8}))]).text("Done.")
}

fn run(model: ScriptedProvider, store: impl SessionStore + 'static) -> Run {
    Shop::default().agent(model).approver(AllowAll).sessions(store).build().unwrap().run("Refund them.")
}

#[tokio::test]
async fn a_sound_agent_passes_both_on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteSessions::open(folder.path().join("sessions.db")).await.unwrap();
    let crashes = crash_sweep(async || Ok(run(refunds(), store.clone()))).await.unwrap();
    assert_eq!((crashes.trials, crashes.unanswered, crashes.writes), (2 * 12, 0, 2));
    let faults = fault_sweep(async || Ok(run(refunds(), store.clone()))).await.unwrap();
    assert_eq!((faults.trials, faults.unanswered), (3 * 9, 0));
}

#[tokio::test]
async fn a_run_that_pauses_is_refused() {
    let swept = crash_sweep(async || Ok(run(refunds(), InMemorySessions::new()).approver(Decision::Defer))).await;
    assert!(matches!(swept, Err(SweepError::Pauses)));
}

#[tokio::test]
async fn a_sub_agents_entries_are_swept_too() {
    let report = crash_sweep(async || {
        let clerk = Shop::default().agent(refunds()).build()?;
        let model = ScriptedProvider::new().call("clerk", json!({"task": "Refund them."})).text("Done.");
        let agent = Agent::builder(model).agent_tool("clerk", "Refunds.", clerk).approver(AllowAll);
        Ok(agent.sessions(InMemorySessions::new()).build()?.run("Go."))
    });
    assert!(report.await.unwrap().trials > 2 * 12);
}

#[tokio::test]
async fn a_model_that_repeats_an_interrupted_write_fails_it() {
    let insists = |request: &Request| {
        let has_worked = request.messages.last().unwrap().tool_results().any(|result| !result.is_error);
        let again = Response::new([ToolCall::new("", "refund", r#"{"id": 7}"#)], StopReason::ToolCalls);
        Ok(if has_worked { Response::from_text("Done.") } else { again })
    };
    let swept = crash_sweep(async || Ok(run(ScriptedProvider::new().always(insists), InMemorySessions::new()))).await;
    let error = swept.unwrap_err();
    assert!(matches!(error, SweepError::RanTwice { .. }));
    assert_eq!(error.to_string(), r#"after a crash just before journal entry 5, refund ran again with {"id":7}"#);
}

/// Acknowledges each entry at once, and saves them only when a run ends well.
#[derive(Clone, Default)]
struct Buffering(InMemorySessions);

struct Buffer(Box<dyn Claim>, Vec<Entry>);

#[async_trait]
impl Claim for Buffer {
    async fn append(&mut self, entry: &Entry) -> Result<(), SessionError> {
        self.1.push(entry.clone());
        if entry.status() == Some(SessionStatus::Ended(Outcome::Completed)) {
            for entry in self.1.drain(..) {
                self.0.append(&entry).await?;
            }
        }
        Ok(())
    }
}

#[async_trait]
impl SessionStore for Buffering {
    async fn load(&self, session: &str) -> Result<Vec<Entry>, SessionError> {
        self.0.load(session).await
    }

    async fn claim(&self, session: &str) -> Result<Box<dyn Claim>, SessionError> {
        Ok(Box::new(Buffer(self.0.claim(session).await?, Vec::new())))
    }

    async fn is_claimed(&self, session: &str) -> Result<bool, SessionError> {
        self.0.is_claimed(session).await
    }

    async fn list(&self) -> Result<Vec<ListedSession>, SessionError> {
        self.0.list().await
    }

    async fn delete(&self, session: &str) -> Result<(), SessionError> {
        self.0.delete(session).await
    }
}

#[tokio::test]
async fn a_store_that_loses_entries_or_none_at_all_fails_both() {
    let lossy = async || Ok(run(refunds(), Buffering::default()));
    assert!(matches!(crash_sweep(lossy).await, Err(SweepError::Lost { entry: 1, .. })));
    assert!(matches!(fault_sweep(lossy).await, Err(SweepError::Lost { entry: 1, .. })));
    let unstored = async || Ok(Shop::default().agent(refunds()).build()?.run("Go."));
    assert!(matches!(crash_sweep(unstored).await, Err(SweepError::NoStore)));
}

/// Takes a lock before each model call, and frees it only after a reply.
#[derive(Default)]
struct Locking(AtomicUsize);

#[async_trait]
impl Hook for Locking {
    async fn before_model(&self, _: &mut Request, _: &HookContext) -> Result<(), HookError> {
        if self.0.swap(1, Ordering::SeqCst) == 1 { Err("still locked".into()) } else { Ok(()) }
    }

    async fn after_model(&self, _: &mut Response, _: &HookContext) -> Result<(), HookError> {
        self.0.store(0, Ordering::SeqCst);
        Ok(())
    }
}

#[tokio::test]
async fn a_hook_that_cannot_go_on_after_a_fault_fails_it() {
    let swept = fault_sweep(async || {
        let agent = Shop::default().agent(refunds()).hook(Locking::default()).sessions(InMemorySessions::new());
        Ok(agent.build()?.run("Go."))
    });
    let error = swept.await.unwrap_err().to_string();
    assert!(error.starts_with("with status 401 in model call 1") && error.contains("still locked"), "{error}");
}
