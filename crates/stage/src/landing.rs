//! Landing a stage: from a reviewed digest to a transaction.

use std::collections::BTreeSet;

use crate::aside::{Mode, SetAside, Trust, Update};
use crate::bases::BaseIndex;
use crate::changes::{ChangeKind, ChangeSet};
use crate::dir::Time;
use crate::disk::{Lock, SyncBatch};
use crate::draft::Draft;
use crate::error::{At, Error, Result};
use crate::journal::{StageUpdate, Transaction};
use crate::layers::Layers;
use crate::node::{Digest, Edit, Node, Role};
use crate::notice::Notice;
use crate::path::RelPath;
use crate::recorder::Reads;
use crate::recovery::{Action, KeptFile};
use crate::selection::{Chosen, Selection};
use crate::stage::{Busy, Stage};
use crate::times::Activity;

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

impl Stage {
    /// Moves the selected changes into the project, all at once, provided that the stage is still
    /// what `reviewed` covers. The user's edits since are merged; a conflict changes nothing.
    pub fn land(&self, reviewed: &Digest, selection: &Selection, trust: Trust) -> Result<Landed> {
        self.begin_landing(reviewed, selection, trust)?.finish()
    }

    /// As [`Self::land`], a step at a time.
    pub fn begin_landing(
        &self,
        reviewed: &Digest,
        selection: &Selection,
        trust: Trust,
    ) -> Result<Landing> {
        let (busy, chosen) = self.take_reviewed(Some(reviewed), selection, Mode::Turn(trust))?;
        self.land_chosen(busy, chosen)
    }

    /// Sets aside all that is staged, and leaves the project as it is.
    pub fn set_all_aside(&self, trust: Trust) -> Result<Vec<SetAside>> {
        let (busy, chosen) = self.take_reviewed(None, &Selection::All, Mode::Withheld(trust))?;
        Ok(self.land_chosen(busy, chosen)?.finish()?.set_aside)
    }

    /// Closes the stage to writers, provided that it is what was reviewed.
    pub(crate) fn take_reviewed(
        &self,
        reviewed: Option<&Digest>,
        selection: &Selection,
        mode: Mode,
    ) -> Result<(Busy, Chosen)> {
        let mut state = self.idle()?;
        let survey = self.survey(&mut state)?;
        if reviewed.is_some_and(|reviewed| survey.digest() != *reviewed) {
            return Err(Error::Stale);
        }
        let chosen = self.choose(&survey, &state.bases, selection, mode)?;
        Ok((self.occupy(&mut state), chosen))
    }

    pub(crate) fn land_chosen(&self, busy: Busy, mut chosen: Chosen) -> Result<Landing> {
        let (project, turn) = (self.project(), self.turn());
        let mut state = self.state();
        let leaves_project = chosen.edits.is_empty()
            && chosen.touched.is_empty()
            && chosen.caches.is_empty()
            && chosen.carried.is_empty();
        if chosen.whole && leaves_project {
            let set_aside = chosen.aside.added.iter().flat_map(|part| part.listed()).collect();
            self.keep_only(&chosen.aside)?;
            self.clear(&mut state)?;
            let landed = Landed { set_aside, complete: true, ..Landed::default() };
            return Ok(Landing { transaction: None, landed, _lock: None, _busy: None });
        }
        self.renew_times(&mut chosen, &state.bases)?;
        let lock = project.lock()?;
        let renamed = self.avoid_collisions(&mut chosen.edits, &state.bases)?;
        let update =
            if chosen.whole { StageUpdate::Clear } else { StageUpdate::Remove(chosen.unstaged) };
        let mut draft =
            Draft::new(project, turn, Action::Land, &chosen.edits, chosen.carried, update)?;
        draft.landed.list(&ChangeSet::of_history(
            project,
            turn,
            draft.records.edits.clone(),
            &state.bases,
        ));
        (draft.landed.renamed, draft.landed.complete) = (renamed, chosen.whole);
        draft.landed.caches = chosen.caches.iter().map(|step| step.path.clone()).collect();
        (draft.plan.caches, draft.plan.aside) = (chosen.caches, chosen.aside);
        draft.record_landing(&state.bases)?;
        let view = self.view()?;
        draft.add_touches(&view, &state.bases, &chosen.touched)?;
        draft.keep_hard_links(&view, &state.bases, &chosen.touched)?;
        if chosen.whole {
            state.reads = Reads::default();
        } else {
            draft.records.bases = Some(chosen.bases.encode());
        }
        drop(state);
        draft.begin(lock, Some(busy))
    }

    /// Sets work aside where nothing lands, so that no journal is needed.
    fn keep_only(&self, aside: &Update) -> Result<()> {
        if aside.is_empty() {
            return Ok(());
        }
        let (turn, _lock) = (self.turn(), self.project().lock()?);
        let (blobs, mut batch) = (turn.blobs(), SyncBatch::default());
        aside
            .added
            .iter()
            .flat_map(|part| part.nodes())
            .try_for_each(|it| blobs.sync(it, &mut batch))?;
        batch.finish().at(&turn.dir)?;
        aside.apply(self.project(), turn)
    }

    fn renew_times(&self, chosen: &mut Chosen, bases: &BaseIndex) -> Result<()> {
        let arriving = || chosen.edits.iter().filter(|edit| edit.to.is_leaf());
        let began = self.turn().began()?;
        let is_written = |edit: &Edit| {
            bases.get(&edit.path).is_some_and(|it| it.by_tool) && edit.to_time >= Some(began)
        };
        // With nothing but a tool's writes, there is no order of times to keep.
        let has_output = !(chosen.caches.is_empty()
            && chosen.touched.is_empty()
            && chosen.aside.added.is_empty()
            && arriving().all(is_written));
        let (view, mut since) = (self.view()?, None::<Time>);
        for edit in arriving().filter(|edit| has_output && edit.role != Role::Output) {
            let staged = view.at(&edit.path)?.entry().map(|(_, stat)| stat.changed);
            since = since.into_iter().chain(staged).min();
        }
        let activity = match since {
            Some(since) => Activity::since(self.project(), since, &chosen.edits),
            None => Activity::ASSUMED,
        };
        // A file that was moved to a new path, or given an old time on purpose, keeps it.
        activity
            .renew(&mut chosen.edits, |edit| edit.from.is_leaf() || edit.to_time >= Some(began));
        Ok(())
    }

    /// Moves each file that must not overwrite another to a name that is still free.
    fn avoid_collisions(
        &self,
        edits: &mut [Edit],
        bases: &BaseIndex,
    ) -> Result<Vec<(RelPath, RelPath)>> {
        let project = Layers { upper: None, ..self.view()? };
        let mut renamed: Vec<(RelPath, RelPath)> = Vec::new();
        for edit in edits.iter_mut().filter(|edit| edit.from == Node::Absent && edit.to.is_leaf()) {
            let Some(wanted) = bases.get(&edit.path).and_then(|it| it.wanted.as_ref()) else {
                continue;
            };
            let is_free =
                |path: &RelPath| matches!(project.at(path), Ok(it) if it.entry().is_none());
            if !is_free(&edit.path) {
                let unclaimed = |path: &RelPath| {
                    bases.get(path).is_none() && renamed.iter().all(|it| it.1 != *path)
                };
                let free = wanted.alternatives().find(|path| unclaimed(path) && is_free(path));
                let free = free.ok_or_else(|| Error::NoFreeName(wanted.clone()))?;
                renamed.push((std::mem::replace(&mut edit.path, free.clone()), free));
            }
        }
        Ok(renamed)
    }
}
