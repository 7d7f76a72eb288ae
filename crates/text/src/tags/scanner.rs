//! Picking tags out of a stream, holding text back only while it could still be one.

/// The longest opening tag, with its attributes.
const MAX_TAG: usize = 16 << 10;
const MAX_NAME: usize = 48;

pub(super) const PREFIXES: [&str; 2] = ["escrow-", "dyad-"];
pub(super) const REASONING: [&str; 2] = ["think", "thinking"];

/// A tag's name in lower case, and whether a slash came before it.
#[derive(Clone, Debug, Default)]
pub(super) struct Name {
    pub(super) text: String,
    pub(super) closing: bool,
}

/// What a character turned out to be.
pub(super) enum Step {
    /// Part of what may be a tag.
    Held,
    /// It ends the name, and is not consumed. To read the tag go on; otherwise `release`.
    Named,
    /// The tag's final `>`.
    Complete,
    /// Not consumed: what is held is no tag of ours.
    NoTag,
    /// Not consumed: what is held starts a tag of ours that cannot be finished.
    Broken,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Scanner {
    held: String,
    pub(super) name: Name,
    /// Where in `held` the attributes start, once the name has ended.
    attributes: Option<usize>,
    quote: Option<char>,
    after_equals: bool,
}

impl Scanner {
    pub(super) fn is_idle(&self) -> bool {
        self.held.is_empty()
    }

    pub(super) fn is_named(&self) -> bool {
        self.attributes.is_some()
    }

    /// All between the name and the final `>`.
    pub(super) fn attributes(&self) -> &str {
        let rest = self.attributes.map_or("", |at| &self.held[at..]);
        rest.strip_suffix('>').unwrap_or(rest)
    }

    /// Gives up what is held.
    pub(super) fn release(&mut self) -> String {
        std::mem::take(self).held
    }

    /// The first character fed to an idle scanner must be `<`.
    pub(super) fn feed(&mut self, character: char) -> Step {
        let step =
            if self.is_named() { self.in_attributes(character) } else { self.in_name(character) };
        if matches!(step, Step::Held | Step::Complete) {
            self.held.push(character);
        }
        step
    }

    fn in_name(&mut self, character: char) -> Step {
        let name = &mut self.name.text;
        match character {
            '<' if self.held.is_empty() => {}
            '/' if self.held == "<" => self.name.closing = true,
            _ if character.is_ascii_alphanumeric() || matches!(character, '-' | '_') => {
                name.push(character.to_ascii_lowercase());
                let begins = |word: &&str| word.starts_with(name.as_str());
                let possible = is_prefixed(name) || PREFIXES.iter().chain(&REASONING).any(begins);
                if !possible || name.len() > MAX_NAME {
                    return Step::NoTag;
                }
            }
            _ if is_prefixed(name) || (REASONING.contains(&name.as_str()) && character == '>') => {
                self.attributes = Some(self.held.len());
                return Step::Named;
            }
            _ => return Step::NoTag,
        }
        Step::Held
    }

    fn in_attributes(&mut self, character: char) -> Step {
        match (self.quote, character) {
            _ if self.held.len() >= MAX_TAG => return Step::Broken,
            (None, '>') => return Step::Complete,
            _ if character.is_whitespace() => return Step::Held,
            _ if self.name.closing => return Step::NoTag,
            (None, '<') => return Step::Broken,
            (None, '"' | '\'') if self.after_equals => self.quote = Some(character),
            (Some(quote), _) if quote == character => self.quote = None,
            _ => {}
        }
        self.after_equals = character == '=';
        Step::Held
    }
}

fn is_prefixed(name: &str) -> bool {
    PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
