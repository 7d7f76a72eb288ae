//! `HOST[:PORT]`, as a grant names it.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

/// A host that may be reached, on one port or on any. `*.example.com` names every subdomain.
/// `localhost`, `127.0.0.1` and `::1` stand for each other.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct HostRule {
    host: String,
    port: Option<u16>,
}

/// Text that is not `HOST[:PORT]`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not HOST[:PORT]; write it like example.com, example.com:8443 or [::1]:5432")]
pub struct BadHostRule(String);

impl HostRule {
    /// The rule for exactly this host and port.
    pub(crate) fn exact(host: &str, port: u16) -> Option<Self> {
        Some(Self { host: normalize(host)?, port: Some(port) })
    }

    /// The host: a lower-case name, or an address without brackets.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The port, if the rule names one.
    pub fn port(&self) -> Option<u16> {
        self.port
    }

    /// Whether a connection to this host and port is allowed.
    pub fn allows(&self, host: &str, port: u16) -> bool {
        Self::exact(host, port).is_some_and(|wanted| self.covers(&wanted))
    }

    /// Whether this rule allows everything that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        let host = match self.host.strip_prefix('*') {
            Some(suffix) => other.host.ends_with(suffix),
            None => self.host == other.host || (self.is_localhost() && other.is_localhost()),
        };
        host && (self.port.is_none() || self.port == other.port)
    }

    /// Whether the host has to be looked up.
    pub(crate) fn is_name(&self) -> bool {
        !self.is_localhost() && self.host.parse::<IpAddr>().is_err()
    }

    pub(crate) fn is_localhost(&self) -> bool {
        matches!(self.host.as_str(), "localhost" | "127.0.0.1" | "::1")
    }
}

/// One spelling for each host: lower case, Punycode, no final dot, and addresses in their usual form.
pub(crate) fn normalize(host: &str) -> Option<String> {
    if let Ok(address) = host.parse::<IpAddr>() {
        return Some(address.to_canonical().to_string());
    }
    match url::Host::parse(host.strip_suffix('.').unwrap_or(host)).ok()? {
        url::Host::Ipv4(address) => Some(address.to_string()),
        url::Host::Ipv6(address) => Some(address.to_canonical().to_string()),
        url::Host::Domain(name) => {
            let plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
            let valid = name.split('.').all(|label| !label.is_empty() && label.chars().all(plain));
            (valid && name.len() <= 253).then_some(name)
        }
    }
}

impl FromStr for HostRule {
    type Err = BadHostRule;

    fn from_str(text: &str) -> Result<Self, BadHostRule> {
        let bad = || BadHostRule(text.chars().take(300).collect());
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') && text.parse::<Ipv6Addr>().is_err() => {
                (host, Some(port.parse().ok().filter(|&port| port != 0).ok_or_else(bad)?))
            }
            _ => (text, None),
        };
        let host = match host.strip_prefix("*.") {
            Some(domain) => normalize(domain)
                .filter(|domain| domain.contains('.') && domain.parse::<IpAddr>().is_err())
                .map(|domain| format!("*.{domain}")),
            None => normalize(host),
        };
        Ok(Self { host: host.ok_or_else(bad)?, port })
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]", self.host)?;
        } else {
            f.write_str(&self.host)?;
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}
