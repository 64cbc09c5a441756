//! Where the clouds and the other vendors are called, and with what. Every test gives its own credentials, so that
//! none are looked for.

use std::sync::{Arc, Mutex};

use grump::providers::http::{OutgoingRequest, Signer};
use grump::providers::{Catalog, Profile, ProviderBuilder, Router, TaskKind};
use grump::{ProviderError, ProviderErrorKind, Request, TextKind, async_trait};

use crate::support::{Protocol, Server, Turn};

const TASK: &str = "GRUMP_TEST_TASK";

/// Sees the final request, and stops it from being sent.
#[derive(Clone, Default)]
struct Intercept(Arc<Mutex<Option<OutgoingRequest>>>);

#[async_trait]
impl Signer for Intercept {
    async fn sign(&self, request: &mut OutgoingRequest) -> Result<(), ProviderError> {
        *self.0.lock().unwrap() = Some(request.clone());
        Err(ProviderError::new(ProviderErrorKind::Auth, "not sent"))
    }
}

async fn url_of(builder: ProviderBuilder) -> String {
    let seen = Intercept::default();
    let builder = builder.streaming(false).endpoint(|endpoint| endpoint.signer(seen.clone()));
    if builder.info().unwrap().id == "vectors" {
        builder.build_embedder().unwrap().embed(&["a".into()], TextKind::Query).await.unwrap_err();
    } else {
        builder.build().unwrap().complete(&Request::new("hi")).await.unwrap_err();
    }
    seen.0.lock().unwrap().take().unwrap().url().to_owned()
}

/// A test cannot safely set its own environment, so `inner` runs in another process.
async fn in_process(task: &[&str], variables: &[(&str, &str)]) {
    let mut command = tokio::process::Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "clouds::inner"]).env_clear().env(TASK, task.join(" ")).envs(variables.iter().copied());
    command.envs(std::env::var_os("SYSTEMROOT").map(|root| ("SYSTEMROOT", root)));
    let report = String::from_utf8(command.output().await.unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{task:?} {variables:?}: {report}");
}

#[tokio::test]
async fn inner() {
    let Ok(task) = std::env::var(TASK) else { return };
    let [action, model, text] = task.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{task}") };
    let builder = ProviderBuilder::new(model);
    match action {
        "address" => assert_eq!(url_of(builder).await, text),
        "refuse" => assert!(builder.build().unwrap_err().to_string().contains(text)),
        _ => drop(builder.base_url(text).build().unwrap().complete(&Request::new("hi")).await.unwrap()),
    }
}

#[tokio::test]
async fn each_cloud_finds_its_address_in_the_usual_variables() {
    let project = ("GOOGLE_CLOUD_PROJECT", "p");
    let resource = ("AZURE_OPENAI_ENDPOINT", "https://openai-prod.openai.azure.com/");
    let dated = ("OPENAI_API_VERSION", "2025-04-01-preview");
    let arn = "bedrock/arn:aws:bedrock:eu-west-3:123456789012:application-inference-profile/x1";
    let cases: [(&str, &[_], &str); 15] = [
        (
            "vertex/anthropic/claude-x",
            &[project, ("GOOGLE_CLOUD_LOCATION", "us-central1"), ("CLOUD_ML_REGION", "us-east5")],
            "us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers/anthropic/models/claude-x:rawPredict",
        ),
        (
            "vertex/meta/llama",
            &[("GOOGLE_VERTEX_BASE_URL", "https://v.test/v1/projects/p/locations/eu/endpoints/openapi")],
            "v.test/v1/projects/p/locations/eu/endpoints/openapi/chat/completions",
        ),
        (
            "azure/prod",
            &[resource, ("OPENAI_API_VERSION", "2024-10-21")],
            "openai-prod.openai.azure.com/openai/v1/responses",
        ),
        (
            "azure/prod",
            &[("AZURE_OPENAI_ENDPOINT", "https://r.test/models/chat/completions?api-version=2024-05-01-preview")],
            "r.test/models/chat/completions?api-version=2024-05-01-preview",
        ),
        (
            "bedrock/amazon.nova-pro-v1:0",
            &[("AWS_DEFAULT_REGION", "eu-west-1")],
            "bedrock-runtime.eu-west-1.amazonaws.com/model/amazon.nova-pro-v1%3A0/converse",
        ),
        (
            arn,
            &[("AWS_REGION", "us-east-1")],
            "bedrock-runtime.eu-west-3.amazonaws.com/model/arn%3Aaws%3Abedrock%3Aeu-west-3%3A123456789012%3Aapplication-inference-profile%2Fx1/converse",
        ),
        (
            "vertex/gemini-x",
            &[project],
            "aiplatform.googleapis.com/v1beta1/projects/p/locations/global/publishers/google/models/gemini-x:generateContent",
        ),
        (
            "vertex/claude-x",
            &[project, ("GOOGLE_CLOUD_LOCATION", "us-east5")],
            "us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers/anthropic/models/claude-x:rawPredict",
        ),
        (
            "vertex/meta/llama",
            &[project, ("GOOGLE_CLOUD_LOCATION", "eu")],
            "aiplatform.eu.rep.googleapis.com/v1/projects/p/locations/eu/endpoints/openapi/chat/completions",
        ),
        ("azure/prod", &[resource], "openai-prod.openai.azure.com/openai/v1/responses"),
        ("azure-chat/prod", &[("AZURE_RESOURCE_NAME", "r")], "r.openai.azure.com/openai/v1/chat/completions"),
        (
            "azure/prod",
            &[resource, dated],
            "openai-prod.openai.azure.com/openai/responses?api-version=2025-04-01-preview",
        ),
        (
            "azure-chat/prod",
            &[resource, dated],
            "openai-prod.openai.azure.com/openai/deployments/prod/chat/completions?api-version=2025-04-01-preview",
        ),
        (
            "azure/vectors",
            &[resource, dated],
            "openai-prod.openai.azure.com/openai/deployments/vectors/embeddings?api-version=2025-04-01-preview",
        ),
        (
            "azure/prod",
            &[("AZURE_OPENAI_ENDPOINT", "https://r.services.ai.azure.com/openai/v1/"), dated],
            "r.services.ai.azure.com/openai/v1/responses",
        ),
    ];
    for (model, variables, address) in cases {
        in_process(&["address", model, &format!("https://{address}")], variables).await;
    }
}

#[tokio::test]
async fn claude_on_vertex_gets_the_token_and_not_geminis_key() {
    let server = Server::replying([Protocol::Anthropic.reply(&Turn::text("Hi."), true)]).await;
    let variables =
        [("GOOGLE_VERTEX_API_KEY", "express"), ("CLOUDSDK_AUTH_ACCESS_TOKEN", "token"), ("GOOGLE_CLOUD_PROJECT", "p")];
    in_process(&["call", "vertex/claude-x", &server.url], &variables).await;
    assert_eq!(server.received()[0].headers["authorization"], "Bearer token");
}

#[tokio::test]
async fn a_retired_claude_is_asked_to_think_in_the_way_that_it_knows() {
    for (id, thinking) in [("claude-opus-4-1-20250805", Some("enabled")), ("claude-3-haiku-20240307", None)] {
        let seen = Intercept::default();
        let builder = ProviderBuilder::new(format!("bedrock/us.anthropic.{id}-v1:0")).region("us-east-1");
        let mut request = Request::new("hi");
        request.effort = Some(grump::Effort::Low);
        builder
            .endpoint(|endpoint| endpoint.signer(seen.clone()))
            .build()
            .unwrap()
            .complete(&request)
            .await
            .unwrap_err();
        let body: serde_json::Value = serde_json::from_slice(seen.0.lock().unwrap().take().unwrap().body()).unwrap();
        assert_eq!(body["additionalModelRequestFields"]["thinking"]["type"].as_str(), thinking, "{body}");
    }
}

#[tokio::test]
async fn a_missing_setting_is_named() {
    for (model, key, told) in [
        ("bedrock/x", ("AWS_BEARER_TOKEN_BEDROCK", "k"), "set AWS_REGION"),
        ("vertex/claude-x", ("CLOUDSDK_AUTH_ACCESS_TOKEN", "k"), "set GOOGLE_CLOUD_PROJECT"),
        ("azure/x", ("AZURE_API_KEY", "k"), "set AZURE_OPENAI_ENDPOINT"),
        ("groq/x", ("OPENAI_API_KEY", "k"), "GROQ_API_KEY"),
    ] {
        in_process(&["refuse", model, told], &[key]).await;
    }
    let error = ProviderBuilder::new("bedrock/x").api_key("k").region("evil.test/").build().unwrap_err();
    assert!(error.to_string().contains("not a valid value"), "{error}");
}

#[tokio::test]
async fn a_pasted_address_works_as_it_is() {
    let portal =
        "https://r.cognitiveservices.azure.com/openai/deployments/prod/chat/completions?api-version=2025-01-01-preview";
    assert_eq!(url_of(ProviderBuilder::new("azure/prod").base_url(portal)).await, portal);
    let location = "https://gateway.test/google/v1/projects/p/locations/l";
    let url = url_of(ProviderBuilder::new("vertex/gemini-x").base_url(location)).await;
    assert_eq!(url, format!("{location}/publishers/google/models/gemini-x:generateContent"));
}

#[tokio::test]
async fn each_vendor_has_its_address_and_its_key() {
    for (vendor, address, variable) in [
        ("cerebras", "https://api.cerebras.ai/v1", "CEREBRAS_API_KEY"),
        ("deepseek", "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
        ("fireworks", "https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY"),
        ("groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY"),
        ("mistral", "https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
        ("moonshot", "https://api.moonshot.ai/v1", "MOONSHOT_API_KEY"),
        ("perplexity", "https://api.perplexity.ai", "PERPLEXITY_API_KEY"),
        ("together", "https://api.together.xyz/v1", "TOGETHER_API_KEY"),
        ("xai", "https://api.x.ai/v1", "XAI_API_KEY"),
        ("llama.cpp", "http://localhost:8080/v1", "LLAMA_API_KEY"),
        ("lmstudio", "http://localhost:1234/v1", "LM_API_TOKEN"),
        ("vllm", "http://localhost:8000/v1", "VLLM_API_KEY"),
    ] {
        let model = format!("{vendor}/maker/model");
        assert_eq!(url_of(ProviderBuilder::new(&model)).await, format!("{address}/chat/completions"));
        let server = Server::replying([Protocol::Chat.reply(&Turn::text("Hi."), true)]).await;
        in_process(&["call", &model, &server.url], &[(variable, "its-key"), ("OPENAI_API_KEY", "another")]).await;
        let sent = server.received().pop().unwrap();
        assert_eq!((&*sent.headers["authorization"], &sent.body["model"]), ("Bearer its-key", &"maker/model".into()));
    }
}

#[tokio::test]
async fn a_token_from_the_environment_is_a_bearer_token() {
    for (protocol, model, variable) in [
        (Protocol::Azure, "azure/x", "AZURE_OPENAI_AD_TOKEN"),
        (Protocol::VertexGemini, "vertex/gemini-x", "CLOUDSDK_AUTH_ACCESS_TOKEN"),
        (Protocol::Bedrock, "bedrock/x", "AWS_BEARER_TOKEN_BEDROCK"),
    ] {
        let server = Server::replying([protocol.reply(&Turn::text("Hi."), true)]).await;
        in_process(&["call", model, &server.url], &[(variable, "token"), ("GOOGLE_CLOUD_PROJECT", "p")]).await;
        let headers = server.received().pop().unwrap().headers;
        assert_eq!(headers["authorization"], "Bearer token");
        assert!(!headers.keys().any(|name| name.ends_with("api-key")));
    }
}

#[test]
fn a_clouds_model_has_its_makers_abilities_and_the_clouds_price() {
    let info = |model| ProviderBuilder::new(model).info().unwrap();
    let claude = info("claude-sonnet-4-6");
    let arn = "bedrock/arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.anthropic.claude-sonnet-4-6";
    for model in ["bedrock/us.anthropic.claude-sonnet-4-6", arn, "vertex/claude-sonnet-4-6@default"] {
        assert_eq!(
            (info(model).efforts, info(model).max_output),
            (claude.efforts.clone(), claude.max_output),
            "{model}"
        );
    }
    let listed = Catalog::default().find("bedrock", "us.anthropic.claude-sonnet-4-6").unwrap().info.pricing.clone();
    assert_eq!(info(arn).pricing, listed);
    assert_eq!(
        info("bedrock/eu.anthropic.claude-haiku-4-5-20251001-v1:0").reasoning,
        info("claude-haiku-4-5").reasoning
    );
}

#[test]
fn a_deployment_says_which_model_stands_behind_it() {
    let toml = r#"default = { provider = "azure", model = "prod", based_on = "gpt-5.4" }"#;
    let deployed = Profile::parse(toml, &[]).unwrap().role("main").unwrap().info().unwrap();
    let original = ProviderBuilder::new("gpt-5.4").info().unwrap();
    assert_eq!((deployed.name().as_str(), &deployed.efforts), ("azure/prod", &original.efforts));
    assert!(deployed.pricing.is_some() && ProviderBuilder::new("azure/prod").info().unwrap().pricing.is_none());
    assert!(ProviderBuilder::new("azure/prod").based_on("gpt-0").info().unwrap_err().to_string().contains("gpt-0"));
}

#[test]
fn an_id_in_the_catalog_keeps_its_provider_though_it_starts_with_a_vendors_name() {
    let mine = r#"{"models": [{"provider": "openrouter", "id": "deepseek/chat"}]}"#;
    let builder = ProviderBuilder::new("deepseek/chat");
    assert_eq!(builder.info().unwrap().provider, "deepseek");
    assert_eq!(
        builder.catalog(Catalog::default().extend_from_json(mine).unwrap()).info().unwrap().provider,
        "openrouter"
    );
}

#[test]
fn the_price_list_is_whole_gives_way_to_our_facts_and_is_never_routed_to() {
    let catalog = Catalog::default();
    let rows = include_str!("../../grump-providers/src/prices.tsv").lines().filter(|line| !line.starts_with('#'));
    for name in rows.map(|row| row.split_once('\t').unwrap().0) {
        let (provider, id) = name.split_once('/').unwrap();
        let found = catalog.find(provider, id).unwrap_or_else(|| panic!("{name}"));
        assert!(catalog.entries().contains(found) || found.tier.is_none() && found.info.context_window.is_some());
        assert!(found.info.pricing.is_some() && grump::providers::Vendor::named(provider).is_ok(), "{name}");
    }
    assert!(catalog.all().count() > 500);
    assert!(catalog.entries().iter().all(|own| catalog.find(&own.info.provider, &own.info.id) == Some(own)));
    assert_eq!(Router::new().api_key("groq", "k").unwrap().models(TaskKind::Code), []);
}
