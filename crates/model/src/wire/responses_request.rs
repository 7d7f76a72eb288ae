//! Writes an OpenAI Responses request. It is stateless: the provider is asked to store nothing.

use serde_json::{Value, json};

use super::{data_url, with_fields};
use crate::history::{self, CallResult, Entry, Piece};
use crate::protocol::Dialect;
use crate::{Endpoint, Image, Part, Request};

/// A ChatGPT plan takes functions only in a group.
const NAMESPACE: &str = "escrow";

pub(super) fn body(endpoint: &Endpoint, request: &Request) -> Value {
    let mut body = json!({"model": endpoint.model(), "stream": true, "store": false});
    if endpoint.takes_cap() {
        body["max_output_tokens"] = request.max_output_tokens.into();
    }
    // A model that does not reason refuses this.
    if endpoint.info().reasoning != Some(false) {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    match request.effort.and_then(|effort| endpoint.info().level(effort)) {
        None => {}
        Some("none") => body["reasoning"] = json!({"effort": "none"}),
        Some(level) => body["reasoning"] = json!({"effort": level, "summary": "auto"}),
    }
    if let Some(key) = request.cache_key {
        body["prompt_cache_key"] = key.into();
    }
    // Strict mode, the default here, would make every optional argument required.
    let functions = request.tools.iter().map(|tool| {
        json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.schema, "strict": false})
    });
    let mut tools: Vec<Value> = functions.collect();
    if endpoint.dialect == Dialect::ChatGpt && !tools.is_empty() {
        let description = "The tools that work on the user's project.";
        tools = vec![
            json!({"type": "namespace", "name": NAMESPACE, "description": description, "tools": tools}),
        ];
    }
    tools.extend(request.want_images.then(|| json!({"type": "image_generation"})));
    if !tools.is_empty() {
        body["tools"] = tools.into();
    }
    if !request.system.is_empty() {
        body["instructions"] = request.system.into();
    }
    let mut input = Vec::new();
    for entry in history::fit(request.messages, endpoint) {
        match entry {
            Entry::User(parts) => {
                let content: Value = parts.iter().map(|each| part(each)).collect();
                input.push(json!({"type": "message", "role": "user", "content": content}));
            }
            Entry::Assistant { pieces, .. } => {
                let mut items: Vec<Value> =
                    pieces.iter().filter_map(|piece| item(piece, endpoint.dialect)).collect();
                // Reasoning is refused without the item that followed it.
                while items.pop_if(|last| last["type"] == "reasoning").is_some() {}
                input.extend(items);
            }
            Entry::Results(answers) => input.extend(answers.iter().map(result)),
        }
    }
    body["input"] = input.into();
    body
}

fn text(text: &str) -> Value {
    json!({"type": "input_text", "text": text})
}

fn image(image: &Image) -> Value {
    json!({"type": "input_image", "image_url": data_url(&image.mime, &image.data), "detail": "auto"})
}

fn part(part: &Part) -> Value {
    match part {
        Part::Text { text: words } => text(words),
        Part::Image(picture) => image(picture),
        Part::File { name, mime, data } => {
            json!({"type": "input_file", "filename": name, "file_data": data_url(mime, data)})
        }
    }
}

fn item(piece: &Piece, dialect: Dialect) -> Option<Value> {
    match piece {
        Piece::Opaque(item) => {
            // OpenAI would look reasoning that has no content up by its id, and has stored nothing.
            let is_empty_reasoning = item["type"] == "reasoning"
                && item["encrypted_content"].is_null()
                && item["content"].get(0).is_none();
            (!(is_empty_reasoning
                && matches!(dialect, Dialect::OpenAi | Dialect::ChatGpt | Dialect::Azure)))
            .then(|| (*item).clone())
        }
        Piece::Text { text: "", .. } => None,
        // Without an id of the provider's, only the short form of a message is valid.
        Piece::Text { text, fields } if fields.is_none_or(|fields| !fields.contains_key("id")) => {
            Some(with_fields(
                json!({"type": "message", "role": "assistant", "content": text}),
                *fields,
            ))
        }
        Piece::Text { text, fields } => {
            let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
            Some(with_fields(
                json!({"type": "message", "role": "assistant", "status": "completed", "content": content}),
                *fields,
            ))
        }
        Piece::Call { id, call, fields } => {
            let mut item = json!({"type": "function_call", "call_id": id, "name": call.name, "arguments": call.arguments.to_string()});
            if dialect == Dialect::ChatGpt {
                item["namespace"] = NAMESPACE.into();
            }
            Some(with_fields(item, *fields))
        }
    }
}

fn result(answer: &CallResult) -> Value {
    let output = match &answer.images[..] {
        [] => Value::from(&*answer.text),
        images => {
            std::iter::once(text(&answer.text)).chain(images.iter().map(|it| image(it))).collect()
        }
    };
    json!({"type": "function_call_output", "call_id": answer.id, "output": output})
}
