//! How much memory a reply may take.

use grump_core::ProviderError;

use crate::Sink;
use crate::errors::too_large;

/// The limit on a reply's size, for a decoder in which one event can add far more than its own length.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct ReplyLimit(pub(crate) usize);

impl ReplyLimit {
    /// Fails once `sink` has been told of more than the limit.
    pub fn check(self, sink: &Sink) -> Result<(), ProviderError> {
        if sink.kept > self.0 { Err(too_large("the reply", self.0, "max_reply_bytes")) } else { Ok(()) }
    }
}
