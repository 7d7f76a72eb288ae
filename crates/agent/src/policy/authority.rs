//! Turns decisions into permits: asks the person where policy says so, and records every answer.

use std::sync::Arc;

use escrow_store::{Actor, Approver, AuditRecord, ContentHash};
use escrow_text::{visible, visible_line};

use super::effect::Need;
use super::{Approval, Basis, Decision, Effect, Grant, PolicyContext, Rule, Subject, decide};
use crate::channel::{Answer, Channel, Choice, Consent};
use crate::config::ConsentRules;
use crate::options::Mode;
use crate::project::OpenProject;
use crate::recorder::TurnRecorder;
use crate::session::Session;

/// Proof that policy allowed exactly these effects.
#[derive(Debug)]
pub struct Permit {
    effects: Vec<Effect>,
    approver: Approver,
}

/// An action together with the permit for its effects.
#[derive(Debug)]
#[must_use]
pub(crate) struct Permitted<T> {
    action: T,
    permit: Permit,
}

/// Why there is no permit. The text is meant for the model.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("Refused: {0}. Nothing was done.")]
    Denied(String),
    #[error("The user said no, so nothing was done.{}", .0.as_ref().map(|why| format!(" Their reason: {why}")).unwrap_or_default())]
    Declined(Option<String>),
    #[error(
        "{title}: this needs a person's approval and nobody is there to ask, so nothing was done. {remedy}"
    )]
    Unattended { title: String, remedy: String },
    #[error("Interrupted before the user answered. Nothing was done.")]
    Cancelled,
    #[error("Nothing was done, because it could not be put on record: {0}")]
    Unrecorded(#[from] escrow_store::Error),
}

impl Permit {
    /// The grants that a command may use.
    pub fn access(&self) -> impl Iterator<Item = &Grant> {
        self.effects.iter().filter_map(|effect| match effect {
            Effect::Access { grant, .. } => Some(grant),
            Effect::Install { .. } => Some(&Grant::Packages),
            _ => None,
        })
    }

    /// The same, with no network and no variable.
    pub(crate) fn offline(&self) -> Self {
        let reads =
            |effect: &&Effect| matches!(effect, Effect::Access { grant: Grant::Read(_), .. });
        Self {
            effects: self.effects.iter().filter(reads).cloned().collect(),
            approver: self.approver(),
        }
    }

    /// The effects that it allows.
    pub fn effects(&self) -> &[Effect] {
        &self.effects
    }

    /// Whether a person allowed the command to run outside the sandbox.
    pub(crate) fn is_unconfined(&self) -> bool {
        self.effects.iter().any(|effect| matches!(effect, Effect::Unconfined { .. }))
    }

    /// On whose word the action goes ahead: the last one that it needed.
    pub fn approver(&self) -> Approver {
        self.approver.clone()
    }
}

impl<T> Permitted<T> {
    pub(crate) fn into_parts(self) -> (T, Permit) {
        (self.action, self.permit)
    }
}

/// Policy, applied to one turn.
pub(crate) struct Authority {
    project: OpenProject,
    session: Arc<Session>,
    recorder: Arc<TurnRecorder>,
    channel: Channel,
    mode: Mode,
    flags: Vec<Grant>,
    /// Parallel calls ask one at a time, so that one answer can cover the next question.
    floor: tokio::sync::Mutex<()>,
}

impl Authority {
    pub(crate) fn new(
        project: OpenProject,
        session: Arc<Session>,
        recorder: Arc<TurnRecorder>,
        channel: Channel,
        mode: Mode,
        flags: Vec<Grant>,
    ) -> Self {
        Self {
            project,
            session,
            recorder,
            channel,
            mode,
            flags,
            floor: tokio::sync::Mutex::default(),
        }
    }

    /// Permits `action` if every one of `effects` is allowed, asking where it must.
    pub(crate) async fn authorize<T>(
        &self,
        tool: &str,
        effects: Vec<Effect>,
        action: T,
    ) -> Result<Permitted<T>, Refusal> {
        let _floor = self.floor.lock().await;
        let mut approver = Approver::Rule("default".into());
        for effect in &effects {
            let standing = self.standing()?;
            approver = match decide(tool, effect, &standing) {
                Decision::Allow(Basis::Default) => continue,
                Decision::Allow(Basis::Flag(grant)) => Approver::Flag(format!("--allow {grant}")),
                Decision::Allow(Basis::Remembered(rule)) => Approver::Rule(rule),
                Decision::Allow(Basis::Person) => Approver::Person,
                Decision::Ask => {
                    let answer = self.ask(tool, effect, &standing).await;
                    answer.map_err(|refusal| self.refuse(tool, effect, refusal))?;
                    Approver::Person
                }
                Decision::Deny(why) => return Err(self.refuse(tool, effect, Refusal::Denied(why))),
            };
            self.record("approval", tool, effect, Some(approver.clone()));
        }
        // What cannot be undone is on record before it happens.
        if effects.iter().any(|effect| effect.need() != Need::Nothing) {
            self.recorder.commit()?;
        }
        Ok(Permitted { action, permit: Permit { effects, approver } })
    }

    /// Permits `action` on a person's own command, such as `apply`, which is itself the approval.
    pub(crate) fn by_command<T>(
        &self,
        command: &str,
        effects: Vec<Effect>,
        action: T,
    ) -> Result<Permitted<T>, Refusal> {
        for effect in &effects {
            self.record("approval", command, effect, Some(Approver::Person));
        }
        self.recorder.commit()?;
        Ok(Permitted { action, permit: Permit { effects, approver: Approver::Person } })
    }

    /// Permits the rest of a landing that was approved, and whose SQL committed, before a crash.
    pub(crate) fn to_recover<T>(&self, action: T) -> Permitted<T> {
        let approver = Approver::Rule("recovery".into());
        Permitted { action, permit: Permit { effects: vec![Effect::Landing], approver } }
    }

    /// Permits an effect that only repeats one which was approved earlier in the turn, unless it is banned by now.
    pub(crate) fn again(&self, tool: &str, effect: Effect, basis: &str) -> Result<Permit, Refusal> {
        if let Decision::Deny(why) = decide(tool, &effect, &self.standing()?) {
            return Err(self.refuse(tool, &effect, Refusal::Denied(why)));
        }
        let approver = Approver::Rule(basis.to_owned());
        self.record("approval", tool, &effect, Some(approver.clone()));
        self.recorder.commit()?;
        Ok(Permit { effects: vec![effect], approver })
    }

    /// The access that `command` gets without a question: hosts, registries, variables and paths.
    pub(crate) fn standing_access(
        &self,
        tool: &str,
        command: &str,
    ) -> Result<Vec<Effect>, Refusal> {
        let standing = self.standing()?;
        let for_commands = |grant: &Grant| {
            matches!(grant, Grant::Packages | Grant::Net(_) | Grant::Env(_) | Grant::Read(_))
        };
        let effects = standing.named().into_iter().filter(for_commands);
        let effects = effects.map(|grant| Effect::Access { grant, command: command.to_owned() });
        Ok(effects
            .filter(|effect| matches!(decide(tool, effect, &standing), Decision::Allow(_)))
            .collect())
    }

    /// Whether `--allow` named this grant.
    pub(crate) fn has_flag(&self, grant: &Grant) -> bool {
        self.flags.contains(grant)
    }

    /// A tool of `server` that a grant in force covers, or `any` if one covers them all.
    pub(crate) fn granted_tool(
        &self,
        asker: &str,
        server: &str,
        any: &str,
        or_remembered: bool,
    ) -> Option<String> {
        let standing = self.standing().ok()?;
        let grants = if or_remembered { standing.named() } else { self.flags.clone() };
        let mut tools = grants.into_iter().filter_map(|grant| match grant {
            Grant::Mcp { server: named, tool } if named == server => {
                Some(tool.unwrap_or_else(|| any.to_owned()))
            }
            _ => None,
        });
        tools.find(|tool| {
            let effect = Effect::McpServer {
                server: server.into(),
                tool: tool.clone(),
                text: String::new(),
            };
            matches!(decide(asker, &effect, &standing), Decision::Allow(_))
        })
    }

    /// Whether a person's yes could allow all of `effects`.
    pub(crate) fn could_allow(&self, tool: &str, effects: &[Effect]) -> bool {
        self.standing().is_ok_and(|standing| {
            effects
                .iter()
                .all(|effect| !matches!(decide(tool, effect, &standing), Decision::Deny(_)))
        })
    }

    /// Whether a configuration makes every call to this tool a question.
    pub(crate) fn asks_about(&self, tool: &str) -> bool {
        let asks = |rules: &ConsentRules| rules.tools.get(tool) == Some(&Rule::Ask);
        asks(&self.project.config().consent) || asks(&self.session.project_config().consent)
    }

    /// Whether the configuration bans this tool, so that offering it would waste tokens.
    pub(crate) fn bans(&self, tool: &str) -> bool {
        self.project.config().consent.tools.get(tool) == Some(&Rule::Never)
    }

    fn standing(&self) -> Result<PolicyContext, escrow_store::Error> {
        let mut rules = self.project.config().consent.clone();
        let state = self.session.state();
        rules.tighten(&self.session.project_config().consent);
        let remembered = self.project.remembered()?;
        let stands = |approval: &&Approval| {
            !approval.revocable
                || matches!(&approval.subject, Subject::Grant(grant) if remembered.contains(grant))
        };
        Ok(PolicyContext {
            mode: self.mode,
            flags: self.flags.clone(),
            approvals: state.approvals.iter().filter(stands).cloned().collect(),
            remembered,
            tool_rules: rules.tools,
            grant_rules: rules.grants,
            taint: state.taint.clone(),
        })
    }

    async fn ask(
        &self,
        tool: &str,
        effect: &Effect,
        standing: &PolicyContext,
    ) -> Result<(), Refusal> {
        let subject = match effect.need() {
            Need::Grant(_) if matches!(effect, Effect::Unscreened { .. }) => None,
            Need::Grant(grant) => Some(Subject::Grant(grant)),
            Need::Nothing => Some(Subject::Tool(tool.to_owned())),
            Need::Person => None,
        };
        if !self.channel.is_attended() {
            return Err(Refusal::Unattended {
                title: effect.title(),
                remedy: remedy(tool, effect, standing),
            });
        }
        let mut choices = vec![Choice::Once];
        choices.extend(subject.is_some().then_some(Choice::Conversation));
        // Under taint, "always" would be suspended the moment it was given.
        let can_remember = matches!(subject, Some(Subject::Grant(_))) && standing.taint.is_empty();
        choices.extend(can_remember.then_some(Choice::Always));
        let consent = Consent {
            tool: tool.to_owned(),
            title: visible_line(&effect.title()).into_owned(),
            detail: visible(&effect.detail()).into_owned(),
            grant: match &subject {
                Some(Subject::Grant(grant)) => Some(visible_line(&grant.to_string()).into_owned()),
                _ => None,
            },
            sources: standing
                .taint
                .iter()
                .map(|source| visible_line(&source.to_string()).into_owned())
                .collect(),
            choices: choices.clone(),
            digest: digest(effect),
        };
        self.record("question", tool, effect, None);
        self.recorder.commit()?;
        match self.channel.ask_consent(consent).await.ok_or(Refusal::Cancelled)? {
            Answer::No { reason } => {
                Err(Refusal::Declined(reason.filter(|reason| !reason.trim().is_empty())))
            }
            Answer::Yes(choice) => {
                match subject.filter(|_| choice != Choice::Once && choices.contains(&choice)) {
                    Some(subject) => self.remember(subject, choice, effect, standing),
                    None => Ok(()),
                }
            }
        }
    }

    fn remember(
        &self,
        subject: Subject,
        choice: Choice,
        effect: &Effect,
        standing: &PolicyContext,
    ) -> Result<(), Refusal> {
        let name = match &subject {
            Subject::Grant(grant) => grant.to_string(),
            Subject::Tool(tool) => tool.clone(),
        };
        if let (Choice::Always, Subject::Grant(grant)) = (choice, &subject) {
            self.project.remember(grant)?;
        }
        // A yes to a source is given knowing that its answer will be read.
        let mut given = standing.taint.clone();
        given.extend(effect.brings());
        self.session.update(|state| {
            state.approvals.retain(|approval| approval.subject != subject);
            state.approvals.push(Approval { subject, given, revocable: choice == Choice::Always });
        });
        let scope = if choice == Choice::Always { "always" } else { "for this conversation" };
        let detail = format!("{name} {scope}");
        self.recorder.audit(AuditRecord {
            approver: Some(Approver::Person),
            detail,
            ..AuditRecord::new("grant", Actor::User)
        });
        Ok(())
    }

    fn refuse(&self, tool: &str, effect: &Effect, refusal: Refusal) -> Refusal {
        let by = match refusal {
            Refusal::Declined(_) | Refusal::Cancelled => Approver::Person,
            Refusal::Unattended { .. } => Approver::Rule("nobody to ask".into()),
            Refusal::Denied(_) | Refusal::Unrecorded(_) => Approver::Rule("policy".into()),
        };
        self.record("denial", tool, effect, Some(by));
        refusal
    }

    fn record(&self, kind: &str, tool: &str, effect: &Effect, approver: Option<Approver>) {
        let mut record = AuditRecord::new(kind, Actor::Tool(tool.to_owned()));
        record.hashes.insert("effect".into(), digest(effect));
        self.recorder.audit(AuditRecord {
            approver,
            detail: format!("{}\n{}", effect.title(), effect.detail()),
            ..record
        });
    }
}

fn digest(effect: &Effect) -> ContentHash {
    ContentHash::of(serde_json::to_vec(effect).unwrap_or_default())
}

fn remedy(tool: &str, effect: &Effect, standing: &PolicyContext) -> String {
    match effect.need() {
        Need::Grant(grant @ Grant::Database(_)) => {
            format!(
                "The user can allow it with --allow sql, or more narrowly with --allow {grant}."
            )
        }
        Need::Grant(grant) if !standing.taint.is_empty() => {
            let sources: Vec<String> = standing.taint.iter().map(ToString::to_string).collect();
            format!(
                "The user can allow it with --allow {grant}. Remembered grants are suspended, since this conversation has read from {}.",
                sources.join("; ")
            )
        }
        Need::Grant(grant) => format!("The user can allow it with --allow {grant}."),
        Need::Nothing => format!("The user's configuration sets {tool} to ask."),
        Need::Person => "No grant covers it.".into(),
    }
}
