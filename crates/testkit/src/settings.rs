//! What a test can set about the vendor that a server plays.

use crate::server::Server;
use crate::strict::Vendor;

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) vendor: Option<Vendor>,
    pub(crate) lenient: bool,
    pub(crate) window: Option<u64>,
    pub(crate) tokens_a_minute: Option<u64>,
    pub(crate) affordable: Option<u64>,
    pub(crate) needs_workspace: bool,
    pub(crate) old_ollama: bool,
    pub(crate) modelfile_window: Option<u64>,
    /// The model that Ollama holds in memory, and its window.
    pub(crate) loaded: Option<(String, u64)>,
    pub(crate) models: Option<Vec<String>>,
    model_window: Option<u64>,
    capabilities: Option<Vec<String>>,
}

impl Settings {
    /// Returns the window that a local server gives a request which asks for none.
    pub(crate) fn local_window(&self) -> u64 {
        self.modelfile_window.or(self.window).unwrap_or(4096)
    }

    pub(crate) fn model_window(&self) -> u64 {
        self.model_window.unwrap_or(self.local_window().max(131_072))
    }

    pub(crate) fn capabilities(&self) -> Vec<String> {
        let all = || owned(&["completion", "tools", "thinking", "vision"]);
        self.capabilities.clone().unwrap_or_else(all)
    }

    pub(crate) fn can(&self, capability: &str) -> bool {
        self.capabilities().iter().any(|it| it == capability)
    }

    pub(crate) fn has_model(&self, name: &str) -> bool {
        let same = |it: &String| it.trim_end_matches(":latest") == name.trim_end_matches(":latest");
        self.models.as_ref().is_none_or(|models| models.iter().any(same))
    }
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

impl Server {
    /// Takes every request without reading its body, which suits a benchmark.
    pub fn lenient(self) -> Self {
        self.set(|it| it.lenient = true)
    }

    /// Refuses a prompt above `tokens`. For Ollama this is the default window, otherwise 4,096.
    /// The other local servers report it, and report 4,096 without enforcing it if it is not set.
    pub fn window(self, tokens: u64) -> Self {
        self.set(|it| it.window = Some(tokens))
    }

    /// Refuses a request whose input and output cap add up to more, as Groq or else OpenAI does.
    pub fn tokens_a_minute(self, tokens: u64) -> Self {
        self.set(|it| it.tokens_a_minute = Some(tokens))
    }

    /// Refuses a higher output cap, as OpenRouter does when credit is low.
    pub fn affording(self, tokens: u64) -> Self {
        self.set(|it| it.affordable = Some(tokens))
    }

    /// Refuses a request without the header `anthropic-workspace-id`.
    pub fn needing_workspace(self) -> Self {
        self.set(|it| it.needs_workspace = true)
    }

    /// Sets the models that the server lists. Ollama then knows no others. Without this, a local
    /// server lists `scripted` and answers for any name.
    pub fn models(self, names: &[&str]) -> Self {
        self.set(|it| it.models = Some(owned(names)))
    }

    /// Sets the largest window that a local model can be loaded with, otherwise 131,072.
    pub fn model_window(self, tokens: u64) -> Self {
        self.set(|it| it.model_window = Some(tokens))
    }

    /// Gives Ollama's model a `num_ctx` parameter of its own.
    pub fn modelfile_window(self, tokens: u64) -> Self {
        self.set(|it| it.modelfile_window = Some(tokens))
    }

    /// Has Ollama hold `model` in memory with this window, until a request loads it anew.
    pub fn loaded(self, model: &str, tokens: u64) -> Self {
        self.set(|it| it.loaded = Some((model.into(), tokens)))
    }

    /// Sets what Ollama's model can do, otherwise `completion`, `tools`, `thinking` and `vision`.
    pub fn capabilities(self, names: &[&str]) -> Self {
        self.set(|it| it.capabilities = Some(owned(names)))
    }

    /// Plays a version of Ollama that knows neither `truncate` nor `shift`.
    pub fn old_ollama(self) -> Self {
        self.set(|it| it.old_ollama = true)
    }
}
