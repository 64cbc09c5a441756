//! Reading from standard input.

use std::io::{self, IsTerminal, Read};
use std::time::Duration;

use anyhow::{Context, Result};

use super::output;
use super::tty::{self, Peeked};
use crate::status::UsageError;

const MAX_PROMPT_BYTES: u64 = 64 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(15);
const NOTABLE_WAIT: Duration = Duration::from_secs(2);
const HOW_TO_SEND: &str = "`--attach -` sends it with the prompt, and `</dev/null` hides this";

/// Whether a person can see a question and answer it.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// The prompt on the command line, or else what is piped in.
pub async fn prompt(argument: Option<String>) -> Result<String> {
    let prompt = match argument {
        Some(prompt) => prompt,
        None if io::stdin().is_terminal() => String::new(),
        None => {
            let piped =
                mentioning_wait(detached(|| io::read_to_string(io::stdin().take(MAX_PROMPT_BYTES + 1)))).await?;
            piped.context("cannot read the prompt from standard input")?
        }
    };
    if prompt.len() as u64 > MAX_PROMPT_BYTES {
        return Err(UsageError("the prompt is over 64 MiB; put it in a file for the agent to read".into()).into());
    }
    let prompt = prompt.trim_start_matches('\u{feff}').to_owned();
    if prompt.trim().is_empty() {
        return Err(UsageError("the prompt is empty; give it as an argument or on standard input".into()).into());
    }
    Ok(prompt)
}

/// Reads standard input, and says so if that takes a while.
pub async fn mentioning_wait<T>(reading: impl Future<Output = T>) -> T {
    let mut reading = std::pin::pin!(reading);
    if let Ok(read) = tokio::time::timeout(NOTABLE_WAIT, &mut reading).await {
        return read;
    }
    output::note("Waiting for the end of standard input.");
    reading.await
}

/// Puts the terminal in the place of a pipe that has been read, so that the user can be asked things.
pub fn return_to_terminal() {
    #[cfg(unix)]
    if io::stderr().is_terminal()
        && let Ok(terminal) = std::fs::File::options().read(true).write(true).open("/dev/tty")
    {
        // If this fails there is no terminal, and what needs approval is refused for that reason.
        let _ = rustix::stdio::dup2_stdin(terminal);
    }
}

/// Says that standard input is not sent, unless it is plainly empty. Reading it would take the lines of a
/// `while read` loop, and might never end.
pub fn mention_unread() {
    if io::stdin().is_terminal() {
        return;
    }
    match tty::peek() {
        Peeked::Data => output::warning(format_args!("the text on standard input is not sent; {HOW_TO_SEND}")),
        Peeked::Silence => output::note(format_args!("Standard input is not read; {HOW_TO_SEND}.")),
        Peeked::End => {}
    }
}

/// Shows `question` and reads a line, or nothing if the input ends before Enter.
pub async fn line(question: &str) -> io::Result<Option<String>> {
    output::styled(output::BOLD, question);
    // A read cannot be cancelled, and would take a line that is meant for the next prompt.
    while cfg!(unix) && tty::peek() == Peeked::Silence {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    let line = detached(|| {
        let mut line = String::new();
        io::stdin().read_line(&mut line).map(|_| line)
    });
    let line = line.await??;
    if !line.ends_with('\n') {
        output::line(output::PLAIN, "");
        return Ok(None);
    }
    Ok(Some(line.trim_end().to_owned()))
}

/// Reads on a thread of its own. A read cannot be cancelled, and the runtime waits for its own threads at exit.
pub async fn detached<T: Send + 'static>(read: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().spawn(move || drop(sender.send(read())))?;
    receiver.await.map_err(io::Error::other)
}
