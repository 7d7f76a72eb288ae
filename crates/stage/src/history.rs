//! What each turn did to the project, and undoing and redoing it.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::Write;

use serde::{Deserialize, Serialize};

use crate::changes::ChangeSet;
use crate::disk::{self, SyncBatch};
use crate::error::{At, Error, Result, optional};
use crate::journal::StageUpdate;
use crate::landing::{Draft, Landed, Landing};
use crate::ledger::Ledger;
use crate::node::{Edit, Node};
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

/// One file that an editor has written. Receipts are appended to a log beside the history, so that
/// each costs the same however many came before.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub(crate) action: Action,
    pub(crate) path: RelPath,
    pub(crate) made: Vec<Edit>,
    /// The change of mode that is still to be made.
    pub(crate) left: Option<Edit>,
}

impl Receipt {
    /// The caller holds the project's lock.
    pub(crate) fn append(&self, turn: &Turn) -> Result<()> {
        let (mut batch, blobs, log) = (SyncBatch::default(), turn.blobs(), turn.receipts());
        if !turn.history().exists() {
            batch.add(disk::save(&turn.history(), &History::default())?);
        }
        for node in self.made.iter().chain(&self.left).flat_map(|edit| [&edit.from, &edit.to]) {
            if let Node::File { hash, .. } = node {
                batch.add_path(&blobs.path(hash))?;
            }
        }
        let mut file = File::options().create(true).append(true).open(&log).at(&log)?;
        // The blobs, the turn and the folder of turns.
        blobs.0.ancestors().take(3).try_for_each(|folder| batch.add_path(folder))?;
        batch.finish().at(&log)?;
        // The line break comes first, so that a torn line spoils only itself.
        let line = [vec![b'\n'], serde_json::to_vec(self).at(&log)?].concat();
        file.write_all(&line).and_then(|()| file.sync_data()).at(&log)
    }
}

impl History {
    pub(crate) fn load(turn: &Turn) -> Result<Option<Self>> {
        let Some(mut history) = disk::load::<Self>(&turn.history())? else { return Ok(None) };
        let log = optional(fs::read(turn.receipts())).at(turn.receipts())?.unwrap_or_default();
        let lines = log.split(|&byte| byte == b'\n');
        let receipts: Vec<Receipt> =
            lines.filter_map(|it| serde_json::from_slice(it).ok()).collect();
        for run in receipts.chunk_by(|a, b| a.action == b.action) {
            history.replay(run[0].action, run);
        }
        Ok(Some(history))
    }

    fn replay(&mut self, action: Action, receipts: &[Receipt]) {
        let (made, reversed) = self.sides(action);
        made.extend(receipts.iter().flat_map(|it| it.made.iter().cloned()));
        if action != Action::Land {
            let done: HashSet<_> = receipts.iter().map(|it| &it.path).collect();
            reversed.retain(|edit| !done.contains(&edit.path));
            reversed.extend(receipts.iter().filter_map(|it| it.left.as_ref().map(Edit::reversed)));
        }
        self.undone = action == Action::Undo && self.applied.is_empty();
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

    /// Notes that `action` has made `edits`, and is done.
    pub(crate) fn record(&mut self, action: Action, edits: &[Edit]) {
        let (made, reversed) = self.sides(action);
        made.extend_from_slice(edits);
        if action != Action::Land {
            reversed.clear();
        }
        self.undone = action == Action::Undo;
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
        self.recover()?;
        let history = History::load(&turn)?.unwrap_or_default();
        let mut net = BTreeMap::<RelPath, Edit>::new();
        for edit in history.reverted.iter().rev().map(Edit::reversed).chain(history.applied) {
            net.entry(edit.path.clone()).and_modify(|it| it.to = edit.to.clone()).or_insert(edit);
        }
        let edits = net.into_values().filter(|edit| edit.from != edit.to).collect();
        Ok(ChangeSet::of_history(self, &turn, edits, &Ledger::default()))
    }
}
