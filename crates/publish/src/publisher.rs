//! Holds what all of publishing shares: the project, its links, its tokens and the audit record.

use std::sync::Arc;

use escrow_agent::OpenProject;
use escrow_database::env_files;
use escrow_policy::{Confirmation, Effect, Permit, Refusal, Taint};
use escrow_services::{Address, Api, Service};
use escrow_store::{Actor, AuditRecord};

use crate::accounts::{StoredLogin, request_to};
use crate::error::Result;
use crate::links::Links;
use crate::types::PublishStatus;

/// The name under which publishing's effects are allowed and recorded.
pub(crate) const TOOL: &str = "publish";

/// Acts on one project's links. Every use of a token goes on the audit record first.
#[derive(Clone)]
pub struct Publisher {
    pub(crate) project: OpenProject,
    actor: Actor,
    approval: Approval,
}

/// On whose word a publisher acts.
#[derive(Clone)]
enum Approval {
    /// A command, which allows whatever no `never` rule forbids.
    Command(Confirmation),
    /// A turn's permit, which allows only its own effects and the requests that carry them out.
    Turn(Permit),
}

impl Publisher {
    /// For a person's own commands.
    pub fn new(project: &OpenProject) -> Self {
        Self {
            project: project.clone(),
            actor: Actor::User,
            approval: Approval::Command(Confirmation::Person),
        }
    }

    /// For a command whose question an option has answered, such as `--yes`.
    pub fn confirmed_by(self, by: Confirmation) -> Self {
        Self { approval: Approval::Command(by), ..self }
    }

    /// For an effect that a turn has a permit for.
    pub(crate) fn under(project: &OpenProject, actor: Actor, permit: &Permit) -> Self {
        Self { project: project.clone(), actor, approval: Approval::Turn(permit.clone()) }
    }

    /// Returns the yes that its steps rest on.
    pub(crate) fn confirmation(&self) -> Confirmation {
        match &self.approval {
            Approval::Command(by) => by.clone(),
            Approval::Turn(_) => {
                Confirmation::Earlier("a part of what the turn was allowed".into())
            }
        }
    }

    /// Takes `effects` through policy. Nothing is pushed, deployed, installed or sent without this.
    pub(crate) fn permit(&self, mut effects: Vec<Effect>) -> Result<Permit> {
        if let Approval::Turn(permit) = &self.approval {
            effects.retain(|effect| !permit.allows(effect));
            if let Some(other) = effects.iter().find(|it| !matches!(it, Effect::Request { .. })) {
                return Err(Refusal::Denied(format!(
                    "the turn was not allowed this: {}",
                    other.title()
                ))
                .into());
            }
        }
        Ok(self.project.authority(Taint::new())?.confirm(TOOL, effects, self.confirmation())?)
    }

    /// What the project is linked to. It asks no service.
    pub fn status(&self) -> Result<PublishStatus> {
        Ok(self.links()?.status())
    }

    pub(crate) fn links(&self) -> Result<Links> {
        Ok(Links::load(&self.project)?)
    }

    pub(crate) fn update_links(&self, detail: &str, change: impl FnOnce(&mut Links)) -> Result<()> {
        self.record("link", detail)?;
        Links::update(&self.project, change)
    }

    pub(crate) fn api(&self, service: Service, address: &Address) -> Result<Api> {
        let login =
            StoredLogin::choose(self.project.profile(), service, Some(&address.to_string()))?;
        self.permit(request_to(&address.to_string(), format!("Use the API of {service}")))?;
        let publisher = self.clone();
        let audit_hook =
            move |what: &str| publisher.record("service", what).map_err(|it| it.to_string());
        Ok(Api::new(login.token(self.project.profile())?, Arc::new(audit_hook))?)
    }

    pub(crate) fn record(&self, kind: &str, detail: &str) -> Result<()> {
        let approver = match &self.approval {
            Approval::Command(by) => by.approver(),
            Approval::Turn(permit) => permit.approver(),
        };
        let recorded = self.project.store().audit(AuditRecord {
            project: Some(self.project.root().to_owned()),
            approver: Some(approver),
            detail: self.project.redactor()?.redact(detail).into_owned(),
            ..AuditRecord::new(kind, self.actor.clone())
        });
        Ok(recorded.map(drop)?)
    }

    /// Sets a variable in the env file, as an edit that can be undone.
    pub(crate) async fn set_variable(&self, name: &str, value: &str) -> Result<()> {
        Ok(env_files::set(&self.project, name, Some(value)).await?)
    }

    /// A text file of the project, with secrets masked. Empty if it cannot be read.
    pub(crate) fn text(&self, path: &str) -> String {
        let read = self.project.look(|view| view.project().read(path, 4 << 20));
        let bytes = read.ok().and_then(Result::ok).unwrap_or_default();
        escrow_text::decode(&bytes).map(|it| it.text().to_owned()).unwrap_or_default()
    }
}
