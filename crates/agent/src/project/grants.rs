//! Remembered grants: the configuration's, and those that a person answered "always" to.

use escrow_store::{Actor, Approver, AuditRecord, Scope};
use serde::Serialize;

use super::OpenProject;
use crate::error::{Error, Result};
use crate::policy::Grant;

/// A remembered grant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Remembered {
    /// What it allows.
    pub grant: Grant,
    /// It stands in `config.toml` and holds everywhere, rather than in this project alone.
    pub configured: bool,
}

impl OpenProject {
    /// Every grant that is remembered here.
    pub fn grants(&self) -> Result<Vec<Remembered>> {
        let describe =
            |grant: Grant| Remembered { configured: self.config().allow.contains(&grant), grant };
        Ok(self.remembered()?.into_iter().map(describe).collect())
    }

    /// Remembers a grant for this project.
    pub fn grant(&self, grant: &Grant) -> Result<()> {
        self.remember(grant)?;
        self.record_by_user("grant", format!("{grant} always"))
    }

    /// Forgets a grant, at once, for running turns too.
    pub fn revoke(&self, grant: &Grant) -> Result<()> {
        let revoked = self.store().revoke_grant(self.scope(), &grant.to_string())?;
        if revoked {
            self.record_by_user("revoke", grant.to_string())?;
        }
        if self.config().allow.contains(grant) {
            let file = self.engine().home().config_file();
            return Err(Error::Refused(format!(
                "{grant} is listed under `allow` in {}; remove it there",
                file.display()
            )));
        }
        revoked.then_some(()).ok_or_else(|| {
            Error::Refused(format!("{grant} is not remembered here; `escrow grants` lists what is"))
        })
    }

    pub(crate) fn remember(&self, grant: &Grant) -> escrow_store::Result<()> {
        self.store().add_grant(self.scope(), &grant.to_string())
    }

    pub(crate) fn remembered(&self) -> escrow_store::Result<Vec<Grant>> {
        let stored = self
            .store()
            .grants(self.scope())?
            .into_iter()
            .filter_map(|stored| stored.grant.parse().ok());
        Ok(self.config().allow.iter().cloned().chain(stored).collect())
    }

    /// Where this project's grants and pins are kept. Worktrees share it.
    pub(crate) fn scope(&self) -> Scope<'_> {
        Scope::Project(&self.repository().key)
    }

    /// Puts a person's own command on record.
    pub(crate) fn record_by_user(&self, kind: &str, detail: String) -> Result<()> {
        let (project, approver) = (Some(self.root().to_owned()), Some(Approver::Person));
        self.store().audit(AuditRecord {
            project,
            approver,
            detail,
            ..AuditRecord::new(kind, Actor::User)
        })?;
        Ok(())
    }
}
