//! A scripted server on loopback.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use grump_openai::Endpoint;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

/// The path and body of each request so far.
pub type Seen = Arc<Mutex<Vec<(String, Value)>>>;

pub async fn serve(status: u16, answer: impl Fn(&Value) -> String + Send + 'static) -> (Endpoint, Seen) {
    serve_at("", status, answer).await
}

pub async fn serve_at(path: &str, status: u16, answer: impl Fn(&Value) -> String + Send + 'static) -> (Endpoint, Seen) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = Endpoint::new().base_url(format!("http://{}{path}", listener.local_addr().unwrap()));
    let seen = Seen::default();
    let log = seen.clone();
    tokio::spawn(async move {
        loop {
            let mut socket = BufReader::new(listener.accept().await.unwrap().0);
            let mut head = String::new();
            while socket.read_line(&mut head).await.unwrap() > 2 {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let mut body = vec![0; length.unwrap_or(0)];
            socket.read_exact(&mut body).await.unwrap();
            let body = serde_json::from_slice(&body).unwrap_or_default();
            let reply = answer(&body);
            log.lock().unwrap().push((head.split(' ').nth(1).unwrap().to_owned(), body));
            let reply = format!("HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{reply}");
            socket.write_all(reply.as_bytes()).await.unwrap();
        }
    });
    (endpoint, seen)
}

pub async fn always(status: u16, body: impl ToString) -> (Endpoint, Seen) {
    let body = body.to_string();
    serve(status, move |_| body.clone()).await
}

/// Answers once, with a document that gains a byte now and then and never ends.
pub async fn dripping(status: u16) -> Endpoint {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = Endpoint::new().base_url(format!("http://{}", listener.local_addr().unwrap()));
    tokio::spawn(async move {
        let mut socket = listener.accept().await.unwrap().0;
        socket.read_u8().await.unwrap();
        socket.write_all(format!("HTTP/1.1 {status} X\r\n\r\n{{\"a\": \"").as_bytes()).await.unwrap();
        while socket.write_all(b"a").await.is_ok() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    });
    endpoint
}
