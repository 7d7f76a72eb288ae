//! API keys and short-lived tokens, and how the caller supplies them.

use std::fmt;

use futures_util::future::BoxFuture;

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

/// Supplies bearer tokens that expire, such as those of a sign-in or a key command.
pub trait TokenSource: fmt::Debug + Send + Sync {
    /// A token for the next request. `refused` is one that the server has just answered with HTTP 401.
    fn token<'a>(&'a self, refused: Option<&'a str>) -> BoxFuture<'a, Result<String, TokenError>>;

    /// What to do when even a fresh token is refused, such as "sign in again with …".
    fn advice(&self) -> String;
}

/// Why there is no token.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TokenError {
    /// One line for a person, which says what to do next.
    pub message: String,
    /// Whether asking again later may help.
    pub is_temporary: bool,
}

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
