//! Renders a reply as the events of each provider protocol.

use serde_json::{Value, json};

use crate::cache::Usage;
use crate::reply::{End, Picture, Reply};
use crate::strict::signature::sign;
use crate::strict::{Asked, Protocol, Taken, Vendor, claude, list, responses::namespace};

const PIECE_CHARS: usize = 24;

/// The events with content, and the events that finish a stream.
type Events = (Vec<Value>, Vec<Value>);

/// A reply, and all that shapes how it is sent.
pub(crate) struct Stream<'a> {
    asked: &'a Asked<'a>,
    taken: &'a Taken,
    reply: &'a Reply,
    usage: Usage,
    /// The number in this reply's ids.
    serial: usize,
}

impl<'a> Stream<'a> {
    pub(crate) fn new(
        asked: &'a Asked<'a>,
        taken: &'a Taken,
        reply: &'a Reply,
        number: usize,
        usage: Usage,
    ) -> Self {
        // A conversation can outlive a server, and no vendor gives an id twice.
        let used = |serial: &usize| {
            let marks = [format!("_{serial}_0\""), format!("\"c{serial:05}000\"")];
            asked.body.is_object() && marks.iter().any(|mark| asked.request.text.contains(mark))
        };
        let serial = (number..).step_by(1000).find(|serial| !used(serial)).unwrap();
        Self { asked, taken, reply, usage, serial }
    }

    /// Returns the framed events, in the protocol of the request.
    pub(crate) fn events(&self) -> Vec<String> {
        let (protocol, reply) = (self.asked.protocol, self.reply);
        let (mut content, finish) = match protocol {
            Protocol::Chat => chat(self),
            Protocol::Responses => responses(self),
            Protocol::Messages => messages(self),
            Protocol::Gemini => gemini(self),
            Protocol::Ollama => ollama(self),
        };
        let lines = protocol == Protocol::Ollama;
        let images = reply.images.iter().enumerate().filter(|_| !lines);
        content.extend(images.map(|(index, it)| image(protocol, index, it)));
        match reply.end {
            End::Eof | End::Cut | End::Hang => {}
            End::Error if lines => content.push(json!({"error": "it broke"})),
            End::Error => content.push(
                json!({"type": "error", "error": {"type": "api_error", "message": "it broke"}}),
            ),
            _ => content.extend(finish),
        }
        content.iter().map(|it| if lines { format!("{it}\n") } else { frame(it) }).collect()
    }

    fn id(&self, prefix: &str, index: usize) -> String {
        match self.asked.vendor {
            Vendor::Mistral => format!("c{:05}{index:03}", self.serial),
            _ => format!("{prefix}_{}_{index}", self.serial),
        }
    }

    /// Returns Gemini's signature. From version 3 a call has one even if nothing was thought aloud.
    fn thought_signature(&self) -> Option<String> {
        let signs_calls = self.asked.version("gemini-") >= Some((3, 0));
        (!self.reply.reasoning.is_empty() || (signs_calls && !self.reply.calls.is_empty()))
            .then(|| sign("gemini", "", &self.id("thought", 0)))
    }
}

fn image(protocol: Protocol, index: usize, Picture { mime, name, base64 }: &Picture) -> Value {
    if protocol == Protocol::Responses {
        let format = mime.trim_start_matches("image/");
        let item =
            json!({"type": "image_generation_call", "output_format": format, "result": **base64});
        json!({"type": "response.output_item.done", "output_index": 100 + index, "item": item})
    } else if protocol == Protocol::Gemini {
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

fn chat_reasoning(Stream { asked, reply, .. }: &Stream) -> Vec<Value> {
    let each =
        |delta: fn(&str) -> Value| pieces(&reply.reasoning).iter().map(|it| delta(it)).collect();
    let mut deltas: Vec<Value> = match asked.vendor {
        vendor if vendor.is_openai() && asked.named => return vec![],
        Vendor::Mistral => each(
            |it| json!({"content": [{"type": "thinking", "thinking": [{"type": "text", "text": it}]}]}),
        ),
        Vendor::OpenRouter => each(
            |it| json!({"reasoning": it, "reasoning_details": [{"type": "reasoning.text", "text": it, "index": 0}]}),
        ),
        Vendor::Groq | Vendor::Ollama | Vendor::Vllm => each(|it| json!({"reasoning": it})),
        _ => each(|it| json!({"reasoning_content": it})),
    };
    match (asked.vendor, deltas.last_mut()) {
        (Vendor::Mistral, Some(last)) => {
            last["content"][0]["signature"] = json!(sign("mistral", "", ""));
            last["content"][0]["closed"] = json!(true);
        }
        (Vendor::OpenRouter, Some(_)) => {
            let signature = sign("openrouter", &reply.reasoning, "");
            deltas.push(json!({"reasoning_details": [{"type": "reasoning.text", "signature": signature, "index": 0}]}));
        }
        _ => {}
    }
    deltas
}

fn chat(stream: &Stream) -> Events {
    let Stream { asked, reply, usage: Usage { input, output, read, .. }, .. } = *stream;
    let chunk =
        |delta: Value| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]});
    let mut content = vec![chunk(json!({"role": "assistant"}))];
    content.extend(chat_reasoning(stream).into_iter().map(chunk));
    content.extend(pieces(&reply.text).iter().map(|piece| chunk(json!({"content": piece}))));
    for (index, (name, arguments)) in reply.calls.iter().enumerate() {
        let function = json!({"name": name, "arguments": arguments});
        let mut call = json!({"index": index, "id": stream.id("call", index), "type": "function", "function": function});
        if let (0, Vendor::Gemini, Some(it)) = (index, asked.vendor, stream.thought_signature()) {
            call["extra_content"] = json!({"google": {"thought_signature": it}});
        }
        content.push(chunk(json!({"tool_calls": [call]})));
    }
    let reason = finish_value(reply, ["stop", "tool_calls", "length", "content_filter"]);
    let mut usage = json!({
        "prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output,
    });
    if asked.named && asked.vendor != Vendor::Ollama {
        usage["prompt_tokens_details"] = json!({"cached_tokens": read});
    }
    if asked.named && asked.vendor == Vendor::DeepSeek {
        usage["prompt_cache_hit_tokens"] = json!(read);
        usage["prompt_cache_miss_tokens"] = json!(input - read);
    }
    let finish =
        json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage});
    (content, vec![finish, json!("[DONE]")])
}

fn reasoning_item(stream: &Stream) -> Value {
    let (asked, id) = (stream.asked, stream.id("rs", 0));
    let mut item = json!({"id": id, "type": "reasoning", "summary": []});
    if !asked.vendor.is_openai() || asked.body["reasoning"]["summary"].is_string() {
        item["summary"] = json!([{"type": "summary_text", "text": stream.reply.reasoning}]);
    }
    let included = list(&asked.body["include"]).contains(&json!("reasoning.encrypted_content"));
    if included || (asked.vendor.is_openai() && asked.body["store"] == false) {
        let maker = if asked.vendor == Vendor::Xai { "xai" } else { "openai" };
        item["encrypted_content"] = json!(sign(maker, "", &id));
    }
    item
}

fn responses(stream: &Stream) -> Events {
    let Stream { asked, reply, usage: Usage { input, output, read, .. }, .. } = *stream;
    let mut items = Vec::new();
    if !reply.reasoning.is_empty() {
        items.push(reasoning_item(stream));
    }
    if !reply.text.is_empty() {
        let part = json!({"type": "output_text", "text": reply.text, "annotations": []});
        items.push(json!({"id": stream.id("msg", 0), "type": "message", "role": "assistant", "status": "completed", "content": [part]}));
    }
    let (kind, prefix, input_field) = match reply.freeform {
        true => ("custom_tool_call", "ctc", "input"),
        false => ("function_call", "fc", "arguments"),
    };
    for (index, (name, arguments)) in reply.calls.iter().enumerate() {
        let mut call = json!({
            "id": stream.id(prefix, index), "type": kind, "status": "completed",
            "call_id": stream.id("call", index), "name": name, input_field: arguments,
        });
        if let Some(namespace) = namespace(&asked.body, name) {
            call["namespace"] = json!(namespace);
        }
        items.push(call);
    }
    let mut content = vec![json!({"type": "response.created", "response": {"id": "resp"}})];
    for (index, item) in items.iter().enumerate() {
        let mut opened = item.clone();
        let (event, counter, words) = if item["type"] == "message" {
            opened["content"] = json!([]);
            ("response.output_text.delta", "content_index", reply.text.as_str())
        } else if item["type"] == "reasoning" {
            opened = json!({"id": item["id"], "type": "reasoning", "summary": []});
            let summary = item["summary"][0]["text"].as_str().unwrap_or_default();
            ("response.reasoning_summary_text.delta", "summary_index", summary)
        } else {
            ("", "", "")
        };
        content.push(
            json!({"type": "response.output_item.added", "output_index": index, "item": opened}),
        );
        content.extend(pieces(words).iter().map(|piece| {
            json!({"type": event, "item_id": item["id"], "output_index": index, counter: 0, "delta": piece})
        }));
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
    let usage = json!({
        "input_tokens": input, "input_tokens_details": {"cached_tokens": read},
        "output_tokens": output, "total_tokens": input + output,
    });
    let response = json!({"id": "resp", "status": status, "output": items, "incomplete_details": details, "usage": usage});
    (content, vec![json!({"type": format!("response.{status}"), "response": response})])
}

fn messages(stream: &Stream) -> Events {
    let Stream { asked, taken, reply, usage: Usage { input, output, read, written }, .. } = *stream;
    let deltas = |kind: &str, words: &str| -> Vec<Value> {
        pieces(words).iter().map(|it| json!({"type": format!("{kind}_delta"), kind: it})).collect()
    };
    let mut blocks: Vec<(Value, Vec<Value>)> = Vec::new();
    if let Some((words, signature)) = claude::think(asked, &taken.binding, &reply.reasoning) {
        let mut deltas = deltas("thinking", &words);
        deltas.push(json!({"type": "signature_delta", "signature": signature}));
        blocks.push((json!({"type": "thinking", "thinking": "", "signature": ""}), deltas));
    }
    if !reply.text.is_empty() {
        blocks.push((json!({"type": "text", "text": ""}), deltas("text", &reply.text)));
    }
    for (index, (name, arguments)) in reply.calls.iter().enumerate() {
        let start =
            json!({"type": "tool_use", "id": stream.id("call", index), "name": name, "input": {}});
        blocks.push((start, vec![json!({"type": "input_json_delta", "partial_json": arguments})]));
    }
    let usage = json!({
        "input_tokens": input - read - written, "output_tokens": 1,
        "cache_read_input_tokens": read, "cache_creation_input_tokens": written,
    });
    let mut message = json!({"id": "msg", "role": "assistant", "content": [], "usage": usage});
    if !taken.binding.dropped.is_empty() {
        let entry = |path| json!({"type": "thinking_dropped", "reason": "prefix_binding_mismatch", "path": path});
        message["input_transformations"] = taken.binding.dropped.iter().map(entry).collect();
    }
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

fn gemini(stream: &Stream) -> Events {
    let Stream { asked, reply, usage: Usage { input, output, read, .. }, .. } = *stream;
    let chunk =
        |part: Value| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]});
    let mut parts = Vec::new();
    let wanted = asked.body["generationConfig"]["thinkingConfig"]["includeThoughts"] == true;
    if wanted || asked.version("gemini-").is_none() {
        parts
            .extend(pieces(&reply.reasoning).iter().map(|it| json!({"text": it, "thought": true})));
    }
    parts.extend(pieces(&reply.text).iter().map(|piece| json!({"text": piece})));
    // The signature goes on the first call, or else on the empty part that ends the stream.
    let signed = parts.len();
    parts.extend(reply.calls.iter().map(|(name, arguments)| {
        json!({"functionCall": {"name": name, "args": serde_json::from_str::<Value>(arguments).unwrap()}})
    }));
    parts.push(json!({"text": ""}));
    if let Some(signature) = stream.thought_signature() {
        parts[signed]["thoughtSignature"] = json!(signature);
    }
    let mut finish = chunk(parts.pop().unwrap());
    finish["candidates"][0]["finishReason"] =
        json!(finish_value(reply, ["STOP", "STOP", "MAX_TOKENS", "SAFETY"]));
    finish["usageMetadata"] = json!({"promptTokenCount": input, "candidatesTokenCount": output});
    if read > 0 {
        finish["usageMetadata"]["cachedContentTokenCount"] = json!(read);
    }
    (parts.into_iter().map(chunk).collect(), vec![finish])
}

fn ollama(stream: &Stream) -> Events {
    let Stream { asked, reply, usage, .. } = *stream;
    let line = |field: &str, value: Value| {
        let mut message = json!({"role": "assistant", "content": ""});
        message[field] = value;
        json!({"model": asked.model, "created_at": "2026-01-01T00:00:00Z", "message": message, "done": false})
    };
    let mut content = Vec::new();
    if asked.body["think"] != false {
        content.extend(pieces(&reply.reasoning).iter().map(|it| line("thinking", json!(it))));
    }
    content.extend(pieces(&reply.text).iter().map(|it| line("content", json!(it))));
    for (index, (name, arguments)) in reply.calls.iter().enumerate() {
        // Ollama parses the arguments itself, so broken ones end the stream with an error.
        let Ok(arguments @ Value::Object(_)) = serde_json::from_str(arguments) else {
            return (
                content,
                vec![json!({"error": format!("error parsing tool call: raw='{arguments}'")})],
            );
        };
        let function = json!({"index": index, "name": name, "arguments": arguments});
        content.push(line(
            "tool_calls",
            json!([{"id": stream.id("call", index), "function": function}]),
        ));
    }
    let mut finish = line("content", json!(""));
    finish["done"] = json!(true);
    // Ollama has no filter, so that value is as strange to a client as an unknown one.
    finish["done_reason"] =
        json!(finish_value(reply, ["stop", "stop", "length", "content_filter"]));
    finish["prompt_eval_count"] = json!(usage.input);
    finish["eval_count"] = json!(usage.output);
    (content, vec![finish])
}
