//! Reads a call's arguments by its tool's schema. Models bring the habits of other agents' tools, so what has
//! one plain meaning is taken for that. Text is never changed, and nothing is dropped in silence.

mod convert;
mod names;
mod own;
mod server;
mod shape;

pub(super) use self::names::{bare_tool_name, is_spelling_of};
pub(super) use self::own::{Habits, fit};
pub(super) use self::server::readings;
