//! How one of the user's checks ended.

use std::fmt;

use escrow_text::{ellipsize, visible_line};
use serde::{Deserialize, Serialize};

/// The last run of one check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckResult {
    /// The command, without secrets.
    pub command: String,
    /// Whether it passed.
    pub ok: bool,
    /// How it failed, in a few words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// Whether it also fails without the turn's changes. That is measured only after a failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_before: Option<bool>,
}

impl CheckResult {
    /// Names a check in one short line.
    pub fn name(command: &str) -> String {
        format!("`{}`", visible_line(&ellipsize(command.trim(), 200)))
    }

    /// The sentence for a check that has no result.
    pub fn not_run(command: &str) -> String {
        format!("The check {} has not run on these changes.", Self::name(command))
    }
}

impl fmt::Display for CheckResult {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = Self::name(&self.command);
        let Some(failure) = &self.failure else { return write!(out, "The check {name} passed.") };
        let before = match self.failed_before {
            Some(true) => " It was already failing before the turn.",
            Some(false) => " It passes without the turn's changes.",
            None => "",
        };
        write!(out, "The check {name} failed: {}.{before}", visible_line(failure))
    }
}
