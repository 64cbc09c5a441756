//! What an outsider's provider gets from the transport: tokens, signatures and a name of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::future::join_all;
use grump::providers::http::{OutgoingRequest, Signer, Token};
use grump::providers::openai::OpenAiChat;
use grump::providers::{Catalog, Profile, ProviderBuilder, Vendor};
use grump::{Provider, ProviderError, ProviderErrorKind, Request, async_trait};

use crate::support::{Protocol, Received, Reply, Server, Turn};

fn hello() -> Reply {
    Protocol::Chat.reply(&Turn::text("Hi."), true)
}

/// A provider whose Nth token is `token-N`, and how many it has fetched.
fn with_tokens(
    server: &Server,
    make: fn(Token) -> Result<Token, ProviderError>,
) -> (Arc<dyn Provider>, Arc<AtomicUsize>) {
    let fetched = Arc::new(AtomicUsize::new(0));
    let count = fetched.clone();
    let source = move || {
        let number = count.fetch_add(1, Ordering::Relaxed) + 1;
        async move {
            tokio::time::sleep(Duration::from_millis(5)).await;
            make(Token::new(format!("token-{number}")))
        }
    };
    let builder = ProviderBuilder::new("openai-chat/x").base_url(&server.url).max_retries(0);
    (builder.endpoint(|endpoint| endpoint.token_source(source)).build().unwrap(), fetched)
}

async fn call_at_once(provider: &dyn Provider, calls: usize) -> Vec<Result<String, ProviderError>> {
    join_all((0..calls).map(|_| async { provider.complete(&Request::new("hi")).await.map(|reply| reply.text()) })).await
}

#[tokio::test]
async fn a_refused_token_is_renewed_once_for_all_calls() {
    let only_second = |sent: &Received| match &*sent.headers["authorization"] {
        "Bearer token-2" => hello(),
        _ => Protocol::Chat.error(401, "expired"),
    };
    let server = Server::start(only_second).await;
    let (provider, fetched) = with_tokens(&server, Ok);
    assert_eq!(call_at_once(&*provider, 20).await, vec![Ok("Hi.".to_owned()); 20]);
    assert_eq!((fetched.load(Ordering::Relaxed), server.received().len()), (2, 40));
}

#[tokio::test]
async fn a_token_is_kept_until_its_end() {
    let server = Server::start(|_| hello()).await;
    let lasting = with_tokens(&server, |token| Ok(token.expires_in(Duration::from_secs(30))));
    let spent = with_tokens(&server, |token| Ok(token.expires_in(Duration::ZERO)));
    for ((provider, fetched), fetches) in [(lasting, 1), (spent, 2)] {
        call_at_once(&*provider, 5).await;
        call_at_once(&*provider, 5).await;
        assert_eq!(fetched.load(Ordering::Relaxed), fetches);
    }
}

#[tokio::test]
async fn a_token_that_is_refused_again_fails_the_call_and_is_not_shown() {
    let server = Server::start(|sent| Protocol::Chat.error(401, &sent.headers["authorization"])).await;
    let error = call_at_once(&*with_tokens(&server, Ok).0, 1).await.remove(0).unwrap_err();
    assert_eq!((error.kind(), error.message(), server.received().len()), (ProviderErrorKind::Auth, "Bearer [key]", 2));
}

#[tokio::test]
async fn a_failed_fetch_is_shared_and_is_tried_again_later() {
    let server = Server::start(|_| hello()).await;
    let (provider, fetched) = with_tokens(&server, |_| Err(ProviderError::new(ProviderErrorKind::Auth, "signed out")));
    for fetches in [1, 2] {
        assert!(call_at_once(&*provider, 5).await.iter().all(Result::is_err));
        assert_eq!((fetched.load(Ordering::Relaxed), server.received().len()), (fetches, 0));
    }
}

struct Describing;

#[async_trait]
impl Signer for Describing {
    async fn sign(&self, request: &mut OutgoingRequest) -> Result<(), ProviderError> {
        let seen =
            format!("{} {} {} {:?}", request.method(), request.url(), request.body().len(), request.header("x-team"));
        request.set_header("x-seen", &seen)
    }
}

#[tokio::test]
async fn a_signer_sees_the_request_that_is_sent() {
    let server = Server::replying([hello()]).await;
    let builder = Protocol::Chat.builder(&server);
    let builder = builder.endpoint(|endpoint| endpoint.signer(Describing).header("x-team", "a").body_field("top_k", 3));
    builder.build().unwrap().complete(&Request::new("hi")).await.unwrap();
    let Received { target, headers, .. } = server.received().remove(0);
    assert_eq!(headers["x-seen"], format!(r#"POST {}{target} {} Some("a")"#, server.url, headers["content-length"]));
}

#[cfg(feature = "reqwest")]
#[tokio::test]
async fn the_users_own_client_sends_it() {
    let proxy = Server::replying([hello()]).await;
    let client = reqwest::Client::builder().proxy(reqwest::Proxy::http(&proxy.url).unwrap()).build().unwrap();
    let builder =
        Protocol::Chat.builder_at("http://model.invalid").endpoint(|endpoint| endpoint.reqwest_client(client));
    builder.build().unwrap().complete(&Request::new("hi")).await.unwrap();
    assert_eq!(proxy.received()[0].target, "http://model.invalid/v1/chat/completions");
}

#[tokio::test]
async fn a_registered_vendor_works_in_strings_profiles_and_the_catalog_with_retries() {
    let server = Server::replying([Protocol::Chat.error(500, "again"), hello()]).await;
    let url = server.url.clone();
    let make =
        move |model, endpoint: grump::providers::Endpoint| OpenAiChat::new(model, endpoint.default_base_url(&url));
    assert!(Vendor::register("Acme/", None, make.clone()).is_err());
    Vendor::register("acme", Some("GRUMP_TEST_ACME_KEY"), make).unwrap();
    assert!(grump::provider("acme/one").unwrap_err().to_string().contains("GRUMP_TEST_ACME_KEY"));

    let prices = r#"{"models": [{"provider": "acme", "id": "one", "pricing": {"input": 1e6, "output": 0}}]}"#;
    let role = Profile::parse("main = 'acme/one'", &["main"]).unwrap().role("main").unwrap();
    let builder = role.api_key("k").catalog(Catalog::default().extend_from_json(prices).unwrap());
    let retry = grump::providers::RetryPolicy::default().backoff(Duration::ZERO);
    let reply = builder.retry(retry).build().unwrap().complete(&Request::new("hi")).await.unwrap();
    assert_eq!((reply.message.model.as_deref(), reply.cost), (Some("acme/one"), Some(10.0)));
}

#[cfg(feature = "aws")]
#[tokio::test]
async fn expired_aws_credentials_are_fetched_once_for_all_calls() {
    use grump::providers::bedrock::aws::Credentials;
    use grump::providers::bedrock::aws::credential_fn::provide_credentials_fn;

    let only_second = |sent: &Received| {
        if sent.headers["authorization"].contains("Credential=ID2/")
            && sent.headers["x-amz-security-token"] == "session"
        {
            return Protocol::Bedrock.reply(&Turn::text("Hi."), true);
        }
        Reply::status(403, r#"{"Message": "The security token included in the request is expired"}"#)
    };
    let (server, fetched) = (Server::start(only_second).await, Arc::new(AtomicUsize::new(0)));
    let count = fetched.clone();
    let credentials = provide_credentials_fn(move || {
        let id = format!("ID{}", count.fetch_add(1, Ordering::Relaxed) + 1);
        async move { Ok(Credentials::new(id, "secret", Some("session".into()), None, "test")) }
    });
    let signer = grump::providers::bedrock::AwsSigner::new(credentials, "eu-west-1");
    let builder = ProviderBuilder::new("bedrock/x").base_url(&server.url).endpoint(|endpoint| endpoint.signer(signer));
    assert_eq!(call_at_once(&*builder.build().unwrap(), 10).await, vec![Ok("Hi.".to_owned()); 10]);
    assert_eq!(fetched.load(Ordering::Relaxed), 2);
}
