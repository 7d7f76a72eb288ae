//! The messages between Escrow and its launcher. Both ends are the same binary, so there is no
//! version. Every decision is made before the plan is sent; the launcher only carries it out.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Limits, Status};

/// Sent once, with the command's three standard streams and any namespaces to join.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// Empty in a probe, which sets up the confinement and runs nothing.
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: PathBuf,
    pub confinement: Confinement,
    /// Made once confined, because earlier commands may have left links in their way.
    pub seeds: Vec<Seed>,
    pub timeout: Option<Duration>,
    pub limits: Option<Limits>,
    /// The folders that count against the disk limit.
    pub measured: Vec<PathBuf>,
}

impl Plan {
    pub(crate) fn probe(confinement: Confinement) -> Self {
        Self {
            argv: Vec::new(),
            env: BTreeMap::new(),
            cwd: "/".into(),
            confinement,
            seeds: Vec::new(),
            timeout: Some(Duration::from_secs(30)),
            limits: None,
            measured: Vec::new(),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Confinement {
    Namespaces {
        /// An empty folder on which to assemble the new root.
        staging: PathBuf,
        /// Parents come before what is mounted inside them.
        mounts: Vec<Mount>,
        /// Where to listen on the private loopback, on Escrow's behalf.
        listen: Vec<SocketAddr>,
    },
    Landlock {
        read: Vec<PathBuf>,
        write: Vec<PathBuf>,
    },
    None,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Mount {
    pub at: PathBuf,
    pub source: Source,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Source {
    /// The host's own path, read-only.
    Read,
    /// The host's own path, writable.
    Write,
    /// The host's own device.
    Device,
    /// A writable folder of the sandbox's.
    Private(PathBuf),
    /// The project under its stage.
    Stage(Layers),
    /// A package cache under a private layer. If it cannot be mounted, it is left out.
    Cache(Layers),
    /// An empty read-only folder.
    Empty,
    /// A read-only file with this content.
    Text(String),
    /// A symbolic link.
    Link(PathBuf),
    /// A writable folder in memory.
    Memory,
    Proc,
    Terminals,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Layers {
    pub lowers: Vec<PathBuf>,
    pub upper: PathBuf,
    pub work: PathBuf,
}

/// A file to put in the private home.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Seed {
    Text {
        at: PathBuf,
        text: String,
    },
    /// Skipped when there is already a file at `at`.
    Copy {
        at: PathBuf,
        from: PathBuf,
    },
    /// A symbolic link, if `to` exists.
    Link {
        at: PathBuf,
        to: PathBuf,
    },
}

/// From the launcher. Descriptors travel with the report that names them.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Report {
    /// A new user namespace and network namespace, for later commands to join.
    Namespaces,
    /// One listening socket, in the plan's order.
    Listener,
    /// The descriptor on which seccomp's notifications arrive, and the launcher's process id.
    Broker(i32),
    /// Confinement is complete.
    Started,
    /// Confinement could not be set up, and nothing ran.
    Failed(String),
    /// The last process is gone.
    Ended(Status),
}
