//! A vendor's prefix cache. It never expires, and no prefix is too short for it.

use std::collections::HashSet;

use crate::strict::prompt;
use crate::strict::signature::hash;
use crate::strict::{Asked, Protocol};

/// Claude looks for an entry only this many blocks back from a mark.
const LOOK_BACK: usize = 20;

/// The tokens that a reply reports. The input includes what was read from or written to the cache.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub(crate) input: u64,
    pub(crate) output: u64,
    pub(crate) read: u64,
    pub(crate) written: u64,
}

#[derive(Default)]
pub(crate) struct Cache(HashSet<String>);

impl Cache {
    /// Counts the input of a request, and remembers its prefixes.
    pub(crate) fn pass(&mut self, asked: &Asked) -> Usage {
        let by_marks = asked.protocol == Protocol::Messages || asked.model.contains("claude");
        let mut pieces = prompt::pieces(asked.protocol, &asked.body);
        if let Some(last) = pieces.last_mut() {
            last.marked |= asked.body["cache_control"].is_object();
        }
        let (mut usage, mut prefix, mut stored) = (Usage::default(), asked.model.clone(), 0);
        for (index, piece) in pieces.iter().enumerate() {
            prefix = hash(&(prefix + &piece.identity()));
            usage.input += piece.tokens;
            let sought = !by_marks || pieces[index..].iter().take(LOOK_BACK).any(|it| it.marked);
            if sought && self.0.contains(&prefix) {
                usage.read = usage.input;
            }
            if !by_marks || piece.marked {
                self.0.insert(prefix.clone());
                stored = usage.input;
            }
        }
        Usage { written: if by_marks { stored - usage.read } else { 0 }, ..usage }
    }
}
