//! Tools over this project's earlier conversations. A tainted one passes its taint on.

use std::fmt::Write;

use escrow_store::{ConversationId, SearchQuery};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Failure, Output, Reach, Tool, object};
use crate::event::ToolKind;
use crate::policy::Source;
use crate::session::State;
use crate::transcript::Entry;
use crate::turn::Turn;
use crate::work::Work;

const PAGE_ENTRIES: usize = 60;
const ENTRY_BYTES: usize = 4000;

#[derive(Deserialize)]
pub(super) struct SearchConversations {
    query: String,
}

#[derive(Deserialize)]
pub(super) struct ReadConversation {
    id: String,
    offset: Option<u64>,
}

fn inherit_taint(work: &Work, id: ConversationId) -> Result<(), Failure> {
    let tainted = work
        .workspace
        .store()
        .conversation_state::<State>(id)?
        .is_some_and(|state| !state.taint.is_empty());
    if tainted && work.session.id() != Some(id) {
        work.taint(Source::Conversation(id.to_string()));
    }
    Ok(())
}

impl Tool for SearchConversations {
    const NAME: &'static str = "search_conversations";
    const KIND: ToolKind = ToolKind::Search;
    const REACH: Reach = Reach::Looks;
    const DESCRIPTION: &'static str = "Search this project's earlier conversations for words.";

    fn schema() -> Value {
        object(1, json!({"query": {"type": "string"}}))
    }

    fn is_offered(turn: &Turn) -> bool {
        turn.has_past
    }

    fn subject(&self) -> String {
        self.query.clone()
    }

    async fn run(self, call: Call<'_>) -> Result<Output, Failure> {
        let work = &call.turn.work;
        let query = SearchQuery {
            project: Some(work.workspace.root()),
            exclude: work.session.id(),
            ..SearchQuery::new(&self.query)
        };
        let hits = work.workspace.store().search(query)?;
        let mut text = String::new();
        for hit in &hits {
            inherit_taint(work, hit.conversation.id)?;
            let _ = writeln!(
                text,
                "id {} offset {} ({}, {}): {}",
                hit.conversation.id, hit.seq, hit.conversation.title, hit.time, hit.snippet
            );
        }
        match hits.len() {
            0 => text.push_str("No matches."),
            count if count == query.limit => {
                text.push_str("[These are the latest matches. Add words to narrow it.]")
            }
            _ => {}
        }
        Ok(Output::text(text))
    }
}

impl Tool for ReadConversation {
    const NAME: &'static str = "read_conversation";
    const KIND: ToolKind = ToolKind::Read;
    const REACH: Reach = Reach::Looks;
    const DESCRIPTION: &'static str = "Read an earlier conversation of this project.";

    fn schema() -> Value {
        object(1, json!({"id": {"type": "string"}, "offset": {"type": "integer"}}))
    }

    fn is_offered(turn: &Turn) -> bool {
        turn.has_past
    }

    fn subject(&self) -> String {
        self.id.clone()
    }

    async fn run(self, call: Call<'_>) -> Result<Output, Failure> {
        let work = &call.turn.work;
        let found = work
            .workspace
            .store()
            .find_conversation(&self.id)
            .ok()
            .filter(|found| found.project == work.workspace.root());
        let found =
            found.ok_or_else(|| Failure("This project has no such conversation.".into()))?;
        let entries = work.workspace.store().entries_from::<Entry>(
            found.id,
            self.offset.unwrap_or(0),
            PAGE_ENTRIES + 1,
        )?;
        inherit_taint(work, found.id)?;
        let mut text = String::new();
        for (index, entry) in entries.iter().enumerate() {
            if index == PAGE_ENTRIES
                || (index > 0 && text.len() + ENTRY_BYTES > call.turn.result_bytes())
            {
                let _ = write!(text, "[Go on with offset {}.]", entry.seq);
                break;
            }
            let _ =
                writeln!(text, "{}", escrow_text::ellipsize(&entry.value.to_string(), ENTRY_BYTES));
        }
        Ok(Output::text(if text.is_empty() { "There is nothing more.".into() } else { text }))
    }
}
