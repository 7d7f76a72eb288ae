//! What comes of one attempt.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Limit, Message, Refused, Usage};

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
    /// As `After`, for a server that is overloaded or limits the rate: that can take a minute to pass.
    Busy(Option<Duration>),
    /// The output was cut: ask for smaller pieces.
    Shorter,
    /// The input does not fit the window: compact it.
    Compact,
    /// The request is over this limit: lower the cap, or compact.
    Fit(Limit),
    /// The server refuses something in the conversation: leave all of that kind out.
    Without(Refused),
    /// The server paused: append this message, which holds no calls, and ask again.
    Continue(Box<Message>),
}
