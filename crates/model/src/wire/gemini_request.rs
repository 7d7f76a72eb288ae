//! Writes a Gemini `streamGenerateContent` request.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{object, with_fields};
use crate::history::{self, CallResult, Entry, Piece};
use crate::{Effort, Endpoint, ModelInfo, Part, Request};

/// Google's stand-in for the signature of a call that another model made.
const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) fn body(endpoint: &Endpoint, request: &Request) -> Value {
    let mut config = json!({"maxOutputTokens": request.max_output_tokens});
    if let Some(thinking) = request
        .effort
        .and_then(|effort| thinking(endpoint.info(), effort, request.max_output_tokens))
    {
        config["thinkingConfig"] = thinking;
    }
    if request.want_images {
        config["responseModalities"] = json!(["TEXT", "IMAGE"]);
    }
    let mut body = json!({"generationConfig": config});
    if !request.tools.is_empty() {
        let tools = request.tools.iter();
        let declarations: Value = tools.map(|tool| json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.schema})).collect();
        body["tools"] = json!([{"functionDeclarations": declarations}]);
    }
    if !request.system.is_empty() {
        body["systemInstruction"] = json!({"parts": [{"text": request.system}]});
    }
    let mut contents = Vec::new();
    // The calls that Gemini gave an id, which it wants back. Older models give none.
    let mut identified = HashSet::new();
    for entry in history::fit(request.messages, endpoint) {
        let (role, parts): (_, Vec<Value>) = match entry {
            Entry::User(parts) => ("user", parts.iter().map(|each| part(each)).collect()),
            Entry::Assistant { pieces, native } => (
                "model",
                pieces
                    .iter()
                    .filter_map(|piece| model_part(piece, native, &mut identified))
                    .collect(),
            ),
            Entry::Results(answers) => ("user", results(&answers, &identified, endpoint)),
        };
        if !parts.is_empty() {
            contents.push(object([("role", role.into()), ("parts", parts.into())]));
        }
    }
    body["contents"] = contents.into();
    body
}

fn thinking(info: &ModelInfo, effort: Effort, cap: u32) -> Option<Value> {
    let shown = effort != Effort::Off;
    match (info.level(effort), info.min_thinking_budget) {
        (Some("none"), _) => Some(json!({"thinkingLevel": "low"})),
        (Some(level), _) => Some(json!({"thinkingLevel": level, "includeThoughts": shown})),
        (None, Some(_)) if !shown && info.thinking_toggle => Some(json!({"thinkingBudget": 0})),
        (None, Some(least)) => Some(
            json!({"thinkingBudget": ModelInfo::thinking_budget(effort, cap).max(least), "includeThoughts": shown}),
        ),
        (None, None) => None,
    }
}

fn inline(mime: &str, data: &str) -> Value {
    json!({"inlineData": {"mimeType": mime, "data": data}})
}

fn part(part: &Part) -> Value {
    match part {
        Part::Text { text } => json!({"text": text}),
        Part::Image(image) => inline(&image.mime, &image.data),
        Part::File { mime, data, .. } => inline(mime, data),
    }
}

fn model_part(piece: &Piece, native: bool, identified: &mut HashSet<String>) -> Option<Value> {
    match piece {
        Piece::Opaque(part) => Some((*part).clone()),
        Piece::Text { text: "", fields } if fields.is_none_or(|fields| fields.is_empty()) => None,
        Piece::Text { text, fields } => Some(with_fields(json!({"text": text}), *fields)),
        Piece::Call { id, call, fields } => {
            let field = |name: &str| fields.and_then(|fields| fields.get(name)).cloned();
            let mut part = json!({"functionCall": {"name": call.name, "args": call.arguments}});
            if field("id").is_some() {
                part["functionCall"]["id"] = id.as_str().into();
                identified.insert(id.clone());
            }
            if let Some(signature) =
                field("thoughtSignature").or((!native).then(|| FOREIGN_SIGNATURE.into()))
            {
                part["thoughtSignature"] = signature;
            }
            Some(part)
        }
    }
}

/// From Gemini 3 on, a result holds its own images. Older models take them only after all results.
fn results(
    answers: &[CallResult],
    identified: &HashSet<String>,
    endpoint: &Endpoint,
) -> Vec<Value> {
    let nests = !["gemini-1", "gemini-2", "gemma"].iter().any(|old| endpoint.model().contains(old));
    let (mut parts, mut after) = (Vec::new(), Vec::new());
    for answer in answers {
        let mut part = result(answer, identified);
        let images = answer.images.iter().map(|image| inline(&image.mime, &image.data));
        if nests && !answer.images.is_empty() {
            part["functionResponse"]["parts"] = images.collect();
        } else {
            after.extend(images);
        }
        parts.push(part);
    }
    parts.append(&mut after);
    parts
}

fn result(answer: &CallResult, identified: &HashSet<String>) -> Value {
    let key = if answer.ok { "output" } else { "error" };
    let mut response = json!({"name": answer.name, "response": {key: answer.text}});
    if identified.contains(&answer.id) {
        response["id"] = answer.id.as_str().into();
    }
    object([("functionResponse", response)])
}
