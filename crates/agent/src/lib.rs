//! Escrow's engine: the turn loop, the tools and policy, behind one command-and-event API.
//!
//! A front end opens an [`Engine`], a [`OpenProject`] in it and a [`Conversation`] in that. Commands are method
//! calls; [`Event`]s and questions come back over a [`Channel`]. A front end holds no rule of its own.

mod channel;
mod config;
mod config_edit;
mod conversation;
mod editor;
mod engine;
mod error;
mod event;
pub mod extension;
mod files;
mod gc;
mod git;
mod guidance;
mod instructions;
mod jobs;
mod keys;
mod mcp;
mod media;
mod models;
mod open_turn;
mod options;
mod outcome;
mod packages;
pub mod policy;
mod project;
mod project_map;
mod recorder;
mod session;
mod tools;
mod transcript;
mod turn;
mod usage;
mod web;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use channel::{Answer, Channel, Choice, Consent, Question, Reply};
pub use config::{Config, ConsentRules, ContextRules};
pub use conversation::{ContextPart, Conversation, Export};
pub use editor::Editor;
pub use engine::{Engine, Home};
pub use error::{Error, Result};
pub use escrow_stage::{AsideReason, ConflictReason, Conflicts, FileConflict, Keep, Place, Side};
pub use event::{
    Changed, Event, FileEdit, SetAside, Todo, TodoStatus, ToolCall, ToolKind, ToolResult, TurnEnd,
};
pub use gc::Collected;
pub use git::{Git, Trailers};
pub use guidance::{SlashCommand, Trusted};
pub use jobs::RunningJob;
pub use keys::Provider;
pub use mcp::{McpOAuth, McpOrigin, McpServer, McpState, McpStatus};
pub use media::Media;
pub use options::{Actions, Mode, Options, Prompt};
pub use outcome::{Cause, Details, Outcome, Pending, Reason, Sql};
pub use packages::PackageRules;
pub use project::{
    Applied, Apply, Executed, NewerRows, OpenProject, Remembered, Reverse, Review, TurnAside,
    TurnRecord, Way,
};
pub use session::State;
pub use tools::run_if_script_host;
pub use transcript::Entry;
pub use usage::{Budget, Spent};

/// The future of a long command.
///
/// The body of an `async fn` is compiled again in each crate that awaits it. Behind a box, and not inlined, the
/// turn loop is compiled once instead of once for each front end.
pub type Task<'a, T> = futures_util::future::BoxFuture<'a, T>;

/// No lock here guards an invariant that a panic elsewhere could break.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
