//! The moments at which a hook can run.

use std::fmt;
use std::time::Duration;

use serde::Deserialize;

/// An event that Escrow has. Each variant is spelt as in the settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum HookEvent {
    /// The first prompt of a conversation, or the first since it was resumed.
    SessionStart,
    /// The user has sent a prompt.
    UserPromptSubmit,
    /// A call is about to be judged and run.
    PreToolUse,
    /// A call has worked.
    PostToolUse,
    /// A call has run and failed.
    PostToolUseFailure,
    /// The model says that it is done.
    Stop,
    /// An explorer says that it is done.
    SubagentStop,
    /// Escrow waits for the user.
    Notification,
}

impl HookEvent {
    /// Whether it is about one call.
    pub fn is_about_a_call(self) -> bool {
        matches!(self, Self::PreToolUse | Self::PostToolUse | Self::PostToolUseFailure)
    }

    /// Whether its hooks decide if the work may go on.
    pub fn is_a_gate(self) -> bool {
        matches!(self, Self::PreToolUse | Self::UserPromptSubmit)
    }

    /// Whether it marks the end of some work.
    pub fn is_a_stop(self) -> bool {
        matches!(self, Self::Stop | Self::SubagentStop)
    }

    pub(crate) fn takes_a_matcher(self) -> bool {
        !matches!(self, Self::UserPromptSubmit | Self::Stop)
    }

    pub(crate) fn usual_timeout(self) -> Duration {
        Duration::from_secs(if self == Self::UserPromptSubmit { 30 } else { 600 })
    }
}

impl fmt::Display for HookEvent {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}
