//! Reverses several turns as one. Each is a transaction of its own, so a note on disk ties them together:
//! until the conversation has recorded the rewind, whoever finds the note puts every turn back.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;

use escrow_events::Channel;
use escrow_stage::Landed;
use escrow_store::{Actor, AuditRecord, ConversationId, versioned};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::project::{NewerRows, OpenProject, UndoOrRedo};
use crate::record::TurnRecord;
use crate::reversal::confirm_rows;
use crate::session::{ConversationState, Step};

const DAMAGED: &str = "Delete that file, and check which turns are undone";
/// How the command line names a rewind, in advice about the database.
const COMMAND: &str = "sessions rewind …";

#[derive(Serialize, Deserialize)]
pub(super) struct Intent {
    pub(super) conversation: ConversationId,
    /// The conversation's count of rewinds beforehand. A higher one means that this one is recorded.
    pub(super) count: u64,
    pub(super) is_redo: bool,
    pub(super) keeps_database: bool,
    pub(super) steps: Vec<Step>,
}

/// The one rewind that a project has under way.
pub(super) struct Journal<'a> {
    project: &'a OpenProject,
    pub(super) intent: Intent,
    /// The turns that have been reversed so far, in the order of the steps.
    pub(super) done: Vec<(TurnRecord, Landed)>,
    /// What there is to say about the database.
    pub(super) notices: Vec<String>,
    _lock: Option<Lock>,
}

struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child between fork and exec shares the descriptor.
        let _ = self.0.unlock();
    }
}

fn file(project: &OpenProject) -> PathBuf {
    project.data().join("rewind.json")
}

fn unusable(error: impl std::fmt::Display) -> Error {
    Error::Refused(format!("the record of a rewind cannot be used: {error}"))
}

fn try_lock(project: &OpenProject) -> Result<Option<Lock>> {
    let file = File::create(project.data().join("rewind.lock")).map_err(unusable)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(Lock(file))),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(unusable(error)),
    }
}

impl<'a> Journal<'a> {
    pub(super) fn begin(project: &'a OpenProject, intent: Intent) -> Result<Self> {
        let mut lock = None;
        if !intent.steps.is_empty() {
            let busy =
                "another rewind is under way in this project. Nothing was changed; try again";
            lock = try_lock(project)?.filter(|_| !file(project).exists());
            lock.as_ref().ok_or_else(|| Error::Refused(busy.into()))?;
        }
        let journal = Self { project, intent, done: Vec::new(), notices: Vec::new(), _lock: lock };
        journal.save()?;
        Ok(journal)
    }

    fn save(&self) -> Result<()> {
        if self.intent.steps.is_empty() {
            return Ok(());
        }
        versioned::write(&file(self.project), &self.intent).map_err(unusable)?;
        File::open(self.project.data()).and_then(|it| it.sync_all()).map_err(unusable)
    }

    pub(super) fn way(&self) -> UndoOrRedo {
        if self.intent.is_redo { UndoOrRedo::Redo } else { UndoOrRedo::Undo }
    }

    /// Takes every step, and stops at the first that fails.
    pub(super) async fn run(&mut self, rows: NewerRows, channel: &Channel) -> Result<()> {
        let (project, way) = (self.project, self.way());
        for (index, step) in self.intent.steps.clone().into_iter().enumerate() {
            let record = project.turns().get(step.turn)?;
            if rows == NewerRows::Ask
                && let Some(warning) = project.history().newer_rows(step.turn, way).await?
            {
                confirm_rows(COMMAND, warning, channel).await?;
            }
            let was_in_part = project.files().is_undone_in_part(&step.turn.to_string());
            let (landed, notices) = match self.reverse(&record, &step, way).await {
                Ok(reversed) => reversed,
                Err(error) => {
                    // The stage completes a step that fails after its commit point.
                    let now = project.turns().get(step.turn);
                    if now.is_ok_and(|it| it.turn.state == way.ends_in()) {
                        self.done.push((record, Landed::default()));
                    }
                    return Err(error);
                }
            };
            let only = landed.changes.iter().map(|(path, _)| path.clone()).collect();
            self.done.push((record, landed));
            self.notices.extend(notices);
            if was_in_part && way == UndoOrRedo::Undo {
                self.intent.steps[index].only = only;
                self.save()?;
            }
        }
        Ok(())
    }

    /// Leaves the turn's stored state for later where it can, so that a rewind which fails reorders no turns.
    async fn reverse(
        &self,
        record: &TurnRecord,
        step: &Step,
        way: UndoOrRedo,
    ) -> Result<(Landed, Vec<String>)> {
        let (project, extensions) = (self.project, self.project.extensions());
        let rows = if self.intent.keeps_database { NewerRows::Keep } else { NewerRows::SetAside };
        let mut data = None;
        if let Some(database) = extensions.database() {
            let prepared = database.will_reverse(project, record, way, rows).await;
            data = Some(prepared.map_err(Error::Refused)?);
        }
        let only = if way == UndoOrRedo::Redo { &step.only[..] } else { &[] };
        let landed = project.history().reverse_on_disk(record, way, only).map_err(|error| {
            let escrow_stage::Error::Repository(why) = error else { return error.into() };
            Error::Refused(format!(
                "nothing was changed, because {why}. Put git back as turn {} left it, or take back the conversation alone",
                step.turn
            ))
        })?;
        if record.details.changed_database() {
            project.store().save(|batch| batch.set_turn_state(step.turn, way.ends_in(), None))?;
        }
        Ok((landed, data.map(|follow| follow()).unwrap_or_default()))
    }

    /// Puts back the turns that were reversed. An error names each that could not be.
    pub(super) async fn roll_back(self) -> Result<(), String> {
        let back = if self.intent.is_redo { UndoOrRedo::Undo } else { UndoOrRedo::Redo };
        let mut stuck = Vec::new();
        for (record, _) in self.done.iter().rev() {
            let turn = record.turn.id;
            let Some(step) = self.intent.steps.iter().find(|it| it.turn == turn) else { continue };
            match self.reverse(record, step, back).await {
                // Looking at the turn brings its stored state into line, and so would any later look.
                Ok(_) => drop(self.project.turns().get(turn)),
                Err(error) => {
                    stuck.push(format!("turn {turn} stays {} ({error})", self.way().ends_in()))
                }
            }
        }
        self.close();
        if stuck.is_empty() { Ok(()) } else { Err(stuck.join("; ")) }
    }

    /// A note that cannot be removed is settled again by the next command, to no effect.
    pub(super) fn close(self) {
        if !self.intent.steps.is_empty() {
            let _ = fs::remove_file(file(self.project));
        }
    }
}

/// Whether a rewind is under way, or was cut short.
pub(super) fn is_open(project: &OpenProject) -> bool {
    file(project).exists()
}

/// Settles a rewind that a crash cut short, and leaves a notice that says how.
pub(super) async fn recover(project: &OpenProject) -> Result<()> {
    if !is_open(project) {
        return Ok(());
    }
    let Some(lock) = try_lock(project)? else { return Ok(()) };
    let Some(intent) = versioned::read::<Intent>(&file(project), DAMAGED).map_err(unusable)? else {
        return Ok(());
    };
    let (store, id) = (project.store(), intent.conversation);
    let state = store.conversation_state::<ConversationState>(id)?.unwrap_or_default();
    let (done, notices) = Default::default();
    let mut journal = Journal { project, intent, done, notices, _lock: Some(lock) };
    let outcome = if state.rewind_count > journal.intent.count {
        journal.close();
        "It had finished, but may not have been committed.".to_owned()
    } else {
        for step in &journal.intent.steps {
            let record = project.turns().get(step.turn)?;
            if record.turn.state == journal.way().ends_in() {
                journal.done.push((record, Landed::default()));
            }
        }
        match journal.roll_back().await {
            Ok(()) => {
                "The files and the conversation are as they were before; you can try again.".into()
            }
            Err(stuck) => format!("The conversation is as it was before, but {stuck}."),
        }
    };
    let detail = format!("Escrow was interrupted during a rewind. {outcome}");
    project.add_notice(detail.clone());
    let (project, conversation) = (Some(project.root().to_owned()), Some(id));
    let record = AuditRecord::new("recovery", Actor::Escrow);
    store.audit(AuditRecord { project, conversation, detail, ..record })?;
    Ok(())
}
