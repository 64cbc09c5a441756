//! Tool schemas that could grow without bound as they are rewritten.

use grump_core::{ModelInfo, Request, ToolSpec};
use grump_openai::{Endpoint, OpenAiChat};
use serde_json::{Map, Value, json};

fn sent(schema: Value) -> Value {
    let chat = OpenAiChat::new(ModelInfo::new("lab", "any"), Endpoint::new()).unwrap();
    let body = chat.request_body(&Request::new("hi").with_tools([ToolSpec::new("a", "", schema)])).unwrap();
    serde_json::from_slice::<Value>(&body).unwrap()["tools"][0]["function"]["parameters"].take()
}

#[test]
fn a_property_of_many_root_alternatives_becomes_one_flat_list() {
    let branch = |n| json!({"properties": {"kind": {"const": n % 3000}, "same": {"type": "string"}}});
    let forms: Vec<_> = (0..3000).map(|n| json!({"enum": [n]})).collect();
    let schema = sent(json!({"anyOf": (0..4000).map(branch).collect::<Value>()}));
    assert_eq!(schema["properties"], json!({"kind": {"anyOf": forms}, "same": {"type": "string"}}));
}

#[test]
fn root_alternatives_that_nest_or_refer_to_themselves_end() {
    let nested = (0..100).fold(json!({}), |inner, _| json!({"anyOf": [inner]}));
    for schema in [nested, json!({"anyOf": [{"$ref": "#"}, {"$ref": "#/anyOf/1"}]})] {
        assert_eq!(sent(schema), json!({"type": "object", "properties": {}}));
    }
}

#[test]
fn references_are_left_open_once_they_have_copied_too_much() {
    let properties: Map<_, _> = (0..100).map(|n| (format!("p{n:02}"), json!({"$ref": "#/$defs/Long"}))).collect();
    let long = json!({"type": "object", "description": "x".repeat(1_000_000)});
    let schema = sent(json!({"properties": properties, "$defs": {"Long": long}}));
    assert!(schema["properties"]["p03"] == long);
    assert!(schema["properties"]["p04"] == json!({"type": "object"}));
}
