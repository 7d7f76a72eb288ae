//! What each turn did to the project.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;

use serde::{Deserialize, Serialize};

use crate::aside_record::Part;
use crate::bases::{BaseIndex, Entry};
use crate::carry::Carried;
use crate::disk::{self, SyncBatch};
use crate::error::{At, Error, Result, optional};
use crate::git_changes::GitEdit;
use crate::node::{Edit, Node};
use crate::path::RelPath;
use crate::recovery::Action;
use crate::turn_dir::{StageState, Turn};

/// Edits as they were really made, merges included, oldest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct History {
    /// What undo reverses.
    pub(crate) applied: Vec<Edit>,
    /// What redo reverses.
    pub(crate) reverted: Vec<Edit>,
    pub(crate) undone: bool,
    /// What moved with its folder, and what an undo moved back.
    #[serde(default)]
    carried: Vec<Carried>,
    #[serde(default)]
    carried_back: Vec<Carried>,
    /// The files that the turn moved, which contents cannot tell if it edited them too.
    #[serde(default)]
    pub(crate) moved: Vec<Carried>,
    /// What earlier turns had set aside, by turn, and this one made its own. Undo gives it back.
    #[serde(default)]
    pub(crate) taken: Vec<(String, Part)>,
    /// What undo reverses in git, and what redo does.
    #[serde(default)]
    pub(crate) git_applied: Vec<GitEdit>,
    #[serde(default)]
    pub(crate) git_reverted: Vec<GitEdit>,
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
            blobs.sync(node, &mut batch)?;
        }
        let mut file = File::options().create(true).append(true).open(&log).at(&log)?;
        // The blobs, the turn and the folder of turns.
        blobs.own.ancestors().take(3).try_for_each(|folder| batch.add_path(folder))?;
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

    pub(crate) fn state(&self) -> StageState {
        if self.undone { StageState::Undone } else { StageState::Landed }
    }

    /// The edits that `action` adds to, and those that it reverses.
    fn sides(&mut self, action: Action) -> (&mut Vec<Edit>, &mut Vec<Edit>) {
        match action {
            Action::Land | Action::Redo => (&mut self.applied, &mut self.reverted),
            Action::Undo => (&mut self.reverted, &mut self.applied),
        }
    }

    fn carried_sides(&mut self, action: Action) -> (&mut Vec<Carried>, &mut Vec<Carried>) {
        match action {
            Action::Land | Action::Redo => (&mut self.carried, &mut self.carried_back),
            Action::Undo => (&mut self.carried_back, &mut self.carried),
        }
    }

    /// Notes that `action` has made `edits`, and moved what is `carried`.
    pub(crate) fn record(&mut self, action: Action, edits: &[Edit], carried: &[Carried]) {
        self.sides(action).0.extend_from_slice(edits);
        self.carried_sides(action).0.extend_from_slice(carried);
        self.undone &= action == Action::Undo;
    }

    /// Notes that `action` has made these `edits` to git. They are always made all at once.
    pub(crate) fn record_git(&mut self, action: Action, edits: Vec<GitEdit>) {
        (self.git_applied, self.git_reverted) =
            if action == Action::Undo { (Vec::new(), edits) } else { (edits, Vec::new()) };
    }

    /// What an undo or a redo of the whole turn has to do to git.
    pub(crate) fn git_to_reverse(&self, action: Action) -> Vec<GitEdit> {
        GitEdit::reverse(if action == Action::Undo {
            &self.git_applied
        } else {
            &self.git_reverted
        })
    }

    /// Notes that an undo or a redo has dealt with the paths in `done` and with `carried`, and
    /// says whether that was the last of it.
    pub(crate) fn close_reversal(
        &mut self,
        action: Action,
        done: &HashSet<&RelPath>,
        carried: &[Carried],
        whole: bool,
    ) -> bool {
        self.carried_sides(action).1.retain(|it| !whole && !carried.contains(it));
        let reversed = self.sides(action).1;
        reversed.retain(|edit| !done.contains(&edit.path));
        // A folder that stays because the user has put something in it is nothing to come back for.
        let is_over =
            whole || reversed.iter().all(|edit| edit.to.is_folder() && !edit.from.exists());
        self.undone |= action == Action::Undo && is_over;
        is_over
    }

    /// Every content that it names.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Node> {
        let edits = self.applied.iter().chain(&self.reverted);
        let taken = self.taken.iter().flat_map(|(_, part)| part.nodes());
        edits.flat_map(|edit| [&edit.from, &edit.to]).chain(taken)
    }

    /// A base index that knows only the turn's moves, as `action` makes them.
    pub(crate) fn moves(&self, action: Action) -> BaseIndex {
        let mut bases = BaseIndex::default();
        for moved in &self.moved {
            let Carried { from, to } =
                if action == Action::Undo { moved.reversed() } else { moved.clone() };
            bases.set(&to, Entry { moved_from: Some(from), ..Node::Absent.into() });
        }
        bases
    }

    /// Takes back the note of an edit that was not made after all.
    pub(crate) fn retract(&mut self, action: Action, path: &RelPath) {
        let (made, _) = self.sides(action);
        if let Some(index) = made.iter().rposition(|edit| edit.path == *path) {
            made.remove(index);
        }
    }

    /// What an undo or a redo of `turn` has to reverse, turned round. One that goes `by_path` may
    /// come back for what an undo has left.
    pub(crate) fn to_reverse(
        turn: &Turn,
        action: Action,
        by_path: bool,
    ) -> Result<(Vec<Edit>, Vec<Carried>)> {
        let (edits, carried) = match (Self::load(turn)?, action) {
            (Some(it), Action::Undo) if !it.undone || by_path || !it.git_applied.is_empty() => {
                (it.applied, it.carried)
            }
            (Some(it), Action::Redo)
                if it.undone || !it.reverted.is_empty() || !it.git_reverted.is_empty() =>
            {
                (it.reverted, it.carried_back)
            }
            (_, Action::Undo) => return Err(Error::NothingToUndo(turn.id.clone())),
            _ => return Err(Error::NothingToRedo(turn.id.clone())),
        };
        let carried = carried.iter().rev().map(Carried::reversed).collect();
        Ok((edits.iter().rev().map(Edit::reversed).collect(), carried))
    }
}
