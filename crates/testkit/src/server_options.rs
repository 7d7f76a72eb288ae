//! How a test sets the limits and models of the vendor that a server plays.

use crate::server::Server;
use crate::strict::settings::owned;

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
