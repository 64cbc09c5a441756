//! A scripted server that refuses what the real ones refuse.
//!
//! Its rules come from the providers' documentation, and it shares no code with the request writers.

mod clouds;
pub mod picky;
mod read;
mod refusals;
mod rules;
pub mod windowed;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use grump::Provider;
use serde_json::Value;

use crate::support::{Protocol, Received, Reply, Server, Turn};

/// How far before a marker Anthropic looks for a cached prefix.
const LOOK_BACK: usize = 20;

/// A request, in no protocol's words.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    pub system: String,
    pub tools: Vec<Declared>,
    /// `auto`, `none`, `required` or a tool's name.
    pub choice: String,
    pub output_schema: Option<Value>,
    pub messages: Vec<Said>,
    /// The prompt in the pieces by which it is cached, markers aside.
    pub prefix: Vec<Value>,
    /// The length of the prefix at each cache marker.
    pub markers: Vec<usize>,
    /// How much of the prefix was read from the cache.
    pub cached: usize,
}

#[derive(Clone, Debug)]
pub struct Declared {
    pub name: String,
    pub schema: Value,
    is_strict: bool,
}

#[derive(Clone, Debug)]
pub struct Said {
    pub by_model: bool,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    Text(String),
    /// In Base64. One in a result follows that result.
    Image(String),
    Thought {
        text: String,
        signature: String,
    },
    Call {
        id: String,
        name: String,
        arguments: Value,
    },
    /// Only Gemini's has a name.
    Result {
        id: String,
        name: String,
        text: String,
    },
}

impl Seen {
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.messages.iter().flat_map(|message| &message.blocks)
    }

    pub fn results(&self) -> Vec<&str> {
        self.blocks()
            .filter_map(|block| if let Block::Result { text, .. } = block { Some(&**text) } else { None })
            .collect()
    }

    /// The signatures that came back, without Gemini's stand-in.
    pub fn signatures(&self) -> Vec<&str> {
        let all = self.blocks().filter_map(|block| match block {
            Block::Thought { signature, .. } => Some(signature.as_str()),
            _ => None,
        });
        all.filter(|signature| !rules::STAND_INS.contains(signature)).collect()
    }
}

/// Every protocol, streamed and whole.
pub fn setups() -> impl Iterator<Item = (Protocol, bool)> {
    Protocol::ALL.into_iter().chain(Protocol::CLOUDS).flat_map(|protocol| [(protocol, true), (protocol, false)])
}

pub struct Strict {
    pub server: Server,
    setup: (Protocol, bool),
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    script: VecDeque<Turn>,
    issued: Vec<Turn>,
    seen: Vec<Seen>,
    cache: Vec<Vec<Value>>,
    is_unverified: bool,
}

impl Strict {
    pub async fn start(setup: (Protocol, bool), script: impl IntoIterator<Item = Turn>) -> Self {
        let state = Arc::new(Mutex::new(State { script: script.into_iter().collect(), ..State::default() }));
        let shared = state.clone();
        let answer = move |request: &Received| {
            let reply = shared.lock().unwrap().answer(setup, request);
            reply.unwrap_or_else(|reason| setup.0.error(400, &reason))
        };
        Self { server: Server::start(answer).await, setup, state }
    }

    /// Acts as OpenAI does for an organisation that is not verified.
    pub fn unverified(self) -> Self {
        self.state.lock().unwrap().is_unverified = true;
        self
    }

    pub fn provider(&self) -> Arc<dyn Provider> {
        self.setup.0.builder(&self.server).streaming(self.setup.1).build().unwrap()
    }

    /// The requests that were accepted.
    pub fn seen(&self) -> Vec<Seen> {
        self.state.lock().unwrap().seen.clone()
    }

    pub fn last(&self) -> Seen {
        self.seen().pop().unwrap()
    }

    /// The signatures that were given out.
    pub fn signatures(&self) -> Vec<String> {
        self.state.lock().unwrap().issued.iter().filter_map(|turn| turn.signature.clone()).collect()
    }
}

impl Drop for Strict {
    #[allow(clippy::print_stderr)]
    fn drop(&mut self) {
        if std::thread::panicking() {
            let last = self.server.received().pop().map(|request| request.body).unwrap_or_default();
            eprintln!("protocol and streaming: {:?}; last request: {last}", self.setup);
        }
    }
}

impl State {
    fn answer(&mut self, (protocol, is_streamed): (Protocol, bool), request: &Received) -> Result<Reply, String> {
        let body = clouds::unwrap(protocol, is_streamed, request)?;
        let asks_to_stream =
            body["stream"] == true || ["alt=sse", "-stream"].iter().any(|end| request.target.ends_with(end));
        rules::require(asks_to_stream == is_streamed, "the request ignores the streaming setting")?;
        let may_answer = !self.is_unverified || request.body["reasoning"]["summary"].is_null();
        rules::require(may_answer, "Your organization must be verified to generate reasoning summaries.")?;
        let mut seen = rules::judge(protocol.spoken(), &body, &self.issued)?;
        self.use_cache(protocol.spoken(), &mut seen);
        self.seen.push(seen);

        let mut turn = self.script.pop_front().ok_or("the script has no turn left")?;
        let number = self.issued.len();
        for (index, call) in turn.calls.iter_mut().enumerate() {
            call.id.get_or_insert(format!("{protocol:?}_{number}_{index}"));
        }
        if turn.thought.is_some() || protocol.spoken() == Protocol::Gemini && !turn.calls.is_empty() {
            turn.signature = Some(format!("{:0<12}+/{number:02}", format!("{protocol:?}")));
        }
        self.issued.push(turn.clone());
        Ok(protocol.reply(&turn, is_streamed))
    }

    /// Anthropic reads and writes only at markers. The others keep every prompt.
    fn use_cache(&mut self, protocol: Protocol, seen: &mut Seen) {
        let (ends, reach) = match protocol {
            Protocol::Anthropic | Protocol::Bedrock => (seen.markers.clone(), LOOK_BACK),
            _ => (vec![seen.prefix.len()], usize::MAX),
        };
        let hits = self.cache.iter().filter(|entry| seen.prefix.starts_with(entry)).map(Vec::len);
        let in_reach = |length: &usize| ends.iter().any(|end| end.checked_sub(*length).is_some_and(|gap| gap < reach));
        seen.cached = hits.filter(in_reach).max().unwrap_or(0);
        self.cache.extend(ends.iter().map(|end| seen.prefix[..*end].to_vec()));
    }
}
