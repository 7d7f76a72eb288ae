//! A turn as the store has it, and what applying or reversing it did.

use escrow_events::{Changed, Details, Pending, SetAside};
use escrow_stage::{Digest, Keep, Selection};
use escrow_store::{Actor, Approver, AuditRecord, Turn, TurnId, TurnStatus};
use serde::Serialize;

/// A past or waiting turn.
#[derive(Clone, Debug, Serialize)]
pub struct TurnRecord {
    /// Its id, state and times.
    #[serde(flatten)]
    pub turn: Turn,
    /// Its changes, and why it waits.
    #[serde(flatten)]
    pub details: Details,
}

/// What an apply, undo or redo did to the project.
#[derive(Clone, Debug, Serialize)]
pub struct Applied {
    /// The turn.
    pub turn: TurnId,
    /// Where it stands now.
    pub state: TurnStatus,
    /// The paths that changed.
    pub changes: Vec<Changed>,
    /// Commands that waited with the turn and were not run.
    pub not_run: Vec<Pending>,
    /// The git commit that holds these changes, if one was made.
    pub commit: Option<String>,
    /// What was set aside instead of landing, or still is.
    pub set_aside: Vec<SetAside>,
    /// The set-aside caches that landed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub caches: Vec<String>,
    /// What changed in git.
    #[serde(flatten)]
    pub git: escrow_events::GitWork,
    /// For each unconfined command that then changed the project: how much, in a few words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed_unconfined: Vec<String>,
}

impl Applied {
    pub(crate) fn new(turn: TurnId, state: TurnStatus, changes: Vec<Changed>) -> Self {
        let (not_run, commit, set_aside, caches, git, changed_unconfined) = Default::default();
        Self { turn, state, changes, not_run, commit, set_aside, caches, git, changed_unconfined }
    }

    /// Returns a sentence about what unconfined commands changed besides, if they did.
    pub fn unconfined_note(&self) -> Option<String> {
        (!self.changed_unconfined.is_empty()).then(|| {
            format!("Unconfined commands then changed {}.", self.changed_unconfined.join("; "))
        })
    }
}

/// What to apply of a held turn.
#[derive(Clone, Debug)]
pub struct ApplyOptions {
    /// All of it, some files or some hunks. The rest stays held.
    pub selection: Selection,
    /// The [`Review::digest`] of what the person looked at. If that differs by now, nothing lands.
    pub reviewed: Option<Digest>,
    /// Also run the unconfined commands that wait with the turn. No other approval covers them.
    pub run_unconfined: bool,
    /// How to settle its conflicts with the user's edits. Without it, a conflict changes nothing.
    pub keep: Option<Keep>,
}

impl Default for ApplyOptions {
    fn default() -> Self {
        Self { selection: Selection::All, reviewed: None, run_unconfined: false, keep: None }
    }
}

impl TurnRecord {
    /// Returns the audit entry for a person's command about this turn.
    pub(crate) fn by_person(&self, kind: &str, detail: String) -> AuditRecord {
        AuditRecord {
            project: Some(self.turn.project.clone()),
            conversation: self.turn.conversation,
            turn: Some(self.turn.id),
            approver: Some(Approver::Person),
            detail,
            ..AuditRecord::new(kind, Actor::User)
        }
    }
}
