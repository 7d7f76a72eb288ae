//! Failures outside a turn. A turn that has begun always ends in a [`TurnEnd`](crate::TurnEnd) instead.

/// The result of a command to the engine.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a command did nothing, or in an editor only a part.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A mistake in options or configuration.
    #[error("{0}")]
    Usage(String),
    /// No model is set and none could be found.
    #[error(
        "no model is set, and none was found.\n\
         Hosted: set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY, or run `escrow auth set PROVIDER`.\n\
         Local: start Ollama, LM Studio or llama.cpp, or pass -m compatible/MODEL --base-url URL."
    )]
    NoModel,
    /// The model's name, address or key is wrong.
    #[error(transparent)]
    Endpoint(#[from] escrow_model::EndpointError),
    /// The command does not fit how things stand.
    #[error("{0}")]
    Refused(String),
    /// An editor did not take every write. The message says what it has, and what it has not.
    #[error("{}", .0.message)]
    Undelivered(crate::Cause),
    /// None of the set-aside work could land. It is all still kept.
    #[error("nothing was changed. Still set aside: {}", crate::SetAside::describe(.0))]
    StillSetAside(Vec<crate::SetAside>),
    /// The project or its stage would not do it.
    #[error(transparent)]
    Stage(#[from] escrow_stage::Error),
    /// The data folder would not do it.
    #[error(transparent)]
    Store(#[from] escrow_store::Error),
}

impl Error {
    /// Whether a choice between the user's version and the turn's would let it go on.
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Stage(escrow_stage::Error::Conflict(_)))
    }

    /// Whether the fix is in the command line or the configuration.
    pub fn is_usage(&self) -> bool {
        use escrow_store::Error::{Ambiguous, NotFound};
        matches!(
            self,
            Self::Usage(_)
                | Self::NoModel
                | Self::Endpoint(_)
                | Self::Store(NotFound { .. } | Ambiguous { .. })
        )
    }
}
