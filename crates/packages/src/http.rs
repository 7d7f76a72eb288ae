//! The requests that screening makes. The caller supplies the client, so that they follow its proxy and policy.

use std::io::Read;

use futures_util::future::BoxFuture;

/// One request to a registry or to OSV.
#[derive(Debug)]
pub struct HttpRequest {
    /// The address.
    pub url: String,
    /// The value of the `Accept` header.
    pub accept: &'static str,
    /// A JSON body to post. Without one, the request is a `GET`.
    pub json: Option<String>,
    /// The answer is cut after this many bytes.
    pub max_bytes: usize,
}

/// The body of a successful answer.
pub type HttpResponse = Box<dyn Read + Send>;

/// Why a request has no usable answer.
#[derive(Clone, Debug, thiserror::Error)]
pub enum HttpError {
    /// The host cannot be reached at all, so further requests to it are pointless.
    #[error("{0}")]
    Unreachable(String),
    /// The server answered with this error status.
    #[error("answered {0}")]
    Status(String),
    /// This one request failed.
    #[error("{0}")]
    Failed(String),
}

impl HttpError {
    /// Describes the failure of a request to `server`.
    pub(crate) fn describe(&self, server: &str) -> String {
        if matches!(self, Self::Status(_)) { format!("{server} {self}") } else { self.to_string() }
    }
}

/// An HTTP client.
pub trait Http: Sync {
    /// Sends the request.
    fn send(&self, request: HttpRequest) -> BoxFuture<'_, Result<HttpResponse, HttpError>>;
}
