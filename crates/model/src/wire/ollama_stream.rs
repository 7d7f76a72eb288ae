//! Reads the JSON lines of Ollama's own chat API.

use super::Reader;
use crate::draft::{Draft, Progress};
use crate::failure::ResponseOrigin;
use crate::fault::Fault;
use crate::json::{self, Object, Read};
use crate::message::{Fields, Slot};

#[derive(Default)]
pub(super) struct OllamaReader {
    /// Message fields to send back.
    echo: Fields,
}

impl Reader for OllamaReader {
    fn read(
        &mut self,
        event: &Object,
        draft: &mut Draft,
        _: &ResponseOrigin,
        progress: Progress,
    ) -> Read<()> {
        // The finish value beside unreadable content still says how the stream ended.
        let content = event
            .object("message")
            .and_then(|message| self.read_message(&message, draft, progress));
        if event.is_true("done") {
            let usage = &mut draft.usage;
            usage.input_tokens =
                usage.input_tokens.max(event.count("prompt_eval_count").unwrap_or(0));
            usage.output_tokens = usage.output_tokens.max(event.count("eval_count").unwrap_or(0));
            match &*event.text("done_reason")? {
                "stop" => draft.finished = true,
                "length" => draft.fail(Fault::length()),
                "" => draft.fail(Fault::no_finish()),
                other => draft.fail(Fault::unknown_finish(other)),
            }
        }
        content
    }

    fn close(self: Box<Self>, draft: &mut Draft) {
        if !self.echo.is_empty() {
            draft.slots.push(Slot::Opaque { value: self.echo.into() });
        }
    }
}

impl OllamaReader {
    fn read_message(
        &mut self,
        message: &Object,
        draft: &mut Draft,
        progress: Progress,
    ) -> Read<()> {
        let thinking = message.text("thinking")?;
        if !thinking.is_empty() {
            json::append(&mut self.echo, "thinking", &thinking);
            draft.push_reasoning(&thinking, progress);
        }
        draft.push_text(&message.text("content")?, progress);
        // Each call comes whole.
        for call in message.objects("tool_calls")? {
            let function = call.object("function")?;
            let position = draft.start_call(&call.text("id")?);
            draft.name_call(position, &function.text("name")?, progress);
            draft.push_arguments(position, &function.text_or_json("arguments")?);
        }
        Ok(())
    }
}
