//! The authorization server: its addresses, and the tokens that it grants.

use escrow_policy::Confirmation;
use escrow_store::Timestamp;

use super::ChatGpt;
use super::record::Tokens;
use super::request::{Call, Failed};

/// What the tokens are for. It is a name, and stays the same behind a gateway.
pub(super) const RESOURCE: &str = "https://api.openai.com/v1";
pub(super) const PLAN_SCOPE: &str = "chatgpt.tokens.use.direct";

const USUAL_LIFE_SECONDS: i64 = 3600;
const RENEW_EARLY_MS: i64 = 5 * 60 * 1000;

/// The token endpoint's answer.
pub(super) struct Granted {
    /// Absent if the answer lacks either token.
    pub(super) tokens: Option<Tokens>,
    pub(super) id_token: Option<String>,
    pub(super) scope: Option<String>,
}

impl Granted {
    pub(super) fn has_plan(&self) -> bool {
        self.scope.iter().flat_map(|scope| scope.split(' ')).any(|scope| scope == PLAN_SCOPE)
    }
}

impl ChatGpt {
    pub(super) fn issuer(&self) -> &str {
        self.profile.config().chatgpt.issuer.trim_end_matches('/')
    }

    /// Returns one of the addresses in the issuer's OpenID configuration.
    pub(super) async fn published(&self, name: &str, by: &Confirmation) -> Result<String, Failed> {
        let address = format!("{}/.well-known/openid-configuration", self.issuer());
        let purpose = "Find the addresses of the ChatGPT sign-in";
        let found = self.request(&address, Call::Get, purpose, by).await?;
        let found = found[name].as_str().map(str::to_owned);
        found.ok_or_else(|| Failed::because(format!("{address} gives no {name}")))
    }

    /// Trades a code or a refresh token for tokens.
    pub(super) async fn grant(
        &self,
        fields: &[(&str, &str)],
        purpose: &str,
        by: &Confirmation,
    ) -> Result<Granted, Failed> {
        let address = format!("{}/api/accounts/oauth/token", self.issuer());
        let (form, asked_at) = ([fields, &[("resource", RESOURCE)]].concat(), Timestamp::now());
        let answer = self.request(&address, Call::Post(&form), purpose, by).await?;
        let text = |name| answer[name].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
        let [access, refresh, id_token] = ["access_token", "refresh_token", "id_token"].map(text);
        self.profile.late_secrets().add([&access, &refresh, &id_token].into_iter().flatten());

        // OAuth lets a server keep the refresh token that it was sent.
        let sent = fields.iter().find(|(name, _)| *name == "refresh_token");
        let refresh = refresh.or(sent.map(|(_, token)| (*token).to_owned()));
        let seconds = answer["expires_in"].as_i64().unwrap_or(USUAL_LIFE_SECONDS);
        let life = seconds.max(0).saturating_mul(1000);
        let expires_at = Timestamp(asked_at.0.saturating_add(life));
        let renew_at = Timestamp(expires_at.0 - RENEW_EARLY_MS.min(life / 2));
        let tokens = access.zip(refresh);
        let tokens =
            tokens.map(|(access, refresh)| Tokens { access, refresh, renew_at, expires_at });
        Ok(Granted { tokens, id_token, scope: answer["scope"].as_str().map(str::to_owned) })
    }
}
