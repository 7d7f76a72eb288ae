//! Resolves `PROVIDER/MODEL` to an address, a protocol and a key.

use std::fmt;

use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

use crate::failure::ResponseOrigin;
use crate::key::Key;
use crate::protocol::Dialect;
use crate::{
    Catalog, KeyLookup, KeyName, ModelInfo, PRESETS, Protocol, ProviderConfig, Providers, presets,
};

/// Why a model's name could not be resolved. These are mistakes of usage or configuration.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EndpointError {
    #[error("{0:?} does not name a model; write PROVIDER/MODEL, such as ollama/qwen3")]
    BadName(String),
    #[error(
        "there is no provider {name:?}; use one of {known}, or define it under [providers] in config.toml"
    )]
    UnknownProvider { name: String, known: String },
    #[error(
        "the provider {0} has no address; give one with --base-url, up to and including the version"
    )]
    NoBaseUrl(String),
    #[error("the base URL is not an http or https address; write it like http://127.0.0.1:8080/v1")]
    BadBaseUrl,
    #[error("there is no API key for {provider}; {advice}")]
    NoKey { provider: String, advice: String },
    #[error(
        "the API key for {provider} has characters that no key has; copy it again, then {advice}"
    )]
    BadKey { provider: String, advice: String },
    #[error(
        "the header {0:?} cannot be sent as configured; correct its name or value in config.toml"
    )]
    BadHeader(String),
}

/// One model at one server.
#[derive(Clone)]
pub struct Endpoint {
    provider: String,
    model: String,
    protocol: Protocol,
    base: Url,
    key: Option<Key>,
    key_advice: String,
    info: ModelInfo,
    pub(crate) headers: HeaderMap,
    pub(crate) dialect: Dialect,
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Endpoint({} at {})", self.name(), self.address())
    }
}

impl Endpoint {
    /// Resolves `PROVIDER/MODEL`. `base_url` outranks the configuration, which outranks the preset.
    pub fn resolve(
        name: &str,
        base_url: Option<&str>,
        providers: &Providers,
        keys: KeyLookup,
    ) -> Result<Self, EndpointError> {
        let parts = name.trim().split_once('/').filter(|(provider, model)| {
            !provider.is_empty() && !model.is_empty() && !name.trim().contains(char::is_control)
        });
        let (provider, model) = parts.ok_or_else(|| EndpointError::BadName(name.into()))?;
        let (preset, config) = (presets::find(provider), providers.get(provider));
        if preset.is_none() && config.is_none() {
            let names = PRESETS.iter().map(|preset| preset.name);
            let own =
                providers.keys().map(String::as_str).filter(|name| presets::find(name).is_none());
            let known = names.chain(own).collect::<Vec<_>>().join(", ");
            return Err(EndpointError::UnknownProvider { name: provider.into(), known });
        }
        let protocol =
            config.and_then(|config| config.protocol).or(preset.map(|preset| preset.protocol));
        let protocol = protocol.unwrap_or(Protocol::Chat);
        let usual = preset.and_then(|preset| preset.base_url);
        let base = base_url.or(config.and_then(|config| config.base_url.as_deref())).or(usual);
        let base = base.ok_or_else(|| EndpointError::NoBaseUrl(provider.into()))?;
        // A server of the user's own may speak a provider's protocol and want no key.
        let needs_key = preset.is_some_and(|preset| preset.needs_key)
            && usual.is_none_or(|usual| usual == base)
            && config.is_none_or(|config| config.key_command.is_none());
        let base =
            Url::parse(base.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base = base.ok_or(EndpointError::BadBaseUrl)?;

        let env = config
            .and_then(|config| config.key_env.as_deref())
            .or(preset.and_then(|preset| preset.key_env));
        let advice =
            env.map_or("run `escrow auth`".into(), |env| format!("set {env} or run `escrow auth`"));
        let key = keys(KeyName { provider, env })
            .map(|key| Key(key.trim().to_owned()))
            .filter(|key| !key.0.is_empty());
        if key.is_none() && needs_key {
            return Err(EndpointError::NoKey { provider: provider.into(), advice });
        }
        if key.as_ref().is_some_and(|key| !key.0.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(EndpointError::BadKey { provider: provider.into(), advice });
        }
        let dialect =
            preset.map(|preset| preset.dialect).filter(|dialect| *dialect != Dialect::Plain);
        let dialect = dialect.unwrap_or_else(|| dialect_of(&base));
        let headers = headers(protocol, dialect, key.as_ref(), config)?;
        Ok(Self {
            provider: provider.into(),
            model: model.into(),
            protocol,
            base,
            key,
            key_advice: advice,
            info: Catalog::builtin().lookup(name.trim()),
            headers,
            dialect,
        })
    }

    /// Takes the model's abilities from `catalog` instead of the built-in one.
    #[must_use]
    pub fn with_catalog(self, catalog: &Catalog) -> Self {
        Self { info: catalog.lookup(&self.name()), ..self }
    }

    /// The same endpoint, with a bearer token in place of any key.
    pub(crate) fn with_token(&self, token: &str, advice: String) -> Option<Self> {
        let mut value = HeaderValue::from_str(&format!("Bearer {token}")).ok()?;
        value.set_sensitive(true);
        let mut headers = self.headers.clone();
        for name in ["api-key", "x-api-key", "x-goog-api-key"] {
            headers.remove(name);
        }
        headers.insert(AUTHORIZATION, value);
        Some(Self { key: Some(Key(token.into())), key_advice: advice, headers, ..self.clone() })
    }

    /// The model's limits, prices and abilities.
    pub fn info(&self) -> &ModelInfo {
        &self.info
    }

    /// `PROVIDER/MODEL`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.provider, self.model)
    }

    /// The provider's name.
    pub fn provider(&self) -> &str {
        &self.provider
    }

    /// The model's name at its provider.
    pub fn model(&self) -> &str {
        &self.model
    }

    /// The protocol spoken.
    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// The base URL for display: without user, password or query.
    pub fn address(&self) -> String {
        format!(
            "{}{}",
            self.base.origin().ascii_serialization(),
            self.base.path().trim_end_matches('/')
        )
    }

    /// The key itself, for a redactor to learn.
    pub fn expose_key(&self) -> Option<&str> {
        self.key.as_ref().map(|key| key.0.as_str())
    }

    /// The base URL with more path segments; its query stays.
    pub(crate) fn url(&self, segments: &[impl AsRef<str>]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    pub(crate) fn origin(&self) -> ResponseOrigin {
        ResponseOrigin {
            model: self.name(),
            protocol: self.protocol,
            key_advice: self.key_advice.clone(),
            key: self.key.clone(),
        }
    }
}

/// Recognises a known server behind `compatible/` or a user's own name for it.
fn dialect_of(base: &Url) -> Dialect {
    let host = base.host_str().unwrap_or_default();
    if host.ends_with(".openai.azure.com") {
        return Dialect::Azure;
    }
    let serves = |url: &str| {
        url.strip_prefix("https://").and_then(|rest| rest.split('/').next()) == Some(host)
    };
    PRESETS
        .iter()
        .find(|preset| preset.base_url.is_some_and(serves))
        .map_or(Dialect::Plain, |preset| preset.dialect)
}

fn headers(
    protocol: Protocol,
    dialect: Dialect,
    key: Option<&Key>,
    config: Option<&ProviderConfig>,
) -> Result<HeaderMap, EndpointError> {
    let mut headers = HeaderMap::new();
    let mut set = |name: &str, value: &str| {
        let bad = || EndpointError::BadHeader(name.into());
        let mut value = HeaderValue::from_str(value).map_err(|_| bad())?;
        value.set_sensitive(true);
        headers.insert(HeaderName::try_from(name).map_err(|_| bad())?, value);
        Ok(())
    };
    if let Some(Key(key)) = key {
        match protocol {
            Protocol::Chat | Protocol::Responses if dialect == Dialect::Azure => {
                set("api-key", key)?
            }
            Protocol::Chat | Protocol::Responses => {
                set(AUTHORIZATION.as_str(), &format!("Bearer {key}"))?
            }
            Protocol::Anthropic => set("x-api-key", key)?,
            Protocol::Gemini => set("x-goog-api-key", key)?,
        }
    }
    if protocol == Protocol::Anthropic {
        set("anthropic-version", "2023-06-01")?;
    }
    for (name, value) in config.into_iter().flat_map(|config| &config.headers) {
        set(name, value)?;
    }
    Ok(headers)
}
