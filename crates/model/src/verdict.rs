//! What comes of one attempt.

use std::ops::AddAssign;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Message, SafeResponse};

/// Progress to show while a response streams. It permits nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delta<'a> {
    Text(&'a str),
    Reasoning(&'a str),
    CallStarted { name: &'a str },
}

/// The gate's decision on a response.
#[derive(Debug)]
#[must_use]
pub enum Verdict {
    /// It provably finished.
    Safe(SafeResponse),
    /// Nothing in it may take effect.
    Unsafe(Withheld),
}

impl Verdict {
    /// What the attempt used, as far as the provider said.
    pub fn usage(&self) -> Usage {
        match self {
            Self::Safe(response) => response.usage(),
            Self::Unsafe(withheld) => withheld.usage,
        }
    }
}

/// What remains of an unsafe response: enough for the transcript, and no call to run.
#[derive(Clone, Debug, PartialEq)]
pub struct Withheld {
    pub reason: Reason,
    /// One line for a person, free of keys and control characters.
    pub message: String,
    /// The visible text that had arrived.
    pub text: String,
    /// The tools that it had begun to call.
    pub call_names: Vec<String>,
    pub usage: Usage,
    pub retry: Retry,
}

/// Why a response is unsafe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Length,
    ContentFilter,
    ProviderError,
    Disconnected,
    Malformed,
    UnknownFinish,
    Aborted,
}

impl Reason {
    /// The name used in JSON output.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Length => "length",
            Self::ContentFilter => "content_filter",
            Self::ProviderError => "provider_error",
            Self::Disconnected => "disconnected",
            Self::Malformed => "malformed",
            Self::UnknownFinish => "unknown_finish",
            Self::Aborted => "aborted",
        }
    }
}

/// Whether, and how, to ask again.
#[derive(Clone, Debug, PartialEq)]
pub enum Retry {
    /// Asking again will not help.
    No,
    /// Send the same request after the server's delay (at most two minutes), else after a back-off.
    After(Option<Duration>),
    /// The output was cut: ask for smaller pieces.
    Shorter,
    /// The input does not fit the window: compact it.
    Compact,
    /// The server paused: append this message, which holds no calls, and ask again.
    Continue(Box<Message>),
}

/// Token counts, the same for every provider. Zero where the provider gave none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// All input, cached or not.
    pub input_tokens: u64,
    /// All output, reasoning included.
    pub output_tokens: u64,
    /// The part of the input that was read from a cache.
    pub cache_read_tokens: u64,
    /// The part of the input that was written to a cache.
    pub cache_write_tokens: u64,
    /// The part of the output that was reasoning.
    pub reasoning_tokens: u64,
    /// The charge in US dollars, where the provider states it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub billed_usd: Option<f64>,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        let unused = |usage: &Self| *usage == Self::default();
        // A sum is known only if every part of it is.
        self.billed_usd = match (self.billed_usd, other.billed_usd) {
            (Some(left), Some(right)) => Some(left + right),
            (left, right) if unused(self) || unused(&other) => left.or(right),
            _ => None,
        };
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cache_read_tokens = self.cache_read_tokens.saturating_add(other.cache_read_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
        self.reasoning_tokens = self.reasoning_tokens.saturating_add(other.reasoning_tokens);
    }
}
