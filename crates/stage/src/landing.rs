//! Landing a stage: from a reviewed digest to a transaction.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::aside::{Mode, SetAside, Trust, Update};
use crate::carry::{Carried, Carry};
use crate::changes::{ChangeKind, ChangeSet};
use crate::dir::{Time, now};
use crate::disk::{Lock, SyncBatch};
use crate::error::{At, Error, Result};
use crate::history::History;
use crate::journal::{Plan, Records, StageUpdate, Transaction};
use crate::layers::{Found, Layers};
use crate::ledger::Ledger;
use crate::moves::hidden_names;
use crate::node::{Digest, Edit, Node, Role, random_hex};
use crate::notice::Notice;
use crate::path::RelPath;
use crate::project::{Project, Turn};
use crate::reconcile::Reconciler;
use crate::recorder::Reads;
use crate::recovery::{Action, Kept};
use crate::selection::{Chosen, Selection};
use crate::stage::{Busy, Stage};
use crate::swap;
use crate::times::{Activity, Touch};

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
    pub kept: Vec<Kept>,
    /// Nothing is left on the stage; or of an undo, nothing is left to undo.
    pub complete: bool,
}

impl Landed {
    fn list(&mut self, changes: &ChangeSet) {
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

/// A transaction being put together, under the project's lock.
pub(crate) struct Draft<'a> {
    project: &'a Project,
    plan: Plan,
    records: Records,
    pub(crate) landed: Landed,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(
        project: &'a Project,
        turn: &Turn,
        action: Action,
        wanted: &[Edit],
        carried: Vec<Carried>,
        stage: StageUpdate,
    ) -> Result<Self> {
        let (root, blobs) = (project.dir()?, turn.blobs());
        let nonce = random_hex::<4>().at(&turn.dir)?;
        let mut carries = Vec::new();
        for (number, carried) in carried.iter().enumerate() {
            let spare = format!(".escrow-{nonce}-moving-{number}.tmp");
            carries.extend(Carry::plan(&root, carried, spare).at(&carried.from)?);
        }
        let mut reconciler = Reconciler::new(&root, &blobs);
        reconciler.carried = carries.iter().map(|it| it.carried.clone()).collect();
        let carried = reconciler.carried.clone();
        let reconciled = reconciler.run(wanted)?;
        let edits = reconciled.edits;
        let mut history = History::load(turn)?.unwrap_or_default();
        history.record(action, &edits, &carried);

        let mut landed = Landed { merged: reconciled.merged, complete: true, ..Landed::default() };
        landed.list(&ChangeSet::of_history(project, turn, edits.clone(), &Ledger::default()));
        landed.notices.extend(reconciled.unlinked.into_iter().map(Notice::Unlinked));
        for folder in reconciled.occupied.iter().filter(|_| action == Action::Land) {
            let hidden = hidden_names(&root, folder).into_iter().map(|name| folder.join(name));
            let hidden = hidden.filter(|path| carried.iter().all(|it| it.from != *path));
            landed.notices.extend(hidden.map(Notice::Hidden));
        }
        landed
            .notices
            .extend(carried.into_iter().map(|Carried { from, to }| Notice::Carried { from, to }));
        let plan = Plan {
            turn: turn.id.clone(),
            action,
            swaps: swap::order(&edits, &nonce),
            carries,
            touches: reconciled.outdated,
            caches: Vec::new(),
            tidy: reconciled.occupied,
            aside: Update::default(),
            stage,
        };
        Ok(Self { project, landed, plan, records: Records { history, ledger: None, edits } })
    }

    /// Notes that an undo or a redo has dealt with `wanted`. One that is not `whole` leaves the turn
    /// as it stands while anything else remains.
    pub(crate) fn record_reversal(&mut self, wanted: &[Edit], whole: bool) {
        let mut done: HashSet<_> = wanted.iter().map(|edit| &edit.path).collect();
        for folder in self.plan.tidy.iter().filter(|_| !whole) {
            done.remove(folder);
        }
        let carried: Vec<_> = self.plan.carries.iter().map(|it| it.carried.reversed()).collect();
        self.landed.complete =
            self.records.history.close_reversal(self.plan.action, &done, &carried, whole);
    }

    pub(crate) fn begin(self, lock: Lock, busy: Option<Busy>) -> Result<Landing> {
        let transaction = Some(Transaction::new(self.project, self.plan, self.records)?);
        Ok(Landing { transaction, landed: self.landed, _lock: Some(lock), _busy: busy })
    }

    /// Lands the times of the `touched` files, whose content the turn left as it was.
    fn add_touches(&mut self, view: &Layers, ledger: &Ledger, touched: &[RelPath]) -> Result<()> {
        let root = self.project.dir()?;
        for path in touched {
            let (Some(entry), Some((_, real))) = (ledger.get(path), root.find(path).at(path)?)
            else {
                continue;
            };
            let to = match view.at(path)?.entry() {
                Some((_, staged)) if entry.base_time == Some(real.modified) => staged.modified,
                // The turn may have built from its copy after the user's edit.
                _ if !entry.local => now(),
                _ => continue,
            };
            self.plan.touches.push(Touch { path: path.clone(), from: real.modified, to });
        }
        Ok(())
    }

    /// Has the files that share an inode on the stage share one in the project.
    fn keep_hard_links(
        &mut self,
        view: &Layers,
        ledger: &Ledger,
        touched: &[RelPath],
    ) -> Result<()> {
        let inode = |path: &RelPath| match view.at(path) {
            Ok(Found::Staged(_, stat)) if stat.links > 1 && !self.project.is_env_file(path) => {
                Some(stat.inode)
            }
            _ => None,
        };
        let (root, mut first) = (self.project.dir()?, HashMap::new());
        for path in touched {
            if let (Some(inode), Some(entry)) = (inode(path), ledger.get(path))
                && Node::at(&root, path).at(path)? == entry.base
            {
                first.entry(inode).or_insert_with(|| path.clone());
            }
        }
        let merged: HashSet<_> = self.landed.merged.iter().collect();
        for swap in self.plan.swaps.iter_mut().filter(|it| it.edit.to.file_mode().is_some()) {
            if let Some(inode) =
                inode(&swap.edit.path).filter(|_| !merged.contains(&swap.edit.path))
            {
                swap.link = first.get(&inode).cloned();
                first.entry(inode).or_insert_with(|| swap.spare.clone());
            }
        }
        Ok(())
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
        let chosen = self.choose(&survey, &state.ledger, selection, mode)?;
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
        self.renew_times(&mut chosen, &state.ledger)?;
        let lock = project.lock()?;
        let renamed = self.avoid_collisions(&mut chosen.edits, &state.ledger)?;
        let update =
            if chosen.whole { StageUpdate::Clear } else { StageUpdate::Remove(chosen.unstaged) };
        let mut draft =
            Draft::new(project, turn, Action::Land, &chosen.edits, chosen.carried, update)?;
        draft.landed.list(&ChangeSet::of_history(
            project,
            turn,
            draft.records.edits.clone(),
            &state.ledger,
        ));
        (draft.landed.renamed, draft.landed.complete) = (renamed, chosen.whole);
        draft.landed.caches = chosen.caches.iter().map(|step| step.path.clone()).collect();
        (draft.plan.caches, draft.plan.aside) = (chosen.caches, chosen.aside);
        let view = self.view()?;
        draft.add_touches(&view, &state.ledger, &chosen.touched)?;
        draft.keep_hard_links(&view, &state.ledger, &chosen.touched)?;
        if chosen.whole {
            state.reads = Reads::default();
        } else {
            draft.records.ledger = Some(chosen.ledger.encode());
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

    fn renew_times(&self, chosen: &mut Chosen, ledger: &Ledger) -> Result<()> {
        let arriving = || chosen.edits.iter().filter(|edit| edit.to.is_leaf());
        let began = self.turn().began()?;
        let is_written = |edit: &Edit| {
            ledger.get(&edit.path).is_some_and(|it| it.by_tool) && edit.to_time >= Some(began)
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
