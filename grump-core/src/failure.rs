//! Errors and panics as text.

use std::any::Any;
use std::error::Error;

/// An error's message, and then that of each cause which it does not already quote.
pub fn with_causes(error: &dyn Error) -> String {
    let mut message = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| (*cause).source()).map(ToString::to_string) {
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    message
}

/// What a caught panic said.
pub fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
