//! Which source of tokens an endpoint has, if any.

use std::collections::BTreeMap;
use std::sync::Arc;

use escrow_model::{Endpoint, TokenSource};
use escrow_project::{Profile, Result};

use crate::chatgpt::{CHATGPT, ChatGpt, PlanTokens};
use crate::key_command::KeyCommand;

/// The sources of one process. A key command's token is kept for as long as this is.
pub struct TokenSources {
    chatgpt: ChatGpt,
    commands: BTreeMap<String, Arc<KeyCommand>>,
}

impl TokenSources {
    /// Takes key commands from the user's own configuration, which is the only one that a profile has.
    pub fn new(profile: &Profile) -> Self {
        let commands = profile.config().providers.iter().filter_map(|(name, provider)| {
            let command = KeyCommand::new(profile, name, provider.key_command.as_deref()?);
            Some((name.clone(), Arc::new(command)))
        });
        Self { chatgpt: ChatGpt::new(profile), commands: commands.collect() }
    }

    /// The user's sign-in with ChatGPT.
    pub fn chatgpt(&self) -> &ChatGpt {
        &self.chatgpt
    }

    /// Whether `provider` has a key command.
    pub fn has_command(&self, provider: &str) -> bool {
        self.commands.contains_key(provider)
    }

    /// Fails if `endpoint` needs a sign-in and has none, so that no turn begins in vain.
    pub fn check(&self, endpoint: &Endpoint) -> Result<()> {
        if endpoint.provider() == CHATGPT && !self.has_command(CHATGPT) {
            self.chatgpt.check(&endpoint.address())?;
        }
        Ok(())
    }

    /// Where `endpoint` gets its tokens. A key command outranks a sign-in.
    pub fn of(&self, endpoint: &Endpoint) -> Option<Arc<dyn TokenSource>> {
        match self.commands.get(endpoint.provider()) {
            Some(command) => Some(Arc::clone(command) as _),
            None if endpoint.provider() == CHATGPT => {
                Some(Arc::new(PlanTokens::new(&self.chatgpt, endpoint.address())))
            }
            None => None,
        }
    }
}
