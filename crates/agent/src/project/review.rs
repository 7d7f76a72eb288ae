//! A person's say over turns: look, apply and discard.

use escrow_stage::{ChangeSet, Conflicts, Digest, Keep, Selection, Stage};
use escrow_store::{TurnId, TurnStatus};
use serde::Serialize;

use super::{OpenProject, TurnRecord};
use crate::Task;
use crate::channel::Channel;
use crate::error::{Error, Result};
use crate::event::{Changed, SetAside};
use crate::locked;
use crate::open_turn::{OpenTurn, TurnOptions, buffers};
use crate::outcome::Pending;
use crate::policy::is_protected;
use crate::session::Session;

/// A turn and its changes, staged or landed.
pub struct Review {
    /// The turn.
    pub record: TurnRecord,
    /// Its changes, with secrets masked.
    pub changes: ChangeSet,
    /// What it has set aside and not landed since; for a held turn, what it will set aside.
    pub set_aside: Vec<SetAside>,
}

impl Review {
    /// Covers its changes and everything that waits with them. This is what [`Apply::reviewed`] takes.
    pub fn digest(&self) -> Digest {
        self.record.details.digest(self.changes.digest())
    }
}

/// What to apply of a held turn.
#[derive(Clone, Debug)]
pub struct Apply {
    /// All of it, some files or some hunks. The rest stays held.
    pub selection: Selection,
    /// The [`Review::digest`] of what the person looked at. If that differs by now, nothing lands.
    pub reviewed: Option<Digest>,
    /// Also run the unconfined commands that wait with the turn. No other approval covers them.
    pub run_unconfined: bool,
    /// How to settle its conflicts with the user's edits. Without it, a conflict changes nothing.
    pub keep: Option<Keep>,
}

impl Default for Apply {
    fn default() -> Self {
        Self { selection: Selection::All, reviewed: None, run_unconfined: false, keep: None }
    }
}

/// What an apply, undo or redo did to the project.
#[derive(Clone, Debug, Serialize)]
pub struct Applied {
    /// The turn.
    pub turn: TurnId,
    /// Where it stands now.
    pub state: TurnStatus,
    /// The paths that changed.
    pub changes: Vec<Changed>,
    /// Commands that waited with the turn and were not run.
    pub not_run: Vec<Pending>,
    /// The git commit that holds these changes, if one was made.
    pub commit: Option<String>,
    /// What was set aside instead of landing, or still is.
    pub set_aside: Vec<SetAside>,
    /// The set-aside caches that landed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub caches: Vec<String>,
}

impl Applied {
    pub(crate) fn new(turn: TurnId, state: TurnStatus, changes: Vec<Changed>) -> Self {
        let (not_run, commit, set_aside, caches) = Default::default();
        Self { turn, state, changes, not_run, commit, set_aside, caches }
    }
}

impl OpenProject {
    /// What a running or held turn would change, or what a landed one did.
    pub fn review(&self, turn: TurnId) -> Result<Review> {
        let record = self.turn(turn)?;
        let is_running = locked(&self.0.running).contains_key(&turn);
        if !is_running && !matches!(record.turn.state, TurnStatus::Held | TurnStatus::Running) {
            let changes = self.files().landed_changes(&turn.to_string())?;
            let own = self.set_aside()?.into_iter().find(|it| it.turn == turn);
            return Ok(Review {
                record,
                changes,
                set_aside: own.map_or(Vec::new(), |it| it.set_aside),
            });
        }
        let mut changes = self.stage_of(turn)?.preview(record.details.trust())?;
        // What needs a person's approval is shown to them, though git ignores it.
        changes.show_in_full(|change| {
            change.leaves_project
                || is_protected(&change.path.to_string())
                || self.files().is_env_file(&change.path)
        });
        Ok(Review { set_aside: SetAside::list(changes.set_aside()), record, changes })
    }

    /// Where a held turn and the user's own edits disagree, unsaved ones too if `channel` has an editor.
    /// Any other turn has no conflicts.
    #[inline(never)]
    pub fn conflicts<'a>(
        &'a self,
        turn: TurnId,
        channel: &'a Channel,
    ) -> Task<'a, Result<Conflicts>> {
        Box::pin(async move {
            let record = self.turn(turn)?;
            if record.turn.state != TurnStatus::Held {
                return Ok(Conflicts::default());
            }
            let stage = self.stage_of(turn)?;
            Ok(stage.conflicts(record.details.trust(), &buffers(&stage, channel).await?)?)
        })
    }

    fn stage_of(&self, turn: TurnId) -> Result<Stage> {
        let running = locked(&self.0.running).get(&turn).cloned();
        Ok(running.map_or_else(|| self.files().stage(&turn.to_string()), Ok)?)
    }

    /// Lands a held turn. This is the person's approval, so it asks nothing.
    #[inline(never)]
    pub fn apply<'a>(
        &'a self,
        turn: TurnId,
        apply: Apply,
        channel: &'a Channel,
    ) -> Task<'a, Result<Applied>> {
        Box::pin(async move { self.reopen(turn, "applied", channel)?.apply(apply).await })
    }

    /// Drops what is staged of a held turn.
    pub fn discard(&self, turn: TurnId, channel: &Channel) -> Result<()> {
        self.reopen(turn, "discarded", channel)?.discard()
    }

    pub(super) fn expect(&self, turn: TurnId, state: TurnStatus, done: &str) -> Result<TurnRecord> {
        let record = self.turn(turn)?;
        if record.turn.state != state {
            let found = record.turn.state;
            return Err(Error::Refused(format!(
                "turn {turn} is {found}, and only one that is {state} can be {done}. Nothing was changed"
            )));
        }
        Ok(record)
    }

    pub(super) fn reopen(&self, turn: TurnId, done: &str, channel: &Channel) -> Result<OpenTurn> {
        let record = self.expect(turn, TurnStatus::Held, done)?;
        let session = Session::new(self, record.turn.conversation)?;
        session.reload(self)?;
        OpenTurn::reopen(
            self,
            session,
            channel.clone(),
            TurnOptions::default(),
            turn,
            escrow_store::Batch::new(),
        )
    }
}
