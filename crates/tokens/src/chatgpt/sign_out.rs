//! Ends the session at OpenAI, and erases its tokens here.

use std::time::Duration;

use escrow_policy::Confirmation;
use escrow_project::Result;
use escrow_store::Actor;

use super::ChatGpt;
use super::record::Tokens;
use super::request::{Call, Failed};

const RETRY_AFTER: Duration = Duration::from_millis(500);

/// A sign-out. The tokens here are erased in any case.
#[derive(Clone, Debug)]
pub struct SignedOut {
    /// What the user must know if OpenAI did not confirm that they are revoked.
    pub warning: Option<String>,
}

impl ChatGpt {
    /// Returns `None` if nobody was signed in. The host id and the issued client stay, for the next sign-in.
    pub async fn sign_out(&self) -> Result<Option<SignedOut>> {
        let taken = self.update(|it| it.registration.clone().zip(it.tokens.take())).await?;
        let Some((registration, tokens)) = taken else { return Ok(None) };
        self.audit("signed_out", Actor::User)?;
        let revoke = || self.revoke(&registration.client_id, &tokens, &Confirmation::Person);
        let mut revoked = revoke().await;
        if revoked.as_ref().is_err_and(|failed| failed.is_temporary) {
            tokio::time::sleep(RETRY_AFTER).await;
            revoked = revoke().await;
        }
        let warning = revoked.err().map(|failed| {
            format!(
                "The tokens are erased here, but OpenAI did not confirm that they are revoked: {}. You can disconnect Escrow in your ChatGPT settings.",
                failed.error
            )
        });
        Ok(Some(SignedOut { warning }))
    }

    pub(super) async fn revoke(
        &self,
        client_id: &str,
        tokens: &Tokens,
        by: &Confirmation,
    ) -> Result<(), Failed> {
        let address = self.published("revocation_endpoint", by).await?;
        let fields = [
            ("token", tokens.refresh.as_str()),
            ("token_type_hint", "refresh_token"),
            ("client_id", client_id),
        ];
        self.request(&address, Call::Post(&fields), "Revoke a ChatGPT sign-in", by).await.map(drop)
    }
}
