//! Evals: whether a model, a prompt or a change makes an agent better.
//!
//! An [`Eval`] runs your own [`Case`]s through a function of yours, and its [`Scorer`]s grade each answer.
//! [`battery`], [`memory`] and [`smoke`] are ready-made ones.

mod answer;
pub mod battery;
mod case;
mod compare;
mod context;
mod error;
mod html;
mod judge;
pub mod memory;
mod meter;
mod report;
mod runner;
mod scorer;
pub mod smoke;
mod table;

pub use answer::{Answer, IntoAnswer};
pub use case::Case;
pub use compare::{CaseChange, Comparison};
pub use context::CaseContext;
pub use error::EvalError;
pub use report::{Attempt, Report, Score};
pub use runner::{Eval, Progress};
pub use scorer::Scorer;

type AnyError = Box<dyn std::error::Error + Send + Sync>;
