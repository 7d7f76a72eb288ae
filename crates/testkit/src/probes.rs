//! Answers the requests by which a client learns about a local server and its window.
//!
//! Sources: `api/types.go` in https://github.com/ollama/ollama; `1_developer/2_rest/list.md` in
//! https://github.com/lmstudio-ai/docs; `tools/server/README.md` in
//! https://github.com/ggml-org/llama.cpp; `ModelCard` in https://github.com/vllm-project/vllm.

use serde_json::{Value, json};

use crate::reply::Reply;
use crate::request::Request;
use crate::strict::settings::Settings;
use crate::strict::{Vendor, text};

pub(crate) const MODELS: &str = "/v1/models";

/// Returns the answer to `request` if it is a probe.
pub(crate) fn answer(request: &Request, settings: &Settings) -> Option<Reply> {
    let probe = match (request.method.as_str(), request.route()) {
        ("GET", "/props" | "/api/v1/models" | "/api/version" | "/api/ps" | MODELS) => true,
        ("GET", "/api/tags") => settings.vendor == Some(Vendor::Ollama),
        ("POST", "/api/show") => true,
        _ => false,
    };
    probe.then(|| match facts(request, settings) {
        Some(facts) => Reply::http(200, "application/json", facts.to_string()),
        None => Reply::http(404, "application/json", r#"{"error":"not found"}"#),
    })
}

/// Tells whether a scripted reply is a list of models. Any other one is meant for a turn.
pub(crate) fn is_listing(reply: &Reply) -> bool {
    let body = reply.raw.as_ref().and_then(|raw| serde_json::from_slice::<Value>(&raw.body).ok());
    body.is_some_and(|body| body["data"].is_array())
}

fn facts(request: &Request, settings: &Settings) -> Option<Value> {
    let (window, most) = (settings.local_window(), settings.model_window());
    let names = settings.models.clone().unwrap_or_else(|| vec!["scripted".into()]);
    let each = |entry: &dyn Fn(&str) -> Value| names.iter().map(|it| entry(it)).collect::<Value>();
    let listing = |more: &[(&str, Value)]| {
        let entry = |name: &str| {
            let fields = [("id", json!(name)), ("object", json!("model"))];
            fields.into_iter().chain(more.iter().cloned()).collect()
        };
        json!({"object": "list", "data": each(&entry)})
    };
    let details = json!({"format": "gguf", "family": "llama"});
    Some(match (settings.vendor, request.route()) {
        (Some(Vendor::Ollama), "/api/version") => {
            json!({"version": if settings.old_ollama { "0.11.0" } else { "0.32.0" }})
        }
        (Some(Vendor::Ollama), "/api/tags") => {
            let entry =
                |it: &str| json!({"name": tagged(it), "model": tagged(it), "details": details});
            json!({"models": each(&entry)})
        }
        (Some(Vendor::Ollama), "/api/ps") => {
            let loaded = settings.loaded.iter().map(|(it, window)| {
                json!({"name": tagged(it), "model": tagged(it), "context_length": window})
            });
            json!({"models": loaded.collect::<Value>()})
        }
        (Some(Vendor::Ollama), "/api/show") => {
            let body: Value = serde_json::from_slice(&request.body).ok()?;
            let name = text(body.get("model").unwrap_or(&body["name"]));
            if name.is_empty() || !settings.has_model(name) {
                return None;
            }
            let own = settings.modelfile_window.map(|it| format!("\n{:30} {it}", "num_ctx"));
            json!({
                "parameters": format!("{:30} 0.6{}", "temperature", own.unwrap_or_default()),
                "details": details, "capabilities": settings.capabilities(),
                "model_info": {"general.architecture": "llama", "llama.context_length": most},
            })
        }
        (Some(Vendor::LmStudio), "/api/v1/models") => json!({"models": each(&|it| json!({
            "type": "llm", "key": it, "max_context_length": most,
            "loaded_instances": [{"id": it, "config": {"context_length": window}}],
        }))}),
        (Some(Vendor::LlamaCpp), "/props") => {
            json!({"default_generation_settings": {"n_ctx": window}, "total_slots": 1})
        }
        (Some(Vendor::LlamaCpp), MODELS) => {
            listing(&[("owned_by", json!("llamacpp")), ("meta", json!({"n_ctx_train": most}))])
        }
        (Some(Vendor::Vllm), MODELS) => {
            listing(&[("owned_by", json!("vllm")), ("max_model_len", json!(window))])
        }
        (Some(Vendor::Ollama | Vendor::LmStudio), MODELS) => listing(&[]),
        (_, MODELS) if settings.models.is_some() => listing(&[]),
        _ => return None,
    })
}

/// Ollama adds its default tag to a name that has none.
fn tagged(name: &str) -> String {
    if name.contains(':') { name.into() } else { format!("{name}:latest") }
}
