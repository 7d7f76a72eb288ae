//! Gathers one turn's writes to the store, so that a step costs one sync.

use std::sync::{Arc, Mutex};

use escrow_store::{AuditRecord, Batch, Durability, Result, TurnId};

use crate::locked;
use crate::policy::TaintSource;
use crate::project::OpenProject;
use crate::session::Session;

/// Transcript entries, audit records and state that the next [`TurnRecorder::commit`] makes durable.
pub(crate) struct TurnRecorder {
    project: OpenProject,
    session: Arc<Session>,
    turn: TurnId,
    batch: Mutex<Batch>,
}

impl TurnRecorder {
    /// `batch` holds whatever starts the turn.
    pub(crate) fn new(
        project: OpenProject,
        session: Arc<Session>,
        turn: TurnId,
        batch: Batch,
    ) -> Self {
        Self { project, session, turn, batch: Mutex::new(batch) }
    }

    /// Adds `record`, with where it happened and under which taint.
    pub(crate) fn audit(&self, record: AuditRecord) {
        let record = AuditRecord {
            project: Some(self.project.root().to_owned()),
            conversation: self.session.id(),
            turn: Some(self.turn),
            taint: self.session.state().taint.iter().map(label).collect(),
            detail: self.session.redact(&record.detail),
            ..record
        };
        tracing::debug!(kind = record.kind, actor = %record.actor, turn = %self.turn);
        locked(&self.batch).audit(record);
    }

    pub(crate) fn write<T>(&self, add: impl FnOnce(&mut Batch) -> Result<T>) -> Result<T> {
        add(&mut locked(&self.batch))
    }

    /// Taint and approvals go in the same transaction as the entries that they came with.
    pub(crate) fn commit(&self) -> Result<()> {
        self.commit_against(Durability::PowerCut)
    }

    pub(crate) fn commit_against(&self, durability: Durability) -> Result<()> {
        let unsaved = self.session.take_unsaved();
        let mut batch = locked(&self.batch);
        if let Some((id, state)) = unsaved {
            batch.set_conversation_state(id, &state)?;
        }
        if batch.is_empty() {
            return Ok(());
        }
        self.project.store().commit_against(durability, &mut batch).map(drop)
    }
}

/// Labels outlive a deleted conversation, so they leave out which hosts it read.
fn label(source: &TaintSource) -> String {
    match source {
        TaintSource::Project => "project".into(),
        TaintSource::Web(_) => "web".into(),
        TaintSource::Mcp(server) => format!("mcp:{server}"),
        TaintSource::Logs => "logs".into(),
        TaintSource::Database => "database".into(),
        TaintSource::Conversation(id) => format!("conversation:{id}"),
    }
}
