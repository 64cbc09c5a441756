//! The flags about skills and checkpoints.

use std::path::PathBuf;

use grump::Coding;
use grump::tools::{Skills, Workspace};

use crate::home::Home;

const SKILLS_AT_HOME: [&str; 2] = [".agents/skills", ".claude/skills"];

#[derive(clap::Args, Clone)]
pub struct PresetFlags {
    /// Offer no skills, neither the project's nor your own
    #[arg(long)]
    no_skills: bool,
    /// Do not save the files, so that a rewind cannot take them back
    #[arg(long)]
    no_checkpoints: bool,
}

impl PresetFlags {
    pub async fn coding(&self, workspace: Workspace, home: &Home) -> Coding {
        let mut coding = Coding::full(workspace.clone());
        if !self.no_skills {
            coding = coding.skills(Skills::find(&workspace, own_skill_folders(home)).await);
        }
        if !self.no_checkpoints {
            coding = coding.checkpoints(home.checkpoints(&workspace));
        }
        coding
    }
}

fn own_skill_folders(home: &Home) -> Vec<PathBuf> {
    let shared = std::env::home_dir().into_iter().flat_map(|user| SKILLS_AT_HOME.map(|folder| user.join(folder)));
    [home.path().join("skills")].into_iter().chain(shared).collect()
}
