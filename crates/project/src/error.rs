//! Failures outside a turn. A turn that has begun always ends in a `TurnEnd` instead.

use escrow_events::{Cause, SetAside};
use escrow_policy::Refusal;
use escrow_text::Remedy;

/// The result of a command to the engine.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a command did nothing, or in an editor only a part.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A mistake in options or configuration.
    #[error("{0}")]
    Usage(String),
    /// No model is set and none could be found.
    #[error("no model is set, and none was found.\n{0}")]
    NoModel(#[source] Remedy),
    /// No turn is in the state that the command needs.
    #[error("this project has no {0} turn; {1}")]
    NoTurn(escrow_store::TurnStatus, #[source] Remedy),
    /// The model's name, address or key is wrong.
    #[error(transparent)]
    Endpoint(#[from] escrow_model::EndpointError),
    /// The command does not fit how things stand.
    #[error("{0}")]
    Refused(String),
    /// An editor did not take every write. The message says what it has, and what it has not.
    #[error("{}", .0.message)]
    Undelivered(Cause),
    /// None of the set-aside work could land. It is all still kept.
    #[error("nothing was changed. Still set aside: {}", SetAside::describe(.0))]
    StillSetAside(Vec<SetAside>),
    /// Policy did not allow it.
    #[error(transparent)]
    Denied(#[from] Refusal),
    /// Git failed.
    #[error(transparent)]
    Git(#[from] escrow_git::Error),
    /// The project or its stage would not do it.
    #[error(transparent)]
    Stage(#[from] escrow_stage::Error),
    /// The data folder would not do it.
    #[error(transparent)]
    Store(#[from] escrow_store::Error),

    /// One of the other errors, with the way out of it.
    #[error("{problem}; {remedy}")]
    Advised {
        /// What went wrong.
        problem: Box<Error>,
        /// What to do about it.
        #[source]
        remedy: Remedy,
    },
}

impl Error {
    /// Adds the way out of this error.
    pub fn with(self, remedy: Remedy) -> Self {
        Self::Advised { problem: Box::new(self), remedy }
    }

    /// Whether a choice between the user's version and the turn's would let it go on.
    pub fn is_conflict(&self) -> bool {
        let has_sides =
            |it: &escrow_stage::Conflict| it.reason != escrow_stage::ConflictReason::Placeholder;
        matches!(self, Self::Stage(escrow_stage::Error::Conflict(found)) if found.iter().any(has_sides))
            || matches!(self, Self::Stage(escrow_stage::Error::Repository(_)))
    }

    /// Whether no turn or conversation has the name that was given.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Store(escrow_store::Error::NotFound { .. }))
    }

    /// Whether the fix is in the command line or the configuration.
    pub fn is_usage(&self) -> bool {
        use escrow_store::Error::{Ambiguous, NotFound};
        if let Self::Advised { problem, .. } = self {
            return problem.is_usage();
        }
        matches!(
            self,
            Self::Usage(_)
                | Self::NoModel(_)
                | Self::Endpoint(_)
                | Self::Store(NotFound { .. } | Ambiguous { .. })
        )
    }
}

/// The future of a long command.
///
/// The body of an `async fn` is compiled again in each crate that awaits it. Behind a box, and not inlined, it is
/// compiled once instead of once for each front end.
pub type Task<'a, T> = futures_util::future::BoxFuture<'a, T>;
