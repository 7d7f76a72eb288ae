//! Landing a stage: from a reviewed digest to a transaction.

use std::collections::HashSet;

use crate::build_landing::{BuildStep, DropReason, Vetting};
use crate::build_output::BuildOutput;
use crate::changes::{ChangeKind, ChangeSet, survey};
use crate::disk::Lock;
use crate::error::{At, Error, Result};
use crate::history::History;
use crate::journal::{Plan, Records, StageUpdate, Transaction};
use crate::layers::Layers;
use crate::ledger::Ledger;
use crate::node::{Digest, Edit, Node, random_hex};
use crate::path::RelPath;
use crate::project::{Project, Turn};
use crate::reconcile::reconcile;
use crate::recorder::Reads;
use crate::recovery::{Action, Kept};
use crate::selection::{Chosen, Selection};
use crate::stage::{Busy, Stage};
use crate::swap;

/// Whether build output may land. It does so only with the last of the turn's changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuildPolicy {
    /// It may, unless the user's tools have written there.
    Land,
    /// It is thrown away.
    Drop,
}

/// What a landing, an undo or a redo did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Landed {
    /// What changed in the project.
    pub changes: Vec<(RelPath, ChangeKind)>,
    /// The files in which the user's own edits were merged.
    pub merged: Vec<RelPath>,
    /// Files of [`Stage::write_new`] whose name was taken: the staged path, and the final one.
    pub renamed: Vec<(RelPath, RelPath)>,
    /// The folders of build output that landed.
    pub build_landed: Vec<RelPath>,
    /// Those that did not, and why.
    pub build_dropped: Vec<(RelPath, DropReason)>,
    /// Files that the user saved at the very moment that they were replaced.
    pub kept: Vec<Kept>,
    /// Nothing is left on the stage.
    pub complete: bool,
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
    /// Takes one small step, and gives the result after the last. An error ends the landing.
    pub fn step(&mut self) -> Result<Option<Landed>> {
        if let Some(transaction) = &mut self.transaction {
            if !transaction.step()? {
                return Ok(None);
            }
            let failures = &mut transaction.build_failures;
            self.landed.build_landed.retain(|path| failures.iter().all(|it| it.0 != *path));
            self.landed.build_dropped.append(failures);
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

/// A transaction being put together, under the project's lock.
pub(crate) struct Draft<'a> {
    project: &'a Project,
    plan: Plan,
    records: Records,
    landed: Landed,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(
        project: &'a Project,
        turn: &Turn,
        action: Action,
        wanted: &[Edit],
        stage: StageUpdate,
    ) -> Result<Self> {
        let reconciled = reconcile(&project.dir()?, &turn.blobs(), wanted)?;
        let edits = reconciled.edits;
        let mut history = History::load(turn)?.unwrap_or_default();
        history.record(action, &edits);
        let swaps = swap::order(&edits, &random_hex::<4>().at(&turn.dir)?);
        let changes =
            ChangeSet::of_history(project, turn, edits.clone(), &Ledger::default()).summary();
        let (turn, tidy) = (turn.id.clone(), reconciled.occupied);
        Ok(Self {
            project,
            landed: Landed {
                changes,
                merged: reconciled.merged,
                complete: true,
                ..Landed::default()
            },
            plan: Plan { turn, action, swaps, builds: Vec::new(), tidy, stage },
            records: Records { history, ledger: None, edits },
        })
    }

    pub(crate) fn begin(self, lock: Lock, busy: Option<Busy>) -> Result<Landing> {
        let transaction = Some(Transaction::new(self.project, self.plan, self.records)?);
        Ok(Landing { transaction, landed: self.landed, _lock: Some(lock), _busy: busy })
    }

    fn add_builds(
        &mut self,
        view: &Layers,
        ledger: &Ledger,
        builds: &[BuildOutput],
        policy: BuildPolicy,
    ) -> Result<()> {
        let root = self.project.dir()?;
        for BuildOutput { path, removed, .. } in builds {
            let since = ledger.builds().get(path).copied().unwrap_or_default();
            let verdict = match policy {
                BuildPolicy::Drop => Err(DropReason::NotAllowed),
                _ if self.landed.merged.iter().any(|it| it.starts_with(path)) => {
                    Err(DropReason::UserWrote)
                }
                _ => Vetting { since, masked: self.project.has_masked() }.vet(view, &root, path),
            };
            match verdict {
                Ok(()) => {
                    self.plan.builds.push(BuildStep { path: path.clone(), removed: *removed });
                    self.landed.build_landed.push(path.clone());
                }
                Err(reason) => self.landed.build_dropped.push((path.clone(), reason)),
            }
        }
        if !self.plan.builds.is_empty() && self.landed.build_dropped.is_empty() {
            self.keep_staged_times(view)?;
        }
        Ok(())
    }

    /// Build tools compare times, so sources that land with their output keep theirs.
    fn keep_staged_times(&mut self, view: &Layers) -> Result<()> {
        let merged: HashSet<_> = self.landed.merged.iter().collect();
        for swap in self.plan.swaps.iter_mut().filter(|swap| !merged.contains(&swap.edit.path)) {
            swap.modified = view.at(&swap.edit.path)?.entry().map(|(_, stat)| stat.modified);
        }
        Ok(())
    }
}

impl Stage {
    /// Moves the selected changes into the project, all at once, provided that the stage is still
    /// what `reviewed` covers. The user's edits since are merged; a conflict changes nothing.
    pub fn land(
        &self,
        reviewed: &Digest,
        selection: &Selection,
        builds: BuildPolicy,
    ) -> Result<Landed> {
        self.begin_landing(reviewed, selection, builds)?.finish()
    }

    /// As [`Self::land`], a step at a time.
    pub fn begin_landing(
        &self,
        reviewed: &Digest,
        selection: &Selection,
        builds: BuildPolicy,
    ) -> Result<Landing> {
        let (busy, chosen, output) = self.take_reviewed(reviewed, selection)?;
        self.land_chosen(busy, chosen, &output, builds)
    }

    /// Closes the stage to writers, provided that it is what was reviewed.
    pub(crate) fn take_reviewed(
        &self,
        reviewed: &Digest,
        selection: &Selection,
    ) -> Result<(Busy, Chosen, Vec<BuildOutput>)> {
        let mut state = self.idle()?;
        let survey = survey(self.project(), self.turn(), &state.ledger)?;
        if survey.digest() != *reviewed {
            return Err(Error::Stale);
        }
        let chosen = self.choose(&survey, &state.ledger, selection)?;
        Ok((self.occupy(&mut state), chosen, survey.builds))
    }

    pub(crate) fn land_chosen(
        &self,
        busy: Busy,
        mut chosen: Chosen,
        output: &[BuildOutput],
        builds: BuildPolicy,
    ) -> Result<Landing> {
        let (project, turn) = (self.project(), self.turn());
        let mut state = self.state();
        if chosen.whole
            && chosen.edits.is_empty()
            && (output.is_empty() || builds == BuildPolicy::Drop)
        {
            self.clear(&mut state)?;
            let dropped = output.iter().map(|it| (it.path.clone(), DropReason::NotAllowed));
            let landed =
                Landed { build_dropped: dropped.collect(), complete: true, ..Landed::default() };
            return Ok(Landing { transaction: None, landed, _lock: None, _busy: None });
        }
        let lock = project.lock()?;
        let renamed = self.avoid_collisions(&mut chosen.edits, &state.ledger)?;
        let update =
            if chosen.whole { StageUpdate::Clear } else { StageUpdate::Remove(chosen.unstaged) };
        let mut draft = Draft::new(project, turn, Action::Land, &chosen.edits, update)?;
        draft.landed.changes =
            ChangeSet::of_history(project, turn, draft.records.edits.clone(), &state.ledger)
                .summary();
        (draft.landed.renamed, draft.landed.complete) = (renamed, chosen.whole);
        if chosen.whole {
            draft.add_builds(&self.view()?, &state.ledger, output, builds)?;
            state.reads = Reads::default();
        } else {
            draft.records.ledger = Some(chosen.ledger.encode());
        }
        drop(state);
        draft.begin(lock, Some(busy))
    }

    /// Moves each file that must not overwrite another to a name that is still free.
    fn avoid_collisions(
        &self,
        edits: &mut [Edit],
        ledger: &Ledger,
    ) -> Result<Vec<(RelPath, RelPath)>> {
        let project = Layers { upper: None, ..self.view()? };
        let mut renamed: Vec<(RelPath, RelPath)> = Vec::new();
        for edit in edits.iter_mut().filter(|edit| edit.from == Node::Absent && edit.to.is_leaf()) {
            let Some(wanted) = ledger.get(&edit.path).and_then(|it| it.wanted.as_ref()) else {
                continue;
            };
            let is_free =
                |path: &RelPath| matches!(project.at(path), Ok(it) if it.entry().is_none());
            if !is_free(&edit.path) {
                let unclaimed = |path: &RelPath| {
                    ledger.get(path).is_none() && renamed.iter().all(|it| it.1 != *path)
                };
                let free = wanted.alternatives().find(|path| unclaimed(path) && is_free(path));
                let free = free.ok_or_else(|| Error::NoFreeName(wanted.clone()))?;
                renamed.push((std::mem::replace(&mut edit.path, free.clone()), free));
            }
        }
        Ok(renamed)
    }
}
