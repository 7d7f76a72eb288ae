//! Env files: their names, and reading and setting their variables.

mod edit;
mod names;
mod parse;

pub use edit::{set_variable, variables};
pub(crate) use names::TEMPLATES;
pub use names::is_env_file;
pub(crate) use parse::{entries, unquote};
