//! A token, and the one address that may receive it.

use std::fmt;

use reqwest::Url;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

const MAX_TOKEN_BYTES: usize = 8 << 10;

/// A service that takes a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "lowercase")]
pub enum Service {
    GitHub,
    Neon,
    Supabase,
    Vercel,
}

impl Service {
    /// All of them.
    pub const ALL: [Self; 4] = [Self::GitHub, Self::Neon, Self::Supabase, Self::Vercel];

    /// Its name in commands and stored data.
    pub fn id(self) -> &'static str {
        match self {
            Self::GitHub => "github",
            Self::Neon => "neon",
            Self::Supabase => "supabase",
            Self::Vercel => "vercel",
        }
    }

    /// The address of its makers' own API.
    pub fn hosted(self) -> &'static str {
        match self {
            Self::GitHub => "https://api.github.com",
            Self::Neon => "https://console.neon.tech/api/v2",
            Self::Supabase => "https://api.supabase.com",
            Self::Vercel => "https://api.vercel.com",
        }
    }

    /// The page on which a person makes a token.
    pub fn token_page(self) -> &'static str {
        match self {
            Self::GitHub => "https://github.com/settings/personal-access-tokens/new",
            Self::Neon => "https://console.neon.tech/app/settings/api-keys",
            Self::Supabase => "https://supabase.com/dashboard/account/tokens",
            Self::Vercel => "https://vercel.com/account/tokens",
        }
    }
}

impl fmt::Display for Service {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}

/// Where an API is: https, or plain http on this machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Address(Url);

impl Address {
    /// The error is a sentence for the user.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let url = Url::parse(text.trim()).ok().filter(Url::has_host);
        let url = url.ok_or("an API's address is a URL, such as https://example.com/api")?;
        let is_local = url.scheme() == "http" && escrow_model::http::is_loopback(&url);
        if url.scheme() != "https" && !is_local {
            return Err("a token is sent only over https, or over http to this machine");
        }
        let has_user = !url.username().is_empty() || url.password().is_some();
        if has_user || url.query().is_some() || url.fragment().is_some() {
            return Err("an API's address has no user name, password, query or fragment");
        }
        Ok(Self(url))
    }

    /// Whether it names this machine.
    pub fn is_loopback(&self) -> bool {
        escrow_model::http::is_loopback(&self.0)
    }

    pub(crate) fn url(&self) -> &Url {
        &self.0
    }

    /// The URL of `path` below it. `None` if a segment would not stay one segment.
    pub(crate) fn below(&self, path: &[&str]) -> Option<Url> {
        if path.iter().any(|segment| matches!(*segment, "" | "." | "..")) {
            return None;
        }
        let mut url = self.0.clone();
        url.path_segments_mut().ok()?.pop_if_empty().extend(path);
        Some(url)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text)
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

/// A secret for one service at one address. Its `Debug` form leaves the secret out.
#[derive(Clone)]
pub struct Token {
    pub(crate) service: Service,
    pub(crate) address: Address,
    pub(crate) secret: String,
}

impl Token {
    /// The error is a sentence for the user.
    pub fn new(service: Service, address: Address, secret: &str) -> Result<Self, &'static str> {
        let is_plain = secret.bytes().all(|byte| byte.is_ascii_graphic());
        if !is_plain || !(8..=MAX_TOKEN_BYTES).contains(&secret.len()) {
            return Err(
                "that is not a token: it is too short or too long, or has spaces or unusual characters",
            );
        }
        Ok(Self { service, address, secret: secret.to_owned() })
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Token({} at {})", self.service, self.address)
    }
}
