//! Turns what went wrong into a reason, advice on retrying and a line for a person.

use std::time::Duration;

use serde_json::Value;

use crate::key::Key;
use crate::{Protocol, Reason, Retry, Usage, Withheld};

/// A server that asks for a longer wait is not retried.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const QUOTE_CHARS: usize = 400;

const OVERFLOW_SIGNS: &[&str] = &[
    "context_length_exceeded",
    "exceeds the context window",
    "prompt is too long",
    "exceed context limit",
    "request_too_large",
    "maximum context length is",
    "maximum prompt length is",
    "reduce the length of the messages",
    "too large for model with",
    "exceed_context_size_error",
    "exceeds the available context size",
    "greater than the context length",
];
const BILLING_SIGNS: &[&str] =
    &["insufficient_quota", "billing_error", "credit balance is too low"];
const KEY_SIGNS: &[&str] = &[
    "authentication_error",
    "invalid_api_key",
    "api key not valid",
    "incorrect api key",
    "unauthenticated",
];
const FILTER_SIGNS: &[&str] = &["content_filter", "content_policy_violation", "moderation_blocked"];
const PERMANENT_SIGNS: &[&str] =
    &["invalid_request_error", "invalid_prompt", "permission_error", "not_found_error"];

/// One cause for withholding a response.
#[derive(Debug)]
pub(crate) struct Fault {
    pub(crate) reason: Reason,
    pub(crate) retry: Retry,
    pub(crate) message: String,
    /// A later fault may say more.
    pub(crate) is_generic: bool,
}

impl Fault {
    pub(crate) fn new(reason: Reason, retry: Retry, message: impl Into<String>) -> Self {
        Self { reason, retry, message: message.into(), is_generic: false }
    }

    pub(crate) fn length() -> Self {
        let message = "the response was cut at the output limit; ask for less at a time or raise --max-output-tokens";
        Self::new(Reason::Length, Retry::Shorter, message)
    }

    pub(crate) fn window_full() -> Self {
        let message =
            "the response was cut because the context window is full; start a new conversation";
        Self::new(Reason::Length, Retry::Compact, message)
    }

    pub(crate) fn refused() -> Self {
        let message = "the model or its content filter refused to go on; reword the request";
        Self::new(Reason::ContentFilter, Retry::No, message)
    }

    pub(crate) fn cut_off() -> Self {
        Self::new(
            Reason::Disconnected,
            Retry::After(None),
            "the stream ended before the response had finished; try again",
        )
    }

    pub(crate) fn no_finish() -> Self {
        let message = "the stream closed without saying that the response had finished; try again";
        Self { is_generic: true, ..Self::new(Reason::UnknownFinish, Retry::After(None), message) }
    }

    pub(crate) fn aborted() -> Self {
        Self::new(Reason::Aborted, Retry::No, "the request was interrupted")
    }

    pub(crate) fn malformed(what: &str) -> Self {
        Self::new(
            Reason::Malformed,
            Retry::After(None),
            format!("the response was malformed ({what}); try again"),
        )
    }

    /// A terminal value that names a failure of the server's.
    pub(crate) fn gave_up(value: &str) -> Self {
        let message = format!("the provider gave up on the response ({value}); try again");
        Self { is_generic: true, ..Self::new(Reason::ProviderError, Retry::After(None), message) }
    }

    pub(crate) fn unknown_finish(value: &str) -> Self {
        let message =
            format!("the response ended with \"{value}\", which is not a normal finish; try again");
        Self::new(Reason::UnknownFinish, Retry::After(None), message)
    }
}

/// What the head of an HTTP error said.
#[derive(Clone, Copy, Default)]
pub(crate) struct ErrorHead {
    pub(crate) status: Option<u16>,
    pub(crate) delay: Option<Duration>,
    pub(crate) should_retry: Option<bool>,
}

/// Who a response is from, as far as tagging it and wording its failures needs.
#[derive(Clone, Debug)]
pub(crate) struct ResponseOrigin {
    /// `PROVIDER/MODEL`.
    pub(crate) model: String,
    pub(crate) protocol: Protocol,
    /// How to supply the key, such as "set X or run `escrow auth`".
    pub(crate) key_advice: String,
    /// Known so that it can be struck from messages, since servers quote it back.
    pub(crate) key: Option<Key>,
}

impl ResponseOrigin {
    /// The record of a fault, with no content.
    pub(crate) fn withhold(&self, fault: Fault) -> Withheld {
        Withheld {
            reason: fault.reason,
            message: self.clean(&fault.message, 2 * QUOTE_CHARS),
            text: String::new(),
            call_names: Vec::new(),
            usage: Usage::default(),
            retry: fault.retry,
        }
    }

    /// Classifies an error body, whether it came with an error status or inside a stream.
    pub(crate) fn server_error(&self, head: ErrorHead, body: &str) -> Fault {
        let report = ErrorBody::read(body);
        let status = head.status.or(report.status);
        let has = |signs: &[&str]| signs.iter().any(|sign| report.searchable.contains(sign));
        let overflow =
            has(OVERFLOW_SIGNS) || (has(&["input token count"]) && has(&["exceeds the maximum"]));
        let delay = head.delay.or(report.delay);
        let again = Retry::After(delay);
        let key_advice = format!("check the API key ({})", self.key_advice);
        let (retry, advice) = match status {
            _ if overflow && status != Some(429) => {
                (Retry::Compact, "the conversation is too long for this model")
            }
            _ if status == Some(402) || has(BILLING_SIGNS) => {
                (Retry::No, "check the account's credit and plan")
            }
            _ if status == Some(401) || has(KEY_SIGNS) => (Retry::No, key_advice.as_str()),
            _ if has(FILTER_SIGNS) => return Fault::refused(),
            // Groq's word for a call that the model botched; the next sample may be fine.
            _ if has(&["tool_use_failed"]) => (again, "try again"),
            Some(403) => (Retry::No, "check that the key may use this model"),
            Some(404 | 405) => (Retry::No, "check the model's name and the base URL"),
            Some(413) => (Retry::Compact, "the request is too large for this server"),
            Some(429) => (again, "wait for the rate limit to pass"),
            Some(408 | 409 | 499 | 500..) => (again, "try again later"),
            _ if report.html => (Retry::No, "check the base URL and any proxy"),
            None if !has(PERMANENT_SIGNS) => (again, "try again"),
            _ => (Retry::No, "check the model's name and options"),
        };
        let retry = match (retry, head.should_retry) {
            (Retry::After(_), Some(false)) => Retry::No,
            (Retry::No, Some(true)) => Retry::After(delay),
            (retry, _) => retry,
        };
        let (retry, advice) = match retry {
            Retry::After(Some(wait)) if wait > LONGEST_WAIT => (
                Retry::No,
                format!("it asks for a wait of {} seconds, so try again then", wait.as_secs()),
            ),
            retry => (retry, advice.to_owned()),
        };
        let what = head
            .status
            .map_or("reported an error".into(), |status| format!("answered HTTP {status}"));
        let said = match self.clean(&report.message, QUOTE_CHARS) {
            _ if report.html => " with an HTML page".into(),
            said if said.is_empty() => said,
            said => format!(": {}", said.trim_end_matches('.')),
        };
        Fault::new(Reason::ProviderError, retry, format!("{} {what}{said}; {advice}", self.model))
    }

    /// Classifies lines that came outside any event.
    pub(crate) fn stray(&self, text: &str) -> Fault {
        let report = ErrorBody::read(text);
        if report.html || report.is_error {
            return self.server_error(ErrorHead::default(), text);
        }
        let message = format!(
            "{} did not answer with an event stream; check the base URL and the provider",
            self.model
        );
        Fault::new(Reason::Malformed, Retry::No, message)
    }

    /// One bounded line, without the key or characters that steer a terminal.
    fn clean(&self, text: &str, chars: usize) -> String {
        let text = self.key.as_ref().map_or_else(|| text.to_owned(), |key| key.redact(text));
        let steers = |c: char| {
            c.is_control()
                || matches!(c, '\u{200e}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        };
        let words =
            text.split(|c: char| c.is_whitespace() || steers(c)).filter(|word| !word.is_empty());
        let mut spaced = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
        let mut line: String = spaced.by_ref().take(chars).collect();
        line.extend(spaced.next().map(|_| '…'));
        line
    }
}

/// The parts of an error body, in any provider's shape.
#[derive(Default)]
struct ErrorBody {
    message: String,
    /// The message with the error's type and code, in lower case.
    searchable: String,
    status: Option<u16>,
    delay: Option<Duration>,
    html: bool,
    is_error: bool,
}

impl ErrorBody {
    fn read(body: &str) -> Self {
        let body = body.trim_start_matches('\u{feff}').trim();
        let body =
            body.get(..body.floor_char_boundary(crate::limits::ERROR_BYTES)).unwrap_or_default();
        if body.starts_with('<') {
            return Self { html: true, ..Self::default() };
        }
        let parsed: Value = serde_json::from_str(body).unwrap_or_default();
        let outer = parsed.get(0).unwrap_or(&parsed);
        let error = outer.get("error").unwrap_or(outer);
        // OpenRouter keeps the upstream provider's own words apart from its summary.
        let words = [error, &error["message"], &error["detail"], &error["metadata"]["raw"]];
        let words: Vec<&str> = words.iter().filter_map(|value| value.as_str()).collect();
        let message = if words.is_empty() { body.to_owned() } else { words.join(": ") };
        let status = [&error["status_code"], &error["code"]].iter().find_map(|code| {
            let code = code.as_u64().or_else(|| code.as_str()?.parse().ok())?;
            u16::try_from(code).ok().filter(|code| (400..600).contains(code))
        });
        let mut details = error["details"].as_array().into_iter().flatten();
        let delay =
            details.find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?));
        let searchable =
            format!("{message} {} {} {}", error["type"], error["code"], error["status"])
                .to_lowercase();
        Self {
            message,
            searchable,
            status,
            delay,
            html: false,
            is_error: outer.get("error").is_some(),
        }
    }
}

/// Reads a number of seconds, which may be fractional.
pub(crate) fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}
