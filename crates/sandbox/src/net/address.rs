//! Which addresses a name may lead to.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::rule::normalize;

/// Why a host has no address to connect to.
#[derive(Debug, thiserror::Error)]
pub enum ResolveError {
    /// The look-up failed.
    #[error("could not resolve {host}: {source}")]
    Lookup {
        /// The name.
        host: String,
        /// The resolver's error.
        source: io::Error,
    },
    /// The name leads somewhere that it should not.
    #[error("{host} resolves to {address}, which is not a public address")]
    Refused {
        /// The name.
        host: String,
        /// The first address that breaks the rule.
        address: IpAddr,
    },
}

#[derive(PartialEq)]
enum Scope {
    Public,
    Private,
    Loopback,
    /// Link-local (cloud metadata lives there), multicast, unspecified and reserved.
    Special,
}

/// Whether `host` may lead to `address`.
///
/// A public name may lead only to a public address. A name that cannot be public (`db`,
/// `nas.local`, `git.corp.internal`) may lead to a private or loopback one too, and `localhost` only
/// to loopback. An address stands for itself, and is the only way to a link-local one.
pub fn address_allowed(host: &str, address: IpAddr) -> bool {
    const PRIVATE: &[&str] =
        &[".local", ".internal", ".lan", ".home.arpa", ".localdomain", ".test"];
    let Some(host) = normalize(host) else { return false };
    let address = address.to_canonical();
    if let Ok(literal) = host.parse::<IpAddr>() {
        return literal == address;
    }
    let scope = match address {
        IpAddr::V4(address) => scope_v4(address),
        IpAddr::V6(address) => scope_v6(address),
    };
    if host == "localhost" || host.ends_with(".localhost") {
        scope == Scope::Loopback
    } else if !host.contains('.') || PRIVATE.iter().any(|suffix| host.ends_with(suffix)) {
        scope != Scope::Special
    } else {
        scope == Scope::Public
    }
}

fn scope_v4(address: Ipv4Addr) -> Scope {
    match address.octets() {
        [127, ..] => Scope::Loopback,
        // The last two are Alibaba's metadata service and Azure's host agent.
        [0 | 224.., ..]
        | [169, 254, ..]
        | [192, 0, 0, _]
        | [100, 100, 100, 200]
        | [168, 63, 129, 16] => Scope::Special,
        [10, ..]
        | [172, 16..=31, ..]
        | [192, 168, ..]
        | [100, 64..=127, ..]
        | [198, 18 | 19, ..] => Scope::Private,
        _ => Scope::Public,
    }
}

fn scope_v6(address: Ipv6Addr) -> Scope {
    let embedded =
        |high: u16, low: u16| scope_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        [0, 0, 0, 0, 0, 0, 0, 1] => Scope::Loopback,
        // NAT64 and 6to4 lead to the IPv4 address inside.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
        // Amazon's metadata service, and Teredo.
        [0xfd00, 0xec2, ..] | [0x2001, 0, ..] => Scope::Special,
        [0xfc00..=0xfdff, ..] => Scope::Private,
        [0x2000..=0x3fff, ..] => Scope::Public,
        _ => Scope::Special,
    }
}

/// Resolves `host` and refuses it unless every address passes [`address_allowed`]. Connect to the
/// addresses returned, never to the name, which may resolve differently the next time.
pub async fn resolve_checked(host: &str, port: u16) -> Result<Vec<SocketAddr>, ResolveError> {
    let addresses = resolve(host, port).await?;
    match addresses.iter().find(|address| !address_allowed(host, address.ip())) {
        Some(address) => Err(ResolveError::Refused { host: host.into(), address: address.ip() }),
        None => Ok(addresses),
    }
}

pub(super) async fn resolve(host: &str, port: u16) -> Result<Vec<SocketAddr>, ResolveError> {
    let failed = |source| ResolveError::Lookup { host: host.into(), source };
    let name = normalize(host).ok_or_else(|| failed(io::Error::other("not a host name")))?;
    if name == "localhost" || name.ends_with(".localhost") {
        return Ok(vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]);
    }
    Ok(tokio::net::lookup_host((name, port)).await.map_err(failed)?.collect())
}
