//! A person's say over turns: look, apply and discard.

use escrow_stage::{ChangeSet, Digest, Selection};
use escrow_store::{TurnId, TurnState};
use serde::Serialize;

use super::{TurnRecord, Workspace};
use crate::Task;
use crate::error::{Error, Result};
use crate::event::Changed;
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

    pub(super) fn expect(&self, turn: TurnId, state: TurnState, done: &str) -> Result<TurnRecord> {
        let record = self.turn(turn)?;
        if record.turn.state != state {
            let found = record.turn.state;
            return Err(Error::Refused(format!(
                "turn {turn} is {found}, and only one that is {state} can be {done}. Nothing was changed"
            )));
        }
        Ok(record)
    }

    pub(super) fn reopen(&self, turn: TurnId, done: &str, link: &Link) -> Result<Work> {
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
}
