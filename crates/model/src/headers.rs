//! The headers that every request to an endpoint carries.

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

use crate::key::Key;
use crate::protocol::Dialect;
use crate::variables::{Variables, variable};
use crate::{Protocol, ProviderConfig, claude};

const BETA: &str = "anthropic-beta";
/// Lets a request ask that thinking blocks be dropped, not refused, once what came before them has changed.
const BINDING_CONTROLS: &str = "thinking-binding-controls-2026-08-01";

/// The name of a header that HTTP cannot carry as it is.
pub(crate) struct BadHeader(pub(crate) String);

pub(crate) fn for_endpoint(
    (protocol, dialect): (Protocol, Dialect),
    model: &str,
    key: Option<&Key>,
    config: Option<&ProviderConfig>,
    env: Variables,
) -> Result<HeaderMap, BadHeader> {
    let mut headers = HeaderMap::new();
    if let Some(Key(key)) = key {
        let (name, scheme) = match (protocol, dialect) {
            (_, Dialect::Bedrock | Dialect::Vertex) => (AUTHORIZATION.as_str(), "Bearer "),
            (Protocol::Anthropic, _) => ("x-api-key", ""),
            (Protocol::Gemini, _) => ("x-goog-api-key", ""),
            (_, Dialect::Azure) => ("api-key", ""),
            _ => (AUTHORIZATION.as_str(), "Bearer "),
        };
        set(&mut headers, name, &format!("{scheme}{key}"))?;
    }
    if protocol == Protocol::Anthropic {
        set(&mut headers, "anthropic-version", "2023-06-01")?;
    }
    if let Some(workspace) =
        variable(env, &["ANTHROPIC_WORKSPACE_ID"]).filter(|_| dialect == Dialect::Anthropic)
    {
        set(&mut headers, "anthropic-workspace-id", &workspace)?;
    }
    for (name, value) in config.into_iter().flat_map(|config| &config.headers) {
        set(&mut headers, name, value)?;
    }
    if protocol == Protocol::Anthropic && claude::binds_thinking(model) {
        let own = headers.get(BETA).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let others =
            own.split(',').map(str::trim).filter(|it| !["", BINDING_CONTROLS].contains(it));
        let all = others.chain([BINDING_CONTROLS]).collect::<Vec<_>>().join(",");
        set(&mut headers, BETA, &all)?;
    }
    Ok(headers)
}

/// Puts a bearer token in place of any key.
pub(crate) fn set_token(headers: &mut HeaderMap, token: &str) -> Result<(), BadHeader> {
    for name in ["api-key", "x-api-key", "x-goog-api-key"] {
        headers.remove(name);
    }
    set(headers, AUTHORIZATION.as_str(), &format!("Bearer {token}"))
}

fn set(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), BadHeader> {
    let bad = || BadHeader(name.into());
    let mut value = HeaderValue::from_str(value).map_err(|_| bad())?;
    value.set_sensitive(true);
    headers.insert(HeaderName::try_from(name).map_err(|_| bad())?, value);
    Ok(())
}
