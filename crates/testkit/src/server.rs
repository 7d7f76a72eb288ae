//! An HTTP server on loopback that plays a script and keeps the requests.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use serde_json::Value;

use crate::reply::{End, Reply};
use crate::wire;

/// One request as the server received it.
#[derive(Clone, Debug)]
pub struct Request {
    /// The method, such as `POST`.
    pub method: String,
    /// The path, with its query.
    pub path: String,
    /// The headers, with their names in lower case.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: Vec<u8>,
    /// The body, as text.
    pub text: String,
    /// The moment at which the whole request had arrived.
    pub at: Instant,
}

impl Request {
    /// Parses the body as JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    /// Returns the value of the header `name`, which must be in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Returns the names of the tools that a Chat Completions request offers.
    pub fn tools(&self) -> Vec<String> {
        let body = self.json();
        let tools = body["tools"].as_array().into_iter().flatten();
        tools.map(|tool| tool["function"]["name"].as_str().unwrap().to_owned()).collect()
    }
}

type Answer = dyn Fn(usize, &Request) -> Reply + Send + Sync;

struct Shared {
    answer: Box<Answer>,
    requests: Mutex<Vec<Request>>,
    closed: AtomicBool,
}

/// A scripted model, or any other HTTP service. It stops listening when dropped.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
}

impl Server {
    /// Plays `script` in order. Its last reply repeats.
    pub fn start(script: impl IntoIterator<Item = Reply>) -> Self {
        let script: Vec<Reply> = script.into_iter().collect();
        Self::answering(move |number, _| script[number.min(script.len() - 1)].clone())
    }

    /// Answers each request, numbered from 0, with what `answer` returns.
    pub fn answering(answer: impl Fn(usize, &Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let shared = Arc::new(Shared {
            answer: Box::new(answer),
            requests: Mutex::default(),
            closed: false.into(),
        });
        let accepting = Arc::clone(&shared);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if accepting.closed.load(Ordering::SeqCst) {
                    return;
                }
                let shared = Arc::clone(&accepting);
                thread::spawn(move || serve(stream, &shared));
            }
        });
        Self { address, shared }
    }

    /// Returns the loopback address on which the server listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Returns the value to pass as `--base-url`.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// Returns every request that has arrived so far.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// Returns how many requests have arrived.
    pub fn count(&self) -> usize {
        self.shared.requests.lock().unwrap().len()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.closed.store(true, Ordering::SeqCst);
        // Wakes the accepting thread so that it sees the flag.
        drop(TcpStream::connect(self.address));
    }
}

fn serve(mut stream: TcpStream, shared: &Shared) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream.try_clone()?);
    while let Some(request) = read_request(&mut reader)? {
        let number = {
            let mut requests = shared.requests.lock().unwrap();
            requests.push(request.clone());
            requests.len() - 1
        };
        let reply = (shared.answer)(number, &request);
        if let Some(action) = &reply.before {
            action();
        }
        if let Some(raw) = &reply.raw {
            let headers: String =
                raw.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
            let head = format!(
                "HTTP/1.1 {} Scripted\r\n{headers}Content-Length: {}\r\n\r\n",
                raw.status,
                raw.body.len()
            );
            stream.write_all(head.as_bytes())?;
            stream.write_all(&raw.body)?;
            continue;
        }
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")?;
        for event in wire::events(&request.path, &reply, number) {
            stream.write_all(format!("{:x}\r\n{event}\r\n", event.len()).as_bytes())?;
            thread::sleep(reply.pause);
        }
        match reply.end {
            End::Cut => return Ok(()),
            End::Hang => return reader.read(&mut [0]).map(drop),
            _ => stream.write_all(b"0\r\n\r\n")?,
        }
    }
    Ok(())
}

fn read_request(reader: &mut BufReader<TcpStream>) -> io::Result<Option<Request>> {
    let mut lines = reader.by_ref().lines();
    let Some(first) = lines.next().transpose()? else { return Ok(None) };
    let path = first.split(' ').nth(1).unwrap_or_default().to_owned();
    let mut headers = Vec::new();
    for line in lines {
        let line = line?;
        let Some((name, value)) = line.split_once(':') else { break };
        headers.push((name.to_lowercase(), value.trim().to_owned()));
    }
    let length = headers
        .iter()
        .find(|(name, _)| name == "content-length")
        .map_or(0, |(_, n)| n.parse().unwrap());
    let mut body = vec![0; length];
    reader.read_exact(&mut body)?;
    if headers.iter().any(|(name, _)| name == "transfer-encoding") {
        while read_chunk(reader, &mut body)? > 0 {}
    }
    Ok(Some(Request {
        method: first.split(' ').next().unwrap_or_default().to_owned(),
        path,
        headers,
        text: String::from_utf8_lossy(&body).into_owned(),
        body,
        at: Instant::now(),
    }))
}

fn read_chunk(reader: &mut BufReader<TcpStream>, body: &mut Vec<u8>) -> io::Result<u64> {
    let mut size = String::new();
    reader.read_line(&mut size)?;
    let size = u64::from_str_radix(size.trim(), 16).map_err(io::Error::other)?;
    reader.by_ref().take(size).read_to_end(body)?;
    reader.read_exact(&mut [0; 2]).map(|()| size)
}
