//! Git as part of the transaction: finds a repository, runs git there without running any program
//! that the project names, and keeps each stage's private git folder.
//!
//! Commands use the private folder freely, so it is hostile. Git never runs on it outside the sandbox:
//! this crate reads its references and its index as plain files, and has git check a copy of its objects.

// The modules are grouped in layers, lowest first.

// Running git, and finding a repository.
mod command;
mod error;
mod repository;
mod user_env;
mod work_tree;

// What a git folder holds.
mod glance;
mod index_file;
mod plain;
mod state;

// A stage's private git folder, and what a turn did in it.
mod compare;
mod fetch;
mod fill;
mod layout;
mod mirror_index;
mod objects;
mod private;
mod private_config;
mod record;

// Changing the real repository.
mod commit;
mod driver;
mod fit;
mod index;
mod keep;
mod sign;
mod update;

pub use command::Git;
pub use commit::{CommitPlan, Direction, Inseparable};
pub use driver::Driver;
pub use error::{Error, Result};
pub use fetch::Fetch;
pub use glance::{Glance, TrackedFiles};
pub use private::PrivateGit;
pub use record::{content_of, stages};
pub use repository::{Repository, host_of, without_dots};
pub use user_env::{NETWORK, SIGN_IN, with_user_env};
