//! What each turn did to the project, and undoing and redoing it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::changes::ChangeSet;
use crate::disk;
use crate::error::{Error, Result};
use crate::journal::StageUpdate;
use crate::landing::{Draft, Landed, Landing};
use crate::ledger::Ledger;
use crate::node::Edit;
use crate::path::RelPath;
use crate::project::{Project, Turn, TurnState};
use crate::recovery::Action;

/// Edits as they were really made, merges included, oldest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct History {
    /// What undo reverses.
    applied: Vec<Edit>,
    /// What redo reverses.
    reverted: Vec<Edit>,
    undone: bool,
}

impl History {
    pub(crate) fn load(turn: &Turn) -> Result<Option<Self>> {
        disk::load(&turn.history())
    }

    pub(crate) fn state(&self) -> TurnState {
        if self.undone { TurnState::Undone } else { TurnState::Landed }
    }

    /// The edits that `action` adds to, and those that it reverses.
    fn sides(&mut self, action: Action) -> (&mut Vec<Edit>, &mut Vec<Edit>) {
        match action {
            Action::Land | Action::Redo => (&mut self.applied, &mut self.reverted),
            Action::Undo => (&mut self.reverted, &mut self.applied),
        }
    }

    /// Notes that `action` has made `edits`, and so is done with one path, or with all.
    pub(crate) fn record(&mut self, action: Action, edits: &[Edit], only: Option<&RelPath>) {
        let (made, reversed) = self.sides(action);
        made.extend_from_slice(edits);
        if action != Action::Land {
            reversed.retain(|edit| only.is_some_and(|path| edit.path != *path));
        }
        self.undone = match action {
            Action::Land | Action::Redo => false,
            Action::Undo => self.applied.is_empty(),
        };
    }

    /// Takes back the note of an edit that was not made after all.
    pub(crate) fn retract(&mut self, action: Action, path: &RelPath) {
        let (made, _) = self.sides(action);
        if let Some(index) = made.iter().rposition(|edit| edit.path == *path) {
            made.remove(index);
        }
    }

    /// The edits that an undo or a redo of `turn` wants.
    pub(crate) fn reversal(turn: &Turn, action: Action) -> Result<Vec<Edit>> {
        match (Self::load(turn)?, action) {
            (Some(it), Action::Undo) if !it.undone => Ok(it.applied),
            (Some(it), Action::Redo) if it.undone || !it.reverted.is_empty() => Ok(it.reverted),
            (_, Action::Undo) => Err(Error::NothingToUndo(turn.id.clone())),
            _ => Err(Error::NothingToRedo(turn.id.clone())),
        }
        .map(|edits| edits.iter().rev().map(Edit::reversed).collect())
    }
}

impl Project {
    /// Takes what `turn` landed out of the project again, merging around later edits. A conflict
    /// changes nothing. Build output stays.
    pub fn undo(&self, turn: &str) -> Result<Landed> {
        self.begin_undo(turn)?.finish()
    }

    /// Puts back what [`Self::undo`] took out, in the same way.
    pub fn redo(&self, turn: &str) -> Result<Landed> {
        self.begin_redo(turn)?.finish()
    }

    /// As [`Self::undo`], a step at a time.
    pub fn begin_undo(&self, turn: &str) -> Result<Landing> {
        self.begin_reversal(turn, Action::Undo)
    }

    /// As [`Self::redo`], a step at a time.
    pub fn begin_redo(&self, turn: &str) -> Result<Landing> {
        self.begin_reversal(turn, Action::Redo)
    }

    pub(crate) fn begin_reversal(&self, turn: &str, action: Action) -> Result<Landing> {
        let turn = self.turn(turn)?;
        let lock = self.lock()?;
        let wanted = History::reversal(&turn, action)?;
        Draft::new(self, &turn, action, &wanted, StageUpdate::Leave)?.begin(lock, None)
    }

    /// What `turn` changed in the project, whether or not it has since been undone.
    pub fn landed_changes(&self, turn: &str) -> Result<ChangeSet> {
        let turn = self.turn(turn)?;
        let history = History::load(&turn)?.unwrap_or_default();
        let mut net = BTreeMap::<RelPath, Edit>::new();
        for edit in history.reverted.iter().rev().map(Edit::reversed).chain(history.applied) {
            net.entry(edit.path.clone()).and_modify(|it| it.to = edit.to.clone()).or_insert(edit);
        }
        let edits = net.into_values().filter(|edit| edit.from != edit.to).collect();
        Ok(ChangeSet::of_history(self, &turn, edits, &Ledger::default()))
    }
}
