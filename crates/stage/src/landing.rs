//! Landing a stage: from a reviewed digest to a transaction.

use crate::aside::{Mode, SetAside, Trust};
use crate::aside_record::Update;
use crate::bases::BaseIndex;
use crate::changes::ChangeSet;
use crate::dir::Time;
use crate::disk::SyncBatch;
use crate::draft::Draft;
use crate::error::{At, Error, Result};

use crate::journal::StageUpdate;
use crate::landed::{Landed, Landing};
use crate::layers::Layers;
use crate::node::{Digest, Edit, Node, Role};
use crate::path::RelPath;
use crate::reads::Reads;
use crate::recovery::Action;
use crate::selection::{Chosen, Selection};
use crate::stage::{Busy, Stage};
use crate::times::Activity;
use std::path::PathBuf;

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

    /// The folder for the turn's private git folders. It lasts as long as the stage.
    pub fn git_folder(&self) -> PathBuf {
        self.turn().git()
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
        let mut chosen = self.choose(&survey, &state.bases, selection, mode)?;
        if chosen.whole && !survey.git.is_empty() {
            self.project().check_git(&self.turn().git(), &survey.git)?;
            chosen.git = survey.git.edits;
        }
        Ok((self.occupy(&mut state), chosen))
    }

    pub(crate) fn land_chosen(&self, busy: Busy, mut chosen: Chosen) -> Result<Landing> {
        let (project, turn) = (self.project(), self.turn());
        let mut state = self.state();
        let leaves_project = chosen.edits.is_empty()
            && chosen.touched.is_empty()
            && chosen.caches.is_empty()
            && chosen.carried.is_empty()
            && chosen.git.is_empty();
        if chosen.whole && leaves_project {
            let set_aside = chosen.aside.added.iter().flat_map(|part| part.listed()).collect();
            self.keep_only(&chosen.aside)?;
            self.clear(&mut state)?;
            let landed = Landed { set_aside, complete: true, ..Landed::default() };
            return Ok(Landing::finished(landed));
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
        draft.add_git(turn, &chosen.git)?;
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
