//! Reads an Anthropic Messages stream.

use std::collections::HashMap;

use super::Reader;
use crate::draft::{Draft, Progress};
use crate::failure::ResponseOrigin;
use crate::fault::Fault;
use crate::json::{self, Object, Read, Unreadable};
use crate::message::{Fields, Slot};

#[derive(Default)]
pub(super) struct AnthropicReader {
    started: bool,
    /// A normal stop reason has come, and no content since.
    has_reason: bool,
    blocks: Vec<Block>,
    /// The position of each open block, by its `index`.
    open: HashMap<u64, usize>,
    /// Input that touched no cache.
    fresh_tokens: u64,
}

enum Block {
    Text {
        bytes: usize,
    },
    /// `opening` is the input that the block began with, which counts if no fragments follow.
    Call {
        position: usize,
        opening: String,
    },
    /// Thinking, or the work of one of the server's own tools.
    Opaque {
        fields: Fields,
        input: String,
    },
}

impl Reader for AnthropicReader {
    fn read(
        &mut self,
        event: &Object,
        draft: &mut Draft,
        _: &ResponseOrigin,
        progress: Progress,
    ) -> Read<()> {
        let index = || event.count("index").ok_or(Unreadable);
        match &*event.text("type")? {
            "message_start" => {
                if std::mem::replace(&mut self.started, true) {
                    draft.flaw("it began twice");
                }
                self.read_usage(&event.object("message")?.object("usage")?, draft)?;
            }
            "content_block_start" => {
                self.start_block(index()?, &event.object("content_block")?, draft, progress)?
            }
            "content_block_delta" => {
                self.extend_block(index()?, &event.object("delta")?, draft, progress)?
            }
            "content_block_stop" => self.stop_block(index()?, draft)?,
            "message_delta" => {
                self.read_usage(&event.object("usage")?, draft)?;
                self.read_reason(&event.object("delta")?.text_or_json("stop_reason")?, draft);
            }
            "message_stop" if self.has_reason => draft.finished = true,
            "message_stop" => draft.fail(Fault::no_finish()),
            _ => {}
        }
        Ok(())
    }

    fn close(self: Box<Self>, draft: &mut Draft) {
        if !self.started || !self.open.is_empty() {
            draft.flaw("its start or the end of a block is missing");
        }
        draft.slots.extend(self.blocks.into_iter().map(|block| match block {
            Block::Text { bytes } => Slot::Text { bytes, fields: Fields::new() },
            Block::Call { .. } => Slot::Call { fields: Fields::new() },
            Block::Opaque { fields, .. } => Slot::Opaque { value: fields.into() },
        }));
    }
}

impl AnthropicReader {
    fn start_block(
        &mut self,
        index: u64,
        block: &Object,
        draft: &mut Draft,
        progress: Progress,
    ) -> Read<()> {
        self.has_reason = false;
        draft.content(block.size());
        let block = match &*block.text("type")? {
            "text" => {
                let text = block.text("text")?;
                draft.push_text(&text, progress);
                Block::Text { bytes: text.len() }
            }
            "tool_use" => {
                let position = draft.start_call(&block.text("id")?);
                draft.name_call(position, &block.text("name")?, progress);
                Block::Call { position, opening: block.raw("input").unwrap_or_default().into() }
            }
            kind => {
                // One model declined and another took over, so what came before it is unfinished.
                if kind == "fallback" {
                    draft.fail(Fault::refused());
                }
                Block::Opaque { fields: block.to_map()?, input: String::new() }
            }
        };
        if self.open.insert(index, self.blocks.len()).is_some() {
            draft.flaw("a block began twice");
        }
        self.blocks.push(block);
        draft.items(self.blocks.len());
        Ok(())
    }

    fn extend_block(
        &mut self,
        index: u64,
        delta: &Object,
        draft: &mut Draft,
        progress: Progress,
    ) -> Read<()> {
        self.has_reason = false;
        let block =
            self.open.get(&index).and_then(|at| self.blocks.get_mut(*at)).ok_or(Unreadable)?;
        match (&*delta.text("type")?, block) {
            ("text_delta", Block::Text { bytes }) => {
                let text = delta.text("text")?;
                *bytes += text.len();
                draft.push_text(&text, progress);
            }
            ("input_json_delta", Block::Call { position, .. }) => {
                draft.push_arguments(*position, &delta.text("partial_json")?)
            }
            ("input_json_delta", Block::Opaque { input, .. }) => {
                draft.content(delta.size());
                input.push_str(&delta.text("partial_json")?);
            }
            ("thinking_delta", Block::Opaque { fields, .. }) => {
                let thinking = delta.text("thinking")?;
                json::append(fields, "thinking", &thinking);
                draft.push_reasoning(&thinking, progress);
            }
            ("signature_delta", Block::Opaque { fields, .. }) => {
                draft.content(delta.size());
                json::append(fields, "signature", &delta.text("signature")?);
            }
            ("text_delta" | "input_json_delta" | "thinking_delta" | "signature_delta", _) => {
                return Err(Unreadable);
            }
            _ => {}
        }
        Ok(())
    }

    fn stop_block(&mut self, index: u64, draft: &mut Draft) -> Read<()> {
        match self.open.remove(&index).and_then(|at| self.blocks.get_mut(at)).ok_or(Unreadable)? {
            Block::Call { position, opening } if draft.arguments(*position).is_empty() => {
                draft.push_arguments(*position, opening)
            }
            Block::Opaque { fields, input } if !input.is_empty() => {
                drop(fields.insert("input".into(), json::strict(input)?))
            }
            _ => {}
        }
        Ok(())
    }

    fn read_reason(&mut self, reason: &str, draft: &mut Draft) {
        match reason {
            "" => return,
            "end_turn" => {}
            "tool_use" => draft.promised_calls = true,
            "pause_turn" | "compaction" => draft.paused = true,
            "max_tokens" => draft.fail(Fault::length()),
            "model_context_window_exceeded" => draft.fail(Fault::window_full()),
            "refusal" => draft.fail(Fault::refused()),
            // This includes `stop_sequence`, as no request names one.
            other => draft.fail(Fault::unknown_finish(other)),
        }
        self.has_reason = true;
    }

    /// Counts are running totals, and a later report may leave some out.
    fn read_usage(&mut self, report: &Object, draft: &mut Draft) -> Read<()> {
        let usage = &mut draft.usage;
        self.fresh_tokens =
            report.count("input_tokens").filter(|count| *count > 0).unwrap_or(self.fresh_tokens);
        usage.cache_read_tokens =
            report.count("cache_read_input_tokens").unwrap_or(usage.cache_read_tokens);
        usage.cache_write_tokens =
            report.count("cache_creation_input_tokens").unwrap_or(usage.cache_write_tokens);
        usage.input_tokens = self
            .fresh_tokens
            .saturating_add(usage.cache_read_tokens)
            .saturating_add(usage.cache_write_tokens);
        usage.output_tokens = usage.output_tokens.max(report.count("output_tokens").unwrap_or(0));
        usage.reasoning_tokens = report
            .object("output_tokens_details")?
            .count("thinking_tokens")
            .unwrap_or(usage.reasoning_tokens);
        Ok(())
    }
}
