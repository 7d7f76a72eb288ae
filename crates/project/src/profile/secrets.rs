//! The secrets that Escrow holds or finds in its environment.

use super::Profile;
use crate::error::Result;
use escrow_text::secrets::{Known, secrets_in_variable};

impl Profile {
    /// Removes the secrets that Escrow knows of, and well-known token shapes, from any text.
    pub fn redactor(&self) -> Result<escrow_text::Redactor> {
        Ok(escrow_text::Redactor::new(self.known_secrets()?))
    }

    /// Returns what must never reach a model or a transcript: stored secrets, and those in the environment.
    pub fn known_secrets(&self) -> Result<Vec<Known>> {
        let mut secrets = Vec::new();
        for name in self.store().secret_names()? {
            secrets.extend(self.store().secret(&name)?.map(Known::from));
        }
        let key_variables =
            self.config().providers.values().filter_map(|own| own.key_env.as_deref());
        secrets.extend(key_variables.filter_map(|name| self.env().get(name)).map(Known::from));
        secrets
            .extend(self.env().iter().flat_map(|(name, value)| secrets_in_variable(name, value)));
        Ok(secrets)
    }
}
