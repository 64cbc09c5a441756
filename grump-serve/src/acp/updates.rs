//! A run's events and a stored conversation as session updates.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use grump_core::{ApprovalRequest, Content, Event, Message, Preview, ResultKind, Role, Todo, ToolResult};
use serde_json::{Value, json};

use super::diff;
use crate::calls::{ProviderIds, arguments_of, id_within, public_id};

pub(super) struct Updates {
    folder: PathBuf,
    window: Option<u32>,
    /// Starts each message's id.
    turn: String,
    messages: u32,
    /// The calls that the editor knows, and the diff of each that has one, which its result must not replace.
    calls: HashMap<String, Vec<Value>>,
    has_text: bool,
    provider_ids: ProviderIds,
}

impl Updates {
    pub(super) fn new(folder: &Path, window: Option<u32>, turn: String) -> Self {
        let (calls, provider_ids) = Default::default();
        Self { folder: folder.to_owned(), window, turn, messages: 0, calls, has_text: false, provider_ids }
    }

    /// `parent` is the call that the event's sub-agent works on, if it has one.
    pub(super) async fn of(&mut self, parent: &str, event: &Event) -> Option<Value> {
        let is_own = parent.is_empty();
        Some(match event {
            Event::SubAgent { call_id, event, .. } => {
                return Box::pin(self.of(&id_within(parent, call_id), event)).await;
            }
            Event::Text { text, .. } if is_own => self.chunk("agent_message_chunk", text),
            Event::Reasoning { text, .. } if is_own => self.chunk("agent_thought_chunk", text),
            // No update takes text back.
            Event::Retry(_) if is_own && self.has_text => self.remark("The reply broke off, and starts over."),
            Event::Warning { message, .. } => self.remark(message),
            Event::ToolArguments { call_id, tool, .. } if !self.calls.contains_key(&id_within(parent, call_id)) => {
                self.call(id_within(parent, call_id), tool, &json!({}))
            }
            Event::ToolCall(call) => self.call(id_within(parent, &call.id), &call.name, &arguments_of(call)),
            Event::ProviderCall(call) => {
                let id = self.provider_call_id(parent, &call.id, true);
                self.call(id, &call.tool, &call.arguments)
            }
            Event::ProviderResult(result) => {
                let id = self.provider_call_id(parent, &result.call_id, false);
                progress(&id, if result.is_error { "failed" } else { "completed" }, vec![text_content(&result.text)])
            }
            Event::ApprovalRequested(request) => self.preview(request).await?,
            Event::ToolProgress { call_id, text, .. } => {
                progress(&id_within(parent, call_id), "in_progress", vec![text_content(text)])
            }
            Event::ToolResult(result) => self.result(&id_within(parent, &result.call_id), result),
            Event::Todos { todos, .. } if is_own => {
                let entry = |todo: &Todo| json!({"content": todo.text, "priority": "medium", "status": todo.status});
                json!({"sessionUpdate": "plan", "entries": todos.iter().map(entry).collect::<Vec<_>>()})
            }
            Event::Usage { usage, .. } if is_own => {
                self.next_message();
                json!({"sessionUpdate": "usage_update", "used": usage.input.saturating_add(usage.output), "size": self.window?})
            }
            _ => return None,
        })
    }

    pub(super) fn of_stored(&mut self, message: &Message) -> Vec<Value> {
        self.next_message();
        let speaker = if message.role == Role::User { "user_message_chunk" } else { "agent_message_chunk" };
        let updates = message.parts.iter().filter_map(|part| {
            Some(match &part.content {
                Content::Text(text) => self.chunk(speaker, text),
                Content::Reasoning(text) => self.chunk("agent_thought_chunk", text),
                Content::Attachment(file) => self.chunk(speaker, &format!("[{}]", file.name())),
                Content::Image(image) => {
                    let mut update = self.chunk(speaker, "");
                    update["content"] =
                        json!({"type": "image", "mimeType": image.media_type(), "data": image.base64()});
                    update
                }
                Content::ToolCall(call) => self.call(call.id.clone(), &call.name, &arguments_of(call)),
                Content::ToolResult(result) if result.kind() != ResultKind::Waiting => {
                    self.result(&result.call_id, result)
                }
                _ => return None,
            })
        });
        updates.collect()
    }

    /// The call as a request for permission shows it.
    pub(super) async fn to_approve(&self, request: &ApprovalRequest) -> Value {
        let mut call = self.describe(&public_id(&request.session, &request.call_id), &request.tool, &request.arguments);
        call["content"] = self.diffs(request).await.unwrap_or_else(|| vec![text_content(&request.describe())]).into();
        call
    }

    /// Words of grump's own, in a message to themselves.
    pub(super) fn remark(&mut self, text: &str) -> Value {
        self.next_message();
        let update = self.chunk("agent_message_chunk", &format!("\n\n> {text}\n\n"));
        self.next_message();
        update
    }

    fn next_message(&mut self) {
        self.messages += 1;
        self.has_text = false;
    }

    fn chunk(&mut self, kind: &str, text: &str) -> Value {
        self.has_text = true;
        let id = format!("{}-{}-{kind}", self.turn, self.messages);
        json!({"sessionUpdate": kind, "messageId": id, "content": {"type": "text", "text": text}})
    }

    fn provider_call_id(&mut self, parent: &str, id: &str, is_call: bool) -> String {
        let id = if is_call { self.provider_ids.of_call(id) } else { self.provider_ids.of_result(id) };
        format!("{}-{}", self.turn, id_within(parent, &id))
    }

    fn call(&mut self, id: String, tool: &str, arguments: &Value) -> Value {
        let mut update = self.describe(&id, tool, arguments);
        let is_known = self.calls.insert(id, Vec::new()).is_some();
        update["sessionUpdate"] = if is_known { "tool_call_update" } else { "tool_call" }.into();
        update
    }

    fn describe(&self, id: &str, tool: &str, arguments: &Value) -> Value {
        let subject = ["command", "pattern", "path", "query"].iter().find_map(|name| arguments[name].as_str());
        let title = subject.map_or(tool.to_owned(), |subject| format!("{tool} {subject:.200}"));
        let place = arguments["path"].as_str().map(|path| json!({"path": self.folder.join(path).to_string_lossy()}));
        let places = Vec::from_iter(place);
        json!({"toolCallId": id, "title": title, "kind": kind_of(tool), "status": "pending", "rawInput": arguments, "locations": places})
    }

    async fn diffs(&self, request: &ApprovalRequest) -> Option<Vec<Value>> {
        let Preview::Diff(text) = &request.preview else { return None };
        diff::content(text, &self.folder).await
    }

    /// A change that a rule allows is shown too.
    async fn preview(&mut self, request: &ApprovalRequest) -> Option<Value> {
        let (id, diffs) = (public_id(&request.session, &request.call_id), self.diffs(request).await?);
        self.calls.insert(id.clone(), diffs.clone());
        Some(progress(&id, "pending", diffs))
    }

    fn result(&mut self, id: &str, result: &ToolResult) -> Value {
        let diffs = self.calls.remove(id).filter(|diffs| !diffs.is_empty() && !result.is_error);
        let images = result.images.iter().map(|image| {
            json!({"type": "content", "content": {"type": "image", "mimeType": image.media_type(), "data": image.base64()}})
        });
        let content = diffs.unwrap_or_else(|| [text_content(&result.text)].into_iter().chain(images).collect());
        progress(id, if result.is_error { "failed" } else { "completed" }, content)
    }
}

pub(super) fn progress(id: &str, status: &str, content: Vec<Value>) -> Value {
    let mut update = json!({"sessionUpdate": "tool_call_update", "toolCallId": id, "status": status});
    if !content.is_empty() {
        update["content"] = content.into();
    }
    update
}

/// Editors read Markdown, so it goes in a fence that it cannot close.
fn text_content(text: &str) -> Value {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    json!({"type": "content", "content": {"type": "text", "text": format!("{fence}\n{}\n{fence}", text.trim_end())}})
}

fn kind_of(tool: &str) -> &'static str {
    match tool {
        "read_file" | "list_directory" | "git_status" | "git_diff" | "git_log" => "read",
        "write_file" | "edit_file" => "edit",
        "grep_search" | "find_files" | "recall" | "web_search" => "search",
        "run_command" | "code_execution" => "execute",
        "web_fetch" => "fetch",
        "forget" => "delete",
        _ => "other",
    }
}
