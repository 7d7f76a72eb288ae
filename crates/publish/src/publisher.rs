//! Holds what all of publishing shares: the project, its links, its tokens and the audit record.

use std::sync::Arc;

use escrow_agent::OpenProject;
use escrow_database::env_files;
use escrow_services::{Address, Api, Service};
use escrow_store::{Actor, Approver, AuditRecord};

use crate::accounts::StoredLogin;
use crate::error::Result;
use crate::links::Links;
use crate::types::PublishStatus;

/// Acts on one project's links. Every use of a token goes on the audit record first.
#[derive(Clone)]
pub struct Publisher {
    pub(crate) project: OpenProject,
    actor: Actor,
    approver: Option<Approver>,
}

impl Publisher {
    /// For a person's own commands.
    pub fn new(project: &OpenProject) -> Self {
        Self::acting(project, Actor::User, Some(Approver::Person))
    }

    /// For what a rule or an option has approved, in place of a person.
    pub fn approved_by(self, approver: Approver) -> Self {
        Self { approver: Some(approver), ..self }
    }

    pub(crate) fn acting(project: &OpenProject, actor: Actor, approver: Option<Approver>) -> Self {
        Self { project: project.clone(), actor, approver }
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
            StoredLogin::choose(self.project.engine(), service, Some(&address.to_string()))?;
        let publisher = self.clone();
        let audit_hook =
            move |what: &str| publisher.record("service", what).map_err(|it| it.to_string());
        Ok(Api::new(login.token(self.project.engine())?, Arc::new(audit_hook))?)
    }

    pub(crate) fn record(&self, kind: &str, detail: &str) -> Result<()> {
        let recorded = self.project.engine().store().audit(AuditRecord {
            project: Some(self.project.root().to_owned()),
            approver: self.approver.clone(),
            detail: self.project.redactor()?.redact(detail).into_owned(),
            ..AuditRecord::new(kind, self.actor.clone())
        });
        Ok(recorded.map(drop).map_err(escrow_agent::Error::from)?)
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
