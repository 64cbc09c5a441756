use std::path::{Path, PathBuf};

use grump_tools::mcp::{McpError, OAuth};
use reqwest::Url;

use super::*;

/// A server that is its own authorization server.
struct Guarded {
    stand_in: Arc<StandIn>,
    state: Arc<Mutex<State>>,
    folder: tempfile::TempDir,
    /// The addresses that the user was shown.
    shown: Arc<Mutex<Vec<Url>>>,
}

#[derive(Default)]
struct State {
    issued: usize,
    /// Tokens up to this number are refused.
    revoked: usize,
    /// Tokens up to this number may not call tools.
    narrow: usize,
    refuses_renewal: bool,
}

fn guard(state: &mut State, origin: &str, head: &str, body: &Value) -> Option<String> {
    let answer = match head.split(' ').nth(1)? {
        "/resource" => json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]}),
        "/.well-known/oauth-authorization-server" => json!({
            "issuer": origin,
            "authorization_endpoint": format!("{origin}/authorize"),
            "token_endpoint": format!("{origin}/token"),
            "registration_endpoint": format!("{origin}/register"),
            "token_endpoint_auth_methods_supported": ["client_secret_post"],
        }),
        "/register" => {
            json!({"client_id": "c", "client_secret": "hush-client", "redirect_uris": body["redirect_uris"]})
        }
        "/token" => {
            let form = body.as_str()?;
            if !form.contains("client_secret=hush-client") || state.refuses_renewal && form.contains("refresh_token") {
                return Some(json_response("400 Bad", json!({"error": "invalid_grant"})));
            }
            state.issued += 1;
            json!({"access_token": format!("hush-{}", state.issued), "token_type": "Bearer", "refresh_token": "hush-r"})
        }
        "/mcp" => {
            let token = head.lines().find_map(|line| line.strip_prefix("authorization: Bearer hush-")?.parse().ok());
            let challenge = format!("www-authenticate: Bearer resource_metadata=\"{origin}/resource\"");
            let refusal = match token.unwrap_or(0) {
                token if token <= state.revoked => format!("401 No\r\n{challenge}, scope=\"read\""),
                token if token <= state.narrow && body["method"] == "tools/call" => {
                    format!("403 No\r\n{challenge}, error=\"insufficient_scope\", scope=\"write\"")
                }
                _ => return None,
            };
            return Some(response(&refusal, ""));
        }
        _ => return Some(response("404 No", "")),
    };
    Some(json_response("200 OK", answer))
}

fn parameter(url: &Url, name: &str) -> String {
    url.query_pairs().find(|(key, _)| key == name).unwrap().1.into_owned()
}

impl Guarded {
    async fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        let stand_in = StandIn::with(move |stand_in, head, body| {
            guard(&mut shared.lock().unwrap(), stand_in.url.trim_end_matches("/mcp"), head, body)
        });
        Self { stand_in: stand_in.await, state, folder: tempfile::tempdir().unwrap(), shown: Arc::default() }
    }

    /// A browser that opens an idle connection, comes back from somebody else's sign-in, and then with `outcome`.
    fn browser(&self, outcome: &'static str) -> OAuth {
        let shown = self.shown.clone();
        OAuth::in_browser(move |address| {
            let address = Url::parse(address).unwrap();
            shown.lock().unwrap().push(address.clone());
            tokio::spawn(async move {
                let back = Url::parse(&parameter(&address, "redirect_uri")).unwrap();
                let connect = || tokio::net::TcpStream::connect(back.authority());
                let _idle = connect().await.unwrap();
                for query in ["error=x&state=other".into(), format!("{outcome}&state={}", parameter(&address, "state"))]
                {
                    let mut stream = connect().await.unwrap();
                    stream.write_all(format!("GET /callback?{query} HTTP/1.1\r\n\r\n").as_bytes()).await.unwrap();
                    stream.read_to_end(&mut Vec::new()).await.unwrap();
                }
            });
        })
    }

    fn tokens(&self) -> PathBuf {
        self.folder.path().join("tokens")
    }

    fn file(&self) -> PathBuf {
        let mut files = std::fs::read_dir(self.tokens()).unwrap().map(|entry| entry.unwrap().path());
        files.find(|file| file.extension().unwrap() == "json").unwrap()
    }

    async fn connect(&self, oauth: OAuth) -> Result<Arc<dyn Tool>, McpError> {
        Ok(McpServer::http(&self.stand_in.url).oauth(oauth.keep_in(self.tokens())).connect().await?.remove(0))
    }

    async fn sign_in(&self) -> Arc<dyn Tool> {
        self.connect(self.browser("code=1")).await.unwrap()
    }

    fn revoke(&self) {
        let mut state = self.state.lock().unwrap();
        state.revoked = state.issued;
    }

    fn scopes_asked_for(&self) -> Vec<String> {
        self.shown.lock().unwrap().iter().map(|address| parameter(address, "scope")).collect()
    }
}

#[tokio::test]
async fn one_sign_in_serves_later_connections_and_is_renewed() {
    let server = Guarded::start().await;
    assert!(matches!(server.connect(OAuth::unattended()).await, Err(McpError::SignIn { .. })));
    assert_eq!(call(&server.sign_in().await, json!({})).await.unwrap().text, "ok");

    let tool = server.connect(OAuth::unattended()).await.unwrap();
    assert_eq!(server.state.lock().unwrap().issued, 1);
    server.revoke();
    let (first, second) = tokio::join!(call(&tool, json!({})), call(&tool, json!({})));
    assert_eq!([first.unwrap().text, second.unwrap().text], ["ok", "ok"]);
    assert_eq!(server.state.lock().unwrap().issued, 2);
    server.revoke();
    server.connect(OAuth::unattended()).await.unwrap();
    assert_eq!(server.scopes_asked_for(), ["read"]);
}

#[cfg(unix)]
#[tokio::test]
async fn tokens_are_their_owners_alone() {
    use std::os::unix::fs::PermissionsExt;

    let server = Guarded::start().await;
    server.sign_in().await;
    let mode = |path: PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(server.tokens()), mode(server.file())), (0o700, 0o600));
    let other = StandIn::start().await;
    McpServer::http(&other.url).oauth(OAuth::unattended().keep_in(server.tokens())).connect().await.unwrap();
    assert!(!other.saw("hush"));
}

#[tokio::test]
async fn the_user_signs_in_again_for_more_scope_or_when_renewal_is_refused() {
    let server = Guarded::start().await;
    let tool = server.sign_in().await;
    server.state.lock().unwrap().narrow = 1;
    call(&tool, json!({})).await.unwrap();
    server.state.lock().unwrap().refuses_renewal = true;
    server.revoke();
    call(&tool, json!({})).await.unwrap();
    assert_eq!(server.scopes_asked_for(), ["read", "write read", "read"]);
}

#[tokio::test]
async fn a_sign_in_that_leads_nowhere_ends_with_its_cause() {
    let server = Guarded::start().await;
    assert_has(&server.connect(server.browser("error=access_denied")).await.unwrap_err().to_string(), "access_denied");
    let elsewhere = server.browser("code=1").issuer("https://other.invalid");
    assert_has(&server.connect(elsewhere).await.unwrap_err().to_string(), "mismatch");
    server.state.lock().unwrap().revoked = usize::MAX;
    let error = server.connect(server.browser("code=1")).await.unwrap_err().to_string();
    assert!(error.contains("refuses the token") && !error.contains("hush"), "{error}");
    assert_eq!(server.shown.lock().unwrap().len(), 3);
}

#[tokio::test]
async fn a_programs_own_secret_is_used_and_not_kept() {
    for is_machine in [true, false] {
        let server = Guarded::start().await;
        let oauth = match is_machine {
            true => OAuth::client_credentials("c", "hush-client"),
            false => server.browser("code=1").client("c", Some("hush-client")),
        };
        assert!(!format!("{oauth:?}").contains("hush"));
        let tool = server.connect(oauth).await.unwrap();
        server.revoke();
        call(&tool, json!({})).await.unwrap();
        assert!(!server.stand_in.saw("/register") && server.shown.lock().unwrap().len() <= 1);
        assert!(!std::fs::read_to_string(server.file()).unwrap().contains("hush-client"));
    }
}

#[tokio::test]
async fn the_first_format_of_tokens_opens_and_a_damaged_file_is_named() {
    let server = Guarded::start().await;
    server.sign_in().await;
    let sample =
        std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/mcp_tokens.json")).unwrap();
    std::fs::write(server.file(), &sample).unwrap();
    server.connect(OAuth::unattended()).await.unwrap();
    assert!(server.stand_in.saw("Bearer hush-77"));
    for damaged in [&sample[..sample.len() / 2], &sample.replace("\"version\": 1", "\"version\": 2")] {
        std::fs::write(server.file(), damaged).unwrap();
        let error = server.connect(OAuth::unattended()).await.unwrap_err().to_string();
        assert!(error.contains("delete it") && !error.contains("hush"), "{error}");
    }
}
