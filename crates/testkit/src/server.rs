//! An HTTP server on loopback that plays a script and keeps the requests.
//! It refuses a request for a model if the vendor would.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use crate::cache::{Cache, Usage};
use crate::probes;
use crate::reply::{End, Reply};
use crate::request::Request;
use crate::strict::settings::Settings;
use crate::strict::{Asked, Protocol, Refusal, Taken, Vendor};
use crate::wire::Stream;

type Answer = dyn Fn(usize, &Request) -> Reply + Send + Sync;

struct Shared {
    answer: Box<Answer>,
    /// Whether `answer` can be asked for a reply that is then not used.
    stateless: bool,
    settings: Mutex<Settings>,
    requests: Mutex<Vec<Request>>,
    refusals: Mutex<Vec<Refusal>>,
    dropped_thinking: AtomicUsize,
    cache: Mutex<Cache>,
    closed: AtomicBool,
}

/// A scripted model, or any other HTTP service. It stops listening when dropped, and then panics if
/// it refused a request and the test did not take the refusal.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
}

impl Server {
    /// Plays `script` in order. Its last reply repeats.
    pub fn start(script: impl IntoIterator<Item = Reply>) -> Self {
        let script: Vec<Reply> = script.into_iter().collect();
        Self::listen(Box::new(move |number, _| script[number.min(script.len() - 1)].clone()), true)
    }

    /// Works like [`Server::start`] as `vendor`, which also checks authentication and counts tokens.
    pub fn playing(vendor: Vendor, script: impl IntoIterator<Item = Reply>) -> Self {
        Self::start(script).set(|it| it.vendor = Some(vendor))
    }

    /// Answers each request, numbered from 0, with what `answer` returns.
    ///
    /// `answer` sees neither refused requests nor probes for a local server's window. It is asked
    /// about `GET /v1/models` only if it captures nothing, because then it has no state to disturb.
    /// Otherwise [`Server::models`] sets that list.
    pub fn answering(answer: impl Fn(usize, &Request) -> Reply + Send + Sync + 'static) -> Self {
        let stateless = size_of_val(&answer) == 0;
        Self::listen(Box::new(answer), stateless)
    }

    /// Works like [`Server::answering`] as `vendor`.
    pub fn answering_as(
        vendor: Vendor,
        answer: impl Fn(usize, &Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        Self::answering(answer).set(|it| it.vendor = Some(vendor))
    }

    pub(crate) fn set(self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.shared.settings.lock().unwrap());
        self
    }

    fn listen(answer: Box<Answer>, stateless: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let shared = Arc::new(Shared {
            answer,
            stateless,
            settings: Mutex::default(),
            refusals: Mutex::default(),
            dropped_thinking: 0.into(),
            cache: Mutex::default(),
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

    /// Returns every request that has arrived so far, apart from refused ones and probes.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// Returns how many requests have arrived.
    pub fn count(&self) -> usize {
        self.shared.requests.lock().unwrap().len()
    }

    /// Returns the refusals that have not been taken.
    pub fn refusals(&self) -> Vec<Refusal> {
        self.shared.refusals.lock().unwrap().clone()
    }

    /// Takes the refusals so far, which says that the test expected them.
    pub fn take_refusals(&self) -> Vec<Refusal> {
        std::mem::take(&mut self.shared.refusals.lock().unwrap())
    }

    /// Returns how many thinking blocks `drop_block` has taken out, summed over all requests.
    pub fn dropped_thinking(&self) -> usize {
        self.shared.dropped_thinking.load(Ordering::SeqCst)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.closed.store(true, Ordering::SeqCst);
        // Wakes the accepting thread so that it sees the flag.
        drop(TcpStream::connect(self.address));
        let refusals = self.take_refusals();
        assert!(
            refusals.is_empty() || thread::panicking(),
            "the vendor would refuse these requests: {refusals:#?}"
        );
    }
}

impl Shared {
    /// Returns the answer to a probe that the script has no part in.
    fn probe(&self, request: &Request, settings: &Settings) -> Option<Reply> {
        let answer = probes::answer(request, settings)?;
        if request.route() != probes::MODELS || !self.stateless {
            return Some(answer);
        }
        let next = self.requests.lock().unwrap().len();
        // A closure that expects only turns may panic on a request without a body.
        let scripted = catch_unwind(AssertUnwindSafe(|| (self.answer)(next, request)));
        (!scripted.is_ok_and(|reply| probes::is_listing(&reply))).then_some(answer)
    }

    /// Keeps a request that was taken, and returns its number.
    fn keep(&self, asked: &Asked, taken: &Taken) -> usize {
        self.dropped_thinking.fetch_add(taken.binding.dropped.len(), Ordering::SeqCst);
        if let Some(window) = taken.loaded {
            self.settings.lock().unwrap().loaded = Some((asked.model.clone(), window));
        }
        let mut requests = self.requests.lock().unwrap();
        requests.push(asked.request.clone());
        requests.len() - 1
    }

    fn usage(&self, asked: &Asked, taken: &Taken, reply: &Reply) -> Usage {
        let counted = asked.named.then(|| self.cache.lock().unwrap().pass(asked));
        let plain = |input, output| Usage { input, output, ..Usage::default() };
        match (reply.usage, taken.cut_to, counted) {
            (Some((input, output)), ..) => plain(input, output),
            (_, Some(input), _) => plain(input, 5),
            (.., Some(counted)) => Usage { output: 5, ..counted },
            _ => plain(10, 5),
        }
    }
}

fn send_raw(stream: &mut TcpStream, reply: &Reply) -> io::Result<()> {
    let raw = reply.raw.as_ref().expect("the reply is plain HTTP");
    let headers: String =
        raw.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = format!(
        "HTTP/1.1 {} Scripted\r\n{headers}Content-Length: {}\r\n\r\n",
        raw.status,
        raw.body.len()
    );
    stream.write_all(head.as_bytes())?;
    stream.write_all(&raw.body)
}

fn serve(mut stream: TcpStream, shared: &Shared) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream.try_clone()?);
    while let Some(request) = read_request(&mut reader)? {
        let settings = shared.settings.lock().unwrap().clone();
        if let Some(reply) = shared.probe(&request, &settings) {
            send_raw(&mut stream, &reply)?;
            continue;
        }
        let asked = Asked::new(&request, &settings);
        let taken = match asked.check(&settings) {
            Ok(taken) => taken,
            Err(fault) => {
                let refusal = fault.refusal(&asked);
                let reply = Reply::http(refusal.status, "application/json", refusal.body.clone());
                shared.refusals.lock().unwrap().push(refusal);
                send_raw(&mut stream, &reply)?;
                continue;
            }
        };
        let number = shared.keep(&asked, &taken);
        let reply = (shared.answer)(number, &request);
        if let Some(action) = &reply.before {
            action();
        }
        if reply.raw.is_some() {
            send_raw(&mut stream, &reply)?;
            continue;
        }
        let kind = match asked.protocol {
            Protocol::Ollama => "application/x-ndjson",
            _ => "text/event-stream",
        };
        let head = format!(
            "HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nTransfer-Encoding: chunked\r\n\r\n"
        );
        stream.write_all(head.as_bytes())?;
        let usage = shared.usage(&asked, &taken, &reply);
        for event in Stream::new(&asked, &taken, &reply, number, usage).events() {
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
