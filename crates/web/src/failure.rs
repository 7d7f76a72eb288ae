//! Why a call did nothing, in words that the page shows as they are.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use escrow_text::Remedy;

pub(crate) type Answer<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub(crate) struct Failure(pub(crate) String);

impl Failure {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    pub(crate) fn of(error: &(dyn std::error::Error + 'static)) -> Self {
        Self(Remedy::reword(error, in_page_words))
    }
}

impl<E: std::error::Error + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::of(&error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (StatusCode::UNPROCESSABLE_ENTITY, self.0).into_response()
    }
}

/// Names the place in the page that does what a command would do in a terminal.
fn in_page_words(remedy: &Remedy) -> Option<&'static str> {
    Some(match remedy {
        Remedy::SetUpModel => {
            "Use your ChatGPT plan, add a provider's key in Settings, or start Ollama or LM Studio."
        }
        Remedy::SignIn => "sign in under Models in Settings",
        Remedy::SignInAnew => "to change accounts, choose Use another account in Settings",
        Remedy::ListTurns => "its chats show what has been done",
        Remedy::ListGrants => "the app's permissions are listed in Settings",
        Remedy::ListMcpServers => "the servers are listed in Settings",
        Remedy::Trust => "trust the app again",
        Remedy::ChooseRows(_) | Remedy::KeepDatabase(_) => "try again, and choose what goes back",
        Remedy::Migrate => "they are shown under Data",
        Remedy::FindApp => "put it back, or import it from its new place",
        Remedy::LogIn { .. } => "add a token under Accounts in Settings",
        Remedy::NewToken(_) => "tokens are kept under Accounts in Settings",
        Remedy::ChooseLogin => "remove all but one under Accounts in Settings",
        Remedy::LinkService(_) => "connect it under Publish",
        Remedy::LinkRemote => "connect one under Publish",
        Remedy::LinkNeon(_) => "link it as one that exists",
        Remedy::CreateDatabase => "connect Neon, or set DATABASE_URL in .env.production.local",
        Remedy::ListSupabase => "choose one from the list",
        Remedy::DeployFunctions => "try again with Deploy functions, under Publish",
        Remedy::NewBranch => "make one under Publish",
        Remedy::Pull => "pull first",
    })
}
