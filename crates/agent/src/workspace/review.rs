//! A person's say over turns: look, apply, discard, undo and redo.

use escrow_stage::{ChangeSet, Delivery, Digest, Landed, Selection};
use escrow_store::{Actor, Approver, AuditRecord, TurnId, TurnState};
use serde::Serialize;

use super::{TurnRecord, Workspace};
use crate::Task;
use crate::editor::Courier;
use crate::error::{Error, Result};
use crate::event::Changed;
use crate::git::Direction;
use crate::link::Link;
use crate::locked;
use crate::outcome::Pending;
use crate::session::Session;
use crate::work::{Terms, Work};

/// A turn and its changes, staged or landed.
pub struct Review {
    /// The turn.
    pub record: TurnRecord,
    /// Its changes, with secrets masked.
    pub changes: ChangeSet,
}

/// What to apply of a held turn.
#[derive(Clone, Debug)]
pub struct Apply {
    /// All of it, some files or some hunks. The rest stays held.
    pub selection: Selection,
    /// The digest of the changes that the person looked at. If they differ by now, nothing lands.
    pub reviewed: Option<Digest>,
    /// Also run the unconfined commands that wait with the turn. No other approval covers them.
    pub run_unconfined: bool,
}

impl Default for Apply {
    fn default() -> Self {
        Self { selection: Selection::All, reviewed: None, run_unconfined: false }
    }
}

/// What an apply, undo or redo did to the project.
#[derive(Clone, Debug, Serialize)]
pub struct Applied {
    /// The turn.
    pub turn: TurnId,
    /// Where it stands now.
    pub state: TurnState,
    /// The paths that changed.
    pub changes: Vec<Changed>,
    /// Commands that waited with the turn and were not run.
    pub not_run: Vec<Pending>,
    /// The git commit that holds these changes, if one was made.
    pub commit: Option<String>,
}

impl Workspace {
    /// What a running or held turn would change, or what a landed one did.
    pub fn review(&self, turn: TurnId) -> Result<Review> {
        let record = self.turn(turn)?;
        let running = locked(&self.0.running).get(&turn).cloned();
        let changes = match (running, record.turn.state) {
            (Some(stage), _) => stage.changes()?,
            (None, TurnState::Applied | TurnState::Undone) => {
                self.project().landed_changes(&turn.to_string())?
            }
            (None, _) => self.project().stage(&turn.to_string())?.changes()?,
        };
        Ok(Review { record, changes })
    }

    /// Lands a held turn. This is the person's approval, so it asks nothing.
    #[inline(never)]
    pub fn apply<'a>(
        &'a self,
        turn: TurnId,
        apply: Apply,
        link: &'a Link,
    ) -> Task<'a, Result<Applied>> {
        Box::pin(async move { self.reopen(turn, "applied", link)?.apply(apply).await })
    }

    /// Drops what is staged of a held turn.
    pub fn discard(&self, turn: TurnId, link: &Link) -> Result<()> {
        self.reopen(turn, "discarded", link)?.discard()
    }

    /// Reverts a landed turn, merging around later edits.
    #[inline(never)]
    pub fn undo<'a>(&'a self, turn: TurnId, link: &'a Link) -> Task<'a, Result<Applied>> {
        Box::pin(async move {
            let record = self.expect(turn, TurnState::Applied, "undone")?;
            let landed = match Courier::of(self, link) {
                Some(courier) => {
                    let delivery = self.project().begin_undo_delivery(&turn.to_string())?;
                    self.deliver(courier, delivery, &record, "undo").await?
                }
                None => self.project().undo(&turn.to_string())?,
            };
            self.reversed(&record, "undo", TurnState::Undone, &landed, link).await
        })
    }

    /// Lands an undone turn again.
    #[inline(never)]
    pub fn redo<'a>(&'a self, turn: TurnId, link: &'a Link) -> Task<'a, Result<Applied>> {
        Box::pin(async move {
            let record = if self.is_undone_in_part(turn) {
                self.turn(turn)?
            } else {
                self.expect(turn, TurnState::Undone, "redone")?
            };
            let landed = match Courier::of(self, link) {
                Some(courier) => {
                    let delivery = self.project().begin_redo_delivery(&turn.to_string())?;
                    self.deliver(courier, delivery, &record, "redo").await?
                }
                None => self.project().redo(&turn.to_string())?,
            };
            self.reversed(&record, "redo", TurnState::Applied, &landed, link).await
        })
    }

    /// Whether an editor stopped an undo or a redo of this turn part-way. Either can then be run again.
    pub fn is_undone_in_part(&self, turn: TurnId) -> bool {
        self.turn(turn).is_ok_and(|record| record.turn.state == TurnState::Applied)
            && self.project().begin_redo_delivery(&turn.to_string()).is_ok()
    }

    /// If the editor stops part-way, the part that it took goes on the record.
    async fn deliver(
        &self,
        courier: Courier<'_>,
        delivery: Delivery,
        record: &TurnRecord,
        kind: &str,
    ) -> Result<Landed> {
        courier.deliver(delivery).await.or_else(|stopped| {
            let lines: Vec<_> =
                stopped.sent.iter().map(|path| format!("delivered {path}")).collect();
            if !lines.is_empty() {
                self.store().audit(self.by_person(record, kind, lines.join("\n")))?;
            }
            Err(stopped.error)
        })
    }

    fn by_person(&self, record: &TurnRecord, kind: &str, detail: String) -> AuditRecord {
        AuditRecord {
            project: Some(self.root().to_owned()),
            conversation: record.turn.conversation,
            turn: Some(record.turn.id),
            approver: Some(Approver::Person),
            detail,
            ..AuditRecord::new(kind, Actor::User)
        }
    }

    fn expect(&self, turn: TurnId, state: TurnState, done: &str) -> Result<TurnRecord> {
        let record = self.turn(turn)?;
        if record.turn.state != state {
            let found = record.turn.state;
            return Err(Error::Refused(format!(
                "turn {turn} is {found}, and only one that is {state} can be {done}. Nothing was changed"
            )));
        }
        Ok(record)
    }

    fn reopen(&self, turn: TurnId, done: &str, link: &Link) -> Result<Work> {
        let record = self.expect(turn, TurnState::Held, done)?;
        let session = Session::new(self, record.turn.conversation)?;
        session.reload(self)?;
        Work::reopen(
            self,
            session,
            link.clone(),
            Terms::default(),
            turn,
            escrow_store::Batch::new(),
        )
    }

    async fn reversed(
        &self,
        record: &TurnRecord,
        kind: &str,
        state: TurnState,
        landed: &Landed,
        link: &Link,
    ) -> Result<Applied> {
        let turn = record.turn.id;
        let changes = crate::work::report(landed, link);
        self.store().save(|batch| {
            batch.audit(self.by_person(record, kind, crate::work::describe(&changes)));
            batch.set_turn_state(turn, state, None)
        })?;
        let direction =
            if state == TurnState::Undone { Direction::Backward } else { Direction::Forward };
        let commit = self.commit_reversal(record, direction, link);
        self.announce(turn, &changes).await;
        Ok(Applied { turn, state, changes, not_run: Vec::new(), commit })
    }
}
