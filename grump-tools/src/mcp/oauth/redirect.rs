//! The port to which the browser comes back.

use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use reqwest::Url;
use rmcp::transport::auth::AuthError;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

const LONGEST_WAIT: Duration = Duration::from_secs(300);
const LONGEST_REQUEST: u64 = 64 << 10;

pub(super) struct Redirect {
    listener: TcpListener,
    uri: Url,
}

impl Redirect {
    pub(super) async fn listen(port: u16) -> Result<Self, AuthError> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(unreachable_port)?;
        let uri = format!("http://{}/callback", listener.local_addr().map_err(unreachable_port)?).parse()?;
        Ok(Self { listener, uri })
    }

    pub(super) fn uri(&self) -> &str {
        self.uri.as_str()
    }

    /// The address with which the browser comes back from `sign_in`.
    pub(super) async fn wait(self, sign_in: &Url) -> Result<Url, AuthError> {
        let state = parameter(sign_in, "state");
        // Browsers open connections that they never use.
        let mut visits = JoinSet::new();
        let mut time_up = std::pin::pin!(tokio::time::sleep(LONGEST_WAIT));
        let address = loop {
            tokio::select! {
                accepted = self.listener.accept() => {
                    visits.spawn(receive(accepted.map_err(unreachable_port)?.0, self.uri.clone(), state.clone()));
                }
                Some(visit) = visits.join_next() => if let Ok(Some(address)) = visit { break address },
                () = &mut time_up => {
                    return Err(AuthError::AuthorizationFailed(format!("nobody signed in within {LONGEST_WAIT:?}")));
                }
            }
        };
        match parameter(&address, "error") {
            Some(error) => Err(AuthError::AuthorizationFailed(error)),
            None => Ok(address),
        }
    }
}

/// The address of a request that has the right `state`. Any other cannot end the wait.
async fn receive(stream: TcpStream, base: Url, state: Option<String>) -> Option<Url> {
    let mut request = BufReader::new(stream.take(LONGEST_REQUEST));
    let mut head = String::new();
    while request.read_line(&mut head).await.ok()? > "\r\n".len() {}
    let address = base.join(head.split(' ').nth(1)?).ok().filter(|address| parameter(address, "state") == state);
    let (status, text) = match address {
        Some(_) => ("200 OK", "You can close this page and go back to the program."),
        None => ("404 Not Found", "This is not the sign-in that is awaited."),
    };
    let length = text.len();
    let response = format!(
        "HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n{text}"
    );
    let _ = request.into_inner().into_inner().write_all(response.as_bytes()).await;
    address
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

fn unreachable_port(error: io::Error) -> AuthError {
    AuthError::AuthorizationFailed(format!("cannot listen for the browser on 127.0.0.1: {error}"))
}
