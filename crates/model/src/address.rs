//! What a model's name and a server's address say about how to speak to it.

use reqwest::Url;

use crate::protocol::Dialect;
use crate::{PRESETS, Preset, Protocol, claude};

/// The protocol in which a cloud that hosts several vendors serves this model.
pub(crate) fn protocol_for(preset: &Preset, model: &str, base: &Url) -> Protocol {
    let model = model.to_ascii_lowercase();
    let is_openai = (model.starts_with("gpt-") && !model.starts_with("gpt-oss"))
        || ["o1", "o3", "o4", "codex"].iter().any(|family| model.starts_with(family));
    match preset.dialect {
        // An address that names one deployment serves only Chat Completions.
        Dialect::Azure if base.path().contains("/deployments/") => Protocol::Chat,
        Dialect::Azure | Dialect::Vertex if claude::own_name(&model).is_some() => {
            Protocol::Anthropic
        }
        Dialect::Azure if is_openai => Protocol::Responses,
        _ => preset.protocol,
    }
}

/// One Azure resource serves each protocol at an address of its own, and the user gives only one of them.
pub(crate) fn at_azure(mut base: Url, protocol: Protocol) -> Url {
    if !["", "/openai", "/openai/v1", "/anthropic", "/anthropic/v1"]
        .contains(&base.path().trim_end_matches('/'))
    {
        return base;
    }
    let is_claude = protocol == Protocol::Anthropic;
    base.set_path(if is_claude { "/anthropic/v1" } else { "/openai/v1" });
    let resource = base.host_str().and_then(|host| {
        host.strip_suffix(".openai.azure.com").or(host.strip_suffix(".cognitiveservices.azure.com"))
    });
    if let Some(host) =
        resource.filter(|_| is_claude).map(|it| format!("{it}.services.ai.azure.com"))
    {
        // The name was valid before, and only its ending has changed.
        let _ = base.set_host(Some(&host));
    }
    base
}

/// Recognises a known server behind `compatible/` or a user's own name for it.
pub(crate) fn dialect_of(base: &Url) -> Dialect {
    let host = base.host_str().unwrap_or_default();
    if host.ends_with(".openai.azure.com") {
        return Dialect::Azure;
    }
    if host.ends_with(".googleapis.com") && host.contains("aiplatform.") {
        return Dialect::Vertex;
    }
    let serves = |url: &str| {
        url.strip_prefix("https://").and_then(|rest| rest.split('/').next()) == Some(host)
    };
    PRESETS
        .iter()
        .find(|preset| preset.base_url.is_some_and(serves))
        .map_or(Dialect::Plain, |preset| preset.dialect)
}
