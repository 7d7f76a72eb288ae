//! `session/load`: a stored conversation as updates.

use std::collections::HashMap;

use agent_client_protocol::v1::schema::{
    self as acp, ContentBlock, ContentChunk, ImageContent, SessionUpdate, ToolCallStatus,
    ToolCallUpdateFields,
};
use escrow_agent::{Conversation, Entry, FileEdit, OpenProject, Reason, ToolCall};
use escrow_model::{Message, Part};
use escrow_text::tags::{self, Parser};

use crate::failure::Result;
use crate::peer::Peer;
use crate::{calls, markdown, words};

pub(crate) fn replay(peer: &Peer, conversation: &Conversation) -> Result<()> {
    let state = conversation.state();
    let mut replay = Replay {
        peer,
        engine: conversation.engine(),
        project: conversation.project(),
        open: HashMap::new(),
    };
    for entry in conversation.transcript(usize::MAX)? {
        if entry.turn.is_none_or(|turn| !state.retracted.contains(&turn)) {
            replay.entry(entry.value);
        }
    }
    replay.fail_open_calls();
    if !state.todos.is_empty() {
        peer.plan(state.todos);
    }
    if let Some(details) = conversation.held()?.map(|record| record.details) {
        peer.say(&words::standing(&details, 0));
        // The editor's buffers cannot be read until the session is open.
        if details.cause.is_some_and(|cause| cause.reason == Reason::Conflict) {
            peer.say("`/status` says what is still in conflict, and the ways out.");
        }
    }
    Ok(())
}

struct Replay<'a> {
    peer: &'a Peer,
    engine: &'a escrow_agent::Engine,
    project: &'a OpenProject,
    /// The calls that have no result yet, by the model's id.
    open: HashMap<String, (acp::ToolCallId, acp::ToolKind, Option<FileEdit>)>,
}

impl Replay<'_> {
    fn entry(&mut self, entry: Entry) {
        match entry {
            Entry::Prompt { text, attachments } => self.prompt(text, attachments),
            Entry::Response { message: Message::Assistant { text, calls, .. }, .. } => {
                self.fail_open_calls();
                self.response(&text);
                calls.into_iter().for_each(|call| self.call(self.engine.describe_call(call)));
            }
            Entry::Withheld { why, text, .. } => {
                self.response(&text);
                self.peer.say(&format!("That response was withheld: {}", markdown::prose(&why)));
            }
            Entry::Results { results } => {
                for result in results {
                    let Some((id, kind, edit)) = self.open.remove(&result.id) else { continue };
                    let edits = edit.filter(|_| result.ok).into_iter().collect();
                    let mut fields = calls::ended(self.peer, kind, result.ok, &result.text, edits);
                    // The lines of an excerpt are not the lines of the file.
                    fields.locations = None;
                    self.peer.update_call(&id, fields);
                }
            }
            Entry::Media { items } => {
                items.iter().for_each(|it| crate::media::show(self.peer, self.project, it));
            }
            // The rest is between Escrow and the model.
            _ => {}
        }
    }

    /// Attached files are named in the text.
    fn prompt(&self, text: String, attachments: Vec<Part>) {
        let images = attachments.into_iter().filter_map(|part| match part {
            Part::Image(image) => {
                Some(ContentBlock::Image(ImageContent::new(image.data, image.mime)))
            }
            _ => None,
        });
        for block in (!text.is_empty()).then(|| text.into()).into_iter().chain(images) {
            self.peer.update(SessionUpdate::UserMessageChunk(ContentChunk::new(block)));
        }
    }

    /// An action tag shows as one line, as it did when it ran.
    fn response(&self, text: &str) {
        let parsed = Parser::parse(text);
        if parsed.actions.is_empty() {
            if !text.is_empty() {
                self.peer.text(text.to_owned());
            }
            return;
        }
        for event in parsed.events {
            match event {
                tags::Event::Text(text) => self.peer.text(text),
                tags::Event::Started { kind, target, .. } if !target.is_empty() => {
                    let title = format!("{kind} {}", markdown::code(&target));
                    let call = acp::ToolCall::new(calls::fresh_id(), title);
                    self.peer
                        .update(SessionUpdate::ToolCall(call.status(ToolCallStatus::Completed)));
                }
                _ => {}
            }
        }
    }

    fn call(&mut self, call: ToolCall) {
        let (id, edit) = (call.id.clone(), self.edit_of(&call));
        let call = calls::begun(self.peer, self.project, call);
        self.open.insert(id, (call.tool_call_id.clone(), call.kind, edit));
        self.peer.update(SessionUpdate::ToolCall(call));
    }

    /// The transcript has no earlier content, so the diff is of what the call's arguments hold.
    fn edit_of(&self, call: &ToolCall) -> Option<FileEdit> {
        let argument = |name| Some(call.arguments.get(name)?.as_str()?.to_owned());
        let after = match call.name.as_str() {
            "write_file" => argument("content"),
            "edit_file" => argument("new_string"),
            _ => None,
        }?;
        let path = self.project.path(argument("path")?).ok()?.to_string();
        Some(FileEdit { path, before: argument("old_string"), after: Some(after) })
    }

    fn fail_open_calls(&mut self) {
        for (_, (id, ..)) in self.open.drain() {
            self.peer.update_call(&id, ToolCallUpdateFields::new().status(ToolCallStatus::Failed));
        }
    }
}
