//! Stepping through a landing, an undo or a redo, and reporting what it did.

use std::collections::BTreeSet;

use crate::aside::SetAside;
use crate::changes::ChangeSet;
use crate::disk::Lock;
use crate::error::Result;
use crate::git_changes::GitChanges;
use crate::journal::Transaction;
use crate::node::ChangeKind;
use crate::notice::Notice;
use crate::path::RelPath;
use crate::recovery::KeptFile;
use crate::stage::Busy;

/// What a landing, an undo or a redo did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Landed {
    /// The source and local files that changed in the project.
    pub changes: Vec<(RelPath, ChangeKind)>,
    /// Those of them that are local files.
    pub local: BTreeSet<RelPath>,
    /// The files in which the user's own edits were merged.
    pub merged: Vec<RelPath>,
    /// Files of [`Stage::write_new`] whose name was taken: the staged path, and the final one.
    pub renamed: Vec<(RelPath, RelPath)>,
    /// What changed in git.
    pub git: GitChanges,
    /// The caches that landed.
    pub caches: Vec<RelPath>,
    /// What was set aside, and why.
    pub set_aside: Vec<SetAside>,
    /// What else the user should be told.
    pub notices: Vec<Notice>,
    /// Files that the user saved at the very moment that they were replaced.
    pub kept: Vec<KeptFile>,
    /// Nothing is left on the stage; or of an undo, nothing is left to undo.
    pub complete: bool,
}

impl Landed {
    pub(crate) fn list(&mut self, changes: &ChangeSet) {
        self.changes = changes.changes().iter().map(|it| (it.path.clone(), it.kind)).collect();
        self.local =
            changes.changes().iter().filter(|it| it.local).map(|it| it.path.clone()).collect();
    }
}

/// A landing, undo or redo under way. It holds the project's lock. Dropping it unfinished is the
/// same as a crash: [`Project::recover`] settles it.
#[derive(Debug)]
#[must_use = "nothing happens until it is stepped or finished"]
pub struct Landing {
    transaction: Option<Transaction>,
    landed: Landed,
    _lock: Option<Lock>,
    _busy: Option<Busy>,
}

impl Landing {
    pub(crate) fn new(
        transaction: Transaction,
        landed: Landed,
        lock: Lock,
        busy: Option<Busy>,
    ) -> Self {
        Self { transaction: Some(transaction), landed, _lock: Some(lock), _busy: busy }
    }

    /// A landing that had nothing to write to the project.
    pub(crate) fn finished(landed: Landed) -> Self {
        Self { transaction: None, landed, _lock: None, _busy: None }
    }

    /// Takes one small step, and gives the result after the last. An error ends the landing.
    pub fn step(&mut self) -> Result<Option<Landed>> {
        if let Some(transaction) = &mut self.transaction {
            if !transaction.step()? {
                return Ok(None);
            }
            let aside = &transaction.plan.aside.added;
            self.landed.set_aside = aside.iter().flat_map(|part| part.listed()).collect();
            self.landed.caches.retain(|path| !transaction.failed_caches.contains(path));
            self.landed.kept.append(&mut transaction.kept);
        }
        (self.transaction, self._lock, self._busy) = (None, None, None);
        Ok(Some(self.landed.clone()))
    }

    /// Takes all remaining steps.
    pub fn finish(mut self) -> Result<Landed> {
        loop {
            if let Some(landed) = self.step()? {
                return Ok(landed);
            }
        }
    }
}
