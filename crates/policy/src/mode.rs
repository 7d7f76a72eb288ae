//! The modes that a turn can run in.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// What a turn may do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Change the project.
    #[default]
    Build,
    /// Answer questions; change nothing.
    Ask,
    /// Write a plan; change nothing.
    Plan,
}

impl fmt::Display for Mode {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Build => "build",
            Self::Ask => "ask",
            Self::Plan => "plan",
        })
    }
}

impl FromStr for Mode {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        [Self::Build, Self::Ask, Self::Plan]
            .into_iter()
            .find(|mode| mode.to_string() == text)
            .ok_or("use build, ask or plan")
    }
}
