//! The ways in which a request for packages can fail.

/// Why packages cannot be installed as asked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The list of packages is not acceptable. The text says how to write it.
    #[error("{0}")]
    BadRequest(String),
    /// The project has this lock file, whose manager Escrow cannot drive.
    #[error(
        "This project has a {0}. Run its own package manager with shell and network [\"packages\"]."
    )]
    UnsupportedManager(&'static str),
    /// A step of the install failed, or screening refused a release. The text includes the manager's output.
    #[error("{0}")]
    Failed(String),
    /// Policy did not allow what screening found.
    #[error(transparent)]
    Refused(#[from] escrow_policy::Refusal),
    /// A manifest or a lock file could not be read or written.
    #[error(transparent)]
    Stage(#[from] escrow_stage::Error),
}
