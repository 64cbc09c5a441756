//! The traits, messages and agent loop of grump.
//!
//! Most programs depend on the `grump` crate, which re-exports all of this. Depend on `grump-core` alone to publish
//! a [`Provider`], [`Tool`], [`Approver`], [`MemoryStore`] or [`SessionStore`]. It holds no HTTP client, database
//! or tokenizer, spawns no task and reads no environment variable.
//!
//! ```
//! use grump_core::{Agent, ScriptedProvider};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let agent = Agent::builder(ScriptedProvider::new().text("Hello.")).build()?;
//! assert_eq!(agent.run("Say hello.").await?.text, "Hello.");
//! # Ok(()) }
//! ```

mod agent;
mod approval;
mod approvers;
mod attachment;
mod cancel;
mod citation;
mod clock;
mod compaction;
pub mod conformance;
mod embedder;
mod event;
#[doc(hidden)]
pub mod failure;
#[doc(hidden)]
pub mod field_order;
mod hook;
mod image;
mod memory;
mod message;
mod mode;
mod outbox;
mod prompts;
mod provider;
mod repair;
mod schema;
mod secrets;
mod session;
mod todo;
mod tokens;
mod tool;
mod weight;
#[doc(hidden)]
pub mod wording;

/// The attribute that implementations of this crate's traits need.
pub use async_trait::async_trait;

pub use agent::{
    Agent, AgentBuilder, AgentError, BuildError, EventStream, Outcome, Run, RunError, RunHandle, RunReport, TypedEvent,
    TypedRun, TypedStream,
};
pub use approval::{ApprovalRequest, Approver, Decision, Preview, RefusedBy};
pub use approvers::{AllowAll, ChannelApprover, DenyAll, PendingApproval, PendingApprovals};
pub use attachment::{Attachment, AttachmentError, AttachmentSource};
pub use cancel::CancelToken;
pub use citation::Citation;
pub use clock::{Clock, ParseTimestampError, SystemClock, Timestamp};
pub use embedder::{Embedder, Embeddings, TextKind};
pub use event::{Event, TextId};
pub use hook::{Hook, HookContext, HookError};
pub use image::{Image, ImageError};
pub use memory::{
    ConsolidateOptions, ConsolidationReport, FinishedRun, MadeCall, MemoryError, MemoryErrorKind, MemoryOrigin,
    MemoryStore, NewMemory, RecallQuery, Recalled, Replaced, Scope,
};
pub use message::{Content, Message, Origin, Part, Role, ToolCall};
pub use mode::{Mode, ParseModeError};
pub use provider::{
    Effort, LongPrompt, ModelInfo, ParseProviderToolError, Pricing, Provider, ProviderCall, ProviderError,
    ProviderErrorKind, ProviderResult, ProviderTool, ProviderWork, ReasoningControl, Request, Response, ResponseStream,
    RetryNotice, ScriptedProvider, Source, StopReason, StreamEvent, ToolChoice, Usage,
};
#[doc(hidden)]
pub use provider::{Rejection, Sendable, files::FileSupport};
pub use secrets::mask_secrets;
pub use session::{
    AwaitedCall, ChangedDecision, Claim, Entry, Follower, ListedSession, Session, SessionError, SessionQuery,
    SessionStatus, SessionStore, SessionSummary, Sessions,
};
pub use todo::{Todo, TodoStatus, todo_list};
pub use tool::{
    Effect, FnTool, Question, ResultKind, Tool, ToolContext, ToolError, ToolOutput, ToolResult, ToolSearch, ToolSpec,
    Toolset, ask_user, parse_arguments, tool, tool_fn, toolset,
};
#[doc(hidden)]
pub use {
    agent::harness, agent::is_stand_in_schema, schema::schema_problem, session::legacy, session::rewind as held,
    tool::WordedText, tool::macro_support, weight::weight,
};
