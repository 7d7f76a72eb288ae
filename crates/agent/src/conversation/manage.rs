//! Exporting, forking and deleting conversations.

use escrow_store::{Actor, Approver, AuditRecord, ConversationId, Turn, TurnFilter, TurnId};
use serde::Serialize;

use crate::engine::Engine;
use crate::error::Result;
use crate::event::Todo;
use crate::policy::Taint;
use crate::session::State;
use crate::transcript::Entry;
use crate::usage::Spent;

/// A whole conversation, as `escrow sessions export` prints it.
#[derive(Debug, Serialize)]
pub struct Export {
    /// The version of this format.
    pub version: u32,
    /// Its id, project, title and times.
    #[serde(flatten)]
    pub conversation: escrow_store::Conversation,
    /// The untrusted sources that it has read.
    pub taint: Taint,
    /// What it has cost.
    pub usage: Spent,
    /// The model's to-do list.
    pub todos: Vec<Todo>,
    /// Its turns, oldest first.
    pub turns: Vec<Turn>,
    /// Everything that was said, withheld responses included.
    pub transcript: Vec<escrow_store::Entry<Entry>>,
}

impl Engine {
    /// The conversation whose id starts with `name`.
    pub fn export(&self, name: &str) -> Result<Export> {
        let conversation = self.store().find_conversation(name)?;
        let State { taint, usage, todos, .. } =
            self.store().conversation_state(conversation.id)?.unwrap_or_default();
        let mut turns = self
            .store()
            .turns(TurnFilter { conversation: Some(conversation.id), ..TurnFilter::default() })?;
        turns.sort_by_key(|turn| turn.created);
        Ok(Export {
            version: 1,
            taint,
            usage,
            todos,
            turns,
            transcript: self.store().entries(conversation.id)?,
            conversation,
        })
    }

    /// Copies a conversation, whole or through one turn. The copy keeps the taint, but no approval and no held turn.
    pub fn fork(
        &self,
        source: ConversationId,
        through: Option<TurnId>,
    ) -> Result<escrow_store::Conversation> {
        let fork = self.store().fork_conversation(source, through)?;
        self.store().audit(AuditRecord {
            project: Some(fork.project.clone()),
            conversation: Some(fork.id),
            approver: Some(Approver::Person),
            detail: format!("from {source}"),
            ..AuditRecord::new("fork", Actor::User)
        })?;
        Ok(fork)
    }

    /// Erases a conversation, and what was kept to undo its turns. The project's files stay.
    pub fn delete(&self, id: ConversationId) -> Result<()> {
        let folder = self.store().conversation(id)?.project;
        // Opening the project first settles any turn of it that a crash left running.
        let project = self.open_project(&folder).ok();
        let deleted = self.store().delete_conversation(id)?;
        let turns: Vec<String> = deleted.turns.iter().map(ToString::to_string).collect();
        Ok(project.map_or(Ok(()), |project| project.files().forget(&turns))?)
    }
}
