//! The user's own proxy, through which Escrow's proxy goes out.

use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// Proxy settings, as the environment or a package manager's configuration gives them.
#[derive(Clone, Default)]
pub(crate) struct Upstream {
    pub http: Option<String>,
    pub https: Option<String>,
    pub bypass: String,
}

/// One proxy. Its credentials stay in Escrow's process.
pub(super) struct Hop {
    pub host: String,
    pub port: u16,
    /// A whole header line, or nothing.
    pub authorization: String,
}

impl Upstream {
    /// The proxy for a tunnel (`secure`) or a plain request to `host`, if it needs one.
    pub(super) fn hop(
        &self,
        host: &str,
        port: u16,
        secure: bool,
    ) -> Result<Option<Hop>, &'static str> {
        let Some(setting) = self.setting(host, port, secure) else { return Ok(None) };
        let scheme = if setting.contains("://") { "" } else { "http://" };
        let url = url::Url::parse(&format!("{scheme}{setting}"))
            .ok()
            .filter(|url| url.scheme() == "http");
        let url = url.ok_or("the configured proxy is not an http:// address")?;
        let decode = |text| percent_encoding::percent_decode_str(text).collect::<Vec<u8>>();
        let authorization = match (url.username(), url.password()) {
            ("", None) => String::new(),
            (user, password) => {
                let pair = [decode(user), decode(password.unwrap_or_default())].join(&b':');
                format!("Proxy-Authorization: Basic {}\r\n", STANDARD.encode(pair))
            }
        };
        let host = url.host_str().unwrap_or_default().into();
        Ok(Some(Hop { host, port: url.port().unwrap_or(80), authorization }))
    }

    /// The same proxy, as the user wrote it.
    pub(crate) fn setting(&self, host: &str, port: u16, secure: bool) -> Option<&str> {
        let setting = if secure { &self.https } else { &self.http };
        setting.as_deref().filter(|_| !self.bypasses(host, port))
    }

    fn bypasses(&self, host: &str, port: u16) -> bool {
        let address = host.parse::<IpAddr>().ok();
        if host == "localhost" || address.is_some_and(|address| address.is_loopback()) {
            return true;
        }
        self.bypass.split([',', ' ']).filter(|entry| !entry.is_empty()).any(|entry| {
            let entry = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry);
            let domain = entry.trim_start_matches(['*', '.']).to_ascii_lowercase();
            let below = host
                .strip_suffix(&domain)
                .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
            entry == "*"
                || below
                || address.is_some_and(|address| in_network(address, entry) == Some(true))
        })
    }
}

fn in_network(address: IpAddr, network: &str) -> Option<bool> {
    let (base, prefix) = network.split_once('/')?;
    let shared = match (address, base.parse().ok()?) {
        (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        _ => return None,
    };
    Some(shared >= prefix.parse().ok()?)
}
