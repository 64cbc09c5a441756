//! The `grump` command. It parses flags, calls the `grump` crate and prints.

mod commands;
mod conversation;
mod flags;
mod home;
mod interrupt;
mod projects;
mod status;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;
use crate::status::Status;

/// An agent that uses tools and remembers across sessions.
#[derive(Parser)]
#[command(name = "grump", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    store: home::StoreFlag,
}

const AFTER_HELP: &str = "Without --store, memory and sessions are in $GRUMP_HOME, by default the platform's data folder.\n\
    Exit status: 0 completed, 1 failed or stopped by a limit, 2 wrong usage, 3 paused for approval, 130 interrupted.";

#[tokio::main]
async fn main() -> ExitCode {
    let Cli { command, store } = Cli::parse();
    store.apply();
    let cancel = interrupt::on_signal();
    match command.execute(&cancel).await.unwrap_or_else(|error| Status::report(&error)) {
        // Returning would wait for work that cannot be cancelled, such as a read of standard input.
        Status::Interrupted => {
            grump::tools::mcp::stop_all().await;
            std::process::exit(Status::Interrupted as i32)
        }
        status => status.into(),
    }
}
