//! Putting a server's questions to the user.

use futures::future::BoxFuture;
use grump_core::Question;
use serde_json::{Map, Value, json};
use tokio::sync::Mutex;

use super::field::{self, Field};
use super::link::Link;
use super::{McpServer, url};
use crate::clip::clip;

const LONGEST_MESSAGE: usize = 4000;
const LONGEST_CHOICE: usize = 200;
const MOST_FIELDS: usize = 50;
const MOST_TRIES: usize = 3;

type Answer = dyn Fn(Question) -> BoxFuture<'static, Option<String>> + Send + Sync;

/// The lock keeps the questions of one form together.
pub(super) struct User(Mutex<Box<Answer>>);

impl User {
    pub(super) fn new(answer: impl Fn(Question) -> BoxFuture<'static, Option<String>> + Send + Sync + 'static) -> Self {
        Self(Mutex::new(Box::new(answer)))
    }
}

pub(super) enum Reply {
    /// With the values of a form.
    Accept(Option<Map<String, Value>>),
    Decline,
    Cancel,
}

impl Reply {
    pub(super) fn into_json(self) -> Value {
        match self {
            Self::Accept(Some(content)) => json!({"action": "accept", "content": content}),
            Self::Accept(None) => json!({"action": "accept"}),
            Self::Decline => json!({"action": "decline"}),
            Self::Cancel => json!({"action": "cancel"}),
        }
    }
}

/// `request` is the parameters of `elicitation/create`.
pub(super) async fn ask(link: &Link, request: &Value) -> Reply {
    let Some(user) = &link.server.user else { return Reply::Cancel };
    let answer = user.0.lock().await;
    let label = link.label.get().cloned().unwrap_or_else(|| link.server.shown());
    let dialogue = Dialogue { answer: &**answer, server: &link.server };
    let message = clip(request["message"].as_str().unwrap_or_default().as_bytes(), LONGEST_MESSAGE);
    let opening = format!("The MCP server `{label}` asks: {message}");
    let reply = match request["url"].as_str() {
        Some(address) => dialogue.visit(&opening, address).await,
        None => dialogue.fill(&opening, &request["requestedSchema"]).await,
    };
    reply.unwrap_or(Reply::Cancel)
}

/// Its steps give nothing when the user leaves off.
struct Dialogue<'a> {
    answer: &'a Answer,
    server: &'a McpServer,
}

impl Dialogue<'_> {
    /// The user opens the page, so that nothing is fetched unasked.
    async fn visit(&self, opening: &str, address: &str) -> Option<Reply> {
        let address = url::parse(address).ok().filter(|address| address.as_str().len() <= LONGEST_MESSAGE)?;
        let host = address.host_str()?;
        let question = format!("{opening}\nOpen this page on {host} if you trust it:\n{address}\nGo on?");
        Some(if self.agrees(&question).await? { Reply::Accept(None) } else { Reply::Decline })
    }

    async fn fill(&self, opening: &str, schema: &Value) -> Option<Reply> {
        let fields = Field::all_of(schema);
        if fields.len() > MOST_FIELDS {
            return None;
        }
        let titles: Vec<_> = fields.iter().map(|field| clip(field.title().as_bytes(), LONGEST_CHOICE)).collect();
        let wanted = if titles.is_empty() { String::new() } else { format!("It wants: {}. ", titles.join(", ")) };
        if !self.agrees(&format!("{opening}\n{wanted}Go on?")).await? {
            return Some(Reply::Decline);
        }
        let mut content = Map::new();
        for field in fields {
            let value = self.put(&field.question(), &field.choices(), |typed| field.read(typed)).await?;
            content.extend(value.map(|value| (field.name.to_owned(), value)));
        }
        Some(Reply::Accept(Some(content)))
    }

    async fn agrees(&self, question: &str) -> Option<bool> {
        let read = |typed: Option<&str>| typed.map(field::yes_or_no).transpose();
        self.put(question, &field::YES_AND_NO.map(String::from), read).await?
    }

    /// Asks until `read` takes the answer.
    async fn put<T>(
        &self,
        question: &str,
        choices: &[String],
        read: impl Fn(Option<&str>) -> Result<T, String>,
    ) -> Option<T> {
        let shown: Vec<_> =
            choices.iter().map(|choice| clip(self.server.scrub(choice).as_bytes(), LONGEST_CHOICE)).collect();
        let mut complaint = String::new();
        for _ in 0..MOST_TRIES {
            let typed =
                (self.answer)(Question::new(self.server.scrub(&format!("{complaint}{question}")), &shown)).await;
            let typed = typed.as_deref().map(str::trim).filter(|typed| !typed.is_empty());
            let chosen = shown.iter().zip(choices).find(|(shown, _)| Some(shown.as_str()) == typed);
            match read(chosen.map(|(_, choice)| choice.as_str()).or(typed)) {
                Ok(value) => return Some(value),
                Err(fault) => complaint = format!("{fault}\n"),
            }
        }
        None
    }
}
