//! Third-party packages: which releases a change brings in, what is known against them, and installing them.
//!
//! The [`Installer`] is the only code in Escrow that runs a package manager.

mod add;
mod age;
mod error;
mod files;
mod folder;
mod gained;
mod http;
mod install_command;
mod installed;
mod installer;
mod lock;
mod manager;
mod npm_locks;
mod osv;
mod package;
mod python_locks;
mod reinstall;
mod rules;
mod screen;
mod spec;

pub use add::{Addition, Manifest};
pub use error::Error;
pub use gained::Gained;
pub use http::{Http, HttpError, HttpRequest, HttpResponse};
pub use install_command::Installing;
pub use installed::{HOME_PLACES, in_home};
pub use installer::{InstallCommand, InstallHost, InstallOutput, Installer};
pub use lock::is_lock_file;
pub use manager::{Manager, PackageRoot, age_settings, offline_settings};
pub use package::{Ecosystem, Package};
pub use rules::PackageRules;
pub use screen::{Findings, screen};
