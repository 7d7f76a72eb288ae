//! The incremental parser. Its results do not depend on where chunks split.

use std::mem;

use super::scanner::{Name, PREFIXES, REASONING, Scanner, Step};
use super::{Action, Event, Kind, Problem, build};

/// Dyad's tags that only draw something. They stay in the text.
const DISPLAY_ONLY: [&str; 4] = ["output", "security-finding", "add-integration", "status"];

/// Reads one response. To continue a cut response, push the continuation into the same parser.
#[derive(Clone, Debug, Default)]
pub struct Parser {
    scanner: Scanner,
    place: Place,
    parsed: Parsed,
    /// The last character of visible text.
    previous: Option<char>,
    reasoned: bool,
    /// Whether a lone `</think>` took actions back.
    retracted: bool,
    saw_tag: bool,
}

/// All that a response asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Parsed {
    /// The events that no `push` has returned yet.
    pub events: Vec<Event>,
    /// The complete tags, in the order written.
    pub actions: Vec<Action>,
    /// If there is any, the response is malformed and must not land by itself.
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, Default)]
enum Place {
    #[default]
    Text,
    Reasoning {
        name: String,
        holds_tag: bool,
    },
    Body {
        name: String,
        kind: Kind,
        action: Action,
        body: String,
    },
    /// Inside a malformed tag: it is shown as text, and nothing in it acts.
    Malformed {
        name: String,
        depth: usize,
    },
}

impl Parser {
    /// Reads a whole response.
    pub fn parse(response: &str) -> Parsed {
        let mut parser = Self::default();
        parser.read(response);
        parser.finish()
    }

    /// Reads the next chunk.
    pub fn push(&mut self, chunk: &str) -> Vec<Event> {
        self.read(chunk);
        mem::take(&mut self.parsed.events)
    }

    /// Whether the response so far stops in the middle of an action tag.
    pub fn is_inside_tag(&self) -> bool {
        matches!(self.place, Place::Body { .. }) || self.is_opening_tag()
    }

    /// Whether the response holds any action tag outside reasoning, complete or not.
    pub fn saw_tag(&self) -> bool {
        self.saw_tag || self.is_opening_tag()
    }

    /// Ends the response.
    pub fn finish(mut self) -> Parsed {
        let opening = self.is_opening_tag().then(|| self.scanner.name.text.clone());
        self.release();
        let problem = match mem::take(&mut self.place) {
            Place::Body { name, .. } => Some(Problem::Unclosed { name }),
            Place::Reasoning { holds_tag: true, .. } => Some(Problem::UnclearReasoning),
            _ if self.retracted && !self.saw_tag && opening.is_none() => {
                Some(Problem::UnclearReasoning)
            }
            _ => opening.map(|name| Problem::Unclosed { name }),
        };
        problem.into_iter().for_each(|problem| self.report(problem));
        self.parsed
    }

    fn is_opening_tag(&self) -> bool {
        matches!(self.place, Place::Text) && suffix(&self.scanner.name).is_some()
    }

    fn read(&mut self, mut rest: &str) {
        while let Some(character) = rest.chars().next() {
            if self.scanner.is_idle() && character != '<' {
                let plain;
                (plain, rest) = rest.split_at(rest.find('<').unwrap_or(rest.len()));
                self.pass(plain);
                continue;
            }
            match self.scanner.feed(character) {
                Step::Held => rest = &rest[character.len_utf8()..],
                Step::Complete => {
                    rest = &rest[character.len_utf8()..];
                    self.on_tag();
                }
                Step::Named => self.on_name(),
                Step::NoTag => self.release(),
                Step::Broken => self.on_broken_tag(),
            }
        }
    }

    /// Decides whether a tag of this name means anything here. If not, it is passed on as text.
    fn on_name(&mut self) {
        let name = &self.scanner.name;
        let opened = kind(name).filter(|_| !name.closing);
        let matters = match &mut self.place {
            Place::Text => !suffix(name).is_some_and(|suffix| DISPLAY_ONLY.contains(&suffix)),
            Place::Reasoning { name: open, holds_tag } => {
                *holds_tag |= opened.is_some();
                name.closing && name.text == *open
            }
            Place::Malformed { name: open, .. } => name.text == *open,
            Place::Body { name: open, kind: outer, .. } => {
                let (same, outer) = (name.text == *open, *outer);
                if let Some(inner) = opened {
                    self.place = Place::Malformed { name: mem::take(open), depth: 1 };
                    self.report(Problem::Nested { outer, inner });
                }
                same
            }
        };
        if !matters {
            self.release();
        }
    }

    fn on_tag(&mut self) {
        let closing = self.scanner.name.closing;
        match mem::take(&mut self.place) {
            Place::Text => self.on_tag_in_text(),
            Place::Reasoning { .. } => self.skip(),
            Place::Body { kind, action, body, .. } => {
                self.skip();
                self.complete(kind, action, Some(&body));
            }
            Place::Malformed { name, depth } => {
                let opens = !self.scanner.attributes().ends_with('/');
                let depth = if closing { depth - 1 } else { depth + usize::from(opens) };
                self.release();
                if depth > 0 {
                    self.place = Place::Malformed { name, depth };
                }
            }
        }
    }

    fn on_tag_in_text(&mut self) {
        let name = self.scanner.name.clone();
        // As in "the `<escrow-write>` tag".
        if self.previous == Some('`') && self.scanner.attributes().is_empty() {
            return self.release();
        }
        if REASONING.contains(&name.text.as_str()) {
            return self.on_reasoning_tag(name);
        }
        self.saw_tag = true;
        let attributes = self.scanner.attributes().trim_end();
        let self_closing = attributes.strip_suffix('/');
        let has_body = !name.closing && self_closing.is_none();
        let problem = match kind(&name) {
            None if name.closing => return self.release(),
            None => Problem::Unknown { name: name.text.clone() },
            Some(kind) if name.closing => Problem::StrayClose { kind },
            Some(kind) => match build::open(kind, self_closing.unwrap_or(attributes)) {
                Ok((action, started)) => {
                    self.skip();
                    self.parsed.events.push(started);
                    if has_body {
                        self.place = Place::Body { name: name.text, kind, action, body: "".into() };
                    } else {
                        self.complete(kind, action, None);
                    }
                    return;
                }
                Err(reason) => Problem::Invalid { kind, reason },
            },
        };
        self.report(problem);
        self.release();
        if has_body {
            self.place = Place::Malformed { name: name.text, depth: 1 };
        }
    }

    fn on_reasoning_tag(&mut self, name: Name) {
        match (name.closing, mem::replace(&mut self.reasoned, true)) {
            (false, _) => self.place = Place::Reasoning { name: name.text, holds_tag: false },
            (true, true) => return self.release(),
            (true, false) => {
                self.retracted = mem::take(&mut self.saw_tag);
                self.parsed.actions.clear();
                self.parsed.problems.clear();
                self.parsed.events.push(Event::WasReasoning);
                // In the middle of a line it may be a mere mention, after tags that were meant.
                if self.previous != Some('\n') && mem::take(&mut self.retracted) {
                    self.report(Problem::UnclearReasoning);
                }
            }
        }
        self.skip();
    }

    fn on_broken_tag(&mut self) {
        if self.is_opening_tag() {
            let name = self.scanner.name.text.clone();
            self.saw_tag = true;
            self.report(Problem::Unclosed { name: name.clone() });
            self.place = Place::Malformed { name, depth: 1 };
        }
        self.release();
    }

    fn complete(&mut self, kind: Kind, action: Action, body: Option<&str>) {
        match build::close(action, body) {
            Ok(action) => {
                self.parsed.events.push(Event::Completed(action.clone()));
                self.parsed.actions.push(action);
            }
            Err(reason) => self.report(Problem::Invalid { kind, reason }),
        }
    }

    fn report(&mut self, problem: Problem) {
        self.parsed.events.push(Event::Malformed(problem.clone()));
        self.parsed.problems.push(problem);
    }

    /// Drops the tag that the scanner holds.
    fn skip(&mut self) {
        self.scanner.release();
        self.previous = None;
    }

    /// Passes on what the scanner holds, as text.
    fn release(&mut self) {
        let held = self.scanner.release();
        if !held.is_empty() {
            self.pass(&held);
        }
    }

    fn pass(&mut self, text: &str) {
        self.previous = text.chars().next_back();
        if let Place::Body { body, .. } = &mut self.place {
            body.push_str(text);
        }
        let events = &mut self.parsed.events;
        match (&self.place, events.last_mut()) {
            (Place::Text | Place::Malformed { .. }, Some(Event::Text(last)))
            | (Place::Reasoning { .. }, Some(Event::Reasoning(last)))
            | (Place::Body { .. }, Some(Event::Body(last))) => last.push_str(text),
            (Place::Text | Place::Malformed { .. }, _) => events.push(Event::Text(text.into())),
            (Place::Reasoning { .. }, _) => events.push(Event::Reasoning(text.into())),
            (Place::Body { .. }, _) => events.push(Event::Body(text.into())),
        }
    }
}

fn suffix(name: &Name) -> Option<&str> {
    PREFIXES.iter().find_map(|prefix| name.text.strip_prefix(prefix))
}

fn kind(name: &Name) -> Option<Kind> {
    let suffix = suffix(name)?;
    Kind::ALL.into_iter().find(|kind| kind.name() == suffix)
}
