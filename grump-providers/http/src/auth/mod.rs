//! Credentials that change: tokens that expire, and signatures.

mod renewed;
mod signer;
mod token;

pub use renewed::Renewed;
pub use signer::{OutgoingRequest, Signer};
pub(crate) use token::Bearer;
pub use token::{Token, TokenSource};
