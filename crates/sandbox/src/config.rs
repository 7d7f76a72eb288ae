//! The settings of a sandbox.

use std::path::PathBuf;

use crate::HostEnv;

/// What a [`Sandbox`] is made from.
#[derive(Clone, Debug)]
pub struct Config {
    /// The project's root.
    pub project: PathBuf,
    /// A folder for this project's private home and cache layers, made when first needed.
    pub state: PathBuf,
    /// Folders that no grant opens, such as Escrow's data and configuration.
    pub hidden: Vec<PathBuf>,
    /// The environment to take toolchains, registries and `ESCROW_SANDBOX` from.
    pub env: HostEnv,
}
