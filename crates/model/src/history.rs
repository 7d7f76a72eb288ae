//! Fits a stored conversation to one endpoint: every call gets exactly one result, ids meet the
//! provider's rules, and another model's reasoning is dropped. How a message comes out never
//! depends on later ones, which keeps the request's prefix stable.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::Value;

use crate::message::{Fields, Slot};
use crate::protocol::Dialect;
use crate::{Endpoint, Image, Message, Part, ToolCall, ToolResult, image_limits};

const NO_RESULT: &str = "This call was interrupted and has no result.";
const NO_OUTPUT: &str = "(no output)";

const NO_OPENING: &str = "(The start of this conversation is left out.)";
/// The longest call id that every provider but Mistral takes.
const ID_BYTES: usize = 40;

pub(crate) enum Entry<'a> {
    User(Vec<Cow<'a, Part>>),
    /// `native` says that this very model wrote it.
    Assistant {
        pieces: Vec<Piece<'a>>,
        native: bool,
    },
    Results(Vec<CallResult<'a>>),
}

pub(crate) enum Piece<'a> {
    Opaque(&'a Value),
    Text { text: &'a str, fields: Option<&'a Fields> },
    Call { id: String, call: &'a ToolCall, fields: Option<&'a Fields> },
}

pub(crate) struct CallResult<'a> {
    pub(crate) id: String,
    pub(crate) name: &'a str,
    pub(crate) ok: bool,
    /// Never blank, which some providers refuse.
    pub(crate) text: Cow<'a, str>,
    pub(crate) images: Vec<&'a Image>,
}

pub(crate) fn fit<'a>(messages: &'a [Message], endpoint: &Endpoint) -> Vec<Entry<'a>> {
    let origin = endpoint.name();
    let mut ids = Ids { used: HashSet::new(), short: endpoint.dialect == Dialect::Mistral };
    let mut entries = Vec::new();
    let mut rest = messages;
    while let Some((message, after)) = rest.split_first() {
        rest = after;
        match message {
            Message::User { parts } => entries.extend(user(parts.iter().map(Cow::Borrowed))),
            Message::ToolResults { results } => entries.extend(user(results.iter().map(orphan))),
            Message::Assistant { text, calls, echo } => {
                let echo = echo
                    .as_ref()
                    .filter(|echo| echo.origin == origin && echo.protocol == endpoint.protocol());
                let native = echo.is_some();
                let slots = echo.map_or(&[][..], |echo| &echo.slots);
                let pieces = lay_out(text, calls, slots, |call| ids.assign(&call.id, native));
                let mut results = Vec::new();
                while let Some((Message::ToolResults { results: more }, after)) = rest.split_first()
                {
                    results.extend(more);
                    rest = after;
                }
                let answers = answer(&pieces, &mut results);
                entries.extend((!pieces.is_empty()).then_some(Entry::Assistant { pieces, native }));
                entries.extend((!answers.is_empty()).then_some(Entry::Results(answers)));
                entries.extend(user(results.into_iter().map(orphan)));
            }
        }
    }
    // Several providers want the user to speak first.
    if matches!(entries.first(), Some(Entry::Assistant { .. })) {
        entries.insert(0, Entry::User(vec![Cow::Owned(Part::text(NO_OPENING))]));
    }
    fit_images(&mut entries, endpoint);
    entries
}

/// Puts a note in the place of each image that the endpoint would refuse.
fn fit_images(entries: &mut [Entry], endpoint: &Endpoint) {
    let mut weights = Vec::new();
    leave_out(entries, |image| {
        let why = match endpoint.info().image_input {
            true => endpoint.objection_to(image).map(|why| format!("it {why}")),
            false => Some("this model cannot see images".into()),
        };
        weights.extend(why.is_none().then(|| image_limits::weigh(image, endpoint)));
        why
    });
    let mut excess = image_limits::excess(&weights);
    leave_out(entries, |_| {
        excess = excess.checked_sub(1)?;
        Some("one request cannot hold so many".into())
    });
}

/// Visits each image in order, and leaves out those for which `why` gives a reason.
fn leave_out(entries: &mut [Entry], mut why: impl FnMut(&Image) -> Option<String>) {
    let mut note = |image: &Image| {
        why(image).map(|why| format!("[An image is left out here, because {why}.]"))
    };
    for entry in entries {
        match entry {
            Entry::User(parts) => {
                for part in parts {
                    if let Part::Image(image) = &**part
                        && let Some(note) = note(image)
                    {
                        *part = Cow::Owned(Part::text(note));
                    }
                }
            }
            Entry::Results(answers) => {
                for answer in answers {
                    answer.images.retain(|image| {
                        let Some(note) = note(image) else { return true };
                        answer.text.to_mut().extend(["\n", &note]);
                        false
                    });
                }
            }
            Entry::Assistant { .. } => {}
        }
    }
}

/// Many chat templates refuse two user messages in a row.
pub(crate) fn join_users(mut entries: Vec<Entry<'_>>) -> Vec<Entry<'_>> {
    entries.dedup_by(|later, earlier| match (later, earlier) {
        (Entry::User(more), Entry::User(parts)) => {
            parts.append(more);
            true
        }
        _ => false,
    });
    entries
}

fn user<'a>(parts: impl Iterator<Item = Cow<'a, Part>>) -> Option<Entry<'a>> {
    let blank = |part: &Part| matches!(part, Part::Text { text } if text.trim().is_empty());
    let parts: Vec<_> = parts.filter(|part| !blank(part)).collect();
    (!parts.is_empty()).then_some(Entry::User(parts))
}

/// A result whose call is gone, say to compaction, would be refused as a result.
fn orphan<'a>(result: &ToolResult) -> Cow<'a, Part> {
    Cow::Owned(Part::text(format!("Result of an earlier {} call:\n{}", result.name, result.text)))
}

/// Pours the text and calls back into their slots. The last text slot takes whatever is left.
fn lay_out<'a>(
    mut text: &'a str,
    calls: &'a [ToolCall],
    slots: &'a [Slot],
    mut id_of: impl FnMut(&ToolCall) -> String,
) -> Vec<Piece<'a>> {
    let last_text = slots.iter().rposition(|slot| matches!(slot, Slot::Text { .. }));
    let mut calls = calls.iter();
    let mut pieces = Vec::new();
    for (position, slot) in slots.iter().enumerate() {
        match slot {
            Slot::Opaque { value } => pieces.push(Piece::Opaque(value)),
            Slot::Text { bytes, fields } => {
                let end = if Some(position) == last_text {
                    text.len()
                } else {
                    text.floor_char_boundary(*bytes)
                };
                let (head, tail) = text.split_at(end);
                pieces.push(Piece::Text { text: head, fields: Some(fields) });
                text = tail;
            }
            Slot::Call { fields } => {
                pieces.extend(calls.next().map(|call| Piece::Call {
                    id: id_of(call),
                    call,
                    fields: Some(fields),
                }));
            }
        }
    }
    if !text.is_empty() {
        let first_call = pieces.iter().position(|piece| matches!(piece, Piece::Call { .. }));
        pieces.insert(first_call.unwrap_or(pieces.len()), Piece::Text { text, fields: None });
    }
    pieces.extend(calls.map(|call| Piece::Call { id: id_of(call), call, fields: None }));
    pieces
}

/// Takes each call's result out of `results`, in the order of the calls.
fn answer<'a>(pieces: &[Piece<'a>], results: &mut Vec<&'a ToolResult>) -> Vec<CallResult<'a>> {
    let mut answers = Vec::new();
    for piece in pieces {
        let Piece::Call { id, call, .. } = piece else { continue };
        let result =
            results.iter().position(|result| result.id == call.id).map(|at| results.remove(at));
        let text = result.map_or(NO_RESULT, |result| &result.text);
        answers.push(CallResult {
            id: id.clone(),
            name: &call.name,
            ok: result.is_some_and(|result| result.ok),
            text: if text.trim().is_empty() { NO_OUTPUT.into() } else { text.into() },
            images: result.iter().flat_map(|result| &result.images).collect(),
        });
    }
    answers
}

struct Ids {
    used: HashSet<String>,
    short: bool,
}

impl Ids {
    /// A model's own ids stay. Another's are replaced where they are repeated or of the wrong form.
    fn assign(&mut self, id: &str, native: bool) -> String {
        let fits = if self.short {
            id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
        } else {
            (1..=ID_BYTES).contains(&id.len())
                && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        };
        let id = if native || (fits && !self.used.contains(id)) {
            id.to_owned()
        } else {
            short_id(fnv(id.bytes().chain(self.used.len().to_le_bytes())))
        };
        self.used.insert(id.clone());
        id
    }
}

/// FNV-1a, which unlike the standard hasher is the same in every run.
fn fnv(bytes: impl Iterator<Item = u8>) -> u64 {
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

/// Nine letters and digits: the one form of id that every provider takes.
pub(crate) fn short_id(seed: u64) -> String {
    (0..9).filter_map(|place| char::from_digit((seed / 36u64.pow(place) % 36) as u32, 36)).collect()
}
