//! A turn's work in progress: its stage, its record and its authority. No model is involved at this level.

mod command;
mod command_view;
mod commit;
mod conflicts;
mod editing;
mod install;
mod landing;
mod landing_effects;
mod protection;
mod rebuild;
mod screening;
mod secrets;
mod seen;
mod settle;
mod sql;
mod unconfined;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use escrow_stage::{RelPath, Stage, Trust};
use escrow_store::{Actor, AuditRecord, Batch, ContentHash, TurnId, TurnStatus};

pub(crate) use self::command::Launch;
pub(crate) use self::command_view::git_access;
pub(crate) use self::conflicts::buffers;
pub(crate) use self::install::{Install, Manifest};
pub(crate) use self::landing::{describe, listed, report};
pub(crate) use self::screening::Decider;
pub(crate) use self::unconfined::Unconfined;
use crate::channel::Channel;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::locked;
use crate::options::Mode;
use crate::outcome::{Cause, Details, Pending, Reason};
use crate::policy::{Authority, Grant, Permit, TaintSource};
use crate::project::OpenProject;
use crate::recorder::TurnRecorder;
use crate::session::Session;

const SUMMARY_BYTES: usize = 80;

/// What the user allowed and asked for when starting the work.
#[derive(Clone, Debug, Default)]
pub(crate) struct TurnOptions {
    pub(crate) mode: Mode,
    pub(crate) flags: Vec<Grant>,
    pub(crate) review: bool,
}

/// Proof that the turn can no longer land by itself.
pub(crate) struct Held(());

/// An open turn. It has the only handle on its stage.
pub(crate) struct OpenTurn {
    pub(crate) project: OpenProject,
    pub(crate) session: Arc<Session>,
    pub(crate) id: TurnId,
    pub(crate) stage: Stage,
    pub(crate) channel: Channel,
    pub(crate) recorder: Arc<TurnRecorder>,
    pub(crate) authority: Authority,
    /// The long web pages that the model is reading, by URL, the latest first.
    pub(crate) pages: Mutex<Vec<(String, Arc<str>)>>,
    installs: Mutex<screening::Installs>,
    pub(crate) media: Mutex<crate::media::MediaRequest>,
    review: bool,
    details: Mutex<Details>,
    /// Files that the model has changed in this turn.
    own_edits: Mutex<BTreeSet<RelPath>>,
    /// Those of them that also hold a change of the user's which it has not seen.
    unseen_edits: Mutex<BTreeSet<RelPath>>,
    /// How many lines the model has read again of a file that changed, and of which content.
    reread: Mutex<BTreeMap<RelPath, (ContentHash, usize)>>,
    /// An approved command that runs once this turn has landed.
    handoff: Mutex<Option<(Unconfined, Permit)>>,
}

/// A title for a turn or a conversation: the first line that says something.
pub(crate) fn summary(text: &str) -> String {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    escrow_text::ellipsize(line, SUMMARY_BYTES).into_owned()
}

impl OpenTurn {
    /// Starts a turn. Nothing is stored until the ledger's first commit, which takes `batch` too.
    pub(crate) fn begin(
        project: &OpenProject,
        session: Arc<Session>,
        channel: Channel,
        options: TurnOptions,
        about: &str,
        mut batch: Batch,
    ) -> Result<Self> {
        let turn =
            batch.create_turn(project.root(), session.id(), &summary(&session.redact(about)))?;
        Self::open(project, session, channel, options, turn, batch)
    }

    /// Takes up a held turn, with the cause that holds it.
    pub(crate) fn reopen(
        project: &OpenProject,
        session: Arc<Session>,
        channel: Channel,
        options: TurnOptions,
        turn: TurnId,
        batch: Batch,
    ) -> Result<Self> {
        let open_turn = Self::open(project, session, channel, options, turn, batch)?;
        // Read under the stage's lock: another process may have settled the turn meanwhile.
        if project.store().turn(turn)?.state != TurnStatus::Held {
            return Err(Error::Refused(format!(
                "turn {turn} has just been settled elsewhere. Nothing was changed"
            )));
        }
        let mut details: Details = project.store().turn_details(turn)?.unwrap_or_default();
        details
            .cause
            .get_or_insert_with(|| Cause::new(Reason::Aborted, "The turn did not finish."));
        *open_turn.details() = details;
        Ok(open_turn)
    }

    /// Work that only adds to the transcript, under the id of a turn that is over. It is never settled.
    pub(crate) fn beside(
        project: &OpenProject,
        session: Arc<Session>,
        channel: Channel,
        turn: TurnId,
    ) -> Result<Self> {
        Self::open(
            project,
            session,
            channel,
            TurnOptions { mode: Mode::Ask, ..TurnOptions::default() },
            turn,
            Batch::new(),
        )
    }

    fn open(
        project: &OpenProject,
        session: Arc<Session>,
        channel: Channel,
        options: TurnOptions,
        turn: TurnId,
        batch: Batch,
    ) -> Result<Self> {
        let stage = project.claim(turn)?;
        let recorder =
            Arc::new(TurnRecorder::new(project.clone(), Arc::clone(&session), turn, batch));
        let authority = Authority::new(
            project.clone(),
            Arc::clone(&session),
            Arc::clone(&recorder),
            channel.clone(),
            options.mode,
            options.flags,
        );
        let (project, review) = (project.clone(), options.review);
        Ok(Self {
            project,
            session,
            id: turn,
            stage,
            channel,
            recorder,
            authority,
            review,
            pages: Mutex::default(),
            installs: Mutex::default(),
            media: Mutex::default(),
            details: Mutex::default(),
            own_edits: Mutex::default(),
            unseen_edits: Mutex::default(),
            reread: Mutex::default(),
            handoff: Mutex::default(),
        })
    }

    /// Makes the turn wait for a person, for good. The first cause is the one that is kept.
    pub(crate) fn hold(&self, cause: Cause) -> Held {
        self.amend(|details| {
            details
                .cause
                .get_or_insert(Cause { message: self.session.redact(&cause.message), ..cause });
        });
        Held(())
    }

    /// Whether the turn will not land by itself, however it goes on.
    pub(crate) fn will_wait(&self) -> bool {
        self.review || self.channel.wants_review() || self.details().cause.is_some()
    }

    /// Adds an effect that is due at or after landing.
    pub(crate) fn queue(&self, pending: Pending) {
        self.amend(|details| {
            let replaces = |old: &Pending| {
                // The same statement twice is two changes.
                *old == pending && !matches!(pending, Pending::Sql(_))
                    || matches!((old, &pending), (Pending::Commit { .. }, Pending::Commit { .. }))
            };
            details.pending.retain(|old| !replaces(old));
            details.pending.push(pending);
        });
    }

    /// Notes that text from `source` is about to reach the model.
    pub(crate) fn taint(&self, source: TaintSource) {
        if !self.details().tainted {
            self.amend(|details| details.tainted = true);
        }
        if self.session.state().taint.contains(&source) {
            return;
        }
        let detail = source.to_string();
        let sources = self.session.update(|state| {
            state.taint.insert(source);
            state.taint.iter().map(ToString::to_string).collect()
        });
        self.recorder.audit(AuditRecord { detail, ..AuditRecord::new("taint", Actor::Escrow) });
        self.channel.emit(Event::Taint { sources });
    }

    /// Takes the model's own one-line summary as the conversation's title, the first time that it gives one.
    pub(crate) fn suggest_title(&self, title: &str) {
        let Some(id) = self.session.id() else { return };
        if !self.session.update(|state| std::mem::replace(&mut state.titled, true)) {
            let titled = self
                .recorder
                .write(|batch| batch.set_title(id, &summary(&self.session.redact(title))));
            titled.unwrap_or_else(|error| self.channel.warn(error.to_string()));
        }
    }

    pub(crate) fn is_tainted(&self) -> bool {
        let marked = self.details().tainted;
        marked || !self.session.state().taint.is_empty()
    }

    pub(crate) fn trust(&self) -> Trust {
        if self.is_tainted() { Trust::Tainted } else { Trust::Full }
    }

    /// What landing the turn now would change.
    pub(crate) fn changes(&self) -> escrow_stage::Result<escrow_stage::ChangeSet> {
        self.stage.preview(self.trust())
    }

    pub(crate) fn details(&self) -> MutexGuard<'_, Details> {
        locked(&self.details)
    }

    /// Changes the details, and has the ledger store them with the current step.
    pub(crate) fn amend(&self, change: impl FnOnce(&mut Details)) {
        let mut details = self.details();
        change(&mut details);
        if let Err(error) = self.recorder.write(|batch| batch.set_turn_details(self.id, &*details))
        {
            details.cause.get_or_insert(error.into());
        }
    }

    /// Has the ledger's next commit say that the turn is running, with the cause that holds it, if any.
    pub(crate) fn mark_running(&self) -> escrow_store::Result<()> {
        let reason = self.details().cause.as_ref().map(|cause| cause.reason.as_str());
        self.recorder.write(|batch| batch.set_turn_state(self.id, TurnStatus::Running, reason))
    }

    /// Teaches the redactor the values in the project's env files.
    pub(crate) fn learn_project_secrets(&self) {
        self.session.learn_secrets(self.stage.secret_values());
    }

    /// Stores the turn's new state, with everything else that the ledger has gathered.
    pub(crate) fn enter(&self, state: TurnStatus) -> escrow_store::Result<()> {
        let details = self.details().clone();
        self.recorder.write(|batch| {
            batch.set_turn_details(self.id, &details)?;
            batch.set_turn_state(
                self.id,
                state,
                details.cause.as_ref().map(|cause| cause.reason.as_str()),
            )
        })?;
        self.recorder.commit()
    }
}

impl Drop for OpenTurn {
    fn drop(&mut self) {
        self.project.release(self.id);
    }
}
