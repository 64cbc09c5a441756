//! `grump allowed`, and the conversation's `/allowed`.

use std::path::PathBuf;

use anyhow::Result;
use grump::tools::terminal::KeptRules;
use grump::tools::{Project, Workspace};

use crate::home::Home;
use crate::status::{Status, UsageError};
use crate::terminal::{output, questions};

#[derive(clap::Args)]
pub struct Allowed {
    #[command(subcommand)]
    action: Option<Action>,
    /// The project's folder
    #[arg(long, value_name = "DIR", default_value = ".", global = true)]
    workspace: PathBuf,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the rules, and name their file. This is the default
    List,
    /// Forget rules, so that their calls are asked about again
    Forget {
        /// Numbers from the list, or `all`
        #[arg(value_name = "N", required = true)]
        chosen: Vec<String>,
    },
}

impl Allowed {
    pub async fn execute(self) -> Result<Status> {
        let rules = rules_of(&Workspace::open(&self.workspace)?).await?;
        match &self.action {
            None | Some(Action::List) => list(&rules).await?,
            Some(Action::Forget { chosen }) => forget(&rules, chosen).await?,
        }
        Ok(Status::Completed)
    }
}

pub async fn rules_of(workspace: &Workspace) -> Result<KeptRules> {
    Ok(questions::kept_rules(&Home::open()?, &Project::of(workspace).await).await)
}

pub async fn list(kept: &KeptRules) -> Result<()> {
    let rules = kept.list().await?;
    for (number, rule) in (1..).zip(&rules) {
        output::row(format_args!("{number}  {rule}"))?;
    }
    if rules.is_empty() {
        output::note("No rule is kept for this project. Answer p to a question to keep one.");
    }
    output::note(format_args!("The file is {}", kept.path().display()));
    Ok(())
}

pub async fn forget(kept: &KeptRules, chosen: &[impl AsRef<str>]) -> Result<()> {
    let rules = kept.list().await?;
    let mut forgotten = Vec::new();
    for word in chosen.iter().map(AsRef::as_ref) {
        match word.parse::<usize>().ok().and_then(|number| rules.get(number.checked_sub(1)?)) {
            Some(rule) => forgotten.push(rule.clone()),
            None if word == "all" => forgotten.clone_from(&rules),
            None => return Err(UsageError(format!("there is no rule {word:?}; give a number from the list")).into()),
        }
    }
    kept.forget(&forgotten).await?;
    forgotten.iter().for_each(|rule| output::note(format_args!("Forgotten: {rule}")));
    Ok(())
}
