//! Runs an agent once for each point at which it could be cut off, and resumes it.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt;
use std::pin::pin;
use std::time::Duration;

use futures::future::{Either, select};
use grump_core::{AgentError, Entry, Outcome, Run, RunError, RunReport, SessionError, SessionStore};

use super::faults::FAULTS;
use super::watcher::{Mishap, Watcher};

type AnyError = Box<dyn Error + Send + Sync>;

/// A store may free a dropped claim a little later.
const CLAIM_WAIT: Duration = Duration::from_millis(20);
const MAX_CLAIM_WAITS: u32 = 250;

/// What a sweep that found nothing wrong has tried.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SweepReport {
    /// How many runs were cut off and resumed.
    pub trials: usize,
    /// How many of them could not be played to the end, since a cassette or a script had no reply to what the mishap
    /// left. They were checked up to there.
    pub unanswered: usize,
    /// How many mutating calls the run makes with no mishap. With none, no trial could have repeated one.
    pub writes: usize,
}

/// Why a sweep failed.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum SweepError {
    /// A call ran more often than it does with no mishap.
    #[error("after {mishap}, {tool} ran again with {arguments:.300}")]
    #[non_exhaustive]
    RanTwice {
        /// Where the run was cut off.
        mishap: String,
        /// The tool's name.
        tool: String,
        /// The call's arguments, as JSON.
        arguments: String,
    },
    /// The session store no longer had an entry that it had acknowledged.
    #[error("after {mishap}, the store had lost or changed entry {entry} of the session {session:?}")]
    #[non_exhaustive]
    Lost {
        /// Where the run was cut off.
        mishap: String,
        /// The session's id.
        session: String,
        /// The entry's place in the journal, from 1.
        entry: usize,
    },
    /// The run failed, and not by the mishap itself.
    #[error("with {mishap}, the run failed: {error}")]
    #[non_exhaustive]
    Failed {
        /// Where the run was cut off.
        mishap: String,
        /// How it failed.
        error: RunError,
    },
    /// The agent has no session store.
    #[error(
        "the agent has no session store, so it would lose all of a run that is cut off; give it one with `sessions`"
    )]
    NoStore,
    /// The run pauses, so what it waits for would never be tried.
    #[error(
        "the run pauses before a call; for the sweep, give it an approver that decides and tools that answer at once"
    )]
    Pauses,
    /// The function that makes the run failed, or the store could not be read.
    #[error("the sweep could not go on: {0}")]
    Setup(AnyError),
}

// A failing test prints this.
impl fmt::Debug for SweepError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Cuts a run off just before and just after each of its journal entries in turn, as a crash would, and resumes it.
///
/// It fails if a mutating tool ran twice with the same arguments, if the store lost an entry, or if the run could not
/// be resumed. `make` is called for each trial, and gives a run on a fresh model and a fresh world. Tools really run.
///
/// ```
/// use grump::memory::InMemorySessions;
/// use grump::testing::crash_sweep;
/// use grump::{Agent, AllowAll, ScriptedProvider};
/// use serde_json::json;
///
/// /// Refunds an order.
/// #[grump::tool]
/// async fn refund(order: u32) -> String {
///     format!("Order {order} is refunded.")
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let report = crash_sweep(async || {
///     let model = ScriptedProvider::new().call("refund", json!({"order": 7})).text("Done.");
///     let agent = Agent::builder(model).tool(refund()).approver(AllowAll).sessions(InMemorySessions::new());
///     Ok(agent.build()?.run("Refund order 7."))
/// });
/// assert_eq!(report.await?.trials, 14);
/// # Ok(()) }
/// ```
pub async fn crash_sweep(make: impl AsyncFnMut() -> Result<Run, AnyError>) -> Result<SweepReport, SweepError> {
    let around = |entry| [Mishap::CrashBefore(entry), Mishap::CrashAfter(entry)];
    sweep(make, |calm| (1..=calm.seen().entries).flat_map(around).collect()).await
}

/// Makes each model call of a run fail in turn, in each of nine ways, and resumes it. It checks what [`crash_sweep`] does.
///
/// The faults are the statuses 401, 429, 500 and 529, no connection, a stream that breaks, stalls or turns to garbage
/// after some text, and one that ends in a call's arguments. They come as if the provider's own retries had run out.
pub async fn fault_sweep(make: impl AsyncFnMut() -> Result<Run, AnyError>) -> Result<SweepReport, SweepError> {
    let of_call = |call| FAULTS.map(|fault| Mishap::Fault(call, fault));
    sweep(make, |calm| (1..=calm.seen().model_calls).flat_map(of_call).collect()).await
}

async fn sweep(
    mut make: impl AsyncFnMut() -> Result<Run, AnyError>,
    mishaps: impl FnOnce(&Watcher) -> Vec<Mishap>,
) -> Result<SweepReport, SweepError> {
    let calm = Watcher::new(Mishap::None);
    let run = make().await.map_err(SweepError::Setup)?;
    run.session_store().ok_or(SweepError::NoStore)?;
    let ended = run.probed(calm.clone()).await;
    let ended = ended.map_err(|error| SweepError::Failed { mishap: Mishap::None.to_string(), error })?;
    if ended.outcome == Outcome::Paused {
        return Err(SweepError::Pauses);
    }
    let usual = calm.seen().mutations.clone();

    let mut report = SweepReport { writes: usual.values().sum(), ..SweepReport::default() };
    for mishap in mishaps(&calm) {
        let run = make().await.map_err(SweepError::Setup)?;
        let is_answered = trial(run, mishap, &usual).await?;
        report.trials += 1;
        report.unanswered += usize::from(!is_answered);
    }
    Ok(report)
}

/// Says whether the model had a reply to every request.
async fn trial(mut run: Run, mishap: Mishap, usual: &BTreeMap<(String, String), usize>) -> Result<bool, SweepError> {
    let store = run.session_store().ok_or(SweepError::NoStore)?;
    let session = run.settle_session();
    let earlier = load(&*store, &session).await?.len();
    let watcher = Watcher::new(mishap);
    let run = run.probed(watcher.clone());

    let first = match select(run.again(false).into_future(), pin!(watcher.crash.cancelled())).await {
        Either::Left((ended, _)) => Some(ended),
        Either::Right(_) => None,
    };
    check_stored(&*store, &watcher, mishap).await?;
    let ended = match first {
        Some(Ok(report)) => Ok(report),
        _ => {
            watcher.seen().is_resumed = true;
            resume(&run, load(&*store, &session).await?.len() > earlier).await
        }
    };
    check_stored(&*store, &watcher, mishap).await?;

    let is_extra = |(call, count): &(_, usize)| count > usual.get(call).unwrap_or(&1);
    if let Some(((tool, arguments), _)) = watcher.seen().mutations.clone().into_iter().find(is_extra) {
        return Err(SweepError::RanTwice { mishap: mishap.to_string(), tool, arguments });
    }
    match ended {
        Ok(_) => Ok(true),
        Err(error) if !has_no_reply(&error.cause) => Err(SweepError::Failed { mishap: mishap.to_string(), error }),
        _ => Ok(false),
    }
}

async fn resume(run: &Run, has_begun: bool) -> Result<RunReport, RunError> {
    for _ in 0..MAX_CLAIM_WAITS {
        match run.again(has_begun).await {
            Err(RunError { cause: AgentError::Session(SessionError::Busy(_)), .. }) => {
                tokio::time::sleep(CLAIM_WAIT).await
            }
            ended => return ended,
        }
    }
    run.again(has_begun).await
}

/// Each journal must hold, in order, all that its store has acknowledged in this trial.
async fn check_stored(store: &dyn SessionStore, watcher: &Watcher, mishap: Mishap) -> Result<(), SweepError> {
    let acknowledged = watcher.seen().stored.clone();
    for (session, entries) in acknowledged {
        let stored = load(store, &session).await?;
        let mut rest = stored.iter().map(Entry::encode);
        // A float may come back a digit off, so entries are compared as they would be after one round trip.
        let is_kept = |entry: &Entry| {
            let wanted = entry.encode().and_then(|line| Entry::decode(&line)?.encode());
            rest.any(|line| line == wanted || line == entry.encode())
        };
        if let Some(at) = entries.iter().map(is_kept).position(|is_kept| !is_kept) {
            return Err(SweepError::Lost { mishap: mishap.to_string(), session, entry: at + 1 });
        }
    }
    Ok(())
}

async fn load(store: &dyn SessionStore, session: &str) -> Result<Vec<Entry>, SweepError> {
    store.load(session).await.map_err(|error| SweepError::Setup(error.into()))
}

fn has_no_reply(error: &AgentError) -> bool {
    matches!(error, AgentError::Provider(error) if error.is_from_no_server())
}
