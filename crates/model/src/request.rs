//! What is asked of a model.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Message;

/// One request. The same leading messages always give the same leading bytes, so caches hit.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
    /// Sent wherever the server takes it: reaching it may be the only sign of a cut.
    pub max_output_tokens: u32,
    /// The window to run the model with, where a request can set it. `None` is the endpoint's own.
    pub window: Option<u32>,
    /// `None` leaves reasoning to the provider's default.
    pub effort: Option<Effort>,
    /// The same for every request of a conversation; it steers them to one cache. At most 64 bytes.
    pub cache_key: Option<&'a str>,
    /// Lets the model answer with images.
    pub want_images: bool,
}

impl Default for Request<'_> {
    fn default() -> Self {
        Self {
            system: "",
            messages: &[],
            tools: &[],
            max_output_tokens: 8192,
            window: None,
            effort: None,
            cache_key: None,
            want_images: false,
        }
    }
}

/// A tool as the model is told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// The JSON Schema of its arguments.
    pub schema: Value,
}

/// How hard a model should reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effort {
    Off,
    Low,
    Medium,
    High,
    Max,
}

impl FromStr for Effort {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "off" => Ok(Self::Off),
            "low" => Ok(Self::Low),
            "medium" => Ok(Self::Medium),
            "high" => Ok(Self::High),
            "max" => Ok(Self::Max),
            _ => Err("the effort must be off, low, medium, high or max"),
        }
    }
}
