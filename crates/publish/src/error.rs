//! The ways in which a publishing operation can fail.

use escrow_text::Remedy;
use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use escrow_services::Service;
use escrow_store::versioned::VersionedFileError;

/// The result of a publishing operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a publishing operation failed. The message is written for the user.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// There is no such branch, remote, function or project.
    #[error("{0}")]
    NotFound(String),
    /// Something else has changed the same thing.
    #[error("{0}")]
    Conflict(String),
    /// Another publish of this project is running.
    #[error("{0}")]
    Busy(String),
    /// The project is not linked to this service.
    #[error("nothing on {0} is linked to this project")]
    NotLinked(Service),
    /// No token is stored for this service. `address` is `None` for the hosted service.
    #[error("you are not logged in to {service}{}", address.as_ref().map(|it| format!(" at {it}")).unwrap_or_default())]
    NotLoggedIn { service: Service, address: Option<String> },
    /// Git or `gh` has no credentials that the remote accepts.
    #[error("{0}")]
    SignInFailed(String),
    /// A secret would have left this machine, so nothing was sent.
    #[error("{0}")]
    SecretFound(String),
    /// The user must first prepare the project, its repository or its service, as the message says.
    #[error("{0}")]
    NotReady(String),
    /// Escrow cannot handle this project or file, or it is over a size limit.
    #[error("{0}")]
    Unsupported(String),
    /// A git command failed.
    #[error("{0}")]
    Git(String),
    /// A request to a service failed.
    #[error(transparent)]
    Service(escrow_services::Error),
    /// Vercel accepted the deployment, but did not make it live in time.
    #[error("{0}")]
    DeploymentStalled(String),
    /// A database or a migration failed.
    #[error(transparent)]
    Database(escrow_database::Error),
    /// A step of a longer operation failed. Show only `message`: it includes `cause`, with any secrets redacted.
    #[error("{message}")]
    Context {
        message: String,
        #[source]
        cause: Box<Error>,
    },
    /// The sandbox could not run a program.
    #[error(transparent)]
    Sandbox(#[from] escrow_sandbox::Error),
    /// A file or folder could not be used.
    #[error("cannot use {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    /// One of Escrow's own JSON files could not be read or written.
    #[error(transparent)]
    VersionedFile(#[from] VersionedFileError),
    /// The operating system failed in a way that a caller can only report.
    #[error("{0}")]
    System(String),
    /// The engine failed or refused.
    #[error(transparent)]
    Engine(#[from] escrow_project::Error),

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

    /// Returns whether the user must correct their input or their configuration.
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Engine(error) => error.is_usage(),
            Self::Advised { problem, .. } => problem.is_usage(),
            error => matches!(error, Self::Invalid(_)),
        }
    }

    pub(crate) fn not_linked(service: Service) -> Self {
        Self::NotLinked(service).with(Remedy::LinkService(service.id()))
    }

    pub(crate) fn not_logged_in(service: Service, address: Option<String>) -> Self {
        Self::NotLoggedIn { service, address: address.clone() }
            .with(Remedy::LogIn { service: service.id(), address })
    }

    pub(crate) fn context(message: String, cause: Self) -> Self {
        Self::Context { message, cause: Box::new(cause) }
    }

    pub(crate) fn system(why: impl Display) -> Self {
        Self::System(why.to_string())
    }
}

impl From<escrow_stage::Error> for Error {
    fn from(error: escrow_stage::Error) -> Self {
        Self::Engine(error.into())
    }
}

impl From<escrow_database::Error> for Error {
    fn from(error: escrow_database::Error) -> Self {
        match error {
            escrow_database::Error::Invalid(message) => Self::Invalid(message),
            escrow_database::Error::Engine(error) => Self::Engine(error),
            error => Self::Database(error),
        }
    }
}

/// Adds the path to an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { path: path.to_owned(), cause })
    }
}

impl From<escrow_git::Error> for Error {
    fn from(error: escrow_git::Error) -> Self {
        Self::Engine(error.into())
    }
}

impl From<escrow_policy::Refusal> for Error {
    fn from(error: escrow_policy::Refusal) -> Self {
        Self::Engine(error.into())
    }
}

impl From<escrow_store::Error> for Error {
    fn from(error: escrow_store::Error) -> Self {
        Self::Engine(error.into())
    }
}

impl From<escrow_services::Error> for Error {
    fn from(error: escrow_services::Error) -> Self {
        match (&error.problem, error.service.id()) {
            (escrow_services::Problem::BadToken, id) => {
                Self::Service(error).with(Remedy::NewToken(id))
            }
            _ => Self::Service(error),
        }
    }
}
