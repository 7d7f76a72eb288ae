//! Using the plan: the one address that its tokens go to, and the models that it has.

use std::fmt;

use escrow_model::{PRESETS, Preset, TokenError, TokenSource};
use escrow_policy::Confirmation;
use escrow_project::{Error, Result};
use escrow_text::Remedy;
use futures_util::future::BoxFuture;
use reqwest::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::renewal::signed_out;
use super::request::{Call, Failed, quoted, secure_address};
use super::{CHATGPT, ChatGpt};

const MAX_MODELS: usize = 200;
const MAX_NAME_BYTES: usize = 200;

/// A model that the plan has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlanModel {
    /// The part of its name after `chatgpt/`.
    pub name: String,
    /// What OpenAI calls it.
    pub label: String,
}

fn preset() -> Option<&'static Preset> {
    PRESETS.iter().find(|preset| preset.name == CHATGPT)
}

impl ChatGpt {
    fn base_url(&self) -> &str {
        let own = self.profile.config().providers.get(CHATGPT);
        let own = own.and_then(|provider| provider.base_url.as_deref());
        own.or_else(|| preset()?.base_url).unwrap_or_default().trim().trim_end_matches('/')
    }

    /// An address that is given for one run may be meant for another provider, so it gets no token.
    fn check_address(&self, address: &str) -> Result<()> {
        if secure_address(self.base_url())?.origin() == secure_address(address)?.origin() {
            return Ok(());
        }
        Err(Error::Usage(format!(
            "the ChatGPT sign-in is not for {address}, so nothing was sent. Leave the address out, or make it the base_url of [providers.{CHATGPT}] in config.toml"
        )))
    }

    pub(crate) fn check(&self, address: &str) -> Result<()> {
        self.load()?.tokens.ok_or_else(signed_out)?;
        self.check_address(address)
    }

    /// The plan's models as they were last listed. Empty if nobody is signed in.
    pub fn known_models(&self) -> Vec<PlanModel> {
        let record = self.load().ok().filter(|record| record.tokens.is_some());
        record.map(|record| record.models).unwrap_or_default()
    }

    /// The `PROVIDER/MODEL` that a first run picks, if somebody is signed in: the first that the plan lists.
    pub fn first_model(&self) -> Option<String> {
        let record = self.load().ok().filter(|record| record.tokens.is_some())?;
        let listed = record.models.first().map(|model| model.name.as_str());
        Some(format!("{CHATGPT}/{}", listed.or_else(|| preset()?.default_model)?))
    }

    /// The plan's models, in OpenAI's order. If they cannot be listed now, the earlier list serves.
    pub async fn models(&self) -> Vec<PlanModel> {
        self.list_models().await.unwrap_or_else(|failed| {
            tracing::debug!(error = %failed.error, "the plan's models were not listed");
            self.known_models()
        })
    }

    pub(super) async fn list_models(&self) -> Result<Vec<PlanModel>, Failed> {
        let address = format!("{}/models", self.base_url());
        let (purpose, by) = ("List the models of the ChatGPT plan", Confirmation::Person);
        let token = self.access_token(None).await?;
        let mut list = self.request(&address, Call::GetWith { bearer: &token }, purpose, &by).await;
        if matches!(&list, Err(Failed { refusal: Some((StatusCode::UNAUTHORIZED, _)), .. })) {
            let token = self.access_token(Some(&token)).await?;
            list = self.request(&address, Call::GetWith { bearer: &token }, purpose, &by).await;
        }
        let list = list?;
        let all = list["models"].as_array().ok_or_else(|| Failed::because("it is not a list"))?;
        let models: Vec<PlanModel> = all.iter().filter_map(shown).take(MAX_MODELS).collect();
        if models != self.known_models() {
            self.update(|record| record.models.clone_from(&models)).await?;
        }
        Ok(models)
    }
}

/// An entry of OpenAI's list, if it is meant for a picker.
fn shown(entry: &Value) -> Option<PlanModel> {
    let is_name = |name: &&str| {
        (1..=MAX_NAME_BYTES).contains(&name.len()) && name.bytes().all(|it| it.is_ascii_graphic())
    };
    let name = entry["slug"].as_str().filter(is_name).filter(|_| entry["visibility"] == "list")?;
    let label = quoted(entry["display_name"].as_str().unwrap_or(name));
    Some(PlanModel { name: name.to_owned(), label })
}

/// The sign-in's tokens, for the requests to one address.
pub(crate) struct PlanTokens {
    chatgpt: ChatGpt,
    address: String,
}

impl PlanTokens {
    pub(crate) fn new(chatgpt: &ChatGpt, address: String) -> Self {
        Self { chatgpt: chatgpt.clone(), address }
    }
}

impl TokenSource for PlanTokens {
    fn token<'a>(&'a self, refused: Option<&'a str>) -> BoxFuture<'a, Result<String, TokenError>> {
        Box::pin(async move {
            self.chatgpt.check_address(&self.address).map_err(Failed::from)?;
            Ok(self.chatgpt.access_token(refused).await?)
        })
    }

    fn advice(&self) -> String {
        Remedy::SignIn.to_string()
    }
}

impl fmt::Debug for PlanTokens {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("PlanTokens");
        fields.field("address", &self.address).finish_non_exhaustive()
    }
}
