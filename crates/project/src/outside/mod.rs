//! Reads files outside the project for the model's tools. Nothing here writes.
//!
//! Every path is first rid of its symlinks, then judged, and then opened in a way that follows none.

mod access;
mod content;
mod locate;
mod walk;

use std::fmt;
use std::path::{Path, PathBuf};

use escrow_sandbox::Sight;
use escrow_stage::RelPath;

pub use self::locate::locate;
pub use self::walk::OutsideFile;
use crate::project::OpenProject;

/// What a path that the model gave leads to.
pub enum Place {
    /// The stage answers for it.
    Inside(RelPath),
    /// It exists outside the project, and is neither credentials nor Escrow's own.
    Outside(Box<Outside>),
}

/// A file or a folder outside the project.
pub struct Outside {
    /// Its path as commands see it, with no symlink in it.
    path: PathBuf,
    /// The path as it was asked for, made absolute.
    asked: PathBuf,
    /// Where it is stored, top layer first. Only a folder of a package cache has more than one.
    layers: Vec<PathBuf>,
    /// Commands read it with no grant.
    is_open: bool,
    is_folder: bool,
    sight: Sight,
    project: OpenProject,
}

impl Outside {
    /// Its path as commands see it.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl fmt::Display for Outside {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&shown(&self.path))
    }
}

/// A path as one harmless line.
fn shown(path: &Path) -> String {
    escrow_text::visible_line(&path.to_string_lossy()).into_owned()
}
