//! Removing secrets from text bound for a model, a transcript or a log.

mod automaton;
mod forms;
mod late;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use self::automaton::Automaton;
pub use self::late::LateSecrets;
use super::judge::Known;
use super::mask::{self, Masked};
use super::placeholder::{Placeholder, contains_placeholder};
use super::shapes::{self, Findings};
use crate::document::decode;

/// What stands where a secret was, if the redactor has no salt to make a placeholder with.
pub const REDACTED: &str = "[REDACTED SECRET]";

/// How much released text a stream remembers, since what precedes a secret can matter.
const CONTEXT: usize = 160;
/// A stream holds back no more than this, however long a possible secret goes on.
const MAX_HELD: usize = 1 << 20;

/// The most characters between a name and its value, such as `"] => "`.
const GAP: usize = 12;

/// Gives the salt for placeholders. It is asked only once there is something to replace.
type SaltSource = Arc<dyn Fn() -> Option<Vec<u8>> + Send + Sync>;

/// Replaces known secrets, well-known token shapes and private keys.
///
/// A secret that could not be ordinary text is found anywhere, also URL-encoded, JSON-escaped or in base64. A
/// guessable one is found only beside its name. A redactor is cheap to make and to clone.
#[derive(Clone, Default)]
pub struct Redactor {
    values: Arc<Values>,
    salt: Option<SaltSource>,
    late: Option<LateSecrets>,
}

#[derive(Default)]
struct Values {
    known: BTreeSet<Known>,
    /// Both are built at first use.
    distinctive: OnceLock<Automaton>,
    guessable: OnceLock<Automaton>,
}

impl Redactor {
    /// Returns a redactor that knows `secrets`, and replaces each with [`REDACTED`].
    pub fn new(secrets: impl IntoIterator<Item = impl Into<Known>>) -> Self {
        let mut redactor = Self::default();
        redactor.add(secrets);
        redactor
    }

    /// Returns a redactor that writes placeholders, which can be turned back into values.
    pub fn reversible(salt: impl Fn() -> Option<Vec<u8>> + Send + Sync + 'static) -> Self {
        Self { salt: Some(Arc::new(salt)), ..Self::default() }
    }

    /// Has it, and its clones and streams, also find whatever `late` holds at the time.
    #[must_use]
    pub fn following(self, late: &LateSecrets) -> Self {
        Self { late: Some(late.clone()), ..self }
    }

    /// Learns more secrets. Clones and streams that were made earlier do not.
    pub fn add(&mut self, secrets: impl IntoIterator<Item = impl Into<Known>>) {
        let can_be_found =
            |it: &Known| it.distinctive().is_some() || !it.name.is_empty() && !it.value.is_empty();
        let secrets = secrets.into_iter().map(Into::into).filter(can_be_found);
        let mut new: BTreeSet<Known> =
            secrets.filter(|it| !self.values.known.contains(it)).collect();
        if !new.is_empty() {
            new.extend(self.values.known.iter().cloned());
            self.values = Arc::new(Values { known: new, ..Values::default() });
        }
    }

    /// Returns a file as a model sees it, in the file's own encoding. It is `None` if that is the file as it is.
    pub fn mask(&self, bytes: &[u8]) -> Option<Masked> {
        let document = decode(bytes)?;
        let spans =
            Some(self.scan(document.text(), 0, true).spans).filter(|spans| !spans.is_empty())?;
        let salt = self.salt.as_ref()?()?;
        Some(mask::replace(&document, spans.into_iter(), |value| Placeholder::plain(value, &salt)))
    }

    /// Returns `text` without its secrets. Redact before cutting a text short.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let spans = self.scan(text, 0, true).spans;
        if spans.is_empty() {
            Cow::Borrowed(text)
        } else {
            self.replace(text, 0..text.len(), &spans).into()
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
        if let Some(late) = &self.late {
            late.so_far().scan_known(text, from, ended, findings);
        }
        let Values { known, distinctive, .. } = &*self.values;
        if !known.is_empty() {
            let forms = || known.iter().filter_map(Known::distinctive).flat_map(forms::of);
            distinctive.get_or_init(|| Automaton::new(forms())).scan(
                text.as_bytes(),
                from,
                ended,
                findings,
            );
        }
    }

    fn scan_guessable(&self, text: &str, from: usize, ended: bool, findings: &mut Findings) {
        let guessable = || self.values.known.iter().filter(|it| it.distinctive().is_none());
        if guessable().next().is_none() {
            return;
        }
        let automaton = self
            .values
            .guessable
            .get_or_init(|| Automaton::new(guessable().map(|it| it.value.clone())));
        let mut found = Findings { spans: Vec::new(), undecided: findings.undecided };
        automaton.scan(text.as_bytes(), from, ended, &mut found);
        findings.undecided = found.undecided;
        for span in found.spans {
            let (before, value, after) =
                (&text[..span.start], &text[span.clone()], &text[span.end..]);
            if !guessable().any(|it| it.value == value && ends_in_name(before, &it.name)) {
                continue;
            } else if after.is_empty() && !ended {
                findings.undecided = findings.undecided.min(span.start);
            } else if !after.starts_with(|it: char| it.is_alphanumeric() || it == '_') {
                findings.spans.push(span);
            }
        }
    }

    fn replace(&self, text: &str, range: Range<usize>, spans: &[Range<usize>]) -> String {
        let salt = self.salt.as_ref().filter(|_| !spans.is_empty()).and_then(|source| source());
        let (mut out, mut done) = (String::with_capacity(range.len()), range.start);
        for span in spans {
            let placeholder =
                salt.as_ref().map(|salt| Placeholder::plain(&text[span.clone()], salt).core);
            out.push_str(&text[done..span.start]);
            out.push_str(placeholder.as_deref().unwrap_or(REDACTED));
            done = span.end;
        }
        out + &text[done..range.end]
    }

    /// Scans `text[from..]`. The spans are ordered and disjoint, and end by `undecided`.
    fn scan(&self, text: &str, from: usize, ended: bool) -> Findings {
        let mut findings = Findings { spans: Vec::new(), undecided: text.len() };
        shapes::scan(text.as_bytes(), from, ended, &mut findings);
        self.scan_known(text, from, ended, &mut findings);
        // A placeholder may have the shape of a token, and is not replaced again.
        findings.spans.retain(|span| !contains_placeholder(text[span.clone()].as_bytes()));
        self.scan_guessable(text, from, ended, &mut findings);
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
        write!(f, "Redactor({} values)", self.values.known.len())
    }
}

/// Whether `before` ends with `name` and the signs that lead from a name to its value.
fn ends_in_name(before: &str, name: &str) -> bool {
    let before =
        &before[before.ceil_char_boundary(before.len().saturating_sub(name.len() + GAP + 1))..];
    let bare = before.trim_end_matches([' ', '\t', '=', ':', '"', '\'', '>', ',', ']', '\\']);
    let start = bare.len().checked_sub(name.len()).filter(|_| bare.len() < before.len());
    let split = start.and_then(|start| bare.split_at_checked(start));
    split.is_some_and(|(earlier, found)| {
        found.eq_ignore_ascii_case(name) && !earlier.ends_with(char::is_alphanumeric)
    })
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
        let out = self.redactor.replace(&self.buffer, self.released..undecided, &spans);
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
