//! The `[consent]` table of a configuration file.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::grant::{BadGrant, Grant};

/// What a configuration says about a tool or a grant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// Remembered: needs no question while the conversation is untainted.
    Always,
    /// Asks, whatever is remembered.
    Ask,
    /// Refused, whatever is granted.
    Never,
}

/// The rules of a `[consent]` table. Each key is the name of a tool or a grant.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "BTreeMap<String, Rule>")]
pub struct ConsentRules {
    /// The rules for tools, by name.
    pub tools: BTreeMap<String, Rule>,
    /// The rules for grants.
    pub grants: Vec<(Grant, Rule)>,
}

impl From<BTreeMap<String, Rule>> for ConsentRules {
    fn from(table: BTreeMap<String, Rule>) -> Self {
        let mut rules = Self::default();
        for (key, rule) in table {
            match key.parse() {
                Ok(grant) => rules.grants.push((grant, rule)),
                Err(_) => drop(rules.tools.insert(key, rule)),
            }
        }
        rules
    }
}

impl ConsentRules {
    /// Fails if a key is neither a grant nor a name that `is_tool` accepts, so that a misspelt `never` is not
    /// taken for a ban.
    pub fn check_names(&self, is_tool: impl Fn(&str) -> bool) -> Result<(), BadGrant> {
        let mut unknown = self.tools.keys().filter(|name| !is_tool(name));
        unknown.try_for_each(|name| name.parse::<Grant>().map(drop))
    }

    /// Gives `tool` the rule of `other`, unless it has a rule of its own.
    pub fn inherit(&mut self, tool: &str, other: &str) {
        if let Some(rule) = self.tools.get(other).copied() {
            self.tools.entry(tool.into()).or_insert(rule);
        }
    }

    /// Adds a project's `ask` and `never` rules. Its `always` rules are ignored, because a project must not be
    /// able to allow more than the user does.
    pub fn tighten(&mut self, project: &Self) {
        for (tool, rule) in project.tools.iter().filter(|(_, rule)| **rule != Rule::Always) {
            self.tools
                .entry(tool.clone())
                .and_modify(|own| *own = (*own).max(*rule))
                .or_insert(*rule);
        }
        self.grants
            .extend(project.grants.iter().filter(|(_, rule)| *rule != Rule::Always).cloned());
    }

    /// Returns the grants that are set to `wanted`.
    pub(crate) fn grants_set_to(&self, wanted: Rule) -> impl Iterator<Item = &Grant> {
        self.grants.iter().filter(move |(_, rule)| *rule == wanted).map(|(grant, _)| grant)
    }

    /// Whether a rule demands a question before `tool` uses `needed`.
    pub(crate) fn demand_question(&self, tool: &str, needed: &Grant) -> bool {
        self.tools.get(tool) == Some(&Rule::Ask)
            || self.grants_set_to(Rule::Ask).any(|grant| grant.overlaps(needed))
    }
}
