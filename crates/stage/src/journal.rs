//! The transaction behind landing, undo and redo, and its recovery.
//!
//! The journal is written first, with a mark as its first byte. While the mark says *preparing*,
//! only spare files exist, and recovery removes them. Once everything is synced the mark becomes
//! *committed*, and recovery rolls forward. If a swap fails, it becomes *reverting*.
//!
//! Git goes first, under a mark of its own. Until git has changed, the user can still overtake the
//! turn by a commit, so the files must not be touched.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::aside::AsideReason;
use crate::aside_record::{Part, Update};
use crate::cache_landing::{self, CacheStep};
use crate::carry::Carry;
use crate::dir::Dir;
use crate::disk::{self, Lock, SyncBatch};
use crate::error::{At, ConflictReason, Error, Result, optional};
use crate::git_changes::GitEdit;
use crate::history::History;
use crate::node::{Edit, Node};
use crate::path::RelPath;
use crate::project::Project;
use crate::read_only::{ReadOnlyFolders, set_writable};
use crate::recovery::{Action, KeptFile, Recovery};
use crate::swap::Swap;
use crate::times::Touch;
use crate::turn_dir::Turn;

const PREPARING: u8 = b'P';
const COMMITTED: u8 = b'C';
const CHANGING_GIT: u8 = b'G';
const REVERTING: u8 = b'R';

/// What becomes of the turn's stage.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum StageUpdate {
    Leave,
    Clear,
    /// These paths leave the upper layer, and the prepared base index replaces the old.
    Remove(Vec<RelPath>),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) turn: String,
    pub(crate) action: Action,
    pub(crate) swaps: Vec<Swap>,
    #[serde(default)]
    pub(crate) carries: Vec<Carry>,
    #[serde(default)]
    pub(crate) touches: Vec<Touch>,
    #[serde(default)]
    pub(crate) git: Vec<GitEdit>,
    #[serde(alias = "builds")]
    pub(crate) caches: Vec<CacheStep>,
    /// Deleted folders, deepest first, that may be empty once their caches have gone.
    pub(crate) tidy: Vec<RelPath>,
    #[serde(default)]
    pub(crate) read_only: ReadOnlyFolders,
    #[serde(default)]
    pub(crate) aside: Update,
    pub(crate) stage: StageUpdate,
}

/// What replaces the turn's records when the transaction completes.
#[derive(Debug, Default)]
pub(crate) struct Records {
    pub(crate) history: History,
    pub(crate) bases: Option<Vec<u8>>,
    /// The edits whose contents must be durable.
    pub(crate) edits: Vec<Edit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Begin,
    Prepare(usize),
    MarkGit,
    Git,
    Commit,
    Lift,
    Apply(usize),
    Place,
    Cache(usize),
    Clean(usize),
    Record,
    UpdateStage,
    Close,
    Done,
}

/// The caller holds the project's lock.
#[derive(Debug)]
pub(crate) struct Transaction {
    pub(crate) plan: Plan,
    project: Project,
    records: Records,
    root: Dir,
    turn: Turn,
    journal: PathBuf,
    phase: Phase,
    batch: SyncBatch,
    recovering: bool,
    pub(crate) kept: Vec<KeptFile>,
    pub(crate) failed_caches: Vec<RelPath>,
}

fn next(record: &Path) -> PathBuf {
    record.with_extension("next")
}

impl Transaction {
    pub(crate) fn new(project: &Project, plan: Plan, records: Records) -> Result<Self> {
        Ok(Self {
            root: project.dir()?,
            turn: project.turn(&plan.turn)?,
            journal: project.journal(),
            project: project.clone(),
            plan,
            records,
            phase: Phase::Begin,
            batch: SyncBatch::default(),
            recovering: false,
            kept: Vec::new(),
            failed_caches: Vec::new(),
        })
    }

    /// Takes one step, and says whether it was the last. An error ends the transaction.
    pub(crate) fn step(&mut self) -> Result<bool> {
        let phase = std::mem::replace(&mut self.phase, Phase::Done);
        self.phase = self.advance(phase).map_err(|error| {
            let undone = match phase {
                Phase::Begin | Phase::Prepare(_) => self.abandon(),
                Phase::MarkGit | Phase::Git | Phase::Commit => self.revert(),
                Phase::Lift | Phase::Apply(_) | Phase::Place => self.revert(),
                _ => return interrupted(error),
            };
            undone.map_or_else(interrupted, |()| error)
        })?;
        Ok(self.phase == Phase::Done)
    }

    fn advance(&mut self, phase: Phase) -> Result<Phase> {
        let (root, turn) = (&self.root, &self.turn);
        Ok(match phase {
            Phase::Begin => self.begin().map(|()| Phase::Prepare(0))?,
            Phase::Prepare(index) => match self.plan.swaps.get(index) {
                Some(swap) => {
                    if let Some(file) = swap.prepare(root, turn).at(&swap.edit.path)? {
                        self.batch.add(file);
                    }
                    Phase::Prepare(index + 1)
                }
                None if self.plan.git.is_empty() => self.sync_prepared().map(|()| Phase::Commit)?,
                None => self.sync_prepared().map(|()| Phase::MarkGit)?,
            },
            Phase::MarkGit => self.mark(CHANGING_GIT).map(|()| Phase::Git)?,
            Phase::Git => {
                self.project.git_driver()?.apply(&self.project, &self.plan.git, &self.reason())?;
                Phase::Commit
            }
            Phase::Commit => self.mark(COMMITTED).map(|()| Phase::Lift)?,
            Phase::Lift => lift(&self.plan.carries, root).map(|()| Phase::Apply(0))?,
            Phase::Apply(index) => match self.plan.swaps.get(index) {
                Some(Swap { edit, .. }) => {
                    let applied = self.plan.swaps[index].apply(root, turn).at(&edit.path)?;
                    if !applied && !self.recovering {
                        return Err(Error::conflict(&edit.path, ConflictReason::Changed));
                    }
                    let is_deletion = edit.from.is_leaf() && !edit.to.exists();
                    if !applied
                        && is_deletion
                        && Node::at(root, &edit.path).is_ok_and(|it| it.is_leaf())
                    {
                        self.kept.push(KeptFile { path: edit.path.clone(), copy: None });
                    }
                    Phase::Apply(index + 1)
                }
                None => Phase::Place,
            },
            Phase::Place => {
                place(&self.plan.carries, root)?;
                self.plan.touches.iter().for_each(|touch| touch.apply(root));
                self.sync_project().map(|()| Phase::Cache(0))?
            }
            Phase::Cache(index) => match self.plan.caches.get(index) {
                Some(step) => {
                    if cache_landing::land(root, &turn.upper(), step).is_err() {
                        self.keep_failed_cache(step.clone());
                    }
                    Phase::Cache(index + 1)
                }
                None => Phase::Clean(0),
            },
            Phase::Clean(index) => match self.plan.swaps.get(index) {
                Some(swap) => {
                    self.kept.extend(swap.clean(root).at(&swap.spare)?);
                    Phase::Clean(index + 1)
                }
                None => Phase::Record,
            },
            Phase::Record => self.record().map(|()| Phase::UpdateStage)?,
            Phase::UpdateStage => self.update_stage().map(|()| Phase::Close)?,
            Phase::Close => self.close().map(|()| Phase::Done)?,
            Phase::Done => return Err(Error::Stale),
        })
    }

    /// What git's reflogs say of the transaction.
    fn reason(&self) -> String {
        let verb = match self.plan.action {
            Action::Land => "apply",
            Action::Undo => "undo",
            Action::Redo => "redo",
        };
        format!("escrow: {verb} {}", self.plan.turn)
    }

    /// What could not be moved is set aside.
    fn keep_failed_cache(&mut self, CacheStep { path, removed, except }: CacheStep) {
        let parts = &mut self.plan.aside.added;
        if except.is_empty() {
            let (reason, cache, shown) = (AsideReason::Failed, Some(removed), vec![path.clone()]);
            let (at, files) = Default::default();
            parts.push(Part {
                path: path.clone(),
                shown,
                reason,
                tainted: false,
                at,
                cache,
                files,
            });
        }
        self.failed_caches.push(path);
    }

    fn begin(&mut self) -> Result<()> {
        let journal = [vec![PREPARING], disk::encode(&self.plan).at(&self.journal)?].concat();
        self.batch.add(disk::create(&self.journal, &journal)?);
        let history = disk::encode(&self.records.history).at(self.turn.history())?;
        self.batch.add(disk::create(&next(&self.turn.history()), &history)?);
        if let Some(bases) = &self.records.bases {
            self.batch.add(disk::create(&next(&self.turn.bases()), bases)?);
        }
        set_writable(&self.root, &self.plan.read_only.before, true)
    }

    /// A spare that a power cut loses is made again from its blob. A local file has none, so its
    /// spare's folder is synced too.
    fn sync_prepared(&mut self) -> Result<()> {
        let blobs = self.turn.blobs();
        let edited = self.records.edits.iter().flat_map(|edit| [&edit.from, &edit.to]);
        for node in edited.chain(self.plan.aside.added.iter().flat_map(Part::nodes)) {
            blobs.sync(node, &mut self.batch)?;
        }
        let local = self.plan.swaps.iter().filter(|swap| swap.edit.local);
        for home in local.map(|swap| swap.spare.parent()).collect::<BTreeSet<_>>() {
            self.batch.add_path(&self.project.root().join(home))?;
        }
        // The blobs, the turn, the folder of turns and the data folder.
        blobs.own.ancestors().take(4).try_for_each(|folder| self.batch.add_path(folder))?;
        std::mem::take(&mut self.batch).finish().at(&self.turn.dir)
    }

    fn mark(&self, mark: u8) -> Result<()> {
        let file = File::options().write(true).open(&self.journal).at(&self.journal)?;
        file.write_all_at(&[mark], 0).and_then(|()| file.sync_data()).at(&self.journal)
    }

    fn sync_project(&self) -> Result<()> {
        let carried = self.plan.carries.iter().flat_map(|it| [&it.carried.from, &it.carried.to]);
        let paths = self.plan.swaps.iter().map(|it| &it.edit.path).chain(carried);
        let folders: BTreeSet<_> = paths.map(RelPath::parent).collect();
        let mut batch = SyncBatch::default();
        for folder in &folders {
            if let Some(dir) = self.root.descend(folder).at(folder)? {
                batch.add(dir.to_file().at(folder)?);
            }
        }
        batch.finish().at(RelPath::root())
    }

    fn record(&self) -> Result<()> {
        for folder in &self.plan.tidy {
            if let Ok(Some(parent)) = self.root.descend(&folder.parent()) {
                let _ = parent.remove_empty(folder.file_name());
            }
        }
        set_writable(&self.root, &self.plan.read_only.after, false)?;
        if !self.plan.git.is_empty() {
            self.project.git_driver()?.finish(&self.project, &self.plan.git);
        }
        let (history, prepared) = (self.turn.history(), next(&self.turn.history()));
        if !self.kept.is_empty()
            && let Some(mut corrected) = disk::load::<History>(&prepared)?
        {
            self.kept.iter().for_each(|kept| corrected.retract(self.plan.action, &kept.path));
            disk::save(&prepared, &corrected)?.sync_all().at(&prepared)?;
        }
        optional(fs::rename(&prepared, &history)).at(&history)?;
        // The new history includes them.
        optional(fs::remove_file(self.turn.receipts())).at(&history).map(drop)
    }

    fn update_stage(&self) -> Result<()> {
        match &self.plan.stage {
            StageUpdate::Leave => self.plan.aside.apply(&self.project, &self.turn),
            StageUpdate::Clear => {
                self.plan.aside.apply(&self.project, &self.turn)?;
                self.turn.clear_stage()
            }
            StageUpdate::Remove(paths) => {
                let upper = Dir::open_layer(&self.turn.upper()).at(self.turn.upper())?;
                for path in paths {
                    if let Some(dir) = upper.descend(&path.parent()).at(path)? {
                        dir.unlink(path.file_name()).at(path)?;
                    }
                }
                let bases = self.turn.bases();
                optional(fs::rename(next(&bases), &bases)).at(&bases).map(drop)
            }
        }
    }

    /// The removal is synced: a journal that came back after a power cut would undo later work.
    fn close(&self) -> Result<()> {
        // Sharing only saves space, and the next collection tries again.
        let _ = self.turn.share_blobs();
        optional(fs::remove_file(&self.journal)).at(&self.journal)?;
        let mut batch = SyncBatch::default();
        self.turn
            .dir
            .ancestors()
            .step_by(2)
            .take(2)
            .try_for_each(|folder| batch.add_path(folder))?;
        batch.finish().at(&self.journal)
    }

    fn abandon(&self) -> Result<()> {
        self.plan.swaps.iter().try_for_each(|swap| swap.abandon(&self.root).at(&swap.spare))?;
        self.forget()
    }

    fn revert(&mut self) -> Result<()> {
        self.mark(REVERTING)?;
        let reversed: Vec<_> = self.plan.swaps.iter().rev().map(Swap::reversed).collect();
        let carries: Vec<_> = self.plan.carries.iter().map(Carry::reversed).collect();
        lift(&carries, &self.root)?;
        for swap in &reversed {
            swap.apply(&self.root, &self.turn).at(&swap.edit.path)?;
        }
        place(&carries, &self.root)?;
        self.sync_project()?;
        if !self.plan.git.is_empty() {
            self.project.git_driver()?.revert(&self.project, &self.plan.git, &self.reason())?;
        }
        self.kept.clear();
        for swap in &reversed {
            self.kept.extend(swap.clean(&self.root).at(&swap.spare)?);
        }
        self.forget()
    }

    fn forget(&self) -> Result<()> {
        set_writable(&self.root, &self.plan.read_only.before, false)?;
        for path in [self.journal.clone(), next(&self.turn.history()), next(&self.turn.bases())] {
            optional(fs::remove_file(&path)).at(&path)?;
        }
        Ok(())
    }
}

fn lift(carries: &[Carry], root: &Dir) -> Result<()> {
    carries.iter().try_for_each(|carry| carry.lift(root).at(&carry.carried.from))
}

fn place(carries: &[Carry], root: &Dir) -> Result<()> {
    carries.iter().try_for_each(|carry| carry.place(root).at(&carry.carried.to))
}

fn interrupted(error: Error) -> Error {
    match error {
        Error::Io { path, source } => Error::Interrupted { path, source },
        other => other,
    }
}

impl Project {
    fn journal(&self) -> PathBuf {
        self.data().join("journal")
    }

    /// Settles a landing, undo or redo that a crash cut short, leaving the project wholly before or
    /// wholly after it. With nothing to do, it costs one system call.
    pub fn recover(&self) -> Result<Option<Recovery>> {
        if !self.journal().exists() {
            return Ok(None);
        }
        let _lock = self.lock_only()?;
        self.recover_locked()
    }

    /// Waits for the right to change the project, and settles whatever a crash left.
    pub(crate) fn lock(&self) -> Result<Lock> {
        let lock = self.lock_only()?;
        self.recover_locked()?;
        Ok(lock)
    }

    fn recover_locked(&self) -> Result<Option<Recovery>> {
        let path = self.journal();
        let Some(bytes) = optional(fs::read(&path)).at(&path)? else { return Ok(None) };
        let (&mark, record) = bytes.split_first().unwrap_or((&PREPARING, &[]));
        let plan =
            disk::body(record, &path)?.and_then(|body| serde_json::from_slice::<Plan>(body).ok());
        let mut transaction = match plan {
            Some(plan) => Transaction::new(self, plan, Records::default())?,
            None if [CHANGING_GIT, COMMITTED, REVERTING].contains(&mark) => {
                return Err(Error::Damaged(path));
            }
            // It was torn as it was written, before any spare was made.
            None => return fs::remove_file(&path).at(&path).map(|()| None),
        };
        // The crash may have come as they were being closed again.
        let ReadOnlyFolders { before, after } = &transaction.plan.read_only;
        let reopened = before.iter().chain(after.iter().filter(|_| mark == COMMITTED));
        set_writable(&transaction.root, reopened, true).map_err(interrupted)?;
        (transaction.phase, transaction.recovering) = (Phase::Lift, true);
        let completed = match mark {
            CHANGING_GIT => {
                transaction.phase = Phase::Git;
                transaction.roll_forward()?
            }
            COMMITTED => transaction.roll_forward()?,
            REVERTING => transaction.revert().map_err(interrupted).map(|()| false)?,
            _ => transaction.abandon().map_err(interrupted).map(|()| false)?,
        };
        let Transaction { plan, kept, .. } = transaction;
        Ok(Some(Recovery { turn: plan.turn, action: plan.action, completed, kept }))
    }
}

impl Transaction {
    /// Gives `false` if a swap failed and all were taken back.
    fn roll_forward(&mut self) -> Result<bool> {
        // Once the history is in place the swaps are over, and the files are the user's again.
        if !next(&self.turn.history()).exists() {
            self.phase = Phase::Record;
        }
        loop {
            match self.step() {
                Ok(false) => {}
                Ok(true) => return Ok(true),
                Err(Error::Io { .. } | Error::Repository(_)) if !self.journal.exists() => {
                    return Ok(false);
                }
                Err(error) => return Err(error),
            }
        }
    }
}
