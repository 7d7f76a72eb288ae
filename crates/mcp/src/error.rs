//! The ways in which a server can fail to answer.

use std::time::Duration;

/// Why there is no answer. The text may hold the server's own words.
#[derive(Debug, thiserror::Error)]
pub enum McpError {
    #[error("it answered with an error: {0}")]
    Answered(String),
    /// With the server's challenge.
    #[error("it needs a login")]
    Login(String),
    #[error("it did not answer within {} s", .0.as_secs())]
    Silent(Duration),
    #[error("{0}")]
    Broken(String),
}

impl From<escrow_stage::Error> for McpError {
    fn from(error: escrow_stage::Error) -> Self {
        Self::Broken(error.to_string())
    }
}

impl From<escrow_sandbox::Error> for McpError {
    fn from(error: escrow_sandbox::Error) -> Self {
        Self::Broken(error.to_string())
    }
}
