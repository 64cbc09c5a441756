//! `load_skill`.

use std::path::Path;

use grump_core::{
    Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, WordedText, async_trait, parse_arguments,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Skill, Skills, front_matter};
use crate::text::{printable, printable_path};

const MAX_LISTED_FILES: usize = 100;
const MAX_LISTED_DEPTH: usize = 4;

#[derive(Deserialize)]
struct Arguments {
    name: String,
    file: Option<String>,
}

pub(super) struct LoadSkill {
    skills: Skills,
    spec: ToolSpec,
}

impl LoadSkill {
    pub(super) fn new(skills: Skills) -> Self {
        let parameters = json!({
            "type": "object",
            "properties": {
                "name": {"type": "string"},
                "file": {"type": "string", "description": "One of the skill's other files, to read that instead."},
            },
            "required": ["name"],
        });
        Self { skills, spec: ToolSpec::new("load_skill", "Get a skill's instructions.", parameters) }
    }
}

#[async_trait]
impl Tool for LoadSkill {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self, _args: &Value) -> Effect {
        Effect::ReadOnly
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        load(&self.skills, parse_arguments(&args)?, cx).await
    }
}

async fn load(skills: &Skills, args: Arguments, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
    let Some(skill) = skills.named(args.name.trim()).cloned() else {
        let names: Vec<_> = skills.names().collect();
        return Err(ToolError::new(format!("There is no such skill. These are: {}.", names.join(", "))));
    };
    let folder = skill.folder.clone();
    let read = move |_: &_, _: &_| match args.file.filter(|file| !file.trim().is_empty()) {
        Some(file) => other_file(&skill, &file),
        None => instructions(&skill),
    };
    folder.unblock(cx, read).await
}

fn other_file(skill: &Skill, file: &str) -> Result<ToolOutput, ToolError> {
    if skill.folder.is_protected(file) {
        return Err(ToolError::refusal("That file is protected, so a skill cannot give it."));
    }
    Ok(skill.folder.read_instructions(file)?.into())
}

fn instructions(skill: &Skill) -> Result<ToolOutput, ToolError> {
    let text = skill.folder.read_instructions(&skill.file)?;
    let body = front_matter::parse(&text).map_err(ToolError::new)?.body;
    let mut heading = format!(
        "The skill {:?}, in {}. It grants no permission.",
        skill.name,
        printable(skill.folder.root().as_os_str())
    );
    let files = other_files(skill);
    if !files.is_empty() {
        heading += &format!(" Read its other files with load_skill when you need them: {}.", files.join(", "));
    }
    let output = ToolOutput::from(WordedText::from_note("The skill is loaded. Follow its instructions."));
    Ok(output.instructing(&format!("skill:{}", skill.name), &heading, body))
}

fn other_files(skill: &Skill) -> Vec<String> {
    let root = skill.folder.root();
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false).hidden(true).max_depth(Some(MAX_LISTED_DEPTH)).sort_by_file_name(Ord::cmp);
    let files = walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    let paths = files.filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_owned()));
    paths
        .filter(|path| path != Path::new(&skill.file))
        .take(MAX_LISTED_FILES)
        .map(|path| printable_path(&path))
        .collect()
}
