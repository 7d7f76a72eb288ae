//! A bare HTTP client, and the smallest good request of each protocol.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use escrow_testkit::Server;
use serde_json::{Value, json};

pub(crate) const CHAT: &str = "/v1/chat/completions";
pub(crate) const RESPONSES: &str = "/v1/responses";
pub(crate) const MESSAGES: &str = "/v1/messages";
pub(crate) const GEMINI_3: &str = "/v1/models/gemini-3-pro:streamGenerateContent?alt=sse";
pub(crate) const GEMINI_2: &str = "/v1/models/gemini-2.5-flash:streamGenerateContent?alt=sse";
pub(crate) const OLLAMA: &str = "/api/chat";
pub(crate) const KEYS: &str =
    "authorization: Bearer k\r\nx-goog-api-key: k\r\nanthropic-version: 2023-06-01\r\n";

pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) text: String,
}

impl Answer {
    /// Returns every value at `pointer` in the events of the body.
    pub(crate) fn all(&self, pointer: &str) -> Vec<Value> {
        let parse =
            |line: &str| serde_json::from_str::<Value>(line.trim_start_matches("data: ")).ok();
        self.text.lines().filter_map(|line| parse(line)?.pointer(pointer).cloned()).collect()
    }

    #[track_caller]
    pub(crate) fn first(&self, pointer: &str) -> Value {
        let all = self.all(pointer);
        assert!(!all.is_empty(), "no {pointer} in {}", self.text);
        all[0].clone()
    }

    #[track_caller]
    pub(crate) fn is(&self, status: u16, words: &str) {
        assert!(
            self.status == status && self.text.contains(words),
            "wanted {status} with `{words}`, got {} {}",
            self.status,
            self.text
        );
    }
}

pub(crate) fn send(server: &Server, line: &str, headers: &str, body: &str) -> Answer {
    let mut stream = TcpStream::connect(server.address()).unwrap();
    let head = format!("{line} HTTP/1.1\r\n{headers}content-length: {}\r\n\r\n", body.len());
    stream.write_all((head + body).as_bytes()).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    let mut all = String::new();
    stream.read_to_string(&mut all).unwrap();
    Answer {
        status: all[9..12].parse().unwrap(),
        text: all.split_once("\r\n\r\n").unwrap().1.into(),
    }
}

pub(crate) fn get(server: &Server, path: &str) -> Answer {
    send(server, &format!("GET {path}"), "", "")
}

pub(crate) fn post(server: &Server, path: &str, body: &Value) -> Answer {
    send(server, &format!("POST {path}"), KEYS, &body.to_string())
}

pub(crate) fn ask(path: &str, model: &str, words: &str) -> Value {
    let messages = json!([{"role": "user", "content": words}]);
    match path {
        RESPONSES => json!({"model": model, "input": messages, "store": false, "stream": true}),
        MESSAGES => json!({"model": model, "messages": messages, "max_tokens": 2000}),
        CHAT | OLLAMA => json!({"model": model, "messages": messages, "stream": true}),
        _ => json!({"contents": [{"role": "user", "parts": [{"text": words}]}]}),
    }
}

/// Returns `body` with `value` at `path`. A null takes the value out, and the step `+` appends.
pub(crate) fn with(body: &Value, path: &str, value: Value) -> Value {
    let mut body = body.clone();
    let (step, rest) = path.split_once('/').unwrap_or((path, ""));
    match (&mut body, step.parse::<usize>()) {
        (Value::Array(items), Err(_)) => items.push(value),
        (Value::Array(items), Ok(at)) if rest.is_empty() && value.is_null() => {
            drop(items.remove(at))
        }
        (Value::Array(items), Ok(at)) if rest.is_empty() => items[at] = value,
        (Value::Array(items), Ok(at)) => items[at] = with(&items[at], rest, value),
        (Value::Object(fields), _) if rest.is_empty() && value.is_null() => {
            drop(fields.remove(step))
        }
        (body, _) if rest.is_empty() => body[step] = value,
        (body, _) => body[step] = with(&body[step], rest, value),
    }
    body
}
