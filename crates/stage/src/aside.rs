//! Work that a turn finished but that did not land with it. It is kept until a person lands it.
//!
//! ```text
//! DATA/set-aside/TURN/parts          what was set aside and why; the files' contents are blobs
//! DATA/set-aside/TURN/caches/PATH    a cache, as the upper layer had it
//! ```
//!
//! A later turn builds on it on its own stage: the files are copied there, and the caches are moved there. What that
//! turn leaves untouched goes back as it ends. What it changes becomes its own.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::path::RelPath;

/// Whether a turn has read text that the user does not trust.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    /// It has not.
    Full,
    /// It has, so code that `git diff` would not show is set aside.
    Tainted,
}

/// Why something was set aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AsideReason {
    /// It is a cache or lies in a build folder, and the turn was tainted.
    Tainted,
    /// The turn made nothing else, and could not land by itself.
    Withheld,
    /// The user's programs have written there since.
    Changed,
    /// A program has the project's version open.
    InUse,
    /// Landing it would delete a git repository.
    HoldsRepository,
    /// A secret's placeholder was built into it.
    Placeholder,
    /// It could not be read or moved.
    Failed,
}

impl fmt::Display for AsideReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tainted => {
                "it was built after untrusted text was read, and git would not show it"
            }
            Self::Withheld => "the turn was not to land by itself",
            Self::Changed => "it was changed in the project meanwhile",
            Self::InUse => "a running program has it open",
            Self::HoldsRepository => "it would replace a git repository",
            Self::Placeholder => "it was built with placeholders in place of secrets",
            Self::Failed => "it could not be moved into the project in full",
        })
    }
}

/// A file or a folder that is, or would be, set aside.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SetAside {
    /// Where it would land.
    pub path: RelPath,
    /// Why it does not.
    pub reason: AsideReason,
}

/// All that one turn has set aside.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TurnAside {
    /// The turn's id.
    pub turn: String,
    /// What it is.
    pub paths: Vec<SetAside>,
    /// Some of it still fits the project, so later turns build on it.
    pub is_current: bool,
}

/// On whose word a stage is settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// The turn lands.
    Turn(Trust),
    /// The turn does not land, and has made nothing that would hold it.
    Withheld(Trust),
    /// A person lands what was set aside. What still cannot land keeps this trust.
    Asked(Trust),
}

impl Mode {
    pub(crate) fn trust(self) -> Trust {
        let (Self::Turn(trust) | Self::Withheld(trust) | Self::Asked(trust)) = self;
        trust
    }
}
