//! How a command ended.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Connection;

/// Which of a command's outputs some bytes came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// A finished command. None of its processes is left.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exit {
    /// How it ended.
    pub status: Status,
    /// The hosts that it tried to reach.
    pub connections: Vec<Connection>,
    /// Where the sandbox seems to be why it failed.
    pub hints: Vec<Hint>,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    /// It exited with this code.
    Code(i32),
    /// This signal ended it.
    Signal(i32),
    /// It was stopped at its timeout.
    TimedOut,
    /// It was stopped on request.
    Cancelled,
    /// It was stopped for using too much.
    OverLimit(Limit),
}

/// One of a command's [`Limits`](crate::Limits).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    /// Memory.
    Memory,
    /// The number of processes.
    Processes,
    /// Disk space.
    Disk,
}

impl Status {
    /// Whether it exited with code 0.
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }

    /// The code that a shell, or `timeout`, would report.
    pub fn shell_code(self) -> i32 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => signal.saturating_add(128),
            Self::TimedOut => 124,
            Self::Cancelled => 130,
            Self::OverLimit(_) => 137,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit code {code}"),
            Self::Signal(signal) => write!(f, "killed by signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Cancelled => f.write_str("cancelled"),
            Self::OverLimit(Limit::Memory) => f.write_str("stopped for using too much memory"),
            Self::OverLimit(Limit::Processes) => {
                f.write_str("stopped for starting too many processes")
            }
            Self::OverLimit(Limit::Disk) => f.write_str("stopped for using too much disk space"),
        }
    }
}

/// A way in which the sandbox stood in a command's way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hint {
    /// What was blocked.
    pub message: String,
    /// The grant that would allow it, as `--allow` takes it.
    pub grant: Option<String>,
}

impl Hint {
    const BEFORE_GRANT: &str = "; the grant `";
    const AFTER_GRANT: &str = "` would allow it";
    pub(crate) const FOREIGN_OWNER: &str = "an overlay cannot change a file or folder of another user \
        or group; run the command again, and it gets a copy of the project in which it can";

    /// Whether the project's later commands need a mirror.
    pub fn asks_for_mirror(&self) -> bool {
        self.message == Self::FOREIGN_OWNER
    }

    /// Splits a hint's text into what was blocked and the grant, if it names one.
    pub fn split(text: &str) -> Option<(&str, &str)> {
        text.strip_suffix(Self::AFTER_GRANT)?.split_once(Self::BEFORE_GRANT)
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.grant
            .as_ref()
            .map_or(Ok(()), |grant| write!(f, "{}{grant}{}", Self::BEFORE_GRANT, Self::AFTER_GRANT))
    }
}
