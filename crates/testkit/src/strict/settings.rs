//! What a test can set about the vendor that a server plays.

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
    pub(crate) model_window: Option<u64>,
    pub(crate) capabilities: Option<Vec<String>>,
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

pub(crate) fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}
