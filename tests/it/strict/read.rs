//! Reads each protocol's requests, and holds them to the rules that only it has.

use serde_json::Value;

use super::rules::require;
use super::{Block, Declared, Said, Seen};

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Content that is a string or a list of parts, as text.
pub(super) fn text_of(content: &Value) -> String {
    string(content) + &list(content).iter().map(|part| string(&part["text"])).collect::<String>()
}

pub(super) fn only_fields(object: &Value, known: &str) -> Result<(), String> {
    let mut fields = object.as_object().ok_or("not an object")?.iter();
    fields.try_for_each(|(name, value)| {
        require(known.split(' ').any(|field| field == name), &format!("unknown field {name}"))?;
        require(name != "tools" || !list(value).is_empty(), "tools is empty")
    })
}

fn data_url(url: &Value) -> Result<Block, String> {
    let data = url.as_str().and_then(|url| url.strip_prefix("data:image/")?.split_once(";base64,"));
    Ok(Block::Image(data.ok_or("an image is not a data URL")?.1.into()))
}

pub(super) fn call(id: &Value, name: &Value, arguments: &Value) -> Result<Block, String> {
    require(arguments.is_object(), "arguments must be an object")?;
    Ok(Block::Call { id: string(id), name: string(name), arguments: arguments.clone() })
}

fn call_with_text(id: &Value, function: &Value) -> Result<Block, String> {
    let arguments = function["arguments"].as_str().ok_or("arguments must be a string")?;
    call(id, &function["name"], &serde_json::from_str(arguments).unwrap_or_default())
}

pub(super) fn result(id: &Value, content: &Value) -> Block {
    Block::Result { id: string(id), name: String::new(), text: text_of(content) }
}

impl Seen {
    /// Adds to the last message if that is from the same side.
    pub(super) fn say(&mut self, by_model: bool, blocks: Vec<Block>) {
        match self.messages.last_mut().filter(|last| last.by_model == by_model) {
            Some(last) => last.blocks.extend(blocks),
            None => self.messages.push(Said { by_model, blocks }),
        }
    }

    fn declare(&mut self, function: &Value, schema_field: &str, is_strict: bool) {
        self.tools.push(Declared {
            name: string(&function["name"]),
            schema: function[schema_field].clone(),
            is_strict,
        });
    }

    fn extend_prefix<'a>(&mut self, pieces: impl IntoIterator<Item = &'a Value>) {
        for mut piece in pieces.into_iter().cloned() {
            if piece.as_object_mut().and_then(|piece| piece.remove("cache_control")).is_some() {
                self.markers.push(self.prefix.len() + 1);
            }
            self.prefix.push(piece);
        }
    }
}

pub fn anthropic(body: &Value) -> Result<Seen, String> {
    only_fields(body, "model max_tokens messages system tools tool_choice stream thinking output_config temperature")?;
    require(body["max_tokens"].is_u64(), "max_tokens is required")?;
    let mut seen = Seen { system: text_of(&body["system"]), ..Seen::default() };
    require(list(&body["system"]).iter().all(|block| !string(&block["text"]).trim().is_empty()), "empty text")?;
    for tool in list(&body["tools"]) {
        // Only Anthropic's own server is sure to know `eager_input_streaming`.
        only_fields(tool, "name description input_schema strict cache_control")?;
        seen.declare(tool, "input_schema", tool["strict"] == true);
    }
    seen.extend_prefix(list(&body["tools"]).iter().chain(list(&body["system"])));
    seen.output_schema = body.pointer("/output_config/format/schema").cloned();
    seen.choice = match body["tool_choice"]["type"].as_str().unwrap_or("auto") {
        "any" => "required".into(),
        "tool" => string(&body["tool_choice"]["name"]),
        other => other.into(),
    };
    let image = |block: &Value| Block::Image(string(&block["source"]["data"]));
    for message in list(&body["messages"]) {
        require(message["role"] == "user" || message["role"] == "assistant", "unknown role")?;
        let last_type = list(&message["content"]).last().map(|block| string(&block["type"])).unwrap_or_default();
        require(!last_type.ends_with("thinking"), "The final block in an assistant message cannot be `thinking`.")?;
        let mut blocks = Vec::from_iter(message["content"].as_str().map(|text| Block::Text(text.into())));
        for block in list(&message["content"]) {
            blocks.push(match block["type"].as_str() {
                Some("text") => Block::Text(string(&block["text"])),
                Some("image") => image(block),
                Some("thinking") => {
                    require(block["cache_control"].is_null(), "a cache marker on thinking")?;
                    require(block["thinking"].is_string(), "thinking needs its text")?;
                    Block::Thought { text: string(&block["thinking"]), signature: string(&block["signature"]) }
                }
                Some("tool_use") => call(&block["id"], &block["name"], &block["input"])?,
                Some("tool_result") => result(&block["tool_use_id"], &block["content"]),
                _ => return Err(format!("unknown block {block}")),
            });
            blocks.extend(list(&block["content"]).iter().filter(|part| part["type"] == "image").map(image));
        }
        require(!blocks.is_empty(), "empty message")?;
        seen.extend_prefix(list(&message["content"]));
        seen.say(message["role"] == "assistant", blocks);
    }
    require(seen.markers.len() <= 4, "more than four cache markers")?;
    cache_lifetimes(body)?;
    Ok(seen)
}

fn cache_lifetimes(body: &Value) -> Result<(), String> {
    let contents = list(&body["messages"]).iter().flat_map(|message| list(&message["content"]));
    let blocks = list(&body["tools"]).iter().chain(list(&body["system"])).chain(contents);
    let mut follows_short = false;
    for marker in blocks.filter_map(|block| block.get("cache_control")) {
        match marker["ttl"].as_str().unwrap_or("5m") {
            "5m" => follows_short = true,
            "1h" => require(!follows_short, "a one-hour marker follows a shorter one")?,
            _ => return Err("unknown lifetime".into()),
        }
    }
    Ok(())
}

pub fn chat(body: &Value) -> Result<Seen, String> {
    let known = "model messages tools tool_choice stream stream_options max_tokens max_completion_tokens temperature \
        reasoning reasoning_effort response_format parallel_tool_calls prompt_cache_key";
    only_fields(body, known)?;
    require(body["stream"] == true || body["stream_options"].is_null(), "stream_options without stream")?;
    let mut seen = Seen::default();
    for function in list(&body["tools"]).iter().map(|tool| &tool["function"]) {
        seen.declare(function, "parameters", function["strict"] == true);
    }
    seen.extend_prefix(list(&body["tools"]).iter().chain(list(&body["messages"])));
    seen.output_schema = body.pointer("/response_format/json_schema/schema").cloned();
    let choice = &body["tool_choice"];
    seen.choice = choice.as_str().or(choice["function"]["name"].as_str()).unwrap_or("auto").into();
    for message in list(&body["messages"]) {
        let content = &message["content"];
        let mut blocks = Vec::new();
        match message["role"].as_str() {
            Some("system" | "developer") => {
                seen.system += &text_of(content);
                continue;
            }
            Some("tool") => {
                require(list(content).iter().all(|part| part["type"] == "text"), "a tool message holds only text")?;
                blocks.push(result(&message["tool_call_id"], content));
            }
            Some("user" | "assistant") => {
                let thought = |detail: &Value| Block::Thought {
                    text: string(&detail["text"]),
                    signature: string(&detail["signature"]),
                };
                blocks.extend(list(&message["reasoning_details"]).iter().map(thought));
                blocks.extend(content.as_str().filter(|text| !text.is_empty()).map(|text| Block::Text(text.into())));
                for part in list(content) {
                    let is_text = part["type"] == "text";
                    blocks.push(if is_text {
                        Block::Text(string(&part["text"]))
                    } else {
                        data_url(&part["image_url"]["url"])?
                    });
                }
                for entry in list(&message["tool_calls"]) {
                    blocks.push(call_with_text(&entry["id"], &entry["function"])?);
                }
                require(message["tool_calls"].as_array().is_none_or(|calls| !calls.is_empty()), "tool_calls is empty")?;
                require(blocks.iter().any(|block| !matches!(block, Block::Thought { .. })), "empty message")?;
            }
            _ => return Err("unknown role".into()),
        }
        match message["role"] == "assistant" {
            true => seen.messages.push(Said { by_model: true, blocks }),
            false => seen.say(false, blocks),
        }
    }
    Ok(seen)
}

pub fn gemini(body: &Value) -> Result<Seen, String> {
    only_fields(body, "contents systemInstruction tools toolConfig generationConfig")?;
    let mut seen = Seen { system: text_of(&body["systemInstruction"]["parts"]), ..Seen::default() };
    for function in list(&body["tools"]).iter().flat_map(|tool| list(&tool["functionDeclarations"])) {
        only_fields(function, "name description parametersJsonSchema")?;
        seen.declare(function, "parametersJsonSchema", false);
    }
    seen.extend_prefix([&body["tools"], &body["systemInstruction"]].into_iter().chain(list(&body["contents"])));
    let config = &body["generationConfig"];
    seen.output_schema = config.get("responseJsonSchema").cloned();
    require(
        seen.output_schema.is_none() || config["responseMimeType"] == "application/json",
        "a schema needs its type",
    )?;
    let calling = &body["toolConfig"]["functionCallingConfig"];
    seen.choice = match calling["mode"].as_str().unwrap_or("AUTO") {
        "ANY" => calling["allowedFunctionNames"][0].as_str().unwrap_or("required").into(),
        mode @ ("AUTO" | "NONE") => mode.to_lowercase(),
        mode => return Err(format!("unknown mode {mode}")),
    };
    let image = |part: &Value| Block::Image(string(&part["inlineData"]["data"]));
    for content in list(&body["contents"]) {
        require(content["role"] == "user" || content["role"] == "model", "unknown role")?;
        require(!list(&content["parts"]).is_empty(), "empty message")?;
        let first_call = list(&content["parts"]).iter().find(|part| part["functionCall"].is_object());
        require(first_call.is_none_or(|part| part["thoughtSignature"].is_string()), "the first call is unsigned")?;
        let mut blocks = Vec::new();
        for part in list(&content["parts"]) {
            only_fields(part, "text thought thoughtSignature inlineData functionCall functionResponse")?;
            let signature = part["thoughtSignature"].as_str();
            blocks
                .extend(signature.map(|signature| Block::Thought { text: String::new(), signature: signature.into() }));
            if let Some(function) = part.get("functionCall") {
                blocks.push(call(&function["id"], &function["name"], &function["args"])?);
            } else if let Some(function) = part.get("functionResponse") {
                let response = &function["response"];
                require(response.is_object(), "a response must be an object")?;
                let text = string(&response["output"]) + &string(&response["error"]);
                blocks.push(Block::Result { id: string(&function["id"]), name: string(&function["name"]), text });
                blocks.extend(list(&function["parts"]).iter().map(image));
            } else if part["inlineData"].is_object() {
                blocks.push(image(part));
            } else if part["thought"] != true && !(signature.is_some() && part["text"] == "") {
                blocks.push(Block::Text(string(&part["text"])));
            }
        }
        seen.messages.push(Said { by_model: content["role"] == "model", blocks });
    }
    Ok(seen)
}

pub fn responses(body: &Value) -> Result<Seen, String> {
    let known = "model input instructions tools tool_choice stream store include max_output_tokens temperature \
        reasoning text parallel_tool_calls prompt_cache_key";
    only_fields(body, known)?;
    require(body["store"] == false, "the conversation would be stored")?;
    let mut seen = Seen { system: string(&body["instructions"]), ..Seen::default() };
    list(&body["tools"]).iter().for_each(|tool| seen.declare(tool, "parameters", tool["strict"] != false));
    let items = list(&body["input"]);
    seen.extend_prefix([&body["tools"], &body["instructions"]].into_iter().chain(items));
    seen.output_schema = body.pointer("/text/format/schema").cloned();
    let choice = &body["tool_choice"];
    seen.choice = choice.as_str().or(choice["name"].as_str()).unwrap_or("auto").into();
    for (position, item) in items.iter().enumerate() {
        match (item["type"].as_str().unwrap_or("message"), item["role"].as_str()) {
            ("message", Some("system" | "developer")) => seen.system += &text_of(&item["content"]),
            ("message", Some(role @ ("user" | "assistant"))) => {
                let mut blocks = Vec::from_iter(item["content"].as_str().map(|text| Block::Text(text.into())));
                for part in list(&item["content"]) {
                    blocks.push(match (role, part["type"].as_str()) {
                        ("user", Some("input_text")) | ("assistant", Some("output_text")) => {
                            Block::Text(string(&part["text"]))
                        }
                        ("user", Some("input_image")) => data_url(&part["image_url"])?,
                        _ => return Err(format!("unknown part {part}")),
                    });
                }
                require(!blocks.is_empty(), "empty message")?;
                seen.say(role == "assistant", blocks);
            }
            ("reasoning", _) => {
                require(item["summary"].is_array(), "reasoning needs its summary")?;
                let leads_on = |next: &Value| next["type"] == "function_call" || next["role"] == "assistant";
                require(items.get(position + 1).is_some_and(leads_on), "reasoning without the item that it led to")?;
                let signature = string(&item["encrypted_content"]);
                require(
                    item["id"].is_null() || item["id"] == format!("rs_{signature}"),
                    "a signature under another id",
                )?;
                seen.say(true, vec![Block::Thought { text: text_of(&item["summary"]), signature }]);
            }
            ("function_call", _) => {
                require(item["id"].as_str().is_none_or(|id| id.starts_with("fc_")), "bad id of an item")?;
                seen.say(true, vec![call_with_text(&item["call_id"], item)?]);
            }
            ("function_call_output", _) => {
                let mut blocks = vec![result(&item["call_id"], &item["output"])];
                for part in list(&item["output"]).iter().filter(|part| part["type"] != "input_text") {
                    blocks.push(data_url(&part["image_url"])?);
                }
                seen.say(false, blocks);
            }
            _ => return Err(format!("unknown item {item}")),
        }
    }
    Ok(seen)
}
