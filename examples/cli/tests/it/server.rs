//! A scripted Chat Completions server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub enum Reply {
    /// A stream of one delta and a finish reason.
    Stream(Value, &'static str),
    /// Some text, then silence until the client leaves.
    Stall(&'static str),
    /// Some text, and the rest of a stream once the sender is dropped.
    Held(&'static str, Receiver<()>, Value, &'static str),
    /// A status and a JSON body.
    Whole(u16, Value),
}

pub fn text(text: &str) -> Reply {
    Reply::Stream(json!({"content": text}), "stop")
}

pub fn call(name: &str, arguments: Value) -> Reply {
    let function = json!({"name": name, "arguments": arguments.to_string()});
    Reply::Stream(json!({"tool_calls": [{"index": 0, "id": "c1", "function": function}]}), "tool_calls")
}

/// Says `start`, and goes on with `rest` when the test drops the sender.
pub fn held(start: &'static str, rest: Reply) -> (Sender<()>, Reply) {
    let Reply::Stream(delta, finish) = rest else { panic!("only a stream can be held") };
    let (hold, released) = channel();
    (hold, Reply::Held(start, released, delta, finish))
}

pub fn failure(status: u16, message: &str) -> Reply {
    Reply::Whole(status, json!({"error": {"message": message}}))
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Value>>>,
    headers: Arc<Mutex<Vec<String>>>,
}

impl Server {
    pub fn start(script: Vec<Reply>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<Value>>>::default();
        let seen = requests.clone();
        let headers = Arc::<Mutex<Vec<String>>>::default();
        let seen_headers = headers.clone();
        std::thread::spawn(move || {
            for (reply, connection) in script.into_iter().zip(listener.incoming()) {
                let connection = connection.unwrap();
                let (head, request) = read_request(&connection);
                seen_headers.lock().unwrap().extend(head);
                seen.lock().unwrap().push(request);
                // A client that has left is the business of the test.
                let _ = answer(connection, reply);
            }
        });
        Self { url, requests, headers }
    }

    /// Whether any request had this header line.
    pub fn saw_header(&self, line: &str) -> bool {
        self.headers.lock().unwrap().iter().any(|seen| seen == line)
    }

    /// The body of each request, or its first line if it has none.
    pub fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }

    /// The text of the last message of the last request.
    pub fn last_heard(&self) -> String {
        self.requests().last().unwrap()["messages"].as_array().unwrap().last().unwrap()["content"].to_string()
    }
}

fn read_request(connection: &TcpStream) -> (Vec<String>, Value) {
    let mut reader = BufReader::new(connection);
    let head: Vec<_> = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let body = match head.iter().find_map(|line| line.strip_prefix("content-length: ")) {
        Some(length) => serde_json::from_reader(reader.take(length.parse().unwrap())).unwrap(),
        None => json!(head[0]),
    };
    (head, body)
}

fn answer(mut connection: TcpStream, reply: Reply) -> std::io::Result<()> {
    let head = |status, kind| format!("HTTP/1.1 {status} X\r\ncontent-type: {kind}\r\nconnection: close\r\n\r\n");
    let events = head(200, "text/event-stream");
    let chunk = |delta| json!({"choices": [{"index": 0, "delta": delta}]});
    let ending = |delta, finish| {
        let usage = json!({"prompt_tokens": 11, "completion_tokens": 7});
        let end = json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage});
        format!("data: {}\n\ndata: {end}\n\ndata: [DONE]\n\n", chunk(delta))
    };
    match reply {
        Reply::Whole(status, body) => write!(connection, "{}{body}", head(status, "application/json")),
        Reply::Stall(text) => {
            write!(connection, "{events}data: {}\n\n", chunk(json!({"content": text})))?;
            connection.read_to_end(&mut Vec::new()).map(drop)
        }
        Reply::Held(text, released, delta, finish) => {
            write!(connection, "{events}data: {}\n\n", chunk(json!({"content": text})))?;
            let _ = released.recv();
            write!(connection, "{}", ending(delta, finish))
        }
        Reply::Stream(delta, finish) => write!(connection, "{events}{}", ending(delta, finish)),
    }
}
