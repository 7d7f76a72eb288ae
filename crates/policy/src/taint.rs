//! Where a conversation's untrusted text came from.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

/// One origin of text that the user did not write or approve.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "kind", content = "name", rename_all = "snake_case")]
pub enum TaintSource {
    /// A project that the user has not trusted.
    Project,
    /// A host on the network.
    Web(String),
    /// An MCP server.
    Mcp(String),
    /// The output of a running app or background job.
    Logs,
    /// A database.
    Database,
    /// An earlier conversation that was tainted itself.
    Conversation(String),
}

/// The sources that a conversation has read. It only ever grows.
pub type Taint = BTreeSet<TaintSource>;

impl fmt::Display for TaintSource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Project => out.write_str("this project, which you have not trusted"),
            Self::Web(host) => write!(out, "the web ({host})"),
            Self::Mcp(server) => write!(out, "the MCP server {server}"),
            Self::Logs => out.write_str("a running app's logs"),
            Self::Database => out.write_str("a database"),
            Self::Conversation(id) => write!(out, "the tainted conversation {id}"),
        }
    }
}
