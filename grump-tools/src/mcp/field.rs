//! A field of a server's form: its question, and its value from what was typed.

use serde_json::{Number, Value};

use crate::clip::clip;

pub(super) const YES_AND_NO: [&str; 2] = ["yes", "no"];
const LONGEST_QUESTION: usize = 2000;

pub(super) struct Field<'a> {
    pub(super) name: &'a str,
    schema: &'a Value,
    is_required: bool,
}

struct Choice<'a> {
    title: &'a str,
    value: &'a str,
}

impl<'a> Field<'a> {
    /// The required ones first, in the server's order.
    pub(super) fn all_of(form: &'a Value) -> Vec<Self> {
        let place = |name: &str| items(&form["required"]).iter().position(|required| required == name);
        let properties = form["properties"].as_object().into_iter().flatten();
        let mut fields: Vec<_> =
            properties.map(|(name, schema)| Self { name, schema, is_required: place(name).is_some() }).collect();
        fields.sort_by_key(|field| (place(field.name).unwrap_or(usize::MAX), field.name));
        fields
    }

    pub(super) fn title(&self) -> &str {
        self.schema["title"].as_str().unwrap_or(self.name)
    }

    pub(super) fn question(&self) -> String {
        let description = self.schema["description"].as_str().map(|text| format!(": {text}")).unwrap_or_default();
        let several = if self.schema["type"] == "array" { " (several, with commas between)" } else { "" };
        let if_empty = match &self.schema["default"] {
            Value::Null if self.is_required => String::new(),
            Value::Null => " [optional]".to_owned(),
            default => format!(" [default: {default}]"),
        };
        clip(format!("{}{description}{several}{if_empty}", self.title()).as_bytes(), LONGEST_QUESTION)
    }

    pub(super) fn choices(&self) -> Vec<String> {
        match self.schema["type"].as_str() {
            Some("boolean") => YES_AND_NO.map(String::from).into(),
            _ => self.options().iter().map(|choice| choice.title.to_owned()).collect(),
        }
    }

    /// Gives no value for an optional field that is left empty. The error tells the user what is wrong.
    pub(super) fn read(&self, typed: Option<&str>) -> Result<Option<Value>, String> {
        let Some(typed) = typed else {
            return match &self.schema["default"] {
                Value::Null if self.is_required => Err("This one needs an answer.".into()),
                Value::Null => Ok(None),
                default => Ok(Some(default.clone())),
            };
        };
        Ok(Some(match self.schema["type"].as_str() {
            Some("boolean") => yes_or_no(typed)?.into(),
            Some("integer") => self.number(typed.parse::<i64>().or(Err("Give a whole number."))?.into())?,
            Some("number") => self.number(typed.parse().or(Err("Give a number."))?)?,
            Some("array") => self.several(typed)?,
            _ if self.options().is_empty() => {
                self.check(typed.chars().count() as f64, ["minLength", "maxLength"], " characters")?;
                typed.into()
            }
            _ => self.choose(typed)?,
        }))
    }

    fn options(&self) -> Vec<Choice<'a>> {
        let schema = self.schema.get("items").unwrap_or(self.schema);
        let plain = items(&schema["enum"]).iter().enumerate();
        let plain = plain.map(|(index, value)| (&schema["enumNames"][index], value));
        let titled = items(&schema["oneOf"]).iter().chain(items(&schema["anyOf"]));
        let titled = titled.map(|option| (&option["title"], &option["const"]));
        let choice = |(title, value): (&'a Value, &'a Value)| {
            let value = value.as_str()?;
            Some(Choice { title: title.as_str().unwrap_or(value), value })
        };
        plain.chain(titled).filter_map(choice).collect()
    }

    /// By its title, its value or its number.
    fn choose(&self, typed: &str) -> Result<Value, String> {
        let options = self.options();
        let titled = options.iter().find(|choice| choice.title == typed);
        let is_alike = |text: &str| text.eq_ignore_ascii_case(typed);
        let alike = || options.iter().find(|choice| is_alike(choice.title) || is_alike(choice.value));
        let numbered = || options.get(typed.parse::<usize>().ok()?.checked_sub(1)?);
        let chosen = titled.or_else(alike).or_else(numbered);
        chosen.map(|choice| choice.value.into()).ok_or_else(|| format!("{typed:?} is not one of the choices."))
    }

    fn several(&self, typed: &str) -> Result<Value, String> {
        let chosen = match self.choose(typed) {
            Ok(only) => vec![only],
            Err(_) => typed.split(',').map(|one| self.choose(one.trim())).collect::<Result<_, _>>()?,
        };
        self.check(chosen.len() as f64, ["minItems", "maxItems"], " of them")?;
        Ok(chosen.into())
    }

    fn number(&self, number: Number) -> Result<Value, String> {
        self.check(number.as_f64().unwrap_or_default(), ["minimum", "maximum"], "")?;
        Ok(number.into())
    }

    fn check(&self, amount: f64, bounds: [&str; 2], unit: &str) -> Result<(), String> {
        match bounds.map(|bound| self.schema[bound].as_f64()) {
            [Some(least), _] if amount < least => Err(format!("Give at least {least}{unit}.")),
            [_, Some(most)] if amount > most => Err(format!("Give at most {most}{unit}.")),
            _ => Ok(()),
        }
    }
}

pub(super) fn yes_or_no(typed: &str) -> Result<bool, String> {
    match typed.to_ascii_lowercase().as_str() {
        "yes" | "y" | "true" => Ok(true),
        "no" | "n" | "false" => Ok(false),
        _ => Err("Answer yes or no.".into()),
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
