//! Tools over this project's earlier conversations. A tainted one passes its taint on.

use std::fmt::Write;

use escrow_store::{ConversationId, SearchQuery};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Failure, Output, Reach, Tool, object};
use crate::event::ToolKind;
use crate::open_turn::OpenTurn;
use crate::policy::TaintSource;
use crate::session::State;
use crate::transcript::Entry;
use crate::turn::Turn;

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

fn inherit_taint(open_turn: &OpenTurn, id: ConversationId) -> Result<(), Failure> {
    let tainted = open_turn
        .project
        .store()
        .conversation_state::<State>(id)?
        .is_some_and(|state| !state.taint.is_empty());
    if tainted && open_turn.session.id() != Some(id) {
        open_turn.taint(TaintSource::Conversation(id.to_string()));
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
        let open_turn = &call.turn.open_turn;
        let query = SearchQuery {
            project: Some(open_turn.project.root()),
            exclude: open_turn.session.id(),
            ..SearchQuery::new(&self.query)
        };
        let hits = open_turn.project.store().search(query)?;
        let mut text = String::new();
        for hit in &hits {
            inherit_taint(open_turn, hit.conversation.id)?;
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
        let open_turn = &call.turn.open_turn;
        let found = open_turn
            .project
            .store()
            .find_conversation(&self.id)
            .ok()
            .filter(|found| found.project == open_turn.project.root());
        let found =
            found.ok_or_else(|| Failure("This project has no such conversation.".into()))?;
        let entries = open_turn.project.store().entries_from::<Entry>(
            found.id,
            self.offset.unwrap_or(0),
            PAGE_ENTRIES + 1,
        )?;
        inherit_taint(open_turn, found.id)?;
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
