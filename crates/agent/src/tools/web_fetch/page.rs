//! One request for a page, and its body as text.

use std::io::Read;

use encoding_rs::Encoding;
use escrow_policy::{Effect, Permit};
use escrow_project::{Failure, HttpBody, http_client, unreachable};
use escrow_sandbox::{HostRule, Outbound, ResolveError, resolve_checked};
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE, LOCATION};
use reqwest::redirect::Policy;
use reqwest::{StatusCode, Url};

use super::markdown;

const MAX_BYTES: usize = 10 << 20;
/// How far into a page its `<meta>` may name a character set.
const SNIFFED_BYTES: usize = 2048;

/// What a server answered.
pub(crate) enum Fetched {
    Redirect(String),
    Page { status: StatusCode, text: String },
}

/// Asks `host` for `url`, at an address that has passed the proxy's rule. Follows no redirect.
pub(crate) async fn fetch(
    url: &Url,
    host: &HostRule,
    permit: &Permit,
    outbound: &Outbound,
) -> Result<Fetched, Failure> {
    if !permit
        .effects()
        .any(|it| matches!(it, Effect::Fetch { host: allowed, .. } if allowed == host))
    {
        return Err(Failure(format!("A request to {host} was not allowed.")));
    }
    let mut builder = http_client(url, outbound)?.redirect(Policy::none());
    match resolve_checked(host.host(), host.port().unwrap_or(443)).await {
        // Behind a proxy, outside names often do not resolve here at all.
        Ok(_) | Err(ResolveError::Lookup { .. }) if outbound.proxy(url).is_some() => {}
        found => builder = builder.resolve_to_addrs(url.host_str().unwrap_or_default(), &found?),
    }
    let request = builder.build()?.get(url.clone()).header(ACCEPT_ENCODING, "gzip");
    let request = request.header(ACCEPT, "text/markdown, text/html;q=0.9, */*;q=0.8");
    let response = request.send().await.map_err(|error| unreachable(url, error))?;
    let header = |name| {
        response
            .headers()
            .get(name)
            .map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
    };
    let status = response.status();
    if let Some(location) = header(LOCATION).filter(|_| status.is_redirection()) {
        return Ok(Fetched::Redirect(location));
    }
    let (kind, url) = (header(CONTENT_TYPE).unwrap_or_default().to_ascii_lowercase(), url.clone());
    let body = HttpBody::of(response, MAX_BYTES).await?;
    let text = tokio::task::spawn_blocking(move || as_text(body, &kind, &url)).await??;
    Ok(Fetched::Page { status, text })
}

fn as_text(body: HttpBody, kind: &str, url: &Url) -> Result<String, Failure> {
    let mut bytes = Vec::new();
    body.into_reader()
        .read_to_end(&mut bytes)
        .map_err(|error| Failure(format!("The page could not be unpacked: {error}.")))?;
    let start =
        String::from_utf8_lossy(&bytes[..bytes.len().min(SNIFFED_BYTES)]).to_ascii_lowercase();
    let is_html = kind.contains("html")
        || (kind.is_empty() && (start.contains("<html") || start.contains("<!doctype html")));
    // A `<meta>` that could be read as ASCII is not in UTF-16, whatever it says.
    let declared = charset(kind)
        .or_else(|| charset(&start).filter(|_| is_html).map(Encoding::output_encoding));
    let is_wide = declared.is_some_and(|encoding| !encoding.is_ascii_compatible());
    if !is_wide && (escrow_text::is_binary(&bytes) || bytes.starts_with(b"%PDF-")) {
        return Err(Failure(
            "That is not text but a binary file. To download it, use shell with network.".into(),
        ));
    }
    let is_cut = bytes.len() == MAX_BYTES;
    let undeclared =
        || escrow_text::decode(&bytes).map(|it| it.text().to_owned()).unwrap_or_default();
    let text = declared.map_or_else(undeclared, |encoding| encoding.decode(&bytes).0.into_owned());
    let mut text =
        escrow_text::strip_escapes(&if is_html { markdown::of(&text, url) } else { text });
    if is_cut {
        text.push_str("\n[Only the first 10 MiB of the page were read.]");
    }
    Ok(text)
}

fn charset(text: &str) -> Option<&'static Encoding> {
    text.split("charset").skip(1).find_map(|rest| {
        let label = rest.trim_start().strip_prefix('=')?.trim_start_matches([' ', '"', '\'']);
        Encoding::for_label_no_replacement(
            label.split([' ', '"', '\'', ';', '>', '/']).next()?.as_bytes(),
        )
    })
}
