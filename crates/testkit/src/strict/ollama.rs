//! What Ollama refuses, and how it cuts a prompt that does not fit.
//!
//! Sources: `api/types.go`, `server/routes.go`, `server/prompt.go` and `llm/llama_server.go` in
//! https://github.com/ollama/ollama at commit fb3076099.

use std::sync::LazyLock;

use serde_json::json;

use super::shape::{Slack, Table};
use super::{Asked, Fault, Protocol, Taken, Verdict, images, limits, list, text};
use crate::strict::prompt::{self, Section};
use crate::strict::settings::Settings;

const FIELDS: &str = "
@request model!:str messages:[@message] stream:bool tools:[@tool] options:@options truncate:bool
  shift:bool think:bool|low|medium|high|max keep_alive:str|num
@options num_ctx:int num_predict:int temperature:num stop:[str]
@message role:str content:str thinking:str images:[str] tool_calls:[@call] tool_name:str
  tool_call_id:str
@call id:str function:@called
@called index:int name:str arguments:obj
@tool type:str function:@function
@function name:str description:str parameters:@parameters
@parameters type:str required:[str] properties:{@property}
@property type:str|[str] description:str anyOf:[@property] properties:{@property} required:[str]
";
static TABLE: LazyLock<Table> = LazyLock::new(|| Table::new(&[FIELDS]));

pub(super) fn check(asked: &Asked) -> Verdict {
    TABLE.check(&asked.body, Slack { unknown_fields: true, nulls: true })?;
    for image in list(&asked.body["messages"]).iter().flat_map(|it| list(&it["images"])) {
        need!(
            images::read(text(image)).is_some(),
            "illegal base64 data, or an unknown image format"
        );
    }
    Ok(())
}

/// Loads the model for a request in any protocol, and fits the prompt into its window.
pub(super) fn load(asked: &Asked, settings: &Settings, taken: &mut Taken) -> Verdict {
    let (body, model) = (&asked.body, &asked.model);
    if !settings.has_model(model) {
        return Err(Fault::new(format!("model '{model}' not found")).status(404));
    }
    let native = asked.protocol == Protocol::Ollama;
    let thinks = match native {
        true => body["think"] == true || body["think"].is_string(),
        false => body["reasoning_effort"].as_str().is_some_and(|it| it != "none"),
    };
    need!(!thinks || settings.can("thinking"), "{model:?} does not support thinking");
    need!(
        list(&body["tools"]).is_empty() || settings.can("tools"),
        "registry.ollama.ai/library/{model} does not support tools"
    );
    let wanted = body["options"]["num_ctx"].as_u64().filter(|_| native);
    let window = wanted.unwrap_or(settings.local_window()).min(settings.model_window());
    taken.loaded = Some(window);

    let pieces = prompt::pieces(asked.protocol, body);
    let mut tokens: u64 = pieces.iter().map(|piece| piece.tokens).sum();
    if tokens <= window {
        return Ok(());
    }
    let declined = |name: &str| native && !settings.old_ollama && body[name] == false;
    if declined("truncate") {
        // Ollama hands on the body of llama.cpp's error as text.
        let error = json!({"error": {
            "code": 400, "message": limits::llama_overflow(tokens, window),
            "type": "exceed_context_size_error", "n_prompt_tokens": tokens, "n_ctx": window,
        }});
        return Err(Fault::new(error.to_string()));
    }
    let messages: Vec<_> = pieces.chunk_by(|one, next| one.section == next.section).collect();
    for message in &messages[..messages.len() - 1] {
        let first = &message[0];
        if tokens > window && matches!(first.section, Section::Message(_)) && first.role != "system"
        {
            tokens -= message.iter().map(|piece| piece.tokens).sum::<u64>();
        }
    }
    need!(
        tokens <= window || !declined("shift"),
        "the prompt is longer than the context length currently available to the model; shorten \
         the prompt, adjust the context length in settings, or use a model with a longer context \
         length"
    );
    taken.cut_to = Some(tokens.min(window));
    Ok(())
}
