//! Writes an Anthropic Messages request.

use serde_json::{Value, json};

use super::object;
use crate::history::{self, CallResult, Entry, Piece};
use crate::protocol::Dialect;
use crate::{Effort, Endpoint, Image, ModelInfo, Part, Request, claude};

const LEAST_BUDGET: u32 = 1024;

pub(super) fn body(endpoint: &Endpoint, request: &Request) -> Value {
    let mut body = match endpoint.dialect {
        // Vertex has the model in the address.
        Dialect::Vertex => json!({"anthropic_version": "vertex-2023-10-16"}),
        _ => json!({"model": endpoint.model()}),
    };
    (body["max_tokens"], body["stream"]) = (request.max_output_tokens.into(), true.into());
    let mut entries = history::fit(request.messages, endpoint);
    set_thinking(&mut body, endpoint, request, &entries);
    // With thinking off there is no way to ask that a stale block be dropped.
    if body["thinking"]["type"] == "disabled" {
        for entry in &mut entries {
            if let Entry::Assistant { pieces, .. } = entry {
                pieces.retain(|piece| !is_thought(piece));
            }
        }
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter();
        body["tools"] = tools.map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema})).collect();
    }
    if !request.system.trim().is_empty() {
        body["system"] = json!([text(request.system)]);
    }
    let mut messages = Vec::new();
    for entry in entries {
        let (role, content): (_, Vec<Value>) = match entry {
            Entry::User(parts) => ("user", parts.iter().map(|each| part(each)).collect()),
            Entry::Assistant { pieces, .. } => ("assistant", blocks(&pieces)),
            Entry::Results(answers) => ("user", answers.iter().map(result).collect()),
        };
        if !content.is_empty() {
            messages.push(object([("role", role.into()), ("content", content.into())]));
        }
    }
    // The fixed part, the end of this request, and the end of the one before it, which the server
    // would not find by itself after a step of more than twenty blocks.
    let fixed = if body.get("system").is_some() { "system" } else { "tools" };
    body.get_mut(fixed).into_iter().for_each(mark_for_cache);
    let steps = messages.split_mut(|message| message["role"] == "assistant").rev();
    steps
        .filter_map(|step| step.last_mut())
        .take(2)
        .for_each(|message| mark_for_cache(&mut message["content"]));
    body["messages"] = messages.into();
    body
}

fn mark_for_cache(blocks: &mut Value) {
    if let Some(last) = blocks.as_array_mut().and_then(|blocks| blocks.last_mut()) {
        last["cache_control"] = json!({"type": "ephemeral"});
    }
}

fn set_thinking(body: &mut Value, endpoint: &Endpoint, request: &Request, entries: &[Entry]) {
    let (info, binds) = (endpoint.info(), claude::binds_thinking(endpoint.model()));
    let budgeted = info.min_thinking_budget.is_some() && !binds;
    // Adaptive thinking came with the models that have a "max" effort.
    let adaptive = !budgeted || info.efforts.iter().any(|name| name == "max");
    let effort = match request.effort {
        _ if info.reasoning == Some(false) && !binds => return,
        None if !binds => return,
        Some(Effort::Off) if budgeted || info.thinking_toggle => {
            body["thinking"] = json!({"type": "disabled"});
            return;
        }
        // Newer models refuse the off switch, so it is used only where it is known.
        Some(Effort::Off) => Some(Effort::Low),
        effort => effort,
    };
    let level = effort.and_then(|effort| info.level(effort));
    if binds || (adaptive && level.is_some()) {
        body["thinking"] = json!({"type": "adaptive", "display": "summarized"});
        if binds {
            body["thinking"]["block_binding"] = json!({"prefix_mismatch_behavior": "drop_block"});
        }
        if let Some(level) = level {
            body["output_config"] = json!({"effort": level});
        }
        return;
    }
    let budget =
        effort.map_or(0, |effort| ModelInfo::thinking_budget(effort, request.max_output_tokens));
    if budget >= LEAST_BUDGET && !began_without_thinking(entries) {
        body["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
    }
}

/// Thinking with a budget cannot start in the middle of a run of tool calls.
fn began_without_thinking(entries: &[Entry]) -> bool {
    let run = entries.iter().rev().take_while(|entry| !matches!(entry, Entry::User(_)));
    matches!(run.last(), Some(Entry::Assistant { pieces, .. }) if !pieces.first().is_some_and(is_thought))
}

fn is_thought(piece: &Piece) -> bool {
    matches!(piece, Piece::Opaque(block) if is_thinking(block))
}

fn is_thinking(block: &Value) -> bool {
    block["type"] == "thinking" || block["type"] == "redacted_thinking"
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn image(image: &Image) -> Value {
    json!({"type": "image", "source": {"type": "base64", "media_type": image.mime, "data": image.data}})
}

fn part(part: &Part) -> Value {
    match part {
        Part::Text { text: words } => text(words),
        Part::Image(picture) => image(picture),
        Part::File { name, mime, data } => {
            json!({"type": "document", "title": name, "source": {"type": "base64", "media_type": mime, "data": data}})
        }
    }
}

fn blocks(pieces: &[Piece]) -> Vec<Value> {
    let mut blocks: Vec<Value> = pieces.iter().filter_map(block).collect();
    // The API refuses a message that ends on thinking.
    while blocks.pop_if(|last| is_thinking(last)).is_some() {}
    blocks
}

fn block(piece: &Piece) -> Option<Value> {
    match piece {
        Piece::Opaque(block) => Some((*block).clone()),
        // The API refuses a blank text block, even one of its own.
        Piece::Text { text: words, .. } => (!words.trim().is_empty()).then(|| text(words)),
        Piece::Call { id, call, .. } => {
            Some(json!({"type": "tool_use", "id": id, "name": call.name, "input": call.arguments}))
        }
    }
}

fn result(answer: &CallResult) -> Value {
    let content = match &answer.images[..] {
        [] => Value::from(&*answer.text),
        images => {
            std::iter::once(text(&answer.text)).chain(images.iter().map(|it| image(it))).collect()
        }
    };
    json!({"type": "tool_result", "tool_use_id": answer.id, "content": content, "is_error": !answer.ok})
}
