//! The MCP client: how a server is described and started, what the user approved of it, and logins.
//!
//! It knows nothing of turns. A server starts only with a permit for the network access that it needs.

mod client;
mod content;
mod copy;
mod error;
mod form;
mod homes;
mod host;
mod launch;
mod oauth;
mod pin;
mod project_file;
mod runner;
mod settings;

pub use client::{McpConnection, McpRequest};
pub use content::{ServerOutput, render};
pub use copy::{CopyChange, CopySnapshot, ProjectCopy};
pub use error::McpError;
pub use form::FormAsker;
pub use homes::remove_abandoned_homes;
pub use host::ServerHost;
pub use launch::ServerLaunch;
pub use oauth::Login;
pub use pin::{Offer, Pin, PinnedPrompt, PinnedTool, diff};
pub use project_file::in_project;
pub use settings::{McpOAuth, McpOrigin, McpServer, plain_name};
