//! The providers that a user configures.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Protocol;

/// A `[providers.NAME]` table of the configuration. With a preset's name, it overrides that preset.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderConfig {
    /// Chat Completions unless given.
    pub protocol: Option<Protocol>,
    /// Up to and including the version.
    pub base_url: Option<String>,
    /// The environment variable that holds the key.
    pub key_env: Option<String>,
    /// A shell command that prints a bearer token. It outranks a key.
    pub key_command: Option<String>,
    /// Sent with every request.
    pub headers: BTreeMap<String, String>,
}

impl fmt::Debug for ProviderConfig {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        // Headers and addresses can hold credentials.
        let mut fields = formatter.debug_struct("ProviderConfig");
        fields
            .field("protocol", &self.protocol)
            .field("key_env", &self.key_env)
            .finish_non_exhaustive()
    }
}

/// User-defined providers by name.
pub type Providers = BTreeMap<String, ProviderConfig>;
