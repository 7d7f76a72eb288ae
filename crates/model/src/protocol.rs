//! The wire protocols, and the servers that deviate from them.

use serde::{Deserialize, Serialize};

/// A wire protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    /// OpenAI Chat Completions, and its imitators.
    Chat,
    /// OpenAI Responses.
    Responses,
    /// Anthropic Messages.
    #[serde(alias = "messages")]
    Anthropic,
    /// Gemini `streamGenerateContent`.
    Gemini,
    /// Ollama's own `/api/chat`, which alone can set the window.
    Ollama,
}

/// A server whose use of its protocol needs special handling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Dialect {
    #[default]
    Plain,
    Anthropic,
    OpenAi,
    /// OpenAI, paid for by a ChatGPT plan.
    ChatGpt,
    Azure,
    OpenRouter,
    DeepSeek,
    Xai,
    Mistral,
    Vertex,
    Bedrock,
    Ollama,
    LmStudio,
    LlamaCpp,
    Vllm,
}

impl Dialect {
    /// Whether users run this server themselves.
    pub(crate) fn is_self_hosted(self) -> bool {
        matches!(self, Self::Ollama | Self::LmStudio | Self::LlamaCpp | Self::Vllm)
    }
}
