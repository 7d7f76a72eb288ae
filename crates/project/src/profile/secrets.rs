//! The secrets that Escrow holds or finds in its environment.

use super::Profile;
use crate::error::Result;
use escrow_text::LateSecrets;
use escrow_text::secrets::{Known, secrets_in_variable};
use serde_json::Value;

/// A stored secret whose name starts so is a JSON record, in which only the strings under `tokens` are secret.
pub const LOGIN_PREFIX: &str = "login:";

impl Profile {
    /// Removes the secrets that Escrow knows of, and well-known token shapes, from any text.
    pub fn redactor(&self) -> Result<escrow_text::Redactor> {
        Ok(escrow_text::Redactor::new(self.known_secrets()?).following(self.late_secrets()))
    }

    /// The tokens that this process has been given. What is added here, even redactors that are in use remove.
    pub fn late_secrets(&self) -> &LateSecrets {
        &self.0.late_secrets
    }

    /// Returns what must never reach a model or a transcript: stored secrets, and those in the environment.
    pub fn known_secrets(&self) -> Result<Vec<Known>> {
        let mut secrets = Vec::new();
        for name in self.store().secret_names()? {
            let Some(value) = self.store().secret(&name)? else { continue };
            let tokens = name.starts_with(LOGIN_PREFIX).then(|| tokens_in(&value)).flatten();
            secrets.extend(tokens.unwrap_or_else(|| vec![value.into()]));
        }
        let key_variables =
            self.config().providers.values().filter_map(|own| own.key_env.as_deref());
        secrets.extend(key_variables.filter_map(|name| self.env().get(name)).map(Known::from));
        secrets
            .extend(self.env().iter().flat_map(|(name, value)| secrets_in_variable(name, value)));
        Ok(secrets)
    }
}

fn tokens_in(login: &str) -> Option<Vec<Known>> {
    let record: Value = serde_json::from_str(login).ok()?;
    let values = record.get("tokens")?.as_object()?.values();
    Some(values.filter_map(Value::as_str).map(Known::from).collect())
}
