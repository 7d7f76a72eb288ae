//! Sign in with ChatGPT, as OpenAI documents it for open-source local apps.
//!
//! See <https://developers.openai.com/siwc/token-sharing-open-source>.

mod callback;
mod id_token;
mod issuer;
mod plan;
mod record;
mod renewal;
mod request;
mod sign_in;
mod sign_out;

use escrow_project::{Profile, Result};
use escrow_store::{Actor, AuditRecord};

pub use self::callback::Callback;
pub use self::plan::PlanModel;
pub(crate) use self::plan::PlanTokens;
pub use self::renewal::finish_renewals;
pub use self::sign_in::{Account, SignIn, SignedIn};
pub use self::sign_out::SignedOut;

/// The provider whose requests the plan pays for.
pub const CHATGPT: &str = "chatgpt";

/// Where a person sees and limits what apps use of their plan.
pub const CHATGPT_USAGE_URL: &str = "https://chatgpt.com/settings/usage";

/// The user's sign-in with ChatGPT. Its state is in the store, which every process shares.
#[derive(Clone)]
pub struct ChatGpt {
    profile: Profile,
}

impl ChatGpt {
    pub(crate) fn new(profile: &Profile) -> Self {
        Self { profile: profile.clone() }
    }

    /// Whether there are tokens that this Escrow can read.
    pub fn is_signed_in(&self) -> bool {
        self.load().is_ok_and(|record| record.tokens.is_some())
    }

    /// The email address of the account that signed in last. It stays after a sign-out.
    pub fn email(&self) -> Option<String> {
        self.load().ok()?.registration?.email
    }

    fn audit(&self, kind: &str, actor: Actor) -> Result<()> {
        let record = AuditRecord { detail: CHATGPT.into(), ..AuditRecord::new(kind, actor) };
        Ok(self.profile.store().audit(record).map(drop)?)
    }
}
