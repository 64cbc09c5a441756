//! Claude refuses every request in which a tool has a property with a name like `$filter` or `page[size]`. Such a name
//! is sent as an alias, and the model's calls are translated back.

use std::collections::{BTreeMap, BTreeSet};
use std::future::ready;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use grump_core::field_order::{Canonical, visit};
use grump_core::{Content, Message, Request, ResponseStream, StreamEvent, ToolSpec};
use serde_json::Value;

const MAX_NAME_CHARS: usize = 64;
/// Leaves room for a number that makes the alias unique.
const MAX_STEM_CHARS: usize = 56;

type Names = BTreeMap<String, String>;

/// For each tool that needs any, the alias of each name.
#[derive(Debug)]
pub struct Aliases(BTreeMap<String, Names>);

impl Aliases {
    /// Those that the request's tools need.
    pub fn of(request: &Request) -> Self {
        let affected = request.tools.iter().filter(|tool| has_refused_name(&tool.parameters));
        Self(affected.map(|tool| (tool.name.clone(), aliases_for(tool))).collect())
    }

    /// The request with aliases in its tools and in their earlier calls.
    pub fn apply(&self, request: &Request) -> Request {
        let mut request = request.clone();
        if self.0.is_empty() {
            return request;
        }
        for tool in Arc::make_mut(&mut request.tools) {
            if let Some(names) = self.0.get(&tool.name) {
                rename_in_schema(&mut tool.parameters, names);
            }
        }
        for message in Arc::make_mut(&mut request.messages) {
            if message.tool_calls().any(|call| self.0.contains_key(&call.name)) {
                self.rename_in_calls(Arc::make_mut(message));
            }
        }
        request
    }

    /// The reply with the real names in its calls.
    pub(crate) fn restore(self, reply: ResponseStream) -> ResponseStream {
        if self.0.is_empty() {
            return reply;
        }
        let reversed = |names: Names| names.into_iter().map(|(name, alias)| (alias, name)).collect();
        let back = Self(self.0.into_iter().map(|(tool, names)| (tool, reversed(names))).collect());
        let restore = move |mut event| {
            match &mut event {
                StreamEvent::Done(response) => back.rename_in_calls(&mut response.message),
                // A name may be split over two pieces.
                StreamEvent::ToolArguments(call) if back.0.contains_key(&call.name) => return ready(Ok(None)),
                _ => {}
            }
            ready(Ok(Some(event)))
        };
        reply.try_filter_map(restore).boxed()
    }

    fn rename_in_calls(&self, message: &mut Message) {
        for part in &mut message.parts {
            if let Content::ToolCall(call) = &mut part.content
                && let Some(names) = self.0.get(&call.name)
                && let Ok(arguments) = call.parsed_arguments()
            {
                call.arguments = Canonical(&renamed(arguments, names)).to_string();
            }
        }
    }
}

fn is_allowed(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_.-".contains(c)
}

fn is_legal(name: &str) -> bool {
    (1..=MAX_NAME_CHARS).contains(&name.len()) && name.chars().all(is_allowed)
}

fn has_refused_name(schema: &Value) -> bool {
    match schema {
        Value::Object(node) => {
            let mut names =
                node.get("properties").and_then(Value::as_object).into_iter().flat_map(|fields| fields.keys());
            names.any(|name| !is_legal(name)) || node.values().any(has_refused_name)
        }
        Value::Array(schemas) => schemas.iter().any(has_refused_name),
        _ => false,
    }
}

fn aliases_for(tool: &ToolSpec) -> Names {
    let mut used = BTreeSet::new();
    visit(&mut tool.parameters.clone(), &mut |node| {
        used.extend(
            node.get("properties").and_then(Value::as_object).into_iter().flat_map(|fields| fields.keys().cloned()),
        );
    });
    let refused: Vec<_> = used.iter().filter(|name| !is_legal(name)).cloned().collect();
    let mut names = Names::new();
    for name in refused {
        let stem: String = name.chars().map(|c| if is_allowed(c) { c } else { '_' }).take(MAX_STEM_CHARS).collect();
        let mut alias = stem.clone();
        let mut number = 1;
        while alias.is_empty() || used.contains(&alias) {
            number += 1;
            alias = format!("{stem}_{number}");
        }
        used.insert(alias.clone());
        names.insert(name, alias);
    }
    names
}

fn rename_in_schema(schema: &mut Value, names: &Names) {
    visit(schema, &mut |node| {
        for required in node.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(alias) = required.as_str().and_then(|name| names.get(name)) {
                *required = alias.as_str().into();
            }
        }
        let Some(fields) = node.get_mut("properties").and_then(Value::as_object_mut) else { return };
        for (name, alias) in names {
            let Some(mut field) = fields.remove(name) else { continue };
            if let Some(keywords) = field.as_object_mut() {
                let description = keywords.get("description").and_then(Value::as_str).unwrap_or_default();
                let description = format!("Stands for `{name}`. {description}");
                keywords.insert("description".to_owned(), description.trim_end().into());
            }
            fields.insert(alias.clone(), field);
        }
    });
}

fn renamed(arguments: Value, names: &Names) -> Value {
    match arguments {
        Value::Object(fields) => {
            let rename =
                |(name, field): (String, Value)| (names.get(&name).cloned().unwrap_or(name), renamed(field, names));
            fields.into_iter().map(rename).collect()
        }
        Value::Array(items) => items.into_iter().map(|item| renamed(item, names)).collect(),
        plain => plain,
    }
}
