//! Why a request failed, as a JSON-RPC error whose message is for a person.

use agent_client_protocol::{Error, ErrorCode};
use escrow_model::EndpointError;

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
        use escrow_agent::Error::{Endpoint, NoModel, Store};
        let code = match &error {
            NoModel | Endpoint(EndpointError::NoKey { .. } | EndpointError::BadKey { .. }) => {
                ErrorCode::AUTH_REQUIRED
            }
            Store(escrow_store::Error::NotFound { .. }) => ErrorCode::RESOURCE_NOT_FOUND,
            error if error.is_usage() => ErrorCode::INVALID_PARAMS,
            _ => ErrorCode::INTERNAL_ERROR,
        };
        Self(Error::new(code, error.to_string()))
    }
}

impl From<escrow_store::Error> for Failure {
    fn from(error: escrow_store::Error) -> Self {
        escrow_agent::Error::from(error).into()
    }
}

impl From<escrow_stage::Error> for Failure {
    fn from(error: escrow_stage::Error) -> Self {
        escrow_agent::Error::from(error).into()
    }
}
