//! Requests that Escrow makes itself, for pages and for package facts.

use std::io::Read;
use std::time::Duration;

use escrow_model::http;
use escrow_sandbox::{HostRule, Outbound};
use reqwest::header::CONTENT_ENCODING;
use reqwest::{ClientBuilder, Proxy, Response, Url};

use crate::failure::Failure;

const TIMEOUT: Duration = Duration::from_secs(60);

/// A client that goes through the user's proxy exactly where a command would.
pub fn http_client(url: &Url, outbound: &Outbound) -> Result<ClientBuilder, Failure> {
    let builder = http::builder(url).no_proxy().timeout(TIMEOUT);
    let Some(proxy) = outbound.proxy(url) else { return Ok(builder) };
    // The address may hold a password, so the error does not repeat it.
    let proxy =
        Proxy::all(proxy).map_err(|_| Failure("the configured proxy is not an address".into()))?;
    Ok(builder.proxy(proxy))
}

/// Describes a request that got no answer.
pub fn unreachable(url: &Url, error: reqwest::Error) -> Failure {
    Failure(format!(
        "{} could not be reached: {}",
        url.host_str().unwrap_or_default(),
        http::cause(error)
    ))
}

/// A response's body as it was sent, cut at a limit.
pub struct HttpBody {
    bytes: Vec<u8>,
    is_gzip: bool,
    limit: usize,
}

impl HttpBody {
    /// Reads the body, and stops soon after `limit` bytes.
    pub async fn of(mut response: Response, limit: usize) -> Result<Self, Failure> {
        let is_gzip =
            response.headers().get(CONTENT_ENCODING).is_some_and(|coding| coding == "gzip");
        let mut bytes = Vec::new();
        while bytes.len() < limit {
            let chunk =
                response.chunk().await.map_err(|error| unreachable(response.url(), error))?;
            let Some(chunk) = chunk else { break };
            bytes.extend_from_slice(&chunk);
        }
        Ok(Self { bytes, is_gzip, limit })
    }

    /// The content, unpacked as it is read, and cut at the same limit.
    pub fn into_reader(self) -> impl Read + Send {
        let bytes = std::io::Cursor::new(self.bytes);
        let content: Box<dyn Read + Send> = if self.is_gzip {
            Box::new(flate2::read::GzDecoder::new(bytes))
        } else {
            Box::new(bytes)
        };
        content.take(self.limit as u64)
    }
}

/// Returns the host and the port that a request to `url` goes to.
pub fn host_of(url: &Url) -> Option<HostRule> {
    format!("{}:{}", url.host_str()?, url.port_or_known_default()?).parse().ok()
}
