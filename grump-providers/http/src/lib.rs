//! The HTTP transport that grump's providers use, and that yours can: connections, event streams, time and size
//! limits, credentials and errors.
//!
//! A provider describes its server with a [`Service`], and takes the user's settings as an [`Endpoint`]. From the two
//! it makes a [`Transport`], which sends each request and hands the reply to the provider's [`Decoder`]. The
//! manual's page on custom providers has a whole one.

mod auth;
mod chunks;
#[doc(hidden)]
pub mod claude;
mod client;
mod cost;
mod decoder;
#[doc(hidden)]
pub mod embedding;
mod endpoint;
mod errors;
mod events;
mod headers;
mod long_text;
mod refusals;
mod reply;
#[doc(hidden)]
pub mod schema;
mod service;
#[doc(hidden)]
pub mod shaping;
mod size;
mod spare;
#[doc(hidden)]
pub mod stop;
mod think;
mod transport;

#[doc(hidden)]
pub use auth::Renewed;
pub use auth::{OutgoingRequest, Signer, Token, TokenSource};
#[doc(hidden)]
pub use cost::reported_cost;
pub use decoder::{Decoder, Sink, parse};
#[doc(hidden)]
pub use decoder::{Frames, Text};
pub use endpoint::Endpoint;
pub use errors::error_in_reply;
#[doc(hidden)]
pub use errors::{too_large, with_causes};
#[doc(hidden)]
pub use long_text::LongText;
pub use service::Service;
#[doc(hidden)]
pub use size::ReplyLimit;
#[doc(hidden)]
pub use transport::CacheMarker;
pub use transport::Transport;
