//! Finds a model for a first run.

use std::time::Duration;

use reqwest::Url;
use serde::Deserialize;

use crate::{KeyLookup, PRESETS, Preset, Variables, http, presets};

const PROBE_TIMEOUT: Duration = Duration::from_millis(700);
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
        let models = server.models().await;
        let for_code = models.iter().find(|name| {
            ["coder", "devstral"].iter().any(|kind| name.to_lowercase().contains(kind))
        });
        if let Some(model) = for_code.or(models.first()) {
            return Some(Discovered {
                model: format!("{}/{model}", server.provider),
                base_url: Some(server.base_url.clone()),
            });
        }
    }
    None
}
