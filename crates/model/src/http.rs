//! How Escrow's own process makes HTTP clients.

use std::net::IpAddr;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{ClientBuilder, Response, StatusCode, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const REDIRECTS: usize = 5;

/// A client builder for requests to `url`'s origin.
///
/// It loads TLS roots only where TLS may be spoken, and honours the proxy variables except for
/// loopback. It follows a redirect only within the origin, so that no key leaves it, and only if
/// the method is kept; a caller that wants others builds a client for each hop.
pub fn builder(url: &Url) -> ClientBuilder {
    // This fails only if a provider is installed already.
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but is small and builds anywhere"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let origin = url.origin();
    let redirects = Policy::custom(move |attempt| {
        let keeps_method = matches!(
            attempt.status(),
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
        );
        if keeps_method && attempt.url().origin() == origin && attempt.previous().len() <= REDIRECTS
        {
            attempt.follow()
        } else {
            attempt.stop()
        }
    });
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("escrow/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(redirects);
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    if url.scheme() != "https" && (is_loopback(url) || !has_tls_proxy()) {
        builder = builder.tls_certs_only([]);
    }
    builder
}

/// Whether `url` names this machine, judged without a look-up.
pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

/// The innermost cause of an error. Unlike reqwest's own message, it is specific and has no URL.
pub fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut cause: &dyn std::error::Error = &error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    cause.to_string()
}

fn has_tls_proxy() -> bool {
    let variables = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];
    variables.iter().any(|name| std::env::var(name).is_ok_and(|proxy| proxy.starts_with("https:")))
}

/// Reads a body until it ends or passes `limit`. What came before an error stays in `body`.
pub(crate) async fn read_into(
    body: &mut Vec<u8>,
    mut response: Response,
    limit: usize,
) -> reqwest::Result<()> {
    let announced = response.content_length().and_then(|length| usize::try_from(length).ok());
    body.reserve_exact(announced.unwrap_or(0).min(limit));
    while body.len() <= limit {
        let Some(chunk) = response.chunk().await? else { break };
        if body.capacity() - body.len() < chunk.len() {
            // Doubling would let an image's answer take over three times the image.
            body.reserve_exact(chunk.len() + body.len() / 8);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(())
}
