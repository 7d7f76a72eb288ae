//! API keys, and how the caller supplies them.

use std::fmt;

/// The key that is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyName<'a> {
    /// The name under which a stored key is kept.
    pub provider: &'a str,
    /// The environment variable that may hold it.
    pub env: Option<&'a str>,
}

/// Finds a key, wherever the caller keeps them.
pub type KeyLookup<'a> = &'a (dyn Fn(KeyName) -> Option<String> + Sync);

#[derive(Clone)]
pub(crate) struct Key(pub(crate) String);

impl Key {
    pub(crate) fn redact(&self, text: &str) -> String {
        // Local servers are often given a placeholder such as "x", which is in ordinary words too.
        if self.0.len() < 6 { text.to_owned() } else { text.replace(&self.0, "[key]") }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("[key]")
    }
}
