//! What to run, and what it may reach.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::HostRule;

/// A program to run, with everything that it is granted.
#[derive(Clone, Debug)]
pub struct Command {
    /// The program, looked up on the sandbox's `PATH`, and its arguments.
    pub argv: Vec<String>,
    /// How it sees the project.
    pub view: ProjectView,
    /// Where it starts; relative to the project. By default, the project's root.
    pub cwd: Option<PathBuf>,
    /// How long it may run.
    pub timeout: Option<Duration>,
    /// What it reads on standard input.
    pub stdin: Stdin,
    /// The hosts that it may reach.
    pub network: Network,
    /// Variables set on top of the allowlisted environment.
    pub env: Vec<(String, String)>,
    /// Further paths that it may read.
    pub read: Vec<PathBuf>,
    /// Paths that it may change directly, with no stage in between.
    pub write: Vec<PathBuf>,
    /// What it may use up.
    pub limits: Limits,
}

impl Command {
    /// A command with no grants, no input and no timeout.
    pub fn new(argv: impl IntoIterator<Item = impl Into<String>>, view: ProjectView) -> Self {
        Self {
            argv: argv.into_iter().map(Into::into).collect(),
            view,
            cwd: None,
            timeout: None,
            stdin: Stdin::Null,
            network: Network::default(),
            env: Vec::new(),
            read: Vec::new(),
            write: Vec::new(),
            limits: Limits::default(),
        }
    }

    /// A script for bash, or for `sh` on a system without it.
    pub fn shell(script: impl Into<String>, view: ProjectView) -> Self {
        let shell =
            if std::path::Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" };
        Self::new([shell.to_owned(), "-c".to_owned(), script.into()], view)
    }
}

/// How a command sees the project.
#[derive(Clone, Debug)]
pub enum ProjectView {
    /// Layers mounted over the project, at the project's own path. Needs the overlay back end.
    Overlay {
        /// Read-only layers, topmost first. The project itself goes beneath them.
        lowers: Vec<PathBuf>,
        /// Receives every change.
        upper: PathBuf,
        /// The kernel's scratch folder, on the same file system as `upper`.
        work: PathBuf,
    },
    /// A private copy, used at its own path. Works on every back end.
    Mirror {
        /// The copy's root.
        path: PathBuf,
    },
    /// Not at all: the command starts in its private home.
    None,
}

/// A command's standard input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stdin {
    /// Empty.
    Null,
    /// Escrow's own.
    Inherit,
    /// Whatever is written to [`Process::stdin`](crate::Process::stdin).
    Piped,
}

/// The hosts that a command may reach. The default is none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Network {
    /// Hosts granted by name or address.
    pub hosts: Vec<HostRule>,
    /// The package registries, as the user has configured them.
    pub packages: bool,
}

/// What a command's whole process tree may use. Past any of these it is stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// Bytes of memory. By default, three quarters of the machine's.
    pub memory: u64,
    /// Processes at one time.
    pub processes: u64,
    /// Bytes in its workspace, private home and temporary folder.
    pub disk: u64,
}
