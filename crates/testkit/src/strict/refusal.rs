//! Puts a broken rule into the status and the error body that its vendor uses.
//!
//! Sources: the error types of anthropic 2.25.0, openai 3.76.1, google-genai 3.12.0 and mistralai
//! 3.14.0, and the recorded errors in https://github.com/pydantic/pydantic-ai.

use std::fmt::{self, Display};

use serde_json::{Value, json};

use super::shape::Flaw;
use super::{Asked, Protocol, Vendor};
use crate::request::Request;

/// A request that the vendor would not have taken.
#[derive(Clone)]
pub struct Refusal {
    /// The HTTP status that was sent.
    pub status: u16,
    /// The error body that was sent.
    pub body: String,
    /// The request that was refused.
    pub request: Request,
}

/// Leaves the request's body out, because it can be megabytes long.
impl fmt::Debug for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} for {}: {}", self.status, self.request.path, self.body)
    }
}

/// A broken rule.
pub(crate) struct Fault {
    status: u16,
    message: String,
    code: Option<&'static str>,
    flaw: Option<Flaw>,
    path: Vec<String>,
    /// More fields for the error object.
    details: Vec<(&'static str, u64)>,
}

impl Fault {
    pub(super) fn new(message: impl Into<String>) -> Self {
        let message = message.into();
        Self { status: 400, message, code: None, flaw: None, path: vec![], details: vec![] }
    }

    pub(super) fn flawed(flaw: Flaw, expected: &str) -> Self {
        Self { flaw: Some(flaw), ..Self::new(expected) }
    }

    pub(super) fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub(super) fn code(self, code: &'static str) -> Self {
        Self { code: Some(code), ..self }
    }

    pub(super) fn detail(mut self, name: &'static str, value: u64) -> Self {
        self.details.push((name, value));
        self
    }

    /// Puts `step` at the front of the path to the value at fault.
    pub(super) fn inside(mut self, step: impl Display) -> Self {
        self.path.insert(0, step.to_string());
        self
    }

    pub(crate) fn refusal(&self, asked: &Asked) -> Refusal {
        let (status, body) = match (asked.protocol, asked.vendor) {
            (Protocol::Messages, _) => (self.status, self.anthropic()),
            (Protocol::Gemini, _) | (_, Vendor::Gemini) => (self.status, self.google()),
            (Protocol::Ollama, _) => (self.status, json!({"error": self.ollama()})),
            (_, Vendor::Mistral) => self.mistral(),
            (_, vendor) => (self.status, self.openai(vendor)),
        };
        Refusal { status, body: body.to_string(), request: asked.request.clone() }
    }

    fn anthropic(&self) -> Value {
        let (path, words) = (self.path.join("."), &self.message);
        let message = match self.flaw {
            Some(Flaw::Unknown) => format!("{path}: Extra inputs are not permitted"),
            Some(Flaw::Missing) => format!("{path}: Field required"),
            Some(Flaw::Invalid) => format!("{path}: Input should be {words}"),
            None => words.clone(),
        };
        let kind = match self.status {
            401 => "authentication_error",
            413 => "request_too_large",
            429 => "rate_limit_error",
            _ => "invalid_request_error",
        };
        json!({"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_0"})
    }

    fn google(&self) -> Value {
        let (path, words) = (bracketed(&self.path), &self.message);
        let message = match (self.flaw, self.path.split_last()) {
            (Some(Flaw::Unknown), Some((name, parent))) => format!(
                "Invalid JSON payload received. Unknown name \"{name}\" at '{}': Cannot find field.",
                bracketed(parent)
            ),
            (Some(Flaw::Missing), _) => format!("* GenerateContentRequest.{path} is not specified"),
            (Some(_), _) => format!("Invalid value at '{path}' ({words})"),
            (None, _) => words.clone(),
        };
        let status = match self.status {
            401 => "UNAUTHENTICATED",
            403 => "PERMISSION_DENIED",
            429 => "RESOURCE_EXHAUSTED",
            _ => "INVALID_ARGUMENT",
        };
        json!({"error": {"code": self.status, "message": message, "status": status}})
    }

    fn ollama(&self) -> String {
        let (path, words) = (self.path.join("."), &self.message);
        match self.flaw {
            Some(Flaw::Missing) => format!("{path} is required"),
            Some(_) => format!(
                "json: cannot unmarshal value into Go struct field ChatRequest.{path} of type {words}"
            ),
            None => words.clone(),
        }
    }

    fn mistral(&self) -> (u16, Value) {
        let detail = |kind: &str, words: &str| {
            let place = [&["body".to_owned()], &self.path[..]].concat();
            (422, json!({"detail": [{"type": kind, "loc": place, "msg": words}]}))
        };
        let (status, message) = match self.flaw {
            Some(Flaw::Unknown) => detail("extra_forbidden", "Extra inputs are not permitted"),
            Some(Flaw::Missing) => detail("missing", "Field required"),
            Some(Flaw::Invalid) => detail("type", &format!("Input should be {}", self.message)),
            None => (self.status, json!(self.message)),
        };
        let kind = "invalid_request_error";
        (status, json!({"object": "error", "message": message, "type": kind, "code": self.code}))
    }

    fn openai(&self, vendor: Vendor) -> Value {
        let (path, words) = (bracketed(&self.path), &self.message);
        let (message, code) = match self.flaw {
            Some(Flaw::Unknown) if vendor == Vendor::Groq => {
                (format!("property '{path}' is unsupported"), None)
            }
            Some(Flaw::Unknown) => {
                (format!("Unknown parameter: '{path}'."), Some("unknown_parameter"))
            }
            Some(Flaw::Missing) => (
                format!("Missing required parameter: '{path}'."),
                Some("missing_required_parameter"),
            ),
            Some(Flaw::Invalid) => {
                (format!("Invalid value for '{path}': expected {words}."), Some("invalid_value"))
            }
            None => (words.clone(), self.code),
        };
        let param = Some(path).filter(|it| !it.is_empty());
        let kind = match (vendor, code) {
            (_, Some("rate_limit_exceeded")) => "tokens",
            (Vendor::LlamaCpp, Some(code)) => code,
            (Vendor::Vllm, _) => "BadRequestError",
            _ => "invalid_request_error",
        };
        let mut error = match vendor {
            Vendor::Xai => return json!({"code": "invalid-argument", "error": message}),
            Vendor::LmStudio => return json!({"error": message}),
            Vendor::OpenRouter => json!({"message": message, "code": self.status}),
            Vendor::Vllm | Vendor::LlamaCpp => {
                json!({"message": message, "type": kind, "code": self.status})
            }
            _ => json!({"message": message, "type": kind, "param": param, "code": code}),
        };
        for (name, value) in &self.details {
            error[name] = json!(value);
        }
        json!({"error": error})
    }
}

/// Writes a path in the form `messages[0].role`.
fn bracketed(path: &[String]) -> String {
    let steps = path.iter().map(|step| match step.parse::<usize>() {
        Ok(index) => format!("[{index}]"),
        Err(_) => format!(".{step}"),
    });
    steps.collect::<String>().trim_start_matches('.').to_owned()
}
