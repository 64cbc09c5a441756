//! The variables that the vendors' clients read. Nothing here calls a server but its own.

use grump::providers::{Endpoint, ProviderBuilder, Router, TaskKind, Vendor};
use grump::{Request, TextKind};
use serde_json::json;

use crate::support::{Protocol, Received, Reply, Server};

/// What the inner run is to do.
const TASK: &str = "GRUMP_TEST_TASK";

/// A test cannot safely set its own environment, so `inner` runs in another process.
async fn in_process(task: &str, variables: &[(&str, &str)]) {
    let mut command = tokio::process::Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "vendor_variables::inner"]).env_clear().env(TASK, task).envs(variables.iter().copied());
    command.envs(std::env::var_os("SYSTEMROOT").map(|root| ("SYSTEMROOT", root)));
    let report = String::from_utf8(command.output().await.unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{task} {variables:?}: {report}");
}

#[tokio::test]
async fn inner() {
    let Ok(task) = std::env::var(TASK) else { return };
    let [action, model, url] = task.split(' ').collect::<Vec<_>>()[..] else { panic!("{task}") };
    let builder = ProviderBuilder::new(model).max_retries(0);
    let resolved = builder.resolved_base_url().map(|url| url.unwrap_or("own".into()));
    match action {
        "refuse" => return assert!(builder.build().unwrap_err().to_string().contains(url)),
        "resolve" => assert_eq!(resolved.unwrap(), url),
        _ => assert!(resolved.unwrap().starts_with(url)),
    }
    let explicit = builder.clone().base_url("http://localhost:1");
    assert_eq!(explicit.resolved_base_url().unwrap().unwrap(), "http://localhost:1");
    let vendor = Vendor::named(&builder.info().unwrap().provider).unwrap();
    match action {
        "call" => drop(builder.build().unwrap().complete(&Request::new("hi")).await.unwrap()),
        "override" => {
            let builder = builder.base_url(url).endpoint(|endpoint| endpoint.header("OpenAI-Project", "mine"));
            builder.build().unwrap().complete(&Request::new("hi")).await.unwrap();
        }
        "route" => {
            drop(Router::from_env().provider(TaskKind::Chat).unwrap().complete(&Request::new("hi")).await.unwrap())
        }
        "embed" => drop(builder.build_embedder().unwrap().embed(&["a".into()], TextKind::Query).await.unwrap()),
        "list" => drop(vendor.list_models(Endpoint::new()).await.unwrap()),
        _ => {}
    }
}

/// The request that reaches the server in `variable`, which holds `path` too.
async fn received(task: &str, (variable, path): (&str, &str), keys: &[(&str, &str)], reply: String) -> Received {
    let server = Server::replying([Reply::ok(reply)]).await;
    let url = format!("{}{path}", server.url);
    in_process(&format!("{task} {}", server.url), &[keys, &[(variable, &url)]].concat()).await;
    server.received().pop().unwrap()
}

#[tokio::test]
async fn each_names_the_server_as_in_its_vendors_client() {
    for (model, variable, value, url) in [
        ("anthropic/x", "ANTHROPIC_BASE_URL", "https://gw.test/v1/me/claude/", "https://gw.test/v1/me/claude/v1"),
        ("anthropic/x", "ANTHROPIC_BASE_URL", "https://gw.test/v1?a=b", "https://gw.test/v1?a=b"),
        ("anthropic/x", "ANTHROPIC_BASE_URL", "https://api.anthropic.com/", "own"),
        ("anthropic/x", "ANTHROPIC_BASE_URL", " ", "own"),
        ("claude-cli/x", "ANTHROPIC_BASE_URL", "https://gw.test", "own"),
        ("openrouter/x", "OPENAI_BASE_URL", "https://gw.test/v1", "own"),
        ("openai/x", "OPENAI_BASE_URL", "https://gw.test/v1", "https://gw.test/v1"),
        ("ollama/x", "OLLAMA_HOST", "box.test", "http://box.test:11434/v1"),
        ("ollama/x", "OLLAMA_HOST", ":99", "http://127.0.0.1:99/v1"),
        ("ollama/x", "OLLAMA_HOST", "0.0.0.0", "http://127.0.0.1:11434/v1"),
        ("ollama/x", "OLLAMA_HOST", "[::1]/llm", "http://[::1]:11434/llm/v1"),
        ("ollama/x", "OLLAMA_HOST", "https://box.test", "https://box.test/v1"),
    ] {
        in_process(&format!("resolve {model} {url}"), &[(variable, value)]).await;
    }
    in_process("refuse openai/x OPENAI_BASE_URL", &[("OPENAI_BASE_URL", "gw.test")]).await;
}

#[tokio::test]
async fn the_gateway_in_anthropics_variable_gets_the_token_and_not_the_key() {
    let server = ("ANTHROPIC_BASE_URL", "");
    let reply = || Protocol::Anthropic.stream("Hi.", &[]);
    let token = ("ANTHROPIC_AUTH_TOKEN", "token");
    for task in ["call anthropic/x", "route anthropic/x"] {
        let Received { target, headers, .. } = received(task, server, &[token], reply()).await;
        assert_eq!(
            (&*target, &*headers["authorization"], headers.get("x-api-key")),
            ("/v1/messages", "Bearer token", None)
        );
    }
    let key = ("ANTHROPIC_API_KEY", "key");
    let headers = received("call anthropic/x", server, &[token, key], reply()).await.headers;
    assert_eq!((&*headers["authorization"], headers.get("x-api-key")), ("Bearer token", None));
    for (task, keys) in [("call anthropic/x", &[key][..]), ("override anthropic/x", &[token, key])] {
        let headers = received(task, server, keys, reply()).await.headers;
        assert_eq!((&*headers["x-api-key"], headers.get("authorization")), ("key", None));
    }
}

#[tokio::test]
async fn ollamas_key_is_optional() {
    for (keys, sent) in [(&[][..], None), (&[("OLLAMA_API_KEY", "key")], Some("Bearer key"))] {
        let request = received("call ollama/x", ("OLLAMA_HOST", ""), keys, Protocol::Chat.stream("Hi.", &[])).await;
        assert_eq!(request.headers.get("authorization").map(String::as_str), sent);
    }
}

#[tokio::test]
async fn openais_organisation_and_project_are_headers_that_give_way_to_the_users() {
    let ids = [("OPENAI_ORG_ID", "org"), ("OPENAI_PROJECT_ID", "project")];
    for (task, project) in [("call openai/x", "project"), ("override openai/x", "mine")] {
        let reply = Protocol::Responses.stream("Hi.", &[]);
        let headers = received(task, ("OPENAI_BASE_URL", ""), &ids, reply).await.headers;
        assert_eq!((&*headers["openai-organization"], &*headers["openai-project"]), ("org", project));
    }
}

#[tokio::test]
async fn googles_key_comes_before_geminis() {
    let keys = [("GOOGLE_API_KEY", "google"), ("GEMINI_API_KEY", "gemini")];
    let reply = Protocol::Gemini.stream("Hi.", &[]);
    let request = received("call google/x", ("GOOGLE_GEMINI_BASE_URL", ""), &keys, reply).await;
    assert_eq!(request.headers["x-goog-api-key"], "google");
}

#[tokio::test]
async fn openais_address_is_used_as_it_is_for_every_kind_of_call() {
    for (task, reply, target) in [
        ("call openai/x", Protocol::Responses.stream("Hi.", &[]), "/gw/responses"),
        ("call openai-chat/x", Protocol::Chat.stream("Hi.", &[]), "/gw/chat/completions"),
        ("embed openai/x", json!({"data": [{"embedding": [1.0]}]}).to_string(), "/gw/embeddings"),
        ("list openai/x", json!({"data": []}).to_string(), "/gw/models"),
    ] {
        assert_eq!(received(task, ("OPENAI_BASE_URL", "/gw"), &[], reply).await.target, target);
    }
}
