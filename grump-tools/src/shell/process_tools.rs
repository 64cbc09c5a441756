//! `read_output` and `stop_process`.

use std::sync::Arc;
use std::time::Duration;

use grump_core::{
    Effect, Preview, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, WordedText, async_trait, parse_arguments,
};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::notes::{add_note, describe_exit, ending_data};
use super::process::{Process, State};
use super::{MAX_OUTPUT_BYTES, Processes, Shell};
use crate::built_in::built_in;
use crate::clip::clip_worded;
use crate::lenient;
use crate::process::Ending;

pub(crate) const STOP_PROCESS: &str = "stop_process";
/// How long `until` waits, unless the call says.
const USUAL_WAIT: Duration = Duration::from_secs(30);

impl Shell {
    /// `read_output` and `stop_process`, to offer beside a shell that has [`background`](Self::background) on.
    pub fn background_tools(&self) -> Vec<Arc<dyn Tool>> {
        vec![built_in(ReadOutput::new(self)), built_in(StopProcess::new(self))]
    }
}

struct ReadOutput {
    processes: Processes,
    max_wait: Duration,
    spec: ToolSpec,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reading {
    #[serde(deserialize_with = "id")]
    id: String,
    #[serde(default, deserialize_with = "lenient::count")]
    wait_secs: Option<usize>,
    until: Option<String>,
    #[serde(default, deserialize_with = "offset")]
    offset: Option<usize>,
    search: Option<String>,
}

impl ReadOutput {
    fn new(shell: &Shell) -> Self {
        let parameters = json!({
            "type": "object",
            "properties": {
                "id": {"type": "string", "description": "Such as p1."},
                "wait_secs": {"type": "integer", "description": "Wait up to this long for it to end."},
                "until": {"type": "string", "description": "Wait until new output holds this text."},
                "offset": {"type": "integer", "description": "Read from this byte, in place of what is new."},
                "search": {"type": "string", "description": "Give only the lines that hold this text."},
            },
            "required": ["id"],
        });
        let description =
            "Read or wait for a background process's new output, or read a command's output that was cut.";
        let spec = ToolSpec::new("read_output", description, parameters);
        Self { processes: shell.processes.clone(), max_wait: shell.max_timeout, spec }
    }

    /// Gives a note if `until` was waited for in vain.
    async fn wait(&self, process: &Process, args: &Reading) -> Option<&'static str> {
        let asked = args.wait_secs.map(|secs| Duration::from_secs(secs as u64));
        let Some(wanted) = args.until.as_deref().filter(|text| !text.is_empty()) else {
            let _ = timeout(asked?.min(self.max_wait), process.ended()).await;
            return None;
        };
        let offset = args.offset.unwrap_or_else(|| process.state().read_to);
        let _ = timeout(asked.unwrap_or(USUAL_WAIT).min(self.max_wait), async {
            tokio::select! {
                () = process.printed(wanted, offset) => {}
                () = process.ended() => {}
            }
        })
        .await;
        (!process.has_printed(wanted, &mut { offset })).then_some("The text of `until` has not appeared.")
    }
}

#[async_trait]
impl Tool for ReadOutput {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self, _args: &Value) -> Effect {
        Effect::ReadOnly
    }

    async fn prepare(&self, args: &Value, _cx: &ToolContext) -> Result<Preview, ToolError> {
        parse_arguments::<Reading>(args).map(|_| Preview::None)
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let args: Reading = parse_arguments(&args)?;
        let process = self.processes.of(cx).get(&args.id)?;
        let in_vain = self.wait(&process, &args).await;
        let mut state = process.settled();
        let mut text = match (args.search.as_deref().filter(|text| !text.is_empty()), args.offset) {
            (Some(wanted), offset) => matches(&state, offset.unwrap_or(0), wanted),
            (None, Some(offset)) => page(&state, offset),
            (None, None) => take_new(&process, &mut state),
        };
        if let Some(note) = in_vain {
            add_note(&mut text, note);
        }
        Ok(with_status(text, &process, &mut state))
    }
}

struct StopProcess {
    processes: Processes,
    spec: ToolSpec,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stopping {
    #[serde(deserialize_with = "id")]
    id: String,
}

impl StopProcess {
    fn new(shell: &Shell) -> Self {
        let parameters = json!({"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]});
        let spec = ToolSpec::new(STOP_PROCESS, "Stop a background process and all that it started.", parameters);
        Self { processes: shell.processes.clone(), spec }
    }

    fn process(&self, args: &Value, cx: &ToolContext) -> Result<Arc<Process>, ToolError> {
        self.processes.of(cx).get(&parse_arguments::<Stopping>(args)?.id)
    }
}

#[async_trait]
impl Tool for StopProcess {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn prepare(&self, args: &Value, cx: &ToolContext) -> Result<Preview, ToolError> {
        let process = self.process(args, cx)?;
        Ok(Preview::Text(format!("Stop {}: {}", process.id(), process.command)))
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let process = self.process(&args, cx)?;
        process.stop.cancel();
        process.ended().await;
        let mut state = process.settled();
        let text = take_new(&process, &mut state);
        Ok(with_status(text, &process, &mut state))
    }
}

/// What the model has not read. A line that is not finished will be given again.
pub(super) fn new_output(process: &Process, state: &State) -> WordedText {
    let (start, lines) = state.log.since(state.read_to);
    let new = lines.to_owned() + &state.screen.unfinished();
    let mut text = state.log.loss_note(state.read_to);
    text.append(clip_worded(new.as_bytes(), MAX_OUTPUT_BYTES));
    if new.len() > MAX_OUTPUT_BYTES {
        add_note(&mut text, &cut_note(process, start));
    }
    text
}

/// For output that begins at `start`.
pub(super) fn cut_note(process: &Process, start: usize) -> String {
    let (id, offset) = (process.id(), start + MAX_OUTPUT_BYTES / 2);
    format!("For what was left out, call read_output with id \"{id}\" and offset {offset}, or with `search`.")
}

fn take_new(process: &Process, state: &mut State) -> WordedText {
    let mut text = new_output(process, state);
    state.read_to = state.log.end();
    if text.as_str().is_empty() {
        add_note(&mut text, "No new output.");
    }
    text
}

fn page(state: &State, offset: usize) -> WordedText {
    let (page, next) = state.log.page(offset);
    let mut text = state.log.loss_note(offset);
    text.content(page);
    match next {
        Some(next) => add_note(&mut text, &format!("Go on from offset {next}, of {}.", state.log.end())),
        None => text.content(state.screen.unfinished()),
    }
    if text.as_str().is_empty() {
        add_note(&mut text, &format!("The output ends at offset {}.", state.log.end()));
    }
    text
}

fn matches(state: &State, offset: usize, wanted: &str) -> WordedText {
    let mut log = state.log.clone();
    log.push(&state.screen.unfinished());
    let (lines, next) = log.search(offset, wanted);
    let mut text = log.loss_note(offset);
    text.content(&lines);
    let note = match next {
        Some(next) => format!("Each line follows its offset. There are more from offset {next}."),
        None if lines.is_empty() => "No line holds that text. It is not read as a pattern.".to_owned(),
        None => "Each line follows its offset.".to_owned(),
    };
    add_note(&mut text, &note);
    text
}

fn with_status(mut text: WordedText, process: &Process, state: &mut State) -> ToolOutput {
    for note in std::mem::take(&mut state.notes) {
        add_note(&mut text, &note);
    }
    let id = process.id();
    let (status, mut data) = match state.ending {
        None => (format!("{id} is still running."), json!({})),
        Some(ending @ Ending::Exited(status)) => {
            (format!("{id} has ended. {}", describe_exit(status)), ending_data(ending))
        }
        Some(Ending::TimedOut | Ending::Cancelled) => (format!("{id} was stopped."), json!({})),
    };
    data["process"] = id.into();
    data["running"] = state.ending.is_none().into();
    add_note(&mut text, &status);
    if let Some(code) = data.get("exit_code") {
        text.quote(code.to_string());
    }
    ToolOutput::from(text).with_data(data)
}

fn id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(id) => Ok(id),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(D::Error::custom("expected an id such as \"p1\"")),
    }
}

/// Unlike other counts, zero is a value.
fn offset<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    let given = Option::<Value>::deserialize(deserializer)?;
    given.map(|value| lenient::count(value).map(Option::unwrap_or_default).map_err(D::Error::custom)).transpose()
}
