//! Reading a `SKILL.md`: YAML between two lines of dashes, and then Markdown.

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::{Yaml, YamlLoader};

const MAX_YAML_BYTES: usize = 16 * 1024;
const MAX_DESCRIPTION_CHARS: usize = 1024;

pub(super) struct SkillFile<'a> {
    pub(super) name: Option<String>,
    /// On one line.
    pub(super) description: String,
    pub(super) is_for_models: bool,
    pub(super) body: &'a str,
}

/// The error says what to mend.
pub(super) fn parse(text: &str) -> Result<SkillFile<'_>, String> {
    let (yaml, body) = split(text).ok_or("it must start with its name and description between two lines of ---")?;
    if yaml.len() > MAX_YAML_BYTES {
        return Err("its front matter is over 16 KiB".to_owned());
    }
    let fields = load(yaml).or_else(|problem| load(&with_values_quoted(yaml)).map_err(|_| problem))?;
    let field = |wanted: &str| {
        let mut all = fields.as_hash().into_iter().flatten();
        all.find(|(key, _)| key.as_str().is_some_and(|key| key.eq_ignore_ascii_case(wanted))).map(|(_, value)| value)
    };
    let line = |name: &str| {
        let words: Vec<_> = field(name)?.as_str()?.split_whitespace().collect();
        Some(words.join(" ")).filter(|line| !line.is_empty())
    };
    let description = line("description").ok_or("it has no description")?;
    Ok(SkillFile {
        name: line("name"),
        description: description.chars().take(MAX_DESCRIPTION_CHARS).collect(),
        is_for_models: field("disable-model-invocation").and_then(Yaml::as_bool) != Some(true),
        body: body.trim(),
    })
}

fn split(text: &str) -> Option<(&str, &str)> {
    let (_, rest) = text.split_once('\n').filter(|(first, _)| first.trim() == "---")?;
    let mut start = 0;
    for line in rest.split_inclusive('\n') {
        if line.trim_end() == "---" {
            return Some((&rest[..start], &rest[start + line.len()..]));
        }
        start += line.len();
    }
    None
}

fn load(yaml: &str) -> Result<Yaml, String> {
    let invalid = |error| format!("its front matter is not valid YAML: {error}");
    let mut parser = Parser::new_from_str(yaml);
    let mut depth = 0;
    loop {
        match parser.next_token().map_err(invalid)?.0 {
            Event::StreamEnd => break,
            Event::SequenceStart(..) | Event::MappingStart(..) => depth += 1,
            Event::SequenceEnd | Event::MappingEnd => depth -= 1,
            // A few lines of these can stand for gigabytes.
            Event::Alias(_) => return Err("its front matter has a YAML alias; write the value out".to_owned()),
            _ => {}
        }
        if depth > 16 {
            return Err("its front matter is nested over 16 deep".to_owned());
        }
    }
    Ok(YamlLoader::load_from_str(yaml).map_err(invalid)?.into_iter().next().unwrap_or(Yaml::Null))
}

/// Many skills have a colon in a description that is not quoted, which YAML does not allow.
fn with_values_quoted(yaml: &str) -> String {
    let quote = |line: &str| match line.split_once(": ") {
        Some((key, value)) if !key.starts_with(' ') && !value.trim_start().starts_with(['"', '\'', '|', '>']) => {
            let is_plain = !value.contains([':', '[', '{', '`', '*']);
            if is_plain { line.to_owned() } else { format!("{key}: '{}'", value.replace('\'', "''")) }
        }
        _ => line.to_owned(),
    };
    yaml.lines().map(quote).collect::<Vec<_>>().join("\n")
}
