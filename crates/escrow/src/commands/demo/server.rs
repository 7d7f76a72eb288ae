//! The demo's model: a Chat Completions server on loopback, which the engine talks to like any other.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::script;

const MAX_REQUEST_BYTES: u64 = 64 << 20;
const PATIENCE: Duration = Duration::from_secs(5);

/// Serves until the process ends. Returns the base URL.
pub(super) fn start(secret: PathBuf, pace: Duration) -> io::Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let url = format!("http://{}/v1", listener.local_addr()?);
    // A client that has gone, as after an interrupt, needs no answer.
    let serve =
        move || listener.incoming().flatten().for_each(|it| drop(answer(it, &secret, pace)));
    std::thread::Builder::new().spawn(serve)?;
    Ok(url)
}

fn answer(mut stream: TcpStream, secret: &Path, pace: Duration) -> io::Result<()> {
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_nodelay(true)?;
    let request = read_request(&stream)?;
    let messages = request["messages"].as_array().map_or(&[][..], Vec::as_slice);
    let asked = messages.iter().rposition(|message| message["role"] == "user").unwrap_or_default();
    let since = &messages[asked..];
    let [prompt, result] =
        [since.first(), since.last()].map(|it| it.map(|it| it["content"].to_string()));
    let step = since.iter().filter(|message| message["role"] == "assistant").count();
    let line = script::line(&prompt.unwrap_or_default(), step, &result.unwrap_or_default(), secret);

    stream.write_all(
        b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n",
    )?;
    let mut send = |delta: Value, finish: Option<&str>, pause: Duration| {
        std::thread::sleep(pause);
        let chunk = json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]});
        stream.write_all(format!("data: {chunk}\n\n").as_bytes())
    };
    send(json!({"role": "assistant"}), None, pace * 16)?;
    for word in line.text.split_inclusive(' ') {
        send(json!({"content": word}), None, pace)?;
    }
    if let Some((name, arguments)) = &line.call {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        let id = format!("call_{}", messages.len());
        let call = json!({"index": 0, "id": id, "type": "function", "function": function});
        send(json!({"tool_calls": [call]}), None, pace * 8)?;
    }
    if !line.is_cut {
        send(json!({}), Some(if line.call.is_some() { "tool_calls" } else { "stop" }), pace)?;
        stream.write_all(b"data: [DONE]\n\n")?;
    }
    Ok(())
}

fn read_request(stream: &TcpStream) -> io::Result<Value> {
    let (mut reader, mut length) = (BufReader::new(stream.take(MAX_REQUEST_BYTES)), 0);
    for header in (&mut reader).lines() {
        let header = header?.to_ascii_lowercase();
        match header.strip_prefix("content-length:") {
            Some(value) => length = value.trim().parse().map_err(io::Error::other)?,
            None if header.is_empty() => break,
            None => {}
        }
    }
    Ok(serde_json::from_reader(reader.take(length))?)
}
