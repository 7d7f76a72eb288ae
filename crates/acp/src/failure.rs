//! Why a request failed, as a JSON-RPC error whose message is for a person.

use agent_client_protocol::{Error, ErrorCode};
use escrow_model::EndpointError;
use escrow_text::Remedy;

pub(crate) type Result<T> = std::result::Result<T, Failure>;

pub(crate) struct Failure(pub(crate) Error);

impl Failure {
    /// The request itself is wrong.
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self(Error::new(ErrorCode::INVALID_PARAMS, message))
    }

    /// The request was understood, and could not be carried out.
    pub(crate) fn failed(message: impl Into<String>) -> Self {
        Self(Error::new(ErrorCode::INTERNAL_ERROR, message))
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Self(Error::new(ErrorCode::RESOURCE_NOT_FOUND, message))
    }
}

impl From<escrow_agent::Error> for Failure {
    fn from(error: escrow_agent::Error) -> Self {
        use escrow_agent::Error::{Endpoint, NoModel};
        let code = match &error {
            NoModel(_) | Endpoint(EndpointError::NoKey { .. } | EndpointError::BadKey { .. }) => {
                ErrorCode::AUTH_REQUIRED
            }
            error if error.is_not_found() => ErrorCode::RESOURCE_NOT_FOUND,
            error if error.is_usage() => ErrorCode::INVALID_PARAMS,
            _ => ErrorCode::INTERNAL_ERROR,
        };
        Self(Error::new(code, Remedy::reword(&error, in_editor_words)))
    }
}

/// Names the slash command that does what a command would do in a terminal, where there is one.
fn in_editor_words(remedy: &Remedy) -> Option<&'static str> {
    match remedy {
        Remedy::Trust => Some("send `/trust`"),
        Remedy::ListTurns => Some("`/status` says where this conversation stands"),
        _ => None,
    }
}
