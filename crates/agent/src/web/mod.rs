//! Requests that Escrow makes itself, for pages and for package facts.

mod markdown;
mod page;

use std::io::Read;
use std::time::Duration;

use escrow_model::http;
use escrow_sandbox::Outbound;
use reqwest::header::CONTENT_ENCODING;
use reqwest::{ClientBuilder, Proxy, Response, Url};

pub(crate) use self::page::{Fetched, fetch};
use crate::tools::Failure;

const TIMEOUT: Duration = Duration::from_secs(60);

/// A client that goes through the user's proxy exactly where a command would.
pub(crate) fn client(url: &Url, outbound: &Outbound) -> Result<ClientBuilder, Failure> {
    let builder = http::builder(url).no_proxy().timeout(TIMEOUT);
    let Some(proxy) = outbound.proxy(url) else { return Ok(builder) };
    // The address may hold a password, so the error does not repeat it.
    let proxy =
        Proxy::all(proxy).map_err(|_| Failure("the configured proxy is not an address".into()))?;
    Ok(builder.proxy(proxy))
}

pub(crate) fn unreachable(url: &Url, error: reqwest::Error) -> Failure {
    Failure(format!(
        "{} could not be reached: {}",
        url.host_str().unwrap_or_default(),
        http::cause(error)
    ))
}

/// A response's body as it was sent, cut at a limit.
pub(crate) struct Body {
    bytes: Vec<u8>,
    is_gzip: bool,
    limit: usize,
}

impl Body {
    pub(crate) async fn of(mut response: Response, limit: usize) -> Result<Self, Failure> {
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
    pub(crate) fn reader(&self) -> impl Read {
        let bytes = self.bytes.as_slice();
        let content: Box<dyn Read> = if self.is_gzip {
            Box::new(flate2::read::GzDecoder::new(bytes))
        } else {
            Box::new(bytes)
        };
        content.take(self.limit as u64)
    }
}
