//! Finding turns. The stage is the truth about what landed; the store is put right wherever a crash left it behind.

use escrow_stage::StageState;
use escrow_store::{Actor, AuditRecord, ConversationId, Turn, TurnFilter, TurnId, TurnStatus};
use serde::Serialize;

use super::OpenProject;
use crate::error::{Error, Result};
use crate::event::SetAside;
use crate::locked;
use crate::open_turn::listed;
use crate::outcome::{Cause, Details, Reason};

/// A past or waiting turn.
#[derive(Clone, Debug, Serialize)]
pub struct TurnRecord {
    /// Its id, state and times.
    #[serde(flatten)]
    pub turn: Turn,
    /// Its changes, and why it waits.
    #[serde(flatten)]
    pub details: Details,
}

impl OpenProject {
    /// Up to `limit` of the project's turns, the one that changed last coming first.
    pub fn turns(&self, state: Option<TurnStatus>, limit: usize) -> Result<Vec<TurnRecord>> {
        self.recover()?;
        self.records(TurnFilter {
            project: Some(self.root()),
            state,
            limit: Some(limit),
            ..TurnFilter::default()
        })
    }

    /// The turn among the last `limit` to land that changed `path` last. It starts no recovery, so a landing may ask.
    pub fn last_to_change(&self, path: &str, limit: usize) -> Result<Option<TurnRecord>> {
        let (project, state) = (Some(self.root()), Some(TurnStatus::Applied));
        let filter = TurnFilter { project, state, limit: Some(limit), conversation: None };
        for turn in self.store().turns(filter)? {
            let record = self.record(turn)?;
            if record.details.changes.iter().any(|change| change.path == path) {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    /// The turn whose id starts with `name`, or else the latest one in `state`.
    pub fn find_turn(&self, name: Option<&str>, state: TurnStatus) -> Result<TurnRecord> {
        let Some(name) = name else {
            let nothing = || {
                Error::Refused(format!(
                    "this project has no {state} turn; `escrow log` lists its turns"
                ))
            };
            let latest = self.turns(Some(state), 1)?.pop();
            if state == TurnStatus::Applied {
                self.refuse_to_skip_a_part(latest.as_ref())?;
            }
            // A redo after an undo of some files means those files.
            if state == TurnStatus::Undone
                && let Some(applied) = self.turns(Some(TurnStatus::Applied), 1)?.pop()
                && latest.as_ref().is_none_or(|undone| undone.turn.changed <= applied.turn.changed)
                && self.is_undone_in_part(applied.turn.id)
            {
                return Ok(applied);
            }
            return latest.ok_or_else(nothing);
        };
        self.turn(self.store().find_turn(name)?.id)
    }

    /// Whoever has just applied a part of a held turn means that part, and not the whole turn before it.
    fn refuse_to_skip_a_part(&self, applied: Option<&TurnRecord>) -> Result<()> {
        for TurnRecord { turn, .. } in self.turns(Some(TurnStatus::Held), usize::MAX >> 1)? {
            if applied.is_none_or(|applied| applied.turn.changed <= turn.changed)
                && !self.files().landed_changes(&turn.id.to_string())?.is_empty()
            {
                return Err(Error::Refused(format!(
                    "what landed last is a part of turn {}, which is still held. Nothing was changed; apply or discard the rest first, or name another turn",
                    turn.id
                )));
            }
        }
        Ok(())
    }

    /// One of the project's turns.
    pub fn turn(&self, id: TurnId) -> Result<TurnRecord> {
        let turn = self.store().turn(id)?;
        if turn.project != self.root() {
            let project = turn.project.display();
            return Err(Error::Usage(format!(
                "turn {id} belongs to another project; add -C {project}"
            )));
        }
        self.record(self.reconcile(turn)?)
    }

    /// The turn that a conversation's next prompt joins. The caller holds the conversation's lock,
    /// so a turn of it that the store calls running has died.
    pub(crate) fn held_in(&self, conversation: ConversationId) -> Result<Option<TurnRecord>> {
        let of = |state| TurnFilter {
            conversation: Some(conversation),
            state: Some(state),
            ..TurnFilter::default()
        };
        for dead in self.store().turns(of(TurnStatus::Running))? {
            self.put_right(dead)?;
        }
        Ok(self.records(of(TurnStatus::Held))?.pop())
    }

    pub(crate) fn recover(&self) -> Result<()> {
        if let Some(recovery) = self.files().recover()? {
            locked(&self.0.notices).push(recovery.to_string());
            let record = AuditRecord {
                project: Some(self.root().to_owned()),
                ..AuditRecord::new("recovery", Actor::Escrow)
            };
            self.store().audit(AuditRecord {
                turn: recovery.turn.parse().ok(),
                detail: recovery.to_string(),
                ..record
            })?;
            if let Ok(turn) = self.store().find_turn(&recovery.turn) {
                self.reconcile(turn)?;
            }
        }
        // A crash after the stage's last step leaves no journal, only a store that is behind on its latest turn.
        for (state, limit) in [
            (TurnStatus::Running, None),
            (TurnStatus::Held, Some(1)),
            (TurnStatus::Applied, Some(1)),
            (TurnStatus::Undone, Some(1)),
        ] {
            for turn in self.store().turns(TurnFilter {
                project: Some(self.root()),
                state: Some(state),
                limit,
                conversation: None,
            })? {
                self.reconcile(turn)?;
            }
        }
        Ok(())
    }

    /// Settles each turn that a crash caught between its SQL and its files.
    pub(super) fn recover_sql(&self) -> Result<()> {
        let held = self.records(TurnFilter {
            project: Some(self.root()),
            state: Some(TurnStatus::Held),
            ..TurnFilter::default()
        })?;
        for TurnRecord { turn, .. } in held.iter().filter(|it| it.details.committing.is_some()) {
            if self.files().is_in_use(&turn.id.to_string()) {
                continue;
            }
            let project = self.clone();
            let channel = crate::Channel::unattended(move |event| {
                if let crate::Event::Warning { message } = event {
                    locked(&project.0.notices).push(message);
                }
            });
            // Opening a project is not async, and its caller may be inside a runtime.
            let recover = || {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
                let runtime = runtime.map_err(|error| Error::Refused(error.to_string()))?;
                runtime.block_on(self.reopen(turn.id, "recovered", &channel)?.recover_sql())
            };
            if let Ok(Err(error)) = std::thread::scope(|scope| scope.spawn(recover).join()) {
                channel.warn(format!("Turn {} was interrupted as it landed: {error}.", turn.id));
            }
        }
        Ok(())
    }

    fn records(&self, filter: TurnFilter<'_>) -> Result<Vec<TurnRecord>> {
        let mut records = Vec::new();
        for turn in self.store().turns(filter)? {
            let turn = self.reconcile(turn)?;
            if filter.state.is_none_or(|state| state == turn.state) {
                records.push(self.record(turn)?);
            }
        }
        Ok(records)
    }

    fn record(&self, turn: Turn) -> Result<TurnRecord> {
        Ok(TurnRecord { details: self.store().turn_details(turn.id)?.unwrap_or_default(), turn })
    }

    fn reconcile(&self, turn: Turn) -> Result<Turn> {
        let talking = turn.state == TurnStatus::Running
            && turn.conversation.map_or(Ok(false), |id| self.store().is_running(id))?;
        if talking || self.files().is_in_use(&turn.id.to_string()) {
            Ok(turn)
        } else {
            self.put_right(turn)
        }
    }

    fn put_right(&self, turn: Turn) -> Result<Turn> {
        let name = turn.id.to_string();
        let mut on_disk = self.files().state_of(&name)?;
        // What it only built on is no reason to hold it. If that cannot go back now, it goes with a discard.
        if (turn.state, on_disk) == (TurnStatus::Running, StageState::Staged)
            && self.files().stage(&name).and_then(|stage| stage.return_set_aside()).is_ok()
        {
            on_disk = self.files().state_of(&name)?;
        }
        let state = match (turn.state, on_disk) {
            // What it had set aside has landed since.
            (TurnStatus::Unchanged | TurnStatus::Failed, StageState::Landed)
                if !self.files().landed_changes(&name)?.is_empty() =>
            {
                TurnStatus::Applied
            }
            (TurnStatus::Running, StageState::Staged) => TurnStatus::Held,
            (TurnStatus::Running, StageState::None) => TurnStatus::Failed,
            (TurnStatus::Running | TurnStatus::Held | TurnStatus::Undone, StageState::Landed) => {
                TurnStatus::Applied
            }
            (TurnStatus::Running | TurnStatus::Applied, StageState::Undone) => TurnStatus::Undone,
            _ => return Ok(turn),
        };
        let mut details: Details = self.store().turn_details(turn.id)?.unwrap_or_default();
        let mut state = state;
        if matches!(state, TurnStatus::Held | TurnStatus::Failed) {
            details.cause.get_or_insert_with(|| {
                Cause::new(Reason::Aborted, "Escrow was stopped before the turn had finished.")
            });
            // A full disk must not keep the turn from being listed and discarded.
            match self.files().stage(&name)?.preview(details.trust()) {
                Ok(changes) => {
                    details.changes = listed(&changes);
                    details.set_aside = SetAside::list(changes.set_aside());
                }
                Err(error) if error.is_disk_full() => {}
                Err(error) => return Err(error.into()),
            }
            let waits = !details.pending.is_empty() || details.committing.is_some();
            state = if state == TurnStatus::Held || waits {
                TurnStatus::Held
            } else {
                TurnStatus::Failed
            };
        } else {
            (details.cause, details.committing) = (None, None);
            details.changes = listed(&self.files().landed_changes(&name)?);
            let own = self.set_aside()?.into_iter().find(|it| it.turn == turn.id);
            details.set_aside = own.map_or(Vec::new(), |it| it.set_aside);
        }
        let mut media = Vec::new();
        if state == TurnStatus::Applied {
            media = std::mem::take(&mut details.media);
        }
        let saved = self.store().save(|batch| {
            batch.expect_turn_state(turn.id, turn.state);
            batch.set_turn_state(
                turn.id,
                state,
                details.cause.as_ref().map(|cause| cause.reason.as_str()),
            )?;
            batch.set_turn_details(turn.id, &details)?;
            batch.audit(AuditRecord {
                project: Some(self.root().to_owned()),
                conversation: turn.conversation,
                turn: Some(turn.id),
                detail: format!("the turn was found {state}"),
                ..AuditRecord::new("recovery", Actor::Escrow)
            });
            Ok(())
        });
        if saved.is_ok() {
            self.record_media(
                turn.id,
                &mut media,
                &details.changes,
                &crate::Channel::unattended(drop),
            );
        }
        match saved {
            // Another process got there first.
            Ok(()) | Err(escrow_store::Error::WrongState { .. }) => {
                Ok(self.store().turn(turn.id)?)
            }
            Err(error) => Err(error.into()),
        }
    }
}
