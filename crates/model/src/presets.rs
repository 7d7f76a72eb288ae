//! The providers that need no configuration.

use crate::protocol::Dialect;
use crate::variables::{Variables, from_variables};
use crate::{KeyLookup, KeyName, Protocol};

/// Where `llama-server` listens in releases that do not use the preset's port.
const OLDER_LLAMA_CPP: &str = "http://127.0.0.1:8080/v1";

/// A built-in provider.
#[derive(Debug)]
pub struct Preset {
    /// The `PROVIDER` of `PROVIDER/MODEL`.
    pub name: &'static str,
    pub protocol: Protocol,
    /// `None` where the user must give one.
    pub base_url: Option<&'static str>,
    /// The environment variable that holds its key.
    pub key_env: Option<&'static str>,
    /// Whether its usual address refuses requests without a key.
    pub needs_key: bool,
    /// The model that a first run picks when it finds this provider's key.
    pub default_model: Option<&'static str>,
    pub(crate) dialect: Dialect,
}

impl Preset {
    /// The addresses to try when neither a flag nor the configuration gives one, the likeliest first.
    pub fn addresses(&self, env: Variables) -> Vec<String> {
        match (from_variables(self.name, env), self.base_url) {
            (Some(base), _) => vec![base],
            (None, Some(usual)) if self.dialect == Dialect::LlamaCpp => {
                vec![usual.into(), OLDER_LLAMA_CPP.into()]
            }
            (None, usual) => usual.into_iter().map(String::from).collect(),
        }
    }

    /// The variables that may hold its key. A stored key ranks below the first and above the others.
    pub fn key_variables(&self) -> impl Iterator<Item = &'static str> {
        let vendors_own = match self.name {
            "google" => Some("GOOGLE_API_KEY"),
            "azure" => Some("AZURE_OPENAI_API_KEY"),
            _ => None,
        };
        self.key_env.into_iter().chain(vendors_own)
    }

    pub(crate) fn key(&self, keys: KeyLookup) -> Option<String> {
        let mut names =
            self.key_variables().map(Some).chain(self.key_env.is_none().then_some(None));
        names.find_map(|env| {
            keys(KeyName { provider: self.name, env }).filter(|key| !key.trim().is_empty())
        })
    }

    /// Whether it takes a sign-in in place of a key.
    pub fn signs_in(&self) -> bool {
        self.dialect == Dialect::ChatGpt
    }
}

const fn hosted(
    name: &'static str,
    protocol: Protocol,
    dialect: Dialect,
    base_url: &'static str,
    key_env: &'static str,
    default_model: &'static str,
) -> Preset {
    let (base_url, key_env, default_model) = (Some(base_url), Some(key_env), Some(default_model));
    Preset { name, protocol, base_url, key_env, needs_key: true, default_model, dialect }
}

const fn own(
    name: &'static str,
    base_url: Option<&'static str>,
    key_env: Option<&'static str>,
) -> Preset {
    let (protocol, dialect) = (Protocol::Chat, Dialect::Plain);
    Preset { name, protocol, base_url, key_env, needs_key: false, default_model: None, dialect }
}

/// Every built-in provider, in the order in which a first run tries their keys.
#[rustfmt::skip]
pub const PRESETS: &[Preset] = &[
    hosted("anthropic", Protocol::Anthropic, Dialect::Anthropic, "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", "claude-sonnet-5-5"),
    hosted("openai", Protocol::Responses, Dialect::OpenAi, "https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-5.6"),
    hosted("google", Protocol::Gemini, Dialect::Plain, "https://generativelanguage.googleapis.com/v1beta", "GEMINI_API_KEY", "gemini-3.7-flash"),
    hosted("openrouter", Protocol::Chat, Dialect::OpenRouter, "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "anthropic/claude-sonnet-5"),
    hosted("deepseek", Protocol::Chat, Dialect::DeepSeek, "https://api.deepseek.com", "DEEPSEEK_API_KEY", "deepseek-v4-pro"),
    hosted("xai", Protocol::Responses, Dialect::Xai, "https://api.x.ai/v1", "XAI_API_KEY", "grok-4.6"),
    hosted("mistral", Protocol::Chat, Dialect::Mistral, "https://api.mistral.ai/v1", "MISTRAL_API_KEY", "mistral-medium-latest"),
    hosted("groq", Protocol::Chat, Dialect::Plain, "https://api.groq.com/openai/v1", "GROQ_API_KEY", "openai/gpt-oss-120b"),
    Preset { protocol: Protocol::Responses, dialect: Dialect::ChatGpt, default_model: Some("gpt-5.6"), ..own("chatgpt", Some("https://api.openai.com/v1"), None) },
    Preset { needs_key: true, dialect: Dialect::Azure, ..own("azure", None, Some("AZURE_API_KEY")) },
    Preset { needs_key: true, protocol: Protocol::Anthropic, dialect: Dialect::Bedrock, ..own("bedrock", None, Some("AWS_BEARER_TOKEN_BEDROCK")) },
    Preset { needs_key: true, protocol: Protocol::Gemini, dialect: Dialect::Vertex, ..own("vertex", None, None) },
    Preset { protocol: Protocol::Ollama, dialect: Dialect::Ollama, ..own("ollama", Some("http://127.0.0.1:11434/v1"), None) },
    Preset { dialect: Dialect::LmStudio, ..own("lmstudio", Some("http://127.0.0.1:1234/v1"), None) },
    Preset { dialect: Dialect::LlamaCpp, ..own("llamacpp", Some("http://127.0.0.1:9931/v1"), None) },
    Preset { dialect: Dialect::Vllm, ..own("vllm", Some("http://127.0.0.1:8000/v1"), None) },
    own("compatible", None, Some("ESCROW_API_KEY")),
];

pub(crate) fn find(name: &str) -> Option<&'static Preset> {
    PRESETS.iter().find(|preset| preset.name == name)
}
