//! Works out a provider's address and protocol where they depend on the model or on the vendor's own variables.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use reqwest::Url;

use crate::protocol::Dialect;
use crate::{PRESETS, Preset, Protocol, claude};

/// Reads an environment variable.
pub type Variables<'a> = &'a (dyn Fn(&str) -> Option<String> + Sync);

/// Where `llama-server` listens in releases that do not use the preset's port.
const OLDER_LLAMA_CPP: &str = "http://127.0.0.1:8080/v1";

/// The first of these variables that is not blank.
pub(crate) fn variable(env: Variables, names: &[&str]) -> Option<String> {
    let set = |name: &&str| Some(env(name)?.trim().to_owned()).filter(|value| !value.is_empty());
    names.iter().find_map(set)
}

/// The addresses to try when neither a flag nor the configuration gives one, the likeliest first.
pub(crate) fn defaults(preset: &Preset, env: Variables) -> Vec<String> {
    match (from_variables(preset.name, env), preset.base_url) {
        (Some(base), _) => vec![base],
        (None, Some(usual)) if preset.dialect == Dialect::LlamaCpp => {
            vec![usual.into(), OLDER_LLAMA_CPP.into()]
        }
        (None, usual) => usual.into_iter().map(String::from).collect(),
    }
}

/// The address that the vendor's own client would take from the environment.
fn from_variables(provider: &str, env: Variables) -> Option<String> {
    let versioned = |name: &str, version: &str| {
        let base = variable(env, &[name])?;
        let base = base.trim_end_matches('/');
        Some(format!(
            "{}/{version}",
            base.strip_suffix(version).unwrap_or(base).trim_end_matches('/')
        ))
    };
    // A region becomes part of a host's name, so nothing else may get in.
    let label = |names: &[&str]| {
        variable(env, names)
            .filter(|it| it.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'))
    };
    match provider {
        "anthropic" => versioned("ANTHROPIC_BASE_URL", "v1"),
        "google" => versioned("GOOGLE_GEMINI_BASE_URL", "v1beta"),
        "openai" => variable(env, &["OPENAI_BASE_URL"]),
        "azure" => variable(env, &["AZURE_OPENAI_ENDPOINT"]),
        "ollama" => Some(ollama(&variable(env, &["OLLAMA_HOST"])?)),
        "bedrock" => {
            let region = label(&["AWS_REGION", "AWS_DEFAULT_REGION"])?;
            Some(format!("https://bedrock-runtime.{region}.amazonaws.com/anthropic/v1"))
        }
        "vertex" => {
            let project = variable(env, &["GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"])?;
            let region =
                label(&["GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"]).unwrap_or("global".into());
            let host = match region.as_str() {
                "global" => "aiplatform".into(),
                "us" | "eu" => format!("aiplatform.{region}.rep"),
                _ => format!("{region}-aiplatform"),
            };
            Some(format!("https://{host}.googleapis.com/v1/projects/{project}/locations/{region}"))
        }
        _ => None,
    }
}

/// Reads `OLLAMA_HOST` as Ollama does. The server's "every interface" is this machine to a client.
fn ollama(value: &str) -> String {
    let value = value.trim_matches(['"', '\'']);
    let (scheme, rest, usual_port) = match value.split_once("://") {
        Some((scheme, rest)) => (scheme, rest, ""),
        None if value == "ollama.com" => ("https", value, ""),
        None => ("http", value, ":11434"),
    };
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (host, port) = match authority.rfind(':') {
        Some(at) if authority.parse::<IpAddr>().is_err() && !authority.ends_with(']') => {
            authority.split_at(at)
        }
        _ => (authority, usual_port),
    };
    let host = match host.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V4(Ipv4Addr::UNSPECIFIED) | IpAddr::V6(Ipv6Addr::UNSPECIFIED)) => {
            "127.0.0.1".into()
        }
        Ok(IpAddr::V6(address)) => format!("[{address}]"),
        _ if host.is_empty() => "127.0.0.1".into(),
        _ => host.to_owned(),
    };
    let base = format!("{scheme}://{host}{port}/{path}");
    format!("{}/v1", base.trim_end_matches('/').trim_end_matches("/v1"))
}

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
