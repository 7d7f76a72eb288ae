//! Refuses the requests that a model's vendor would refuse, with the vendor's status and words.

/// Leaves the rule with a 400 unless the condition holds.
macro_rules! need {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(crate::strict::Fault::new(format!($($message)+)));
        }
    };
}

mod anthropic;
mod auth;
mod chat;
pub(crate) mod claude;
mod gemini;
mod images;
mod limits;
mod ollama;
pub(crate) mod prompt;
mod refusal;
pub(crate) mod responses;
pub(crate) mod settings;
mod shape;
pub(crate) mod signature;
mod tools;
mod vendor;

use serde_json::Value;

use self::settings::Settings;
use crate::request::Request;
pub(crate) use refusal::Fault;
pub use refusal::Refusal;
pub(crate) use vendor::Protocol;
pub use vendor::Vendor;

type Verdict = Result<(), Fault>;

/// A request for a model, and whom it is meant for.
pub(crate) struct Asked<'a> {
    pub(crate) request: &'a Request,
    /// Null if the body was not read, or is not JSON.
    pub(crate) body: Value,
    pub(crate) protocol: Protocol,
    pub(crate) vendor: Vendor,
    /// Whether the test named the vendor.
    pub(crate) named: bool,
    pub(crate) model: String,
    checked: bool,
}

/// What the vendor made of a request that it took.
#[derive(Default)]
pub(crate) struct Taken {
    pub(crate) binding: claude::Binding,
    /// The window that Ollama loaded the model with.
    pub(crate) loaded: Option<u64>,
    /// The tokens that were left after Ollama cut the prompt.
    pub(crate) cut_to: Option<u64>,
}

impl<'a> Asked<'a> {
    pub(crate) fn new(request: &'a Request, settings: &Settings) -> Self {
        let protocol = Protocol::of(request);
        let read = protocol.is_some() && !settings.lenient;
        let mut body: Value = match read {
            true => serde_json::from_slice(&request.body).unwrap_or_default(),
            false => Value::Null,
        };
        if protocol == Some(Protocol::Gemini) {
            gemini::to_camel_case(&mut body);
        }
        let in_path = request.route().rsplit_once("/models/").and_then(|it| it.1.rsplit_once(':'));
        let model = in_path.map_or(text(&body["model"]), |it| it.0).to_owned();
        let protocol = protocol.unwrap_or(Protocol::Chat);
        let vendor = settings.vendor.unwrap_or_else(|| Vendor::infer(request, protocol, &model));
        // An MCP server takes its posts at `/messages` too.
        let checked = read && body.get("jsonrpc").is_none();
        let named = checked && settings.vendor.is_some();
        Self { request, body, protocol, vendor, named, model, checked }
    }

    /// Applies every rule that the vendor has for this request.
    pub(crate) fn check(&self, settings: &Settings) -> Result<Taken, Fault> {
        let mut taken = Taken::default();
        if !self.checked {
            return Ok(taken);
        }
        auth::check(self, settings)?;
        need!(self.body.is_object(), "The request body is not valid JSON.");
        match self.protocol {
            Protocol::Chat => chat::check(self)?,
            Protocol::Responses => responses::check(self)?,
            Protocol::Gemini => gemini::check(self)?,
            Protocol::Ollama => ollama::check(self)?,
            Protocol::Messages => {
                anthropic::check(self)?;
                taken.binding = claude::check(self)?;
            }
        }
        match self.vendor {
            Vendor::Ollama => ollama::load(self, settings, &mut taken)?,
            _ => limits::check(self, settings)?,
        }
        Ok(taken)
    }

    /// Returns the version in the model's name, if the name has `family` in it.
    pub(crate) fn version(&self, family: &str) -> Option<(u32, u32)> {
        let (_, rest) = self.model.split_once(family)?;
        let mut numbers = rest
            .split(|it: char| !it.is_ascii_digit())
            .filter(|it| !it.is_empty())
            // A longer number is a date or a size.
            .map_while(|it| it.parse().ok().filter(|_| it.len() == 1));
        Some((numbers.next()?, numbers.next().unwrap_or(0)))
    }

    /// Returns the name and the value of the output cap.
    fn cap(&self) -> (&'static str, u64) {
        ["max_completion_tokens", "max_tokens", "max_output_tokens", "maxOutputTokens"]
            .into_iter()
            .find_map(|name| {
                let cap = self.body.get(name).unwrap_or(&self.body["generationConfig"][name]);
                Some((name, cap.as_u64()?))
            })
            .unwrap_or(("max_tokens", 0))
    }
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn is_empty(content: &Value) -> bool {
    list(content).is_empty() && text(content).is_empty()
}
