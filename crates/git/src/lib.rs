//! Finds a project's repository, and runs git there without running any program that the project names.

mod command;
mod commit;
mod error;
mod index;
mod repository;

pub use command::Git;
pub use commit::{CommitPlan, Direction, Inseparable};
pub use error::{Error, Result};
pub use repository::{Repository, without_dots};
