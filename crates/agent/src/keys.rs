//! Provider keys: storing, listing and removing them. No function here returns one.

use escrow_model::{PRESETS, Preset};
use escrow_project::{Error, Result};
use escrow_store::{Actor, AuditRecord};
use escrow_text::Remedy;
use escrow_tokens::ChatGpt;
use serde::Serialize;

use crate::engine::Engine;
use crate::models::secret_name;

/// A provider, and where its key is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Provider {
    /// The part of a model's name before the slash.
    pub name: String,
    /// Whether it refuses requests without a key.
    pub needs_key: bool,
    /// Whether it takes a sign-in in place of a key.
    pub signs_in: bool,
    /// The email address of the account that signed in last.
    pub account: Option<String>,
    /// Whether a command gives its tokens. That outranks a key and a sign-in.
    pub key_command: bool,
    /// Whether a key or a sign-in is stored for it.
    pub stored: bool,
    /// The variable that holds a key for it now. It outranks a stored key.
    pub variable: Option<String>,
    /// The model that a first run picks.
    pub default_model: Option<&'static str>,
}

impl Provider {
    /// Whether it has a key, a key command or a sign-in.
    pub fn has_credentials(&self) -> bool {
        self.stored || self.variable.is_some() || self.key_command
    }
}

impl Engine {
    /// The user's sign-in with ChatGPT.
    pub fn chatgpt(&self) -> &ChatGpt {
        self.models.tokens.chatgpt()
    }

    /// The presets, then the user's own providers.
    pub fn providers(&self) -> Result<Vec<Provider>> {
        let stored = self.profile().store().secret_names()?;
        let configured = &self.profile().config().providers;
        let own = configured
            .keys()
            .map(String::as_str)
            .filter(|name| PRESETS.iter().all(|preset| preset.name != *name));
        let describe = |name: &str| {
            let preset = PRESETS.iter().find(|preset| preset.name == name);
            let is_set = |variable: &&str| {
                self.profile().env().get(variable).is_some_and(|key| !key.is_empty())
            };
            let is_stored = stored.contains(&secret_name(name));
            // A vendor's second variable ranks below a stored key.
            let usual = preset.into_iter().flat_map(Preset::key_variables).take(if is_stored {
                1
            } else {
                usize::MAX
            });
            let variable = match configured.get(name).and_then(|own| own.key_env.as_deref()) {
                Some(own) => Some(own).filter(is_set),
                None => usual.into_iter().find(is_set),
            };
            let sign_in = preset.is_some_and(|preset| preset.signs_in()).then(|| self.chatgpt());
            Provider {
                name: name.to_owned(),
                needs_key: preset.is_some_and(|preset| preset.needs_key),
                signs_in: sign_in.is_some(),
                account: sign_in.and_then(ChatGpt::email),
                key_command: self.models.tokens.has_command(name),
                stored: sign_in.map_or(is_stored, ChatGpt::is_signed_in),
                variable: variable.map(str::to_owned),
                default_model: preset.and_then(|preset| preset.default_model),
            }
        };
        Ok(PRESETS.iter().map(|preset| preset.name).chain(own).map(describe).collect())
    }

    /// Stores a provider's key, in place of any that it had.
    pub fn set_key(&self, provider: &str, key: &str) -> Result<()> {
        let known: Vec<String> =
            self.providers()?.into_iter().map(|provider| provider.name).collect();
        if !known.iter().any(|name| name == provider) {
            return Err(Error::Usage(format!(
                "there is no such provider, so nothing was stored; use one of {}",
                known.join(", ")
            )));
        }
        if PRESETS.iter().any(|preset| preset.name == provider && preset.signs_in()) {
            let problem = Error::Usage(format!("{provider} takes no key, so nothing was stored"));
            return Err(problem.with(Remedy::SignIn));
        }
        let key = key.trim().trim_start_matches('\u{feff}');
        if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::Usage("that is not a key: it is empty or has spaces or unusual characters. Nothing was stored".into()));
        }
        self.profile().store().set_secret(&secret_name(provider), key)?;
        self.record_key("key_stored", provider)
    }

    /// Removes a provider's stored key, and says whether there was one.
    pub fn remove_key(&self, provider: &str) -> Result<bool> {
        let removed = self.profile().store().remove_secret(&secret_name(provider))?;
        if removed {
            self.record_key("key_removed", provider)?;
        }
        Ok(removed)
    }

    fn record_key(&self, kind: &str, provider: &str) -> Result<()> {
        self.profile().store().audit(AuditRecord {
            detail: provider.to_owned(),
            ..AuditRecord::new(kind, Actor::User)
        })?;
        Ok(())
    }
}
