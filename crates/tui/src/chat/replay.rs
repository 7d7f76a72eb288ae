//! A stored conversation, printed as it looked when it was new.

use escrow_agent::{Entry, ToolCall, ToolKind, ToolResult};
use escrow_model::Message;

use super::Chat;

/// The arguments that say what a call works on, the most telling first.
const SUBJECTS: [&str; 8] =
    ["command", "pattern", "path", "from", "url", "question", "message", "sql"];

impl Chat {
    pub(crate) fn replay(&mut self, entry: Entry) {
        match entry {
            Entry::Prompt { text, .. } => self.prompt(&text),
            Entry::Response { message: Message::Assistant { text, calls, .. }, .. } => {
                self.text(&text);
                self.end_response();
                calls.into_iter().for_each(|call| self.call(shown(call)));
            }
            Entry::Withheld { why, text, .. } => {
                self.text(&text);
                self.end_response();
                self.warn(&format!("{why} That response was withheld."));
            }
            Entry::Results { results } => {
                for escrow_model::ToolResult { id, ok, text: output, .. } in results {
                    self.result(&ToolResult { id, ok, output, edits: Vec::new(), withheld: false });
                }
            }
            Entry::Summary { .. } => self.note("Earlier steps were summarised here."),
            _ => {}
        }
    }
}

fn shown(call: escrow_model::ToolCall) -> ToolCall {
    let escrow_model::ToolCall { id, name, arguments } = call;
    let subject = SUBJECTS.iter().find_map(|key| arguments.get(key)?.as_str());
    let subject = subject.unwrap_or_default().to_owned();
    let kind = if name == "shell" { ToolKind::Execute } else { ToolKind::Read };
    ToolCall { id, name, arguments, kind, subject, withheld: false }
}
