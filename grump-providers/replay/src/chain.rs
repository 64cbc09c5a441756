//! A file holds only what its request adds to an earlier file's, so a cassette grows as its conversation does.
//!
//! A replay goes by names alone. The earlier files are read only to explain a miss. All of this blocks.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use crate::file::{self, After, Recording};
use crate::history::HistoryId;
use crate::key::{Key, is_file_name};

/// The requests that have been saved in this run, by their messages. Their other fields may differ from step to step.
#[derive(Default)]
pub(crate) struct Chains(HashMap<HistoryId, (String, Arc<Value>)>);

impl Chains {
    /// The file `name` for this request, with no takes.
    pub(crate) fn blank(&self, folder: &Path, name: &str, key: &Key) -> Recording<Value> {
        let (after, mut request) = match self.parent(folder, name, key) {
            Some((after, fields)) => {
                let mut request = changed_fields(&fields, &key.fields);
                request["messages"] = key.links()[after.messages..].iter().map(|link| link.message.clone()).collect();
                (Some(after), request)
            }
            None => (None, key.request()),
        };
        request.sort_all_objects();
        Recording { version: file::VERSION, settings: key.settings.clone(), after, request, takes: Vec::new() }
    }

    pub(crate) fn note_saved(&mut self, name: &str, key: &Key) {
        if let Some(link) = key.links().last() {
            self.0.insert(link.id, (name.to_owned(), Arc::new(key.fields.clone())));
        }
    }

    fn parent(&self, folder: &Path, name: &str, key: &Key) -> Option<(After, Arc<Value>)> {
        key.earlier_names(name).find_map(|(messages, file)| {
            if folder.join(&file).exists() {
                return Some((After { file, messages }, Arc::new(key.fields.clone())));
            }
            let (file, fields) = self.0.get(&key.links()[messages - 1].id)?.clone();
            Some((After { file, messages }, fields))
        })
    }
}

/// A field that has gone is null.
fn changed_fields(before: &Value, now: &Value) -> Value {
    let names = [before, now].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
    let changed = names.filter(|name| before[name] != now[name]);
    Value::Object(changed.map(|name| (name.clone(), now[name].clone())).collect())
}

impl<T> Recording<T> {
    /// How many messages its whole request has.
    pub(crate) fn length(&self) -> usize {
        let own = self.request["messages"].as_array().map_or(0, Vec::len);
        self.after.as_ref().map_or(0, |after| after.messages).saturating_add(own)
    }
}

/// The whole request of `recording`, unless a file that it goes on from is missing or does not fit.
pub(crate) fn whole(folder: &Path, recording: &Recording<IgnoredAny>) -> Option<Value> {
    let mut pieces = vec![recording.request.clone()];
    let mut next = recording.after.clone();
    while let Some(after) = next {
        let earlier =
            file::read::<IgnoredAny>(&folder.join(Some(&after.file).filter(|name| is_file_name(name))?)).ok()?;
        // Each step back has fewer messages, so there is no circle.
        let is_shorter = earlier.after.as_ref().is_none_or(|before| before.messages < after.messages);
        if earlier.length() != after.messages || !is_shorter {
            return None;
        }
        next = earlier.after;
        pieces.push(earlier.request);
    }
    let mut request = pieces.pop()?;
    for piece in pieces.into_iter().rev() {
        let Value::Object(piece) = piece else { return None };
        let fields = request.as_object_mut()?;
        for (name, field) in piece {
            match (fields.get_mut(&name), field) {
                (Some(Value::Array(messages)), Value::Array(added)) if name == "messages" => messages.extend(added),
                (_, Value::Null) => drop(fields.remove(&name)),
                (_, field) => drop(fields.insert(name, field)),
            }
        }
    }
    Some(request)
}
