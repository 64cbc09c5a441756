use serde_json::{Value, json};
use tempfile::tempdir;

use crate::*;

async fn made_up(request: &Request) -> Response {
    let folder = tempdir().unwrap();
    Cassette::new(folder.path(), CassetteMode::Synth).wrap(scripted()).complete(request).await.unwrap()
}

#[tokio::test]
async fn a_miss_gets_prose_and_code_and_says_that_it_is_synthetic() {
    let reply = made_up(&Request::new("Hi")).await;
    assert_eq!((reply.source, reply.message.text().matches("```").count()), (Source::Synthetic, 2));
    assert_eq!(reply, made_up(&Request::new("Hi")).await);
}

#[tokio::test]
async fn values_fit_their_schema_as_answers_and_as_forced_calls() {
    let tree = json!({"$ref": "#/$defs/Tree"});
    let definitions = json!({"Tree": {"oneOf": [
        {"type": "object", "required": ["left"], "properties": {"left": tree}},
        {"type": "string", "enum": ["leaf"]},
    ]}});
    let cases = [
        (tree, json!("leaf")),
        (json!({"type": "array", "items": {"$ref": "#"}}), json!([{"value": []}])),
        (json!({"type": "integer", "minimum": 7, "multipleOf": 5}), json!(10)),
        (json!({"type": "integer", "exclusiveMaximum": -3}), json!(-4)),
        (json!({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}), json!(0.5)),
        (json!({"type": ["string", "null"], "maxLength": 3}), json!("syn")),
        (json!({"type": "string", "minLength": 11}), json!("syntheticxx")),
        (json!({"type": "array", "minItems": 2, "uniqueItems": true, "items": {"enum": [4, 5]}}), json!([4, 5])),
        (json!({"type": "array", "prefixItems": [{"const": 3}, {"type": "boolean"}]}), json!([3, true])),
        (json!({"allOf": [{"type": "integer", "minimum": 9}, {"minimum": 4}]}), json!(9)),
    ];
    for (field, expected) in cases {
        let schema =
            json!({"type": "object", "required": ["value"], "properties": {"value": field}, "$defs": definitions});
        let mut typed = Request::new("Hi");
        typed.output_schema = Some(schema.clone().into());
        let answer: Value = serde_json::from_str(&made_up(&typed).await.message.text()).unwrap();
        assert_eq!(answer, json!({"value": expected}));

        let mut forced =
            Request::new("Hi").with_tools([ToolSpec::new("a", "", json!({})), ToolSpec::new("b", "", schema)]);
        forced.tool_choice = ToolChoice::Named("b".into());
        assert_eq!(made_up(&forced).await.message.tool_calls().next().unwrap().parsed_arguments().unwrap(), answer);
    }
}

#[tokio::test]
async fn a_typed_run_succeeds() {
    let folder = tempdir().unwrap();
    let agent = Agent::builder(Cassette::new(folder.path(), CassetteMode::Synth).player(claude())).build().unwrap();
    let (value, report) = agent.run("Hi").typed::<(u8, Option<bool>, Result<char, String>)>().await.unwrap();
    assert_eq!((value, report.steps), ((1, Some(true), Ok('s')), 1));
}

#[tokio::test]
async fn vectors_have_the_models_length_and_follow_the_words() {
    let (folder, mut model) = (tempdir().unwrap(), ModelInfo::new("a", "b"));
    model.dimensions = Some(64);
    let embedder = Cassette::new(folder.path(), CassetteMode::Synth).embedder_player(model);
    let made = embedder.embed(&["Green tea", "tea, green", "rust"].map(String::from), TextKind::Query).await.unwrap();
    assert_eq!((made.source, made.vectors[0].len()), (Source::Synthetic, 64));
    assert!(made.vectors[0] == made.vectors[1] && made.vectors[0] != made.vectors[2]);
}

#[tokio::test]
async fn vectors_are_neither_made_nor_padded_past_the_limit() {
    let (folder, mut model, texts) = (tempdir().unwrap(), ModelInfo::new("a", "b"), ["tea".to_owned()]);
    let synth = Cassette::new(folder.path(), CassetteMode::Synth);
    let small = synth.embedder_player(ModelInfo::new("a", "small"));
    model.dimensions = Some(65_537);
    let refusal = async || synth.embedder_player(model.clone()).embed(&texts, TextKind::Query).await.unwrap_err();
    assert!(refusal().await.message().contains("limit of 65536"));
    recorder(&folder).wrap_embedder(small).embed(&texts, TextKind::Query).await.unwrap();
    assert!(refusal().await.message().contains("limit of 65536"));
}

#[tokio::test]
async fn a_schema_that_costs_far_more_than_its_size_is_refused() {
    let long = "x".repeat(20_000);
    let list = |items| json!({"type": "array", "minItems": 40_000, "items": items});
    let mut unique = list(json!({"type": "integer"}));
    unique["uniqueItems"] = true.into();
    for schema in [
        unique,
        list(json!({"const": long})),
        list(json!({"enum": [long]})),
        list(json!({"required": [long]})),
        json!({"description": long, "anyOf": vec![false; 10_000]}),
        json!({"allOf": vec![json!({"$ref": "#/$defs/A"}); 2000], "$defs": {"A": {"required": [long]}}}),
        json!({"type": "string", "minLength": u64::MAX}),
    ] {
        let (folder, mut request) = (tempdir().unwrap(), Request::new("Hi"));
        request.output_schema = Some(schema.into());
        let error = play(&Cassette::new(folder.path(), CassetteMode::Synth), &request).await.unwrap_err();
        assert!(error.message().contains("a synthetic value for this schema takes over"), "{error}");
    }
}
