//! An HTTP server on loopback that controls every byte, and so can also break off and stall.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

#[derive(Clone, Debug)]
pub struct Received {
    /// The path and query.
    pub target: String,
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

#[derive(Clone, Debug)]
pub struct Reply {
    status: u16,
    headers: Vec<(String, String)>,
    chunks: Vec<Vec<u8>>,
    ending: Ending,
}

/// What follows a reply's chunks.
#[derive(Clone, Debug)]
pub enum Ending {
    Clean,
    /// The connection closes inside the body.
    Cut,
    Stall,
    /// This is sent again and again until the client hangs up.
    Repeat(String),
}

impl Reply {
    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self::status(200, body)
    }

    pub fn status(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), chunks: vec![body.into()], ending: Ending::Clean }
    }

    pub fn body(&self) -> Vec<u8> {
        self.chunks.concat()
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }

    /// Cuts the body into HTTP chunks at these offsets, which the client then receives apart.
    pub fn split_at(self, offsets: impl IntoIterator<Item = usize>) -> Self {
        let body = self.body();
        let mut offsets: Vec<_> = offsets.into_iter().chain([0, body.len()]).collect();
        offsets.sort_unstable();
        Self { chunks: offsets.windows(2).map(|pair| body[pair[0]..pair[1]].to_vec()).collect(), ..self }
    }
}

type Handler = dyn FnMut(&Received) -> Reply + Send;

struct Shared {
    handler: Mutex<Box<Handler>>,
    received: Mutex<Vec<Received>>,
    connections: AtomicUsize,
}

pub struct Server {
    pub url: String,
    shared: Arc<Shared>,
    task: JoinHandle<()>,
}

impl Server {
    pub async fn start(handler: impl FnMut(&Received) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let shared = Arc::new(Shared {
            handler: Mutex::new(Box::new(handler)),
            received: Mutex::default(),
            connections: AtomicUsize::new(0),
        });
        let state = shared.clone();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                state.connections.fetch_add(1, Ordering::Relaxed);
                connections.spawn(serve(socket, state.clone()));
            }
        });
        Self { url, shared, task }
    }

    /// Gives these replies in order, and then refuses.
    pub async fn replying(replies: impl IntoIterator<Item = Reply>) -> Self {
        let mut replies: VecDeque<_> = replies.into_iter().collect();
        Self::start(move |_| replies.pop_front().unwrap_or(Reply::status(400, "the test server has no reply left")))
            .await
    }

    pub fn received(&self) -> Vec<Received> {
        self.shared.received.lock().unwrap().clone()
    }

    pub fn connections(&self) -> usize {
        self.shared.connections.load(Ordering::Relaxed)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn serve(socket: TcpStream, shared: Arc<Shared>) -> Option<()> {
    socket.set_nodelay(true).ok()?;
    let mut socket = BufReader::new(socket);
    loop {
        let request = read_request(&mut socket).await?;
        let reply = shared.handler.lock().unwrap()(&request);
        shared.received.lock().unwrap().push(request);

        let headers: String = reply.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut bytes =
            format!("HTTP/1.1 {} X\r\ntransfer-encoding: chunked\r\n{headers}\r\n", reply.status).into_bytes();
        bytes.extend(reply.chunks.iter().filter(|bytes| !bytes.is_empty()).flat_map(|bytes| chunk(bytes)));
        if matches!(reply.ending, Ending::Clean) {
            bytes.extend(chunk(b""));
        }
        socket.write_all(&bytes).await.ok()?;
        match reply.ending {
            Ending::Clean => {}
            Ending::Cut => return None,
            Ending::Stall => return socket.read_u8().await.ok().map(drop),
            Ending::Repeat(text) => loop {
                socket.write_all(&chunk(text.as_bytes())).await.ok()?;
                tokio::time::sleep(Duration::from_millis(2)).await;
            },
        }
    }
}

async fn read_request(socket: &mut BufReader<TcpStream>) -> Option<Received> {
    let mut lines = (&mut *socket).lines();
    let target = lines.next_line().await.ok()??.split(' ').nth(1)?.to_owned();
    let mut headers = BTreeMap::new();
    while let Some((name, value)) = lines.next_line().await.ok()??.split_once(": ") {
        headers.insert(name.to_lowercase(), value.to_owned());
    }
    let mut body = vec![0; headers.get("content-length").map_or(Ok(0), |length| length.parse()).ok()?];
    socket.read_exact(&mut body).await.ok()?;
    Some(Received { target, headers, body: serde_json::from_slice(&body).unwrap_or_default() })
}

fn chunk(bytes: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
}
