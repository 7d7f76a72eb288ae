//! Renders a reply as the events of each provider protocol.

use serde_json::{Value, json};

use crate::reply::{End, Picture, Reply};

const PIECE_CHARS: usize = 24;

/// Returns the server-sent events for `reply`, in the protocol that `path` belongs to.
pub(crate) fn events(path: &str, reply: &Reply, number: usize) -> Vec<String> {
    let render = match path {
        _ if path.ends_with("/responses") => responses,
        _ if path.ends_with("/messages") => messages,
        _ if path.contains(":streamGenerateContent") => gemini,
        _ => chat,
    };
    let (mut content, finish) = render(reply, number);
    content.extend(reply.images.iter().enumerate().map(|(index, it)| image(path, index, it)));
    match reply.end {
        End::Eof | End::Cut | End::Hang => {}
        End::Error => content
            .push(json!({"type": "error", "error": {"type": "api_error", "message": "it broke"}})),
        _ => content.extend(finish),
    }
    content.iter().map(frame).collect()
}

fn image(path: &str, index: usize, Picture { mime, name, base64 }: &Picture) -> Value {
    if path.ends_with("/responses") {
        let format = mime.trim_start_matches("image/");
        let item =
            json!({"type": "image_generation_call", "output_format": format, "result": **base64});
        json!({"type": "response.output_item.done", "output_index": 100 + index, "item": item})
    } else if path.contains(":streamGenerateContent") {
        let blob = json!({"mimeType": mime, "displayName": name, "data": **base64});
        json!({"candidates": [{"content": {"parts": [{"inlineData": blob}]}}]})
    } else {
        let images = json!([{"image_url": {"url": format!("data:{mime};base64,{base64}")}}]);
        json!({"choices": [{"index": 0, "delta": {"images": images}}]})
    }
}

fn frame(event: &Value) -> String {
    match (event.as_str(), event["type"].as_str()) {
        (Some(bare), _) => format!("data: {bare}\n\n"),
        (None, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
        (None, None) => format!("data: {event}\n\n"),
    }
}

fn pieces(text: &str) -> Vec<String> {
    let chars: Vec<char> = text.chars().collect();
    chars.chunks(PIECE_CHARS.max(chars.len() / 2000)).map(String::from_iter).collect()
}

fn finish_value<'a>(reply: &Reply, [stop, calls, length, filter]: [&'a str; 4]) -> &'a str {
    match reply.end {
        End::Length => length,
        End::Filter => filter,
        End::Unknown => "mystery",
        _ if reply.calls.is_empty() => stop,
        _ => calls,
    }
}

fn tokens(reply: &Reply) -> (u64, u64) {
    reply.usage.unwrap_or((10, 5))
}

fn chat(reply: &Reply, number: usize) -> (Vec<Value>, Vec<Value>) {
    let chunk =
        |delta: Value| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]});
    let mut content = vec![chunk(json!({"role": "assistant"}))];
    content.extend(
        pieces(&reply.reasoning).iter().map(|piece| chunk(json!({"reasoning_content": piece}))),
    );
    content.extend(pieces(&reply.text).iter().map(|piece| chunk(json!({"content": piece}))));
    for (index, (name, arguments)) in reply.calls.iter().enumerate() {
        let function = json!({"name": name, "arguments": arguments});
        let id = format!("call_{number}_{index}");
        content.push(chunk(json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": function}]})));
    }
    let reason = finish_value(reply, ["stop", "tool_calls", "length", "content_filter"]);
    let (input, output) = tokens(reply);
    let finish = json!({
        "choices": [{"index": 0, "delta": {}, "finish_reason": reason}],
        "usage": {"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output},
    });
    (content, vec![finish, json!("[DONE]")])
}

fn responses(reply: &Reply, number: usize) -> (Vec<Value>, Vec<Value>) {
    let mut items = Vec::new();
    if !reply.text.is_empty() {
        let part = json!({"type": "output_text", "text": reply.text, "annotations": []});
        items.push(json!({"id": "msg", "type": "message", "role": "assistant", "status": "completed", "content": [part]}));
    }
    let (kind, input_field) =
        if reply.freeform { ("custom_tool_call", "input") } else { ("function_call", "arguments") };
    for (index, (name, arguments)) in reply.calls.iter().enumerate() {
        let id = format!("call_{number}_{index}");
        items.push(json!({
            "id": format!("fc_{index}"), "type": kind, "status": "completed",
            "call_id": id, "name": name, input_field: arguments,
        }));
    }
    let mut content = vec![json!({"type": "response.created", "response": {"id": "resp"}})];
    for (index, item) in items.iter().enumerate() {
        let mut opened = item.clone();
        if item["type"] == "message" {
            opened["content"] = json!([]);
        }
        content.push(
            json!({"type": "response.output_item.added", "output_index": index, "item": opened}),
        );
        if item["type"] == "message" {
            content.extend(pieces(&reply.text).iter().map(|piece| {
                json!({"type": "response.output_text.delta", "item_id": "msg", "output_index": index, "content_index": 0, "delta": piece})
            }));
        }
        content.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": item}),
        );
    }
    let reason = finish_value(reply, ["", "", "max_output_tokens", "content_filter"]);
    let (status, details) = if reason.is_empty() {
        ("completed", Value::Null)
    } else {
        ("incomplete", json!({"reason": reason}))
    };
    let (input, output) = tokens(reply);
    let usage =
        json!({"input_tokens": input, "output_tokens": output, "total_tokens": input + output});
    let response = json!({"id": "resp", "status": status, "output": items, "incomplete_details": details, "usage": usage});
    (content, vec![json!({"type": format!("response.{status}"), "response": response})])
}

fn messages(reply: &Reply, number: usize) -> (Vec<Value>, Vec<Value>) {
    let (input, output) = tokens(reply);
    let mut blocks: Vec<(Value, Vec<Value>)> = Vec::new();
    if !reply.text.is_empty() {
        let deltas = pieces(&reply.text)
            .iter()
            .map(|piece| json!({"type": "text_delta", "text": piece}))
            .collect();
        blocks.push((json!({"type": "text", "text": ""}), deltas));
    }
    for (index, (name, arguments)) in reply.calls.iter().enumerate() {
        let start = json!({"type": "tool_use", "id": format!("call_{number}_{index}"), "name": name, "input": {}});
        blocks.push((start, vec![json!({"type": "input_json_delta", "partial_json": arguments})]));
    }
    let message = json!({"id": "msg", "role": "assistant", "content": [], "usage": {"input_tokens": input, "output_tokens": 1}});
    let mut content = vec![json!({"type": "message_start", "message": message})];
    for (index, (start, deltas)) in blocks.iter().enumerate() {
        content
            .push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        content.extend(
            deltas.iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        content.push(json!({"type": "content_block_stop", "index": index}));
    }
    let reason = finish_value(reply, ["end_turn", "tool_use", "max_tokens", "refusal"]);
    let delta = json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": output}});
    (content, vec![delta, json!({"type": "message_stop"})])
}

fn gemini(reply: &Reply, _number: usize) -> (Vec<Value>, Vec<Value>) {
    let chunk =
        |part: Value| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]});
    let mut content: Vec<Value> =
        pieces(&reply.text).iter().map(|piece| chunk(json!({"text": piece}))).collect();
    content.extend(reply.calls.iter().map(|(name, arguments)| {
        chunk(json!({"functionCall": {"name": name, "args": serde_json::from_str::<Value>(arguments).unwrap()}}))
    }));
    let (input, output) = tokens(reply);
    let mut finish = chunk(json!({"text": ""}));
    finish["candidates"][0]["finishReason"] =
        json!(finish_value(reply, ["STOP", "STOP", "MAX_TOKENS", "SAFETY"]));
    finish["usageMetadata"] = json!({"promptTokenCount": input, "candidatesTokenCount": output});
    (content, vec![finish])
}
