//! The one function that says allow, ask or deny.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::effect::Need;
use super::{Effect, Grant, Taint};
use crate::options::Mode;

/// What the user's configuration says about a tool or a grant.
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

/// What an approval for the rest of a conversation is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// Every effect that the grant covers.
    Grant(Grant),
    /// A tool that asks only because the configuration says so.
    Tool(String),
}

/// A person's yes for one conversation, given in knowledge of these sources.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    /// What was allowed.
    pub subject: Subject,
    /// The sources that the question named. Any other suspends the approval.
    pub given: Taint,
    /// It came with an answer of "always", and ends when that grant is revoked.
    #[serde(default)]
    pub revocable: bool,
}

/// Everything that a decision depends on besides the effect.
#[derive(Clone, Debug, Default)]
pub struct PolicyContext {
    /// The conversation's mode.
    pub mode: Mode,
    /// `--allow`, for this run.
    pub flags: Vec<Grant>,
    /// Grants from the configuration and from answers of "always".
    pub remembered: Vec<Grant>,
    /// Answers of "for this conversation".
    pub approvals: Vec<Approval>,
    /// Configured rules by tool name.
    pub tool_rules: BTreeMap<String, Rule>,
    /// Configured rules by grant.
    pub grant_rules: Vec<(Grant, Rule)>,
    /// What the conversation has read.
    pub taint: Taint,
}

/// On whose word an effect goes ahead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Basis {
    /// It needs nobody's.
    Default,
    /// `--allow`.
    Flag(Grant),
    /// A remembered grant or rule.
    Remembered(String),
    /// A person's answer.
    Person,
}

/// The verdict on one effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Go ahead.
    Allow(Basis),
    /// Only with a person's yes.
    Ask,
    /// Not even with one, for this reason.
    Deny(String),
}

/// Decides on `effect`, which `tool` would have. Pure: the same inputs give the same verdict.
pub fn decide(tool: &str, effect: &Effect, standing: &PolicyContext) -> Decision {
    if standing.mode != Mode::Build && !effect.suits_reading() {
        return Decision::Deny(format!("{} mode changes nothing", standing.mode));
    }
    let tool_rule = standing.tool_rules.get(tool).copied();
    if tool_rule == Some(Rule::Never) {
        return Decision::Deny(format!("the user's configuration sets {tool} to never"));
    }
    match effect.need() {
        Need::Person => Decision::Ask,
        Need::Grant(grant) => decide_grant(&grant, tool, effect, standing),
        Need::Nothing if tool_rule != Some(Rule::Ask) => Decision::Allow(Basis::Default),
        Need::Nothing
            if standing
                .approved(|subject| matches!(subject, Subject::Tool(name) if name == tool)) =>
        {
            Decision::Allow(Basis::Person)
        }
        Need::Nothing => Decision::Ask,
    }
}

fn decide_grant(needed: &Grant, tool: &str, effect: &Effect, standing: &PolicyContext) -> Decision {
    let tool_rule = standing.tool_rules.get(tool).copied();
    let ruled = |wanted: Rule| {
        standing.grant_rules.iter().filter(move |(_, rule)| *rule == wanted).map(|(grant, _)| grant)
    };
    if let Some(banned) = ruled(Rule::Never).find(|grant| grant.overlaps(needed)) {
        return Decision::Deny(format!("the user's configuration sets {banned} to never"));
    }
    if let Some(flag) = standing.flags.iter().find(|grant| grant.covers(needed)) {
        return Decision::Allow(Basis::Flag(flag.clone()));
    }
    // An earlier yes to installing was a yes to screened packages.
    if matches!(effect, Effect::Unscreened { .. }) {
        return Decision::Ask;
    }
    if standing.approved(|subject| matches!(subject, Subject::Grant(grant) if grant.covers(needed)))
    {
        return Decision::Allow(Basis::Person);
    }
    let must_ask =
        tool_rule == Some(Rule::Ask) || ruled(Rule::Ask).any(|grant| grant.overlaps(needed));
    if must_ask || !standing.taint.is_empty() {
        return Decision::Ask;
    }
    match standing.remembered.iter().chain(ruled(Rule::Always)).find(|grant| grant.covers(needed)) {
        Some(grant) => Decision::Allow(Basis::Remembered(grant.to_string())),
        // "Always run commands" is not "let commands reach any host".
        None if tool_rule == Some(Rule::Always) && !matches!(effect, Effect::Access { .. }) => {
            Decision::Allow(Basis::Remembered(tool.to_owned()))
        }
        None => Decision::Ask,
    }
}

impl PolicyContext {
    fn approved(&self, about: impl Fn(&Subject) -> bool) -> bool {
        self.approvals
            .iter()
            .any(|approval| about(&approval.subject) && self.taint.is_subset(&approval.given))
    }

    /// Every grant that someone has named, whether or not it is in force.
    pub(crate) fn named(&self) -> Vec<Grant> {
        let approved = self.approvals.iter().filter_map(|approval| match &approval.subject {
            Subject::Grant(grant) => Some(grant),
            Subject::Tool(_) => None,
        });
        let always = self
            .grant_rules
            .iter()
            .filter(|(_, rule)| *rule == Rule::Always)
            .map(|(grant, _)| grant);
        let mut named: Vec<Grant> = Vec::new();
        for grant in self.flags.iter().chain(&self.remembered).chain(approved).chain(always) {
            if !named.contains(grant) {
                named.push(grant.clone());
            }
        }
        named
    }
}
