//! Reads a Chat Completions stream, from OpenAI or any of its many imitators.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::Reader;
use crate::Usage;
use crate::draft::{Draft, DraftCall, Progress};
use crate::failure::{ErrorHead, ResponseOrigin};
use crate::fault::Fault;
use crate::json::{self, Object, Read};
use crate::message::{Fields, Slot};

/// Fields of a reasoning detail that arrive in fragments.
const DETAIL_FRAGMENTS: [&str; 3] = ["text", "summary", "signature"];

#[derive(Default)]
pub(super) struct ChatReader {
    /// The latest call at each `index`.
    by_index: HashMap<u64, usize>,
    /// Message fields to send back.
    echo: Fields,
    details: Vec<Fields>,
    /// Mistral's thinking, each with the signature that closed it.
    thoughts: Vec<(String, String)>,
    /// The latest call, if it came whole in one fragment.
    whole: Option<usize>,
}

impl Reader for ChatReader {
    fn read(
        &mut self,
        event: &Object,
        draft: &mut Draft,
        origin: &ResponseOrigin,
        progress: Progress,
    ) -> Read<()> {
        for holder in [event, &event.object("x_groq")?] {
            if holder.has("usage") {
                read_usage(&holder.object("usage")?, draft)?;
            }
        }
        for choice in event.objects("choices")? {
            if choice.count("index").is_some_and(|index| index != 0) {
                draft.flaw("it holds more than the one choice asked for");
                continue;
            }
            if let Some(error) = choice.raw("error") {
                draft.fail(origin.server_error(ErrorHead::default(), error));
            }
            // Some gateways stream a whole answer as one `message`; others repeat the deltas there.
            let whole = !choice.has("delta") && draft.text.is_empty() && draft.calls.is_empty();
            let delta = choice.object(if whole { "message" } else { "delta" })?;
            // The finish value beside unreadable content still says how the stream ended.
            let content = self.read_delta(&delta, draft, progress);
            let native = choice.text_or_json("native_finish_reason")?;
            if let Some(fault) = bad_finish(&native) {
                draft.fail(fault);
            }
            match &*choice.text_or_json("finish_reason")? {
                "" => {}
                // Together says `eos`, and some gateways `end`.
                "stop" | "eos" | "end" => draft.finished = true,
                "tool_calls" | "function_call" => {
                    (draft.finished, draft.promised_calls) = (true, true)
                }
                other => {
                    draft.fail(bad_finish(other).unwrap_or_else(|| Fault::unknown_finish(other)))
                }
            }
            content?;
        }
        Ok(())
    }

    fn close(mut self: Box<Self>, draft: &mut Draft) {
        if !self.details.is_empty() {
            self.echo.insert("reasoning_details".into(), self.details.into());
        }
        if !self.thoughts.is_empty() {
            let chunk = |(text, signature): (String, String)| {
                let mut chunk =
                    json!({"type": "thinking", "thinking": [{"type": "text", "text": text}]});
                if !signature.is_empty() {
                    chunk["signature"] = signature.into();
                }
                chunk
            };
            self.echo.insert("content".into(), self.thoughts.into_iter().map(chunk).collect());
        }
        if !self.echo.is_empty() {
            draft.slots.push(Slot::Opaque { value: self.echo.into() });
        }
        if draft.calls.iter().any(|call| !call.fields.is_empty()) {
            let slots = draft
                .calls
                .iter_mut()
                .map(|call| Slot::Call { fields: std::mem::take(&mut call.fields) });
            draft.slots.extend(slots);
        }
    }
}

impl ChatReader {
    fn read_delta(&mut self, delta: &Object, draft: &mut Draft, progress: Progress) -> Read<()> {
        let reasoning = delta.text("reasoning_content")?;
        if reasoning.is_empty() {
            draft.push_reasoning(&delta.text_or_json("reasoning")?, progress);
        } else {
            json::append(&mut self.echo, "reasoning_content", &reasoning);
            draft.push_reasoning(&reasoning, progress);
        }
        for detail in delta.objects("reasoning_details")? {
            self.read_detail(&detail, draft)?;
        }
        if delta.raw("content").is_some_and(|content| content.starts_with('[')) {
            for part in delta.objects("content")? {
                self.read_part(&part, draft, progress)?;
            }
        } else {
            draft.push_text(&delta.text("content")?, progress);
        }
        if !delta.text("refusal")?.is_empty() {
            draft.fail(Fault::refused());
        }
        for fragment in delta.objects("tool_calls")? {
            self.read_call(&fragment, &fragment.object("function")?, draft, progress)?;
        }
        self.read_call(&Object::default(), &delta.object("function_call")?, draft, progress)?;
        for image in delta.objects("images")? {
            draft.push_image(&image.object("image_url")?, "url", "", "");
        }
        Ok(())
    }

    fn read_call(
        &mut self,
        fragment: &Object,
        function: &Object,
        draft: &mut Draft,
        progress: Progress,
    ) -> Read<()> {
        let (id, index) = (fragment.text_or_json("id")?, fragment.count("index"));
        let (name, arguments) = (function.text("name")?, function.text_or_json("arguments")?);
        let fields = fragment.pick(&["extra_content"])?;
        if id.is_empty() && name.is_empty() && arguments.is_empty() && fields.is_empty() {
            return Ok(());
        }
        let known = match index {
            Some(index) => self.by_index.get(&index).copied(),
            None if id.is_empty() => draft.calls.len().checked_sub(1),
            None => draft.calls.iter().rposition(|call| call.id == id),
        };
        let continues =
            |at: &usize| id.is_empty() || draft.calls.get(*at).is_some_and(|call| call.id == id);
        // With no id to go by, a named call after a whole one is another. At a stated index, the same again is not.
        let is_another = |at: &usize| {
            let differs = |call: &DraftCall| {
                call.name != name
                    || (!arguments.is_empty() && (index.is_none() || call.arguments != arguments))
            };
            id.is_empty()
                && !name.is_empty()
                && self.whole == Some(*at)
                && draft.calls.get(*at).is_some_and(differs)
        };
        let known = known.filter(continues).filter(|at| !is_another(at));
        let position = known.unwrap_or_else(|| draft.start_call(&id));
        if known.is_none() || !arguments.is_empty() {
            let is_whole = known.is_none() && !name.is_empty() && Object::parse(&arguments).is_ok();
            self.whole = is_whole.then_some(position);
        }
        self.by_index.extend(index.map(|index| (index, position)));
        draft.stored(fragment.raw("extra_content").map_or(0, str::len));
        draft.name_call(position, &name, progress);
        draft.push_arguments(position, &arguments);
        if let Some(call) = draft.calls.get_mut(position) {
            call.fields.extend(fields);
        }
        Ok(())
    }

    /// Mistral's form of content.
    fn read_part(&mut self, part: &Object, draft: &mut Draft, progress: Progress) -> Read<()> {
        match &*part.text("type")? {
            "text" => draft.push_text(&part.text("text")?, progress),
            "refusal" => draft.fail(Fault::refused()),
            "thinking" => {
                let open = self.thoughts.pop_if(|(_, signature)| signature.is_empty());
                let (mut text, _) = open.unwrap_or_default();
                for thought in part.objects("thinking")? {
                    let piece = thought.text("text")?;
                    draft.push_reasoning(&piece, progress);
                    text.push_str(&piece);
                }
                let signature = part.text("signature")?;
                draft.stored(signature.len());
                if !text.is_empty() || !signature.is_empty() {
                    self.thoughts.push((text, signature.into()));
                    draft.items(self.thoughts.len());
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Joins the fragments of OpenRouter's `reasoning_details`. Encrypted ones come whole.
    fn read_detail(&mut self, detail: &Object, draft: &mut Draft) -> Read<()> {
        draft.stored(detail.size());
        let fields = detail.to_map()?;
        let joins = |last: &&mut Fields| {
            let same = |key: &str| last.get(key) == fields.get(key);
            let signed =
                last.get("signature").and_then(Value::as_str).is_some_and(|text| !text.is_empty());
            let has_text =
                fields.get("text").and_then(Value::as_str).is_some_and(|text| !text.is_empty());
            same("type") && same("index") && !fields.contains_key("data") && !(signed && has_text)
        };
        let Some(last) = self.details.last_mut().filter(joins) else {
            self.details.push(fields);
            draft.items(self.details.len());
            return Ok(());
        };
        for (key, value) in fields {
            match value {
                Value::String(text) if DETAIL_FRAGMENTS.contains(&key.as_str()) => {
                    json::append(last, &key, &text)
                }
                Value::Null => {}
                value => drop(last.insert(key, value)),
            }
        }
        Ok(())
    }
}

/// Judges a terminal value of any provider, as gateways pass them on. Only a known good one passes.
fn bad_finish(value: &str) -> Option<Fault> {
    Some(match value.to_ascii_lowercase().as_str() {
        "" | "stop" | "tool_calls" | "function_call" | "completed" | "complete" | "end_turn"
        | "tool_use" | "tool_call" | "eos" | "eos_token" | "end" => return None,
        "length" | "max_tokens" | "max_output_tokens" | "incomplete" => Fault::length(),
        "model_length" | "model_context_window_exceeded" => Fault::window_full(),
        "content_filter" | "refusal" | "safety" | "recitation" | "blocklist"
        | "prohibited_content" | "spii" | "image_safety" | "sensitive" => Fault::refused(),
        "error" | "failed" | "abort" | "repetition" | "insufficient_system_resource" => {
            Fault::gave_up(value)
        }
        "malformed_function_call" => Fault::malformed("the provider could not read a tool call"),
        _ => Fault::unknown_finish(value),
    })
}

fn read_usage(usage: &Object, draft: &mut Draft) -> Read<()> {
    let (input, output) =
        (usage.object("prompt_tokens_details")?, usage.object("completion_tokens_details")?);
    let input_tokens = usage.count("prompt_tokens").unwrap_or(draft.usage.input_tokens);
    let completion = usage.count("completion_tokens").unwrap_or(0);
    let reasoning_tokens = output.count("reasoning_tokens").unwrap_or(0);
    // xAI counts reasoning beside the completion, not inside it, which only the total shows.
    let beside = usage.count("total_tokens")
        == Some(input_tokens.saturating_add(completion).saturating_add(reasoning_tokens));
    let uncapped = if beside { reasoning_tokens } else { 0 };
    let output_tokens = completion.saturating_add(uncapped);
    // Counts only grow, so a later, emptier report must not hide a cut.
    if output_tokens < draft.usage.output_tokens {
        return Ok(());
    }
    draft.uncapped_tokens = uncapped;
    draft.usage = Usage {
        input_tokens,
        output_tokens,
        cache_read_tokens: input
            .count("cached_tokens")
            .or(usage.count("prompt_cache_hit_tokens"))
            .unwrap_or(0),
        cache_write_tokens: input.count("cache_write_tokens").unwrap_or(0),
        reasoning_tokens,
        // With the user's own upstream key, OpenRouter's figure is only its fee.
        billed_usd: usage.number("cost").filter(|_| !usage.is_true("is_byok")),
    };
    Ok(())
}
