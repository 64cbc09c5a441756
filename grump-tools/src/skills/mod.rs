//! Skills: folders of instructions that a model loads when it needs them.

mod front_matter;
mod tool;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use grump_core::{Tool, ToolContext, ToolError};

use crate::Workspace;
use crate::built_in::built_in;

const FILE: &str = "SKILL.md";
const FOLDERS: [&str; 2] = [".agents/skills", ".claude/skills"];
const MAX_SKILLS: usize = 200;
const MAX_FOLDERS: usize = 2000;
const MAX_NAME_CHARS: usize = 64;
/// A folder of skills may sort them into folders.
const MAX_DEPTH: usize = 3;

/// The [Agent Skills](https://agentskills.io) that a model may load. Clones are cheap.
///
/// The model is told each name and description, and loads the rest with the tool `load_skill`. A skill grants nothing:
/// its `allowed-tools` is not read, and its scripts need approval like any other command.
///
/// ```
/// # mod grump { pub use {grump_core::*, grump_tools as tools}; }
/// use grump::tools::{Skills, Workspace};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let skills = Skills::find(&Workspace::open(".")?, ["/usr/share/team-skills"]).await;
/// for name in skills.names() {
///     println!("{name}");
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Skills(Arc<Search>);

#[derive(Clone, Debug)]
struct Skill {
    name: String,
    description: String,
    /// Nothing outside it can be read through the skill.
    folder: Workspace,
    file: String,
}

#[derive(Debug, Default)]
struct Search {
    skills: Vec<Skill>,
    warnings: Vec<String>,
    folders_seen: usize,
}

impl Skills {
    /// Looks in `.agents/skills` and `.claude/skills`, from the workspace up to its repository's top, and then in your
    /// own `folders`, which need not exist. Of two skills with one name, the first that is found counts.
    pub async fn find(workspace: &Workspace, folders: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        let folders: Vec<PathBuf> = folders.into_iter().map(Into::into).collect();
        let search =
            workspace.unblock(&ToolContext::default(), move |workspace, _| Ok(Search::of(workspace, &folders))).await;
        let failed =
            |error| Search { warnings: vec![format!("no skill was looked for: {error}")], ..Search::default() };
        Self(Arc::new(search.unwrap_or_else(failed)))
    }

    /// The names of those that were found.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.skills.iter().map(|skill| skill.name.as_str())
    }

    /// Which skills were left out or are not well formed, and why.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// The tool `load_skill`, unless there is no skill. It only reads.
    pub fn tool(&self) -> Option<Arc<dyn Tool>> {
        (!self.0.skills.is_empty()).then(|| built_in(tool::LoadSkill::new(self.clone())))
    }

    /// Each name and description on a line, for a system prompt.
    #[doc(hidden)]
    pub fn listing(&self) -> String {
        let lines: Vec<_> =
            self.0.skills.iter().map(|skill| format!("- {}: {}", skill.name, skill.description)).collect();
        lines.join("\n")
    }

    fn named(&self, name: &str) -> Option<&Skill> {
        self.0.skills.iter().find(|skill| skill.name.eq_ignore_ascii_case(name))
    }
}

impl Search {
    fn of(workspace: &Workspace, own_folders: &[PathBuf]) -> Self {
        let top = workspace.repository_top().unwrap_or_else(|| workspace.root().to_owned());
        let mut search = Self::default();
        for level in workspace.root().ancestors().take_while(|level| level.starts_with(&top)) {
            for folder in FOLDERS {
                search.look_in(&level.join(folder), Some((&top, workspace)), 1);
            }
        }
        for folder in own_folders {
            search.look_in(folder, None, 1);
        }
        if search.skills.len() > MAX_SKILLS || search.folders_seen > MAX_FOLDERS {
            search.skills.truncate(MAX_SKILLS);
            search.warnings.push(format!("only {MAX_SKILLS} skills, among {MAX_FOLDERS} folders, are offered"));
        }
        search
    }

    /// A `repository` may be a stranger's, so its links must not lead out of it or to what is protected.
    fn look_in(&mut self, folder: &Path, repository: Option<(&Path, &Workspace)>, depth: usize) {
        let entries = match fs::read_dir(folder) {
            Ok(entries) => entries,
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => return,
            Err(error) => return self.warnings.push(format!("the skills in {folder:?} cannot be read: {error}")),
        };
        let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        paths.sort();
        for path in paths {
            let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            let Some(opened) = Workspace::open(&path).ok().filter(|_| !is_hidden) else { continue };
            self.folders_seen += 1;
            if self.folders_seen > MAX_FOLDERS {
                return;
            }
            let real = opened.root();
            if repository.is_some_and(|(top, workspace)| !real.starts_with(top) || workspace.is_protected(real)) {
                self.warnings
                    .push(format!("the skill {path:?} is left out: it is protected, or outside the repository"));
                continue;
            }
            let added = match opened.find_name(".", &[FILE]) {
                Ok(Some(file)) => self.add(&path, opened, file),
                Ok(None) if depth < MAX_DEPTH => {
                    self.look_in(&path, repository, depth + 1);
                    Ok(())
                }
                other => other.map(drop),
            };
            if let Err(problem) = added {
                self.warnings.push(format!("the skill {path:?} is left out: {problem}"));
            }
        }
    }

    fn add(&mut self, path: &Path, folder: Workspace, file: String) -> Result<(), ToolError> {
        let text = folder.read_instructions(&file)?;
        let parsed = front_matter::parse(&text).map_err(ToolError::new)?;
        let folder_name = crate::text::printable(path.file_name().unwrap_or_default());
        let name =
            parsed.name.filter(|name| name.chars().count() <= MAX_NAME_CHARS).unwrap_or_else(|| folder_name.clone());
        if !parsed.is_for_models || self.skills.iter().any(|known| known.name.eq_ignore_ascii_case(&name)) {
            return Ok(());
        }
        if name != folder_name {
            self.warnings.push(format!("the skill {path:?} is named {name:?}; give it the name of its folder"));
        }
        self.skills.push(Skill { name, description: parsed.description, folder, file });
        Ok(())
    }
}
