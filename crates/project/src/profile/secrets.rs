//! The secrets that Escrow holds or finds in its environment.

use super::Profile;
use crate::error::Result;

impl Profile {
    /// Removes the secrets that Escrow knows of, and well-known token shapes, from any text.
    pub fn redactor(&self) -> Result<escrow_text::Redactor> {
        Ok(escrow_text::Redactor::new(self.known_secrets()?.iter()))
    }

    /// Every value that must never reach a model or a transcript: stored secrets and secret-looking variables.
    pub fn known_secrets(&self) -> Result<Vec<String>> {
        let mut values = Vec::new();
        for name in self.store().secret_names()? {
            values.extend(self.store().secret(&name)?);
        }
        let own_variables: Vec<&str> =
            self.config().providers.values().filter_map(|own| own.key_env.as_deref()).collect();
        let secret = |name: &str| {
            own_variables.contains(&name)
                || ["_KEY", "_TOKEN", "_SECRET", "PASSWORD"].iter().any(|end| name.ends_with(end))
        };
        values.extend(
            self.env().iter().filter(|(name, _)| secret(name)).map(|(_, value)| value.to_owned()),
        );
        // Any variable can hold a password in a URL, as `DATABASE_URL` does.
        for (_, url) in
            self.env().iter().filter(|(_, value)| value.contains("://") && value.contains('@'))
        {
            let masked = escrow_text::env::mask(format!("SECRET={url}").as_bytes(), &[]);
            values.extend(masked.secrets.iter().flat_map(escrow_text::env::Secret::values));
        }
        Ok(values)
    }
}
