//! What a call takes and costs, and what is marked for caching.

use grump::providers::ProviderBuilder;
use grump::providers::openai::{Endpoint, OpenAiChat, OpenAiResponses};
use grump::{ModelInfo, Request, Response, Usage};
use serde_json::{Value, json};

use crate::strict::{Strict, setups};
use crate::support::{Protocol, Reply, Server, Turn, read, sse};

async fn chat_reply(mut fields: Value) -> Response {
    fields["choices"][0]["finish_reason"] = "stop".into();
    read(Protocol::Chat, Reply::ok(sse([fields]))).await.unwrap()
}

fn in_millionths(reply: &Response) -> Option<f64> {
    reply.cost.map(|dollars| (dollars * 1e6).round())
}

#[tokio::test]
async fn reasoning_is_counted_apart_and_within_the_output() {
    let mut turn = Turn::text("Hi.");
    assert!(!json!(turn.usage).to_string().contains("reasoning"));
    turn.usage.reasoning = 3;
    // Converse has no such count.
    for (protocol, is_streamed) in setups().filter(|setup| setup.0 != Protocol::Bedrock) {
        assert_eq!(read(protocol, protocol.reply(&turn, is_streamed)).await.unwrap().usage, turn.usage, "{protocol:?}");
    }
    let left_out = json!({"prompt_tokens": 10, "completion_tokens": 2, "reasoning_tokens": 3, "total_tokens": 15});
    assert_eq!(chat_reply(json!({"choices": [{}], "usage": left_out})).await.usage, turn.usage);
}

#[tokio::test]
async fn usage_is_read_wherever_a_server_puts_it() {
    let usage = |cached: &str| json!({"prompt_tokens": 10, "completion_tokens": 5, cached: 4});
    for fields in [
        json!({"choices": [{}], "usage": usage("prompt_cache_hit_tokens"), "x_groq": 1, "timings": []}),
        json!({"choices": [{}], "x_groq": {"usage": usage("cached_tokens")}}),
        json!({"choices": [{"usage": usage("cached_tokens")}]}),
        json!({"choices": [{}], "timings": {"prompt_n": 6, "cache_n": 4, "predicted_n": 5}}),
    ] {
        assert_eq!(chat_reply(fields.clone()).await.usage, Usage::new(10, 5).with_cache(4, 0), "{fields}");
    }
}

#[tokio::test]
async fn the_cost_that_a_server_reports_is_used() {
    let upstream = json!({"upstream_inference_cost": 0.002});
    for (usage, millionths) in [
        (json!({"cost": 0.002, "is_byok": false, "cost_details": upstream}), Some(2000.0)),
        (json!({"cost": 0.0001, "is_byok": true, "cost_details": upstream}), Some(2100.0)),
        (json!({"cost": {"total_cost": 0.005}}), Some(5000.0)),
        (json!({"cost_in_usd_ticks": 10_000_000}), Some(1000.0)),
        (json!({"cost": -1}), None),
        (json!({"cost": "much"}), None),
    ] {
        let body = json!({"choices": [{}], "content": [], "stop_reason": "end_turn", "output": [], "usage": usage});
        for protocol in [Protocol::Anthropic, Protocol::Chat, Protocol::Responses] {
            let reply = read(protocol, Reply::ok(body.to_string())).await.unwrap();
            assert_eq!(in_millionths(&reply), millionths, "{protocol:?} {usage}");
        }
    }
}

#[tokio::test]
async fn the_one_hour_cache_is_asked_for_and_a_one_off_call_is_not_cached() {
    for (protocol, model) in
        [(Protocol::Anthropic, "anthropic/test"), (Protocol::Chat, "openrouter/anthropic/claude-test")]
    {
        let strict = Strict::start((protocol, true), vec![Turn::text("Hi."); 2]).await;
        let builder = ProviderBuilder::new(model).base_url(&strict.server.url).api_key("test-key");
        let provider = builder.endpoint(|endpoint| endpoint.one_hour_cache(true)).build().unwrap();
        let request = Request::new("hi").with_system("Be brief.");
        provider.complete(&request).await.unwrap();
        provider.complete(&request.one_off()).await.unwrap();
        let sent: Vec<_> = strict.server.received().iter().map(|request| request.body.to_string()).collect();
        assert_eq!((sent[0].matches("cache_control").count(), sent[0].matches(r#""ttl":"1h""#).count()), (2, 2));
        assert!(!sent[1].contains("cache"), "{}", sent[1]);
    }
    let openai = OpenAiResponses::new(ModelInfo::new("openai", "test"), Endpoint::new()).unwrap();
    let is_cached = |request| String::from_utf8(openai.request_body(&request).unwrap()).unwrap().contains("cache");
    let request = Request::new("hi").with_system("Be brief.");
    assert!(is_cached(request.clone()) && !is_cached(request.one_off()));
}

#[tokio::test]
async fn a_write_to_the_one_hour_cache_costs_twice_the_input() {
    let split = json!({"ephemeral_1h_input_tokens": 600, "ephemeral_5m_input_tokens": 400});
    for (one_hour, lifetimes, millionths) in
        [(true, split, 8500.0), (true, Value::Null, 10_000.0), (false, Value::Null, 6250.0)]
    {
        let usage = json!({"cache_creation_input_tokens": 1000, "cache_creation": lifetimes});
        let body = json!({"content": [], "stop_reason": "end_turn", "usage": usage});
        let server = Server::replying([Reply::ok(body.to_string())]).await;
        let builder = ProviderBuilder::new("claude-opus-4-8").base_url(&server.url).api_key("test-key");
        let provider = builder.endpoint(|endpoint| endpoint.one_hour_cache(one_hour)).build().unwrap();
        assert_eq!(in_millionths(&provider.complete(&Request::new("hi")).await.unwrap()), Some(millionths));
    }
}

#[test]
fn a_one_off_call_to_openai_pays_for_no_cache_write() {
    let explicit = json!({"mode": "explicit"});
    for (model, url, is_one_off, expected) in [
        ("gpt-6-sol", "https://api.openai.com", true, &explicit),
        ("gpt-6-sol", "https://eu.api.openai.com", true, &explicit),
        ("gpt-6-sol", "https://api.openai.com", false, &Value::Null),
        ("gpt-6-sol", "https://gw.test", true, &Value::Null),
        ("gpt-5.2", "https://api.openai.com", true, &Value::Null),
        ("claude-opus-4-8", "https://api.anthropic.com", true, &Value::Null),
    ] {
        let info = ProviderBuilder::new(model).info().unwrap();
        let endpoint = Endpoint::new().base_url(url);
        let mut request = Request::new("hi");
        request.is_one_off = is_one_off;
        for body in [
            OpenAiResponses::new(info.clone(), endpoint.clone()).unwrap().request_body(&request),
            OpenAiChat::new(info, endpoint).unwrap().request_body(&request),
        ] {
            let body: Value = serde_json::from_slice(&body.unwrap()).unwrap();
            assert_eq!(&body["prompt_cache_options"], expected, "{model} {url}");
        }
    }
}
