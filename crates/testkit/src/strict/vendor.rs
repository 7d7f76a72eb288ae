//! Tells which protocol a request speaks, and whose model it asks for.

use crate::request::Request;

/// Whose rules and words a [`Server`](crate::Server) uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Anthropic,
    OpenAi,
    /// OpenAI, when a ChatGPT plan pays for the request.
    ChatGptPlan,
    Azure,
    Gemini,
    Vertex,
    Bedrock,
    OpenRouter,
    Mistral,
    Xai,
    DeepSeek,
    Groq,
    Vllm,
    LlamaCpp,
    LmStudio,
    Ollama,
    /// Any other server that speaks one of OpenAI's protocols.
    Compatible,
}

impl Vendor {
    pub(super) fn infer(request: &Request, protocol: Protocol, model: &str) -> Self {
        match protocol {
            _ if request.path.contains("/publishers/") => Self::Vertex,
            _ if request.path.contains(":streamRawPredict") => Self::Vertex,
            Protocol::Messages => Self::Anthropic,
            Protocol::Gemini => Self::Gemini,
            Protocol::Ollama => Self::Ollama,
            // These are open weights or a router's names, so the maker is not the host.
            _ if model.contains([':', '/']) || model.starts_with("gpt-oss") => Self::Compatible,
            _ => match model.split_once('-').unwrap_or_default().0 {
                "claude" => Self::Anthropic,
                "gpt" => Self::OpenAi,
                "gemini" => Self::Gemini,
                "mistral" | "magistral" | "devstral" => Self::Mistral,
                "grok" => Self::Xai,
                "deepseek" => Self::DeepSeek,
                _ => Self::Compatible,
            },
        }
    }

    pub(crate) fn is_openai(self) -> bool {
        matches!(self, Self::OpenAi | Self::ChatGptPlan | Self::Azure)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    Chat,
    Responses,
    Messages,
    Gemini,
    Ollama,
}

impl Protocol {
    pub(crate) fn of(request: &Request) -> Option<Self> {
        [
            ("/chat/completions", Self::Chat),
            ("/responses", Self::Responses),
            ("/messages", Self::Messages),
            (":streamRawPredict", Self::Messages),
            (":streamGenerateContent", Self::Gemini),
            ("/api/chat", Self::Ollama),
        ]
        .into_iter()
        .find(|(end, _)| request.method == "POST" && request.route().ends_with(end))
        .map(|(_, protocol)| protocol)
    }
}
