//! The headers by which each vendor knows its caller. Any value passes that is not blank.
//!
//! Sources: the clients of anthropic 2.25.0 (with Bedrock, Foundry and Vertex), openai 3.76.1 and
//! google-genai 3.12.0; https://platform.claude.com/docs/en/manage-claude/api-keys.

use super::{Asked, Fault, Protocol, Vendor, Verdict};
use crate::strict::settings::Settings;

pub(super) fn check(asked: &Asked, settings: &Settings) -> Verdict {
    let has = |name| asked.request.header(name).is_some_and(|it| !it.is_empty());
    let bearer = asked.request.header("authorization").is_some_and(|it| it.starts_with("Bearer "));
    let messages = asked.protocol == Protocol::Messages;
    let (known, status, words) = match asked.vendor {
        _ if !asked.named => (true, 0, ""),
        Vendor::Vllm | Vendor::LlamaCpp | Vendor::LmStudio => (true, 0, ""),
        Vendor::Ollama | Vendor::Compatible => (true, 0, ""),
        Vendor::Vertex => (bearer, 401, "Request is missing required authentication credential."),
        Vendor::Anthropic | Vendor::Bedrock | Vendor::Azure if messages => {
            (bearer || has("x-api-key"), 401, "x-api-key header is required")
        }
        Vendor::Azure => (
            bearer || has("api-key"),
            401,
            "Access denied due to invalid subscription key or wrong API endpoint.",
        ),
        Vendor::Gemini if asked.protocol == Protocol::Gemini => (
            has("x-goog-api-key") || asked.request.path.contains("key="),
            403,
            "Method doesn't allow unregistered callers. Please use API Key.",
        ),
        _ => (bearer, 401, "Missing bearer authentication in header"),
    };
    if !known {
        return Err(Fault::new(words).status(status));
    }
    if asked.named && messages && asked.vendor != Vendor::Vertex {
        need!(has("anthropic-version"), "anthropic-version: header is required");
    }
    if asked.vendor == Vendor::ChatGptPlan && asked.protocol != Protocol::Responses {
        let fault = Fault::new("This route is not supported with a ChatGPT plan.");
        return Err(fault.status(403).code("subscription_sharing_route_not_supported"));
    }
    need!(
        !settings.needs_workspace || has("anthropic-workspace-id"),
        "anthropic-workspace-id is required when authenticating with an identity-linked API key; \
         send the id of the workspace this request acts in."
    );
    Ok(())
}
