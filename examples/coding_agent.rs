//! An agent finds and fixes a bug in a small project, and a second session recalls the work.
//!
//! With a provider's key set, such as `ANTHROPIC_API_KEY`, it uses that provider. With none, the model is scripted.
//! The checks compile and run the code that the model wrote.
#![allow(clippy::print_stdout)]

use std::fs;
use std::io::IsTerminal;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use futures::StreamExt;
use grump::memory::Memory;
use grump::tools::Workspace;
use grump::{
    Agent, ApprovalRequest, Approver, Decision, Event, Outcome, Preview, Provider, ProviderError, ProviderErrorKind,
    Recalled, Response, Run, ScriptedProvider, async_trait,
};
use serde_json::json;

const MANIFEST: &str = "[package]\nname = \"calendar\"\nversion = \"0.1.0\"\nedition = \"2024\"\n";
const SOURCE: &str = "\
/// Whether February has 29 days in this year of the Gregorian calendar.
pub fn is_leap_year(year: u32) -> bool {
    year % 4 == 0 && year % 100 != 0
}
";
const LEAP_YEARS: [(u32, bool); 4] = [(1900, false), (2000, true), (2023, false), (2024, true)];

#[tokio::main]
async fn main() -> Result<()> {
    let model = choose_model()?;
    let folder = tempfile::tempdir()?;
    let project = folder.path().join("calendar");
    let memory_file = folder.path().join("memory.db");
    fs::create_dir_all(project.join("src"))?;
    fs::write(project.join("Cargo.toml"), MANIFEST)?;
    fs::write(project.join("src/lib.rs"), SOURCE)?;

    heading("A small project has a bug");
    ensure!(!passes_checks(&project)?, "the checks missed the bug");

    heading("Session 1: the agent fixes it");
    let agent = Agent::builder(model.clone())
        .system("You are a careful Rust programmer. Make the smallest change that works, and answer briefly.")
        .tools(Workspace::open(&project)?.file_tools())
        .approver(ShowAndAllow)
        .memory(Memory::open(&memory_file).await?)
        .max_steps(20)
        .build()?;
    let task = "This crate says that 2000 was not a leap year. Find the bug and fix it.";
    show(task, agent.run(task)).await?;
    drop(agent);

    heading("The same checks, on the changed file");
    ensure!(passes_checks(&project)?, "the bug is not fixed");

    heading("Session 2: a new agent, with no history and no file tools");
    let agent = Agent::builder(model).system("Answer briefly.").memory(Memory::open(&memory_file).await?).build()?;
    let question = "What did we do about the leap year bug?";
    let recalled = show(question, agent.run(question)).await?;
    ensure!(recalled.iter().any(|memory| memory.text.contains("src/lib.rs")), "the fix was not recalled");

    println!("\n{}", paint(GREEN, "The bug is fixed, and the fix is remembered."));
    Ok(())
}

fn choose_model() -> Result<Arc<dyn Provider>> {
    if let Some(model) = grump::providers::provider_from_env()? {
        println!("The model is {}.", model.info().name());
        return Ok(model);
    }
    println!("No API key is set, so the model is scripted. The tools, approval, memory and checks are real.");
    let fix = json!({"path": "src/lib.rs", "old": "year % 100 != 0", "new": "(year % 100 != 0 || year % 400 == 0)"});
    let script = ScriptedProvider::new()
        .call("list_directory", json!({"path": "src"}))
        .call("read_file", json!({"path": "src/lib.rs"}))
        .call("edit_file", fix)
        .text("is_leap_year left out every century. It now counts those that divide by 400.")
        // The script holds no second answer: it can only quote what memory put in the system prompt.
        .respond(|request| {
            let system = request.system_text();
            let note = system.lines().find_map(|line| Some(line.split_once("Answer: ")?.1));
            let note = note.ok_or_else(|| ProviderError::new(ProviderErrorKind::Local, "the prompt holds no note"))?;
            Ok(Response::from_text(format!("From my notes: {note}")))
        });
    Ok(Arc::new(script))
}

/// The approval gate: no file changes without its yes. Yours might ask a person.
struct ShowAndAllow;

#[async_trait]
impl Approver for ShowAndAllow {
    async fn review(&self, request: &ApprovalRequest) -> Decision {
        let Preview::Diff(diff) = &request.preview else { return Decision::deny("only file changes are allowed") };
        println!("\n  {}", paint(YELLOW, &format!("{} needs approval:", request.tool)));
        for line in diff.lines() {
            let style = match line.chars().next() {
                Some('+') => GREEN,
                Some('-') => RED,
                _ => DIM,
            };
            println!("  │ {}", paint(style, line));
        }
        println!("  {}\n", paint(YELLOW, "Allowed."));
        Decision::Allow
    }
}

/// Prints a run as it happens, and gives what it recalled.
async fn show(prompt: &str, run: Run) -> Result<Vec<Recalled>> {
    println!("  > {prompt}\n");
    let mut said = String::new();
    let mut recalled = Vec::new();
    let mut events = run.stream();
    while let Some(event) = events.next().await {
        match event {
            Event::Recalled { memories, .. } => {
                println!("  {}", paint(CYAN, "Recalled from memory.db:"));
                for line in memories.iter().flat_map(|memory| memory.text.lines()) {
                    println!("  │ {}", paint(DIM, line));
                }
                println!();
                recalled = memories;
            }
            Event::Text { text, .. } => said += &text,
            Event::Retry(_) => said.clear(),
            Event::Usage { .. } => {
                for line in said.lines() {
                    println!("  {}", printable(line));
                }
                said.clear();
            }
            Event::ToolCall(call) => {
                let arguments = call.parsed_arguments().unwrap_or_default();
                let path = arguments["path"].as_str().unwrap_or_default();
                println!("  {} {}", paint(CYAN, &format!("→ {}", call.name)), printable(path));
            }
            Event::ToolResult(result) if result.is_error => println!("  {}", paint(RED, &result.text)),
            Event::Warning { message, .. } => println!("  {}", paint(YELLOW, &message)),
            Event::Finished(report) => match report.error {
                Some(error) => bail!(error),
                None => ensure!(report.outcome == Outcome::Completed, "the run was {}", report.outcome),
            },
            _ => {}
        }
    }
    Ok(recalled)
}

/// Compiles the project's code with a `main` that the agent cannot reach, and prints what it makes of each year.
fn passes_checks(project: &Path) -> Result<bool> {
    let build = tempfile::tempdir()?;
    let source = build.path().join("check.rs");
    let program = build.path().join("check.exe");
    let years = LEAP_YEARS.map(|(year, _)| year);
    let main = format!("fn main() {{ for year in {years:?} {{ println!(\"{{}}\", is_leap_year(year)); }} }}");
    fs::write(&source, fs::read_to_string(project.join("src/lib.rs"))? + "\n" + &main)?;
    output_of(Command::new("rustc").arg("--edition=2024").arg(&source).arg("-o").arg(&program))?;

    let answers = output_of(&mut Command::new(&program))?;
    let mut answers = answers.lines();
    let mut passes = true;
    for (year, expected) in LEAP_YEARS {
        let answer = answers.next().unwrap_or("missing");
        if answer == expected.to_string() {
            println!("  {} is_leap_year({year}) is {answer}", paint(GREEN, "✓"));
        } else {
            println!("  {}", paint(RED, &format!("✗ is_leap_year({year}) is {answer}, and should be {expected}")));
            passes = false;
        }
    }
    Ok(passes)
}

/// Runs a program that has no need of the providers' keys.
fn output_of(command: &mut Command) -> Result<String> {
    let keyless = std::env::vars_os().filter(|(name, _)| !name.to_string_lossy().ends_with("_API_KEY"));
    let output = command.env_clear().envs(keyless).output()?;
    ensure!(output.status.success(), "{}", printable(&String::from_utf8_lossy(&output.stderr)));
    Ok(String::from_utf8(output.stdout)?)
}

const BOLD: u8 = 1;
const DIM: u8 = 2;
const RED: u8 = 31;
const GREEN: u8 = 32;
const YELLOW: u8 = 33;
const CYAN: u8 = 36;

fn heading(title: &str) {
    println!("\n{}\n", paint(BOLD, title));
}

fn paint(style: u8, text: &str) -> String {
    let has_colour = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|no| no.is_empty());
    if has_colour { format!("\x1b[{style}m{}\x1b[0m", printable(text)) } else { printable(text) }
}

/// A model's text must not move the cursor or reorder a line.
fn printable(text: &str) -> String {
    let is_bidi =
        |c| matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t' || is_bidi(c), "\u{fffd}")
}
