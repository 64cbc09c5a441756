//! A prompt and its files.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;
use grump::{Attachment, Image, ImageError, Message, Part, Role};

use crate::status::UsageError;
use crate::terminal::input;

const STDIN: &str = "-";
const STDIN_PATHS: [&str; 2] = ["/dev/stdin", "/dev/fd/0"];

#[derive(clap::Args)]
pub struct AttachFlags {
    /// A picture, PDF, text or audio file to send with the prompt. `-` is standard input. Repeatable
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
}

impl AttachFlags {
    /// The files, and then the prompt that is given or piped in.
    pub async fn message(&self, prompt: Option<String>) -> Result<Message> {
        let readers =
            self.attach.iter().filter(|path| *path == Path::new(STDIN)).count() + usize::from(prompt.is_none());
        if readers > 1 {
            let problem = "standard input can be read once; with `--attach -`, give the prompt as an argument";
            return Err(UsageError(problem.to_owned()).into());
        }
        let files = self.read().await?;
        let names_stdin = self.attach.iter().any(|path| STDIN_PATHS.iter().any(|name| path == Path::new(name)));
        if readers == 0 && !names_stdin {
            input::mention_unread();
        }
        Ok(Message::new(Role::User, files).with(input::prompt(prompt).await?))
    }

    pub fn takes_stdin(&self) -> bool {
        self.attach.iter().any(|path| path == Path::new(STDIN))
    }

    pub async fn read(&self) -> Result<Vec<Part>> {
        let paths = self.attach.clone();
        let reading = input::detached(move || paths.iter().map(|path| read(path)).collect::<Result<_, _>>());
        Ok(if self.takes_stdin() { input::mentioning_wait(reading).await } else { reading.await }??)
    }
}

fn read(path: &Path) -> Result<Part, UsageError> {
    let bytes = bytes_of(path).map_err(|error| UsageError(format!("cannot read {}: {error}", path.display())))?;
    let name =
        if path == Path::new(STDIN) { "stdin".into() } else { path.file_name().unwrap_or_default().to_string_lossy() };
    match (Attachment::from_bytes(name, &bytes), Image::from_bytes(&bytes)) {
        (Ok(file), _) => Ok(file.into()),
        (_, Ok(image)) => Ok(image.into()),
        (Err(error), Err(ImageError::UnknownFormat)) => Err(UsageError(error.to_string())),
        (_, Err(error)) => Err(UsageError(format!("cannot attach {}: {error}", path.display()))),
    }
}

/// One more than fit, so that a file that is too large is refused as that.
fn bytes_of(path: &Path) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if path == Path::new(STDIN) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(Attachment::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
