//! One request about the sign-in: permitted, recorded, limited in time and size, and read as JSON.

use std::time::Duration;

use escrow_model::{TokenError, http};
use escrow_policy::{Confirmation, Effect};
use escrow_project::{Error, HttpBody, host_of};
use escrow_text::{ellipsize, visible_line};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{StatusCode, Url};
use serde_json::Value;
use url::form_urlencoded;

use super::ChatGpt;

const TIMEOUT: Duration = Duration::from_secs(30);
/// The list of models may hold long descriptions of each.
const MAX_BYTES: usize = 8 << 20;
const QUOTED_BYTES: usize = 300;

pub(super) enum Call<'a> {
    Get,
    GetWith { bearer: &'a str },
    Post(&'a [(&'a str, &'a str)]),
}

/// Why a step failed, with what a caller needs to choose the next one.
pub(super) struct Failed {
    pub(super) error: Box<Error>,
    pub(super) is_temporary: bool,
    /// The status and the error code of the server's refusal.
    pub(super) refusal: Option<(StatusCode, String)>,
}

impl Failed {
    pub(super) fn because(why: impl Into<String>) -> Self {
        Error::Refused(why.into()).into()
    }

    pub(super) fn code(&self) -> &str {
        self.refusal.as_ref().map_or("", |(_, code)| code)
    }

    /// Puts the reason into a sentence about what it means for the user.
    pub(super) fn worded(self, sentence: impl FnOnce(Error) -> String) -> Self {
        Self { error: Error::Refused(sentence(*self.error)).into(), ..self }
    }
}

impl From<Error> for Failed {
    fn from(error: Error) -> Self {
        Self { error: error.into(), is_temporary: false, refusal: None }
    }
}

impl From<Failed> for TokenError {
    fn from(failed: Failed) -> Self {
        Self { message: failed.error.to_string(), is_temporary: failed.is_temporary }
    }
}

/// Parses an address that tokens may be sent to.
pub(super) fn secure_address(text: &str) -> Result<Url, Error> {
    let is_secure =
        |url: &Url| url.scheme() == "https" || url.scheme() == "http" && http::is_loopback(url);
    Url::parse(text).ok().filter(is_secure).ok_or_else(|| {
        Error::Usage(format!(
            "{} is not an https address, so it is not used for ChatGPT",
            quoted(text)
        ))
    })
}

/// A server's words, made fit for one line of a message.
pub(super) fn quoted(text: &str) -> String {
    visible_line(&ellipsize(text, QUOTED_BYTES)).into_owned()
}

impl ChatGpt {
    /// Returns the body of a success, which is `Null` if it is not JSON.
    pub(super) async fn request(
        &self,
        address: &str,
        call: Call<'_>,
        purpose: &str,
        by: &Confirmation,
    ) -> Result<Value, Failed> {
        let url = secure_address(address)?;
        let host = host_of(&url)
            .ok_or_else(|| Failed::because(format!("{} names no host", quoted(address))))?;
        let effect = Effect::Request { host: host.clone(), purpose: purpose.into() };
        self.profile.authority().confirm("auth", vec![effect], by.clone()).map_err(Error::from)?;

        let unanswered = |why: String| Failed { is_temporary: true, ..Failed::because(why) };
        let unreachable = |error| unanswered(escrow_project::unreachable(&url, error).0);
        let client = http::builder(&url).timeout(TIMEOUT).build().map_err(unreachable)?;
        let request = match call {
            Call::Get => client.get(url.clone()),
            Call::GetWith { bearer } => client.get(url.clone()).bearer_auth(bearer),
            Call::Post(fields) => client
                .post(url.clone())
                .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
                .body(
                    form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish(),
                ),
        };
        let response =
            request.header(ACCEPT, "application/json").send().await.map_err(unreachable)?;
        let status = response.status();
        let body = HttpBody::of(response, MAX_BYTES).await.map_err(|why| unanswered(why.0))?;
        let body: Value = serde_json::from_reader(body.into_reader()).unwrap_or_default();
        tracing::debug!(purpose, %status, "asked OpenAI");
        if status.is_success() {
            return Ok(body);
        }

        // OAuth gives the code as a string, and OpenAI's own errors give it in an object.
        let error = &body["error"];
        let code = error.as_str().or(error["code"].as_str()).unwrap_or_default();
        let words = [&body["error_description"], &error["message"], &body["detail"]];
        let said = format!("{code} {}", words.into_iter().find_map(Value::as_str).unwrap_or(""));
        let said = match self.profile.redactor()?.redact(said.trim()) {
            said if said.is_empty() => String::new(),
            said => format!(" ({})", quoted(&said)),
        };
        Err(Failed {
            error: Error::Refused(format!("{host} answered HTTP {}{said}", status.as_u16())).into(),
            is_temporary: status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS,
            refusal: Some((status, code.to_owned())),
        })
    }
}
