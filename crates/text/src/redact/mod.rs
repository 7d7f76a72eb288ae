//! Removing secrets from text bound for a model, a transcript or a log.

mod forms;
mod known;
pub(crate) mod shapes;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use known::Automaton;

/// What stands where a secret was.
pub const REDACTED: &str = "[REDACTED SECRET]";

/// Shorter values occur in ordinary text too often to be redacted.
const MIN_VALUE: usize = 6;
/// How much released text a stream remembers, since what precedes a secret can matter.
const CONTEXT: usize = 64;
/// A stream holds back no more than this, however long a possible secret goes on.
const MAX_HELD: usize = 1 << 20;

/// Replaces known values (also URL-encoded, JSON-escaped and in base64), well-known token shapes
/// and private key blocks. Cheap to make and to clone: its tables are built at first use.
#[derive(Clone, Default)]
pub struct Redactor(Arc<Values>);

#[derive(Default)]
struct Values {
    values: BTreeSet<String>,
    automaton: OnceLock<Automaton>,
}

/// The secrets in a text, and the offset from which more text could change that.
struct Findings {
    spans: Vec<Range<usize>>,
    undecided: usize,
}

impl Redactor {
    /// A redactor that knows `values`. Those under six bytes are ignored.
    pub fn new(values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut redactor = Self::default();
        redactor.add(values);
        redactor
    }

    /// Learns more values. Clones and streams made earlier do not.
    pub fn add(&mut self, values: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut all = self.0.values.clone();
        let values = values.into_iter().map(|value| value.as_ref().trim().to_owned());
        all.extend(values.filter(|value| value.len() >= MIN_VALUE));
        if all.len() > self.0.values.len() {
            self.0 = Arc::new(Values { values: all, automaton: OnceLock::new() });
        }
    }

    /// `text` with each secret replaced by [`REDACTED`]. Redact before cutting a text short.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let spans = self.scan(text, 0, true).spans;
        if spans.is_empty() {
            Cow::Borrowed(text)
        } else {
            replace(text, 0..text.len(), &spans).into()
        }
    }

    /// Whether `text` holds one of the values that it was given, in any of their forms. Shapes do not count.
    pub fn finds_known(&self, text: &str) -> bool {
        let mut findings = Findings { spans: Vec::new(), undecided: text.len() };
        self.scan_known(text, 0, true, &mut findings);
        !findings.spans.is_empty()
    }

    /// A redactor for one text that arrives in chunks.
    pub fn stream(&self) -> RedactStream {
        RedactStream { redactor: self.clone(), buffer: String::new(), released: 0, held: 0 }
    }

    fn scan_known(&self, text: &str, from: usize, ended: bool, findings: &mut Findings) {
        let Values { values, automaton } = &*self.0;
        if !values.is_empty() {
            automaton
                .get_or_init(|| Automaton::new(values.iter().flat_map(|value| forms::of(value))))
                .scan(text.as_bytes(), from, ended, findings);
        }
    }

    /// Scans `text[from..]`. The spans are ordered and disjoint, and end by `undecided`.
    fn scan(&self, text: &str, from: usize, ended: bool) -> Findings {
        let mut findings = Findings { spans: Vec::new(), undecided: text.len() };
        shapes::scan(text.as_bytes(), from, ended, &mut findings);
        self.scan_known(text, from, ended, &mut findings);
        findings.spans.sort_by_key(|span| span.start);
        findings.spans.dedup_by(|next, span| {
            let overlaps = next.start < span.end;
            span.end = if overlaps { span.end.max(next.end) } else { span.end };
            overlaps
        });
        while let Some(open) = findings.spans.pop_if(|span| span.end > findings.undecided) {
            findings.undecided = findings.undecided.min(open.start);
        }
        findings
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Redactor({} values)", self.0.values.len())
    }
}

fn replace(text: &str, range: Range<usize>, spans: &[Range<usize>]) -> String {
    let mut out = String::with_capacity(range.len());
    let mut done = range.start;
    for span in spans {
        out.push_str(&text[done..span.start]);
        out.push_str(REDACTED);
        done = span.end;
    }
    out + &text[done..range.end]
}

/// Redacts a stream, holding back only text that could still turn out to be a secret.
#[derive(Clone)]
pub struct RedactStream {
    redactor: Redactor,
    /// Some released text, then what is held back.
    buffer: String,
    released: usize,
    /// How much the last scan held back.
    held: usize,
}

impl RedactStream {
    /// The text that is safe to release after `chunk`.
    pub fn push(&mut self, chunk: &str) -> String {
        self.buffer.push_str(chunk);
        let waiting = self.buffer.len() - self.released;
        // Rescanning a long candidate for every small chunk would take quadratic time.
        let rescan_limit = if chunk.contains([' ', '\n']) { 8192 } else { 128 };
        if self.held > rescan_limit && waiting < self.held * 2 {
            return String::new();
        }
        self.release(self.held > MAX_HELD)
    }

    /// Ends the stream, and gives what was held back.
    pub fn finish(&mut self) -> String {
        self.release(true)
    }

    fn release(&mut self, ended: bool) -> String {
        let Findings { spans, undecided } = self.redactor.scan(&self.buffer, self.released, ended);
        let out = replace(&self.buffer, self.released..undecided, &spans);
        let forgotten = self.buffer.floor_char_boundary(undecided.saturating_sub(CONTEXT));
        self.buffer.drain(..forgotten);
        self.released = undecided - forgotten;
        self.held = self.buffer.len() - self.released;
        out
    }
}

impl fmt::Debug for RedactStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedactStream").field("held", &self.held).finish_non_exhaustive()
    }
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}
