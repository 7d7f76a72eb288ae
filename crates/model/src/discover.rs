//! Finds a model for a first run.

use std::time::Duration;

use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{KeyLookup, PRESETS, Preset, Variables, http, presets};

const PROBE_TIMEOUT: Duration = Duration::from_millis(700);
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(5);
/// How many of Ollama's models are asked about.
const DESCRIBED: usize = 12;
const LIST_BYTES: usize = 1024 * 1024;

/// A place where a local server may be running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalServer {
    pub provider: String,
    pub base_url: String,
}

impl LocalServer {
    /// Ollama, LM Studio and llama.cpp, where the environment says or at their usual ports.
    pub fn usual(env: Variables) -> Vec<Self> {
        let presets = ["ollama", "lmstudio", "llamacpp"].into_iter().filter_map(presets::find);
        let at = |preset: &'static Preset| {
            let bases = preset.addresses(env).into_iter();
            bases.map(|base_url| Self { provider: preset.name.into(), base_url })
        };
        presets.flat_map(at).collect()
    }

    /// The models that it can chat with. Empty if it does not answer at once.
    pub async fn models(&self) -> Vec<String> {
        let mut names = self.list().await.unwrap_or_default();
        names.retain(|name| {
            let unfit = ["embed", "rerank"].iter().any(|kind| name.to_lowercase().contains(kind));
            !unfit && !name.is_empty() && !name.contains(char::is_control)
        });
        names
    }

    /// The model to start with. One that the server passes on to a cloud is never picked for the user.
    async fn best_model(&self) -> Option<String> {
        let mut names = self.models().await;
        names.retain(|name| !name.ends_with(":cloud") && !name.ends_with("-cloud"));
        names.sort_by_key(|name| {
            !["coder", "devstral"].iter().any(|kind| name.to_lowercase().contains(kind))
        });
        if self.provider != "ollama" {
            return names.into_iter().next();
        }
        let mut without_tools = None;
        for name in names.into_iter().take(DESCRIBED) {
            let shown = self.describe(&name).await.unwrap_or_default();
            let can = |what: &str| {
                shown["capabilities"].as_array().is_none_or(|all| all.iter().any(|it| it == what))
            };
            if can("completion") && shown["remote_host"].is_null() {
                if can("tools") {
                    return Some(name);
                }
                without_tools.get_or_insert(name);
            }
        }
        without_tools
    }

    async fn describe(&self, model: &str) -> Option<Value> {
        let root = self.base_url.trim_end_matches('/').trim_end_matches("/v1");
        let url = Url::parse(&format!("{root}/api/show")).ok()?;
        let client = http::builder(&url).timeout(DESCRIBE_TIMEOUT).build().ok()?;
        let response =
            client.post(url).body(json!({"model": model}).to_string()).send().await.ok()?;
        let mut body = Vec::new();
        http::read_into(&mut body, response, LIST_BYTES).await.ok()?;
        serde_json::from_slice(&body).ok()
    }

    async fn list(&self) -> Option<Vec<String>> {
        #[derive(Deserialize)]
        struct List {
            data: Vec<Model>,
        }
        #[derive(Deserialize)]
        struct Model {
            id: String,
        }
        let url = Url::parse(&format!("{}/models", self.base_url.trim_end_matches('/'))).ok()?;
        let client = http::builder(&url).timeout(PROBE_TIMEOUT).build().ok()?;
        let response = client.get(url).send().await.ok()?.error_for_status().ok()?;
        let mut body = Vec::new();
        http::read_into(&mut body, response, LIST_BYTES).await.ok()?;
        let list: List = serde_json::from_slice(&body).ok()?;
        Some(list.data.into_iter().map(|model| model.id).collect())
    }
}

/// A model that can be used with no set-up, in the terms of [`Endpoint::resolve`](crate::Endpoint::resolve).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Discovered {
    /// `PROVIDER/MODEL`.
    pub model: String,
    /// Where it was found, for a local server.
    pub base_url: Option<String>,
}

/// Picks the default model of the first provider that has a key, else a model of the first of
/// `servers` that answers, preferring one made for code.
pub async fn discover(keys: KeyLookup<'_>, servers: &[LocalServer]) -> Option<Discovered> {
    for preset in PRESETS {
        let Some(model) = preset.default_model else { continue };
        if preset.key(keys).is_some() {
            return Some(Discovered { model: format!("{}/{model}", preset.name), base_url: None });
        }
    }
    for server in servers {
        if let Some(model) = server.best_model().await {
            return Some(Discovered {
                model: format!("{}/{model}", server.provider),
                base_url: Some(server.base_url.clone()),
            });
        }
    }
    None
}
