//! Kills real processes in the middle of a run, and resumes the run in others.

mod child;

use std::collections::{BTreeSet, HashMap};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use child::{ACKNOWLEDGED, EFFECTS, Plan, edited};
use grump::memory::SqliteSessions;
use grump::{Outcome, ResultKind, SessionStatus, SessionStore, Sessions};
use serde_json::json;
use tempfile::tempdir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::strict::Seen;
use crate::strict::windowed::Windowed;
use crate::support::{Protocol, Turn};

const NEVER: usize = usize::MAX;
const THE_END: &str = "the end";

/// The scripted model goes by the history alone, so it would repeat a step whose round was lost.
fn script(seen: &Seen, reached: usize, last: usize) -> Turn {
    let calls = |step: usize, calls: &[(&str, &str)]| {
        calls.iter().fold(Turn::text(""), |turn, (tool, what)| {
            let field = match *tool {
                "hand_over" => "task",
                "transfer_to_second" | "transfer_back" => "reason",
                _ => "text",
            };
            turn.call(tool, &json!({field: format!("step-{step:04} {what}")}).to_string())
        })
    };
    let (is_sub_agent, step) = (seen.tools.len() == 2, reached + 1);
    match step % 4 {
        _ if is_sub_agent && seen.results().is_empty() => {
            calls(reached, &[("write", "x"), ("write", "ask, edit y"), ("job", "z")])
        }
        _ if is_sub_agent => Turn::text("Handed back."),
        _ if step > last => Turn::text("Done."),
        1 => calls(step, &[("read", "a"), ("read", "b"), ("write", "c")]),
        2 => calls(step, &[("write", "a"), ("write", "ask, edit b"), ("write", "ask, deny c"), ("read", "d")]),
        3 => calls(step, &[("job", "ask a"), ("hand_over", "b")]),
        // Each agent has only one of the two, so a hand-off that was lost or repeated gives an error.
        _ if step % 8 == 4 => calls(step, &[("write", "a"), ("transfer_to_second", "b"), ("write", "ask c")]),
        _ => calls(step, &[("write", "a"), ("transfer_back", "b"), ("read", "c")]),
    }
}

/// A server for each protocol.
struct Servers {
    all: Vec<Windowed>,
    last_step: Arc<AtomicUsize>,
}

impl Servers {
    async fn start(last_step: usize) -> Self {
        let mut servers = Self { all: Vec::new(), last_step: Arc::new(last_step.into()) };
        for protocol in Protocol::ALL {
            let last = servers.last_step.clone();
            let script = move |seen: &Seen, reached| script(seen, reached, last.load(Ordering::Relaxed));
            servers.all.push(Windowed::start(protocol, script).await);
        }
        servers
    }

    fn spawn(&self, folder: &Path, protocol: usize, number: usize, names: &[impl ToString]) -> Process {
        let (url, stop) =
            (self.all[protocol].server.url.clone(), (number, names.iter().map(ToString::to_string).collect()));
        let plan = serde_json::to_string(&Plan { folder: folder.into(), protocol, url, stop }).unwrap();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["crashes::child::main", "--exact", "--ignored", "--nocapture"]).env(child::VARIABLE, plan);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true);
        Process(command.spawn().unwrap())
    }

    async fn kill_at(&self, folder: &Path, name: &str) {
        let mut process = self.spawn(folder, 0, NEVER, &[name]);
        assert_eq!(process.reached().await, name);
        process.kill().await;
    }

    async fn finish(&self, folder: &Path) {
        let mut process = self.spawn(folder, 0, NEVER, &[""; 0]);
        assert_eq!(process.reached().await, THE_END);
        assert!(process.0.wait().await.unwrap().success());
    }
}

impl Drop for Servers {
    #[allow(clippy::print_stderr)]
    fn drop(&mut self) {
        self.all.iter().flat_map(|server| server.tally().refusals).for_each(|refusal| eprintln!("{refusal}"));
    }
}

struct Process(Child);

impl Process {
    async fn reached(&mut self) -> String {
        let (mut lines, mut said) = (BufReader::new(self.0.stderr.as_mut().unwrap()).lines(), Vec::new());
        while let Some(line) = lines.next_line().await.unwrap() {
            match line.strip_prefix("reached ") {
                Some(name) => return name.to_owned(),
                None => said.push(line),
            }
        }
        panic!("the process failed: {said:#?}");
    }

    async fn kill(mut self) {
        self.0.start_kill().unwrap();
        assert_eq!(self.0.wait().await.unwrap().signal(), Some(9));
    }
}

fn lines(folder: &Path, name: &str) -> Vec<String> {
    std::fs::read_to_string(folder.join(name)).unwrap_or_default().lines().map(String::from).collect()
}

/// Holds a finished run to its promises, and gives the number of writes that were interrupted after their effect.
async fn check(folder: &Path) -> usize {
    let store = SqliteSessions::open(folder.join("sessions.db")).await.unwrap();
    let (sessions, effects) = (Sessions::new(store.clone()), lines(folder, EFFECTS));
    assert_eq!(BTreeSet::from_iter(&effects).len(), effects.len(), "a write ran twice: {effects:?}");

    let mut acknowledged = HashMap::<_, String>::new();
    for line in lines(folder, ACKNOWLEDGED) {
        let (id, entry) = line.split_once('\t').unwrap();
        acknowledged.entry(id.to_owned()).or_default().extend([entry, "\n"]);
    }
    let (mut asked, mut written, mut interrupted) = (BTreeSet::new(), 0, 0);
    for (id, journal) in acknowledged {
        assert_eq!(sessions.export(&id).await.unwrap(), journal);
        assert!(!store.is_claimed(&id).await.unwrap());
        let session = sessions.get(&id).await.unwrap();
        assert_eq!(session.status, SessionStatus::Ended(Outcome::Completed));
        let calls: Vec<_> = session.messages.iter().flat_map(|message| message.tool_calls()).collect();
        let results: Vec<_> = session.messages.iter().flat_map(|message| message.tool_results()).collect();
        assert_eq!(calls.len(), results.len());
        for (call, result) in calls.into_iter().zip(results) {
            assert_eq!(call.id, result.call_id);
            assert!(asked.insert(call.arguments.clone()), "the model had to repeat {call:?}");
            let proposed = call.parsed_arguments().unwrap();
            let is_edited = call.arguments.contains("edit");
            assert_eq!(result.edited_arguments.is_some(), is_edited, "{result:?}");
            let ran_with = result.edited_arguments.as_deref().unwrap_or(&proposed);
            assert!(!is_edited || *ran_with == edited(&proposed) && result.text.contains(&ran_with.to_string()));
            let has_run = effects.iter().any(|text| ran_with["text"] == **text);
            match &*call.name {
                "write" if call.arguments.contains("deny") => assert!(!has_run && result.text.starts_with("Denied")),
                "write" | "job" if result.kind() == ResultKind::Interrupted => interrupted += usize::from(has_run),
                "write" | "job" => {
                    assert!(has_run && !result.is_error, "{result:?}");
                    assert!(call.name == "write" || result.text == format!("Result of {proposed}"), "{result:?}");
                    written += 1;
                }
                _ => assert!(!result.is_error, "{result:?}"),
            }
        }
    }
    assert_eq!(written + interrupted, effects.len(), "a write is missing from the history");
    interrupted
}

/// Both sides of each kind of entry, and the inside of each tool.
fn kinds_of_checkpoint() -> Vec<String> {
    let shared = ["prompt", "reply", "deferred", "decided", "call_started", "call_finished", "run_ended"];
    let shared = [&shared[..], &["awaited", "supplied", "edit", "edited start"]].concat();
    let own =
        shared.iter().chain(&["delegated", "returned", "spent", "compacted", "hand-off"]).map(ToString::to_string);
    let entries = own.chain(shared.iter().map(|kind| format!("the sub-agent's {kind}")));
    let in_tools = ["a read", "a write, before its effect", "a write, after its effect", "a job, after its effect"];
    let in_tools = in_tools.map(String::from);
    entries.flat_map(|kind| [format!("before {kind}"), format!("after {kind}")]).chain(in_tools).collect()
}

#[tokio::test]
async fn a_run_killed_at_100_points_loses_no_round_and_repeats_no_write() {
    let (servers, folder) = (Servers::start(NEVER).await, tempdir().unwrap());
    let (mut random, mut unvisited, mut points) = (fastrand::Rng::with_seed(1), kinds_of_checkpoint(), BTreeSet::new());
    for attempt in 0.. {
        assert!(attempt < 300, "the run does not get on; it has not reached {unvisited:?}");
        let mut process = servers.spawn(folder.path(), attempt % Protocol::ALL.len(), random.usize(2..=16), &unvisited);
        let name = process.reached().await;
        if name == THE_END {
            assert!(process.0.wait().await.unwrap().success());
            break;
        }
        process.kill().await;
        unvisited.retain(|kind| *kind != name);
        points.insert((lines(folder.path(), ACKNOWLEDGED).len(), name));
        if points.len() >= 100 && unvisited.is_empty() {
            servers.last_step.store(0, Ordering::Relaxed);
        }
    }
    assert!(points.len() >= 100 && unvisited.is_empty());
    assert!(check(folder.path()).await > 0);
    for tally in servers.all.iter().map(Windowed::tally) {
        assert!(tally.refusals.is_empty() && !tally.requests.is_empty(), "{tally:?}");
    }
}

#[tokio::test]
async fn of_two_resumers_one_runs_the_allowed_call_and_the_other_is_told_that_it_is_busy() {
    const WRITTEN: &str = "a write, after its effect";
    let (servers, folder) = (Servers::start(1).await, tempdir().unwrap());
    servers.kill_at(folder.path(), "after decided").await;

    let [mut one, mut other] = [0, 1].map(|protocol| servers.spawn(folder.path(), protocol, NEVER, &[WRITTEN]));
    let mut reached = [one.reached().await, other.reached().await];
    let winner = if reached[0] == WRITTEN { one } else { other };
    winner.kill().await;
    reached.sort();
    assert_eq!(reached, ["a busy session", WRITTEN]);

    servers.finish(folder.path()).await;
    assert_eq!((check(folder.path()).await, lines(folder.path(), EFFECTS).len()), (1, 1));
}

#[tokio::test]
async fn a_torn_log_costs_only_the_entry_that_was_being_written() {
    /// A page of SQLite's log with its header.
    const FRAME: usize = 8192 + 24;
    let (servers, crashed) = (Servers::start(2).await, tempdir().unwrap());
    servers.kill_at(crashed.path(), "after call_started").await;
    let log = std::fs::read(crashed.path().join("sessions.db-wal")).unwrap();
    let cut = |bytes: usize| log[..log.len() - bytes].to_vec();
    let torn = [cut(1), cut(FRAME / 2), cut(FRAME), cut(FRAME + 10), [cut(512), vec![0xff; 512]].concat()];
    let with_half_a_frame_more = [&log, &log[log.len() - FRAME..][..FRAME / 2]].concat();

    for (log, is_entry_lost) in torn.map(|log| (log, true)).into_iter().chain([(with_half_a_frame_more, false)]) {
        let folder = tempdir().unwrap();
        for name in ["sessions.db", "sessions.db-shm"] {
            std::fs::copy(crashed.path().join(name), folder.path().join(name)).unwrap();
        }
        std::fs::write(folder.path().join("sessions.db-wal"), log).unwrap();
        let mut kept = lines(crashed.path(), ACKNOWLEDGED);
        kept.pop_if(|_| is_entry_lost);
        std::fs::write(folder.path().join(ACKNOWLEDGED), kept.join("\n") + "\n").unwrap();

        servers.finish(folder.path()).await;
        check(folder.path()).await;
        assert_eq!(lines(folder.path(), EFFECTS).contains(&"step-0001 c".to_owned()), is_entry_lost);
    }
}
