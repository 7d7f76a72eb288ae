//! The environment variables from which the vendors' own clients take their address.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Reads an environment variable.
pub type Variables<'a> = &'a (dyn Fn(&str) -> Option<String> + Sync);

/// The first of these variables that is not blank.
pub(crate) fn variable(env: Variables, names: &[&str]) -> Option<String> {
    let set = |name: &&str| Some(env(name)?.trim().to_owned()).filter(|value| !value.is_empty());
    names.iter().find_map(set)
}

/// The address that the vendor's own client would take from the environment.
pub(crate) fn from_variables(provider: &str, env: Variables) -> Option<String> {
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
