//! Lines on standard input and output, each on a thread of its own, with a limit on their size.

use std::fmt;
use std::io::{self, BufRead, Read, Write};
use std::thread::{self, JoinHandle};

use agent_client_protocol::{Agent, ConnectTo, Error, ErrorCode, Lines};
use futures_util::{sink, stream};
use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, Sender, WeakSender};

/// The same as the official TypeScript SDK's.
const MESSAGE_BYTES: usize = 32 << 20;
const QUEUED_LINES: usize = 256;

/// The transport, and the thread that ends once everything sent on it has been written.
pub(crate) fn stdio() -> io::Result<(impl ConnectTo<Agent>, JoinHandle<()>)> {
    let (output, mut unwritten) = mpsc::channel::<String>(QUEUED_LINES);
    let (input, mut unread) = mpsc::channel(1);
    let writer = thread::Builder::new().spawn(move || {
        let mut stdout = io::stdout().lock();
        while let Some(line) = unwritten.blocking_recv()
            && writeln!(stdout, "{line}").and_then(|()| stdout.flush()).is_ok()
        {}
    })?;
    let refusals = output.downgrade();
    thread::Builder::new().spawn(move || read_lines(io::stdin().lock(), &input, &refusals))?;

    let outgoing = sink::unfold(output, |output, line: String| async move {
        output.send(line).await.map_err(|_| io::Error::from(io::ErrorKind::BrokenPipe))?;
        Ok::<_, io::Error>(output)
    });
    let incoming = stream::poll_fn(move |context| unread.poll_recv(context).map(|it| it.map(Ok)));
    Ok((Lines::new(outgoing, incoming), writer))
}

fn read_lines(mut input: impl BufRead, lines: &Sender<String>, refusals: &WeakSender<String>) {
    loop {
        let mut line = Vec::new();
        if let Ok(0) | Err(_) =
            (&mut input).take(MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line)
        {
            return;
        }
        let verdict = if line.len() > MESSAGE_BYTES && !line.ends_with(b"\n") {
            drop(input.skip_until(b'\n'));
            let why = "The message is over the limit of 32 MiB, and was not read.";
            Err((Head::of(&line), Box::new(Error::new(ErrorCode::INVALID_REQUEST, why))))
        } else if line.trim_ascii().is_empty() {
            continue;
        } else {
            checked(line)
        };
        let sent = match verdict {
            Ok(line) => lines.blocking_send(line),
            Err((head, error)) => {
                let refusal = json!({"jsonrpc": "2.0", "id": head.id, "error": error}).to_string();
                // An answer that cannot be read fails the request that waits for it.
                let to = if head.is_answer { Some(lines.clone()) } else { refusals.upgrade() };
                let Some(to) = to else { return };
                to.blocking_send(refusal)
            }
        };
        if sent.is_err() {
            return;
        }
    }
}

/// The protocol crate would end on bad UTF-8, and quote all of a line that is not JSON.
fn checked(line: Vec<u8>) -> Result<String, (Head, Box<Error>)> {
    let refuse = |line: &[u8], why: &dyn fmt::Display| {
        let head = Some(Head::of(line)).filter(|head| head.is_answer).unwrap_or_default();
        (
            head,
            Box::new(Error::new(
                ErrorCode::PARSE_ERROR,
                format!("The message is not JSON: {why}."),
            )),
        )
    };
    let line = String::from_utf8(line).map_err(|it| refuse(it.as_bytes(), &it.utf8_error()))?;
    serde_json::from_str::<IgnoredAny>(&line).map_err(|error| refuse(line.as_bytes(), &error))?;
    Ok(line)
}

/// What the start of a broken message tells.
#[derive(Default)]
struct Head {
    id: Value,
    is_answer: bool,
}

impl Head {
    fn of(line: &[u8]) -> Self {
        let mut head = Self::default();
        let start = line.get(..4096).unwrap_or(line);
        drop(serde_json::Deserializer::from_slice(start).deserialize_map(&mut head));
        if head.id.is_string() || head.id.is_i64() { head } else { Self::default() }
    }
}

impl<'de> Visitor<'de> for &mut Head {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a JSON-RPC message")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut fields: M) -> Result<(), M::Error> {
        while let Some(name) = fields.next_key::<String>()? {
            self.is_answer |= name == "result" || name == "error";
            if name == "id" {
                self.id = fields.next_value()?;
            } else {
                fields.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}
