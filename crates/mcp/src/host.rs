//! What a server needs of Escrow in order to start.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use escrow_sandbox::HostEnv;
use escrow_stage::Project;
use escrow_store::Store;

/// The project and the folders in which a server is started.
pub struct ServerHost<'a> {
    /// The project's files.
    pub files: &'a Project,
    /// The project's private folder, in which each local server gets a home.
    pub data: &'a Path,
    /// Escrow's environment.
    pub env: &'a HostEnv,
    /// Escrow's own folders, which no server may read.
    pub hidden: Vec<PathBuf>,
    /// Values that must not be passed on from the environment.
    pub secrets: escrow_text::Redactor,
    /// Where logins are kept.
    pub store: &'a Arc<Store>,
}
