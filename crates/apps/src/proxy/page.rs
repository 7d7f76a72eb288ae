//! What is added to the app's answers: a content security policy, and the script that reports on a page.

use escrow_sandbox::HostRule;
use hyper::HeaderMap;
use hyper::header::{CONTENT_SECURITY_POLICY, HeaderValue, X_FRAME_OPTIONS};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::SCRIPT_PATH;

pub(super) const SCRIPT: &str = include_str!("../../client/client.js");

/// Limits a page to its own origin and the granted hosts, and lets only pages on this machine frame it.
pub(super) fn confine(headers: &mut HeaderMap, port: u16, hosts: &[HostRule]) {
    // The app's own policies still apply, except where they would keep it out of the builder's frame.
    let is_kept = |part: &&str| !part.trim().to_ascii_lowercase().starts_with("frame-ancestors");
    let own = headers.get_all(CONTENT_SECURITY_POLICY).iter().filter_map(|it| it.to_str().ok());
    let mut policies: Vec<String> =
        own.map(|policy| policy.split(';').filter(is_kept).collect::<Vec<_>>().join(";")).collect();

    let granted: String = hosts.iter().map(sources).collect();
    policies.push(format!(
        "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob: ws://127.0.0.1:{port} ws://localhost:{port}{granted}; \
         form-action 'self'{granted}; frame-ancestors http://127.0.0.1:* http://localhost:*"
    ));
    for name in [CONTENT_SECURITY_POLICY, X_FRAME_OPTIONS] {
        headers.remove(name);
    }
    for policy in policies.iter().filter_map(|policy| HeaderValue::from_str(policy).ok()) {
        headers.append(CONTENT_SECURITY_POLICY, policy);
    }
    headers.insert("x-dns-prefetch-control", HeaderValue::from_static("off"));
}

fn sources(rule: &HostRule) -> String {
    let is_local = rule.allows("localhost", rule.port().unwrap_or(80));
    let hosts = match rule.host() {
        // Every port of this machine would include Escrow's own.
        _ if is_local && rule.port().is_none() => Vec::new(),
        _ if is_local => vec!["localhost", "127.0.0.1"],
        // A policy has no way to write an IPv6 address.
        host if host.contains(':') => Vec::new(),
        host => vec![host],
    };
    let port = rule.port().map_or("*".into(), |port| port.to_string());
    // `http` and `ws` cover their secure forms too.
    hosts.iter().map(|host| format!(" http://{host}:{port} ws://{host}:{port}")).collect()
}

/// Puts the script first in the page, without moving any line. `file` is the page's source, where it has one.
pub(super) fn with_script(html: &[u8], file: Option<&str>) -> Vec<u8> {
    if html.starts_with(b"\xFF\xFE") || html.starts_with(b"\xFE\xFF") {
        return html.to_vec();
    }
    let start = html.get(..8 << 10).unwrap_or(html).to_ascii_lowercase();
    let after = |tag: &[u8]| {
        let opens =
            |text: &[u8]| text.strip_prefix(tag).is_some_and(|it| !it[0].is_ascii_alphabetic());
        let at = start.windows(tag.len() + 1).position(opens)?;
        Some(at + start[at..].iter().position(|byte| *byte == b'>')? + 1)
    };
    let bom = if html.starts_with(b"\xEF\xBB\xBF") { 3 } else { 0 };
    let at =
        after(b"<head").or_else(|| after(b"<html")).or_else(|| after(b"<!doctype")).unwrap_or(bom);
    let file =
        file.map(|it| format!(" data-file=\"{}\"", utf8_percent_encode(it, NON_ALPHANUMERIC)));
    let script = format!("<script src=\"{SCRIPT_PATH}\"{}></script>", file.unwrap_or_default());
    [&html[..at], script.as_bytes(), &html[at..]].concat()
}
