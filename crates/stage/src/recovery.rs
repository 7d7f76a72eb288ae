//! What the user is told about an interrupted landing.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::path::RelPath;

/// What was being done to the project.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// Landing a stage.
    Land,
    /// Undoing a turn.
    Undo,
    /// Redoing one.
    Redo,
}

/// A path that the user changed in the middle of a landing. It was left as the user had it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeptFile {
    /// The user's file.
    pub path: RelPath,
    /// Where the other version is; `None` if the file was to be deleted.
    pub copy: Option<RelPath>,
}

/// What [`Project::recover`](crate::Project::recover) did about an interrupted landing, undo or redo.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recovery {
    /// Whose it was.
    pub turn: String,
    /// What it was.
    pub action: Action,
    /// The project is wholly after it; otherwise wholly before.
    pub completed: bool,
    /// The paths that the user changed after the crash.
    pub kept: Vec<KeptFile>,
}

impl fmt::Display for KeptFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "You changed {} in the meantime, so ", self.path)?;
        match &self.copy {
            Some(copy) => write!(f, "both versions were kept. The other one is {copy}."),
            None => f.write_str("it was not deleted."),
        }
    }
}

impl fmt::Display for Recovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let doing = match self.action {
            Action::Land => "applying",
            Action::Undo => "undoing",
            Action::Redo => "redoing",
        };
        let outcome = match (self.completed, self.action) {
            (true, _) => "That has now been completed.",
            (false, Action::Land) => "The project is as it was before, and the turn is held.",
            (false, _) => "The project is as it was before; you can try again.",
        };
        write!(f, "Escrow was interrupted while {doing} turn {}. {outcome}", self.turn)?;
        self.kept.iter().try_for_each(|kept| write!(f, " {kept}"))
    }
}
