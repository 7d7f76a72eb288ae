//! Remembered grants: the configuration's, and those that a person answered "always" to.

use escrow_policy::Grant;
use escrow_text::Remedy;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::project::OpenProject;

/// A remembered grant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Remembered {
    /// What it allows.
    pub grant: Grant,
    /// It stands in `config.toml` and holds everywhere, rather than in this project alone.
    pub configured: bool,
}

/// A project's remembered grants.
pub struct Grants<'a> {
    project: &'a OpenProject,
}

impl OpenProject {
    /// A project's remembered grants.
    pub fn grants(&self) -> Grants<'_> {
        Grants { project: self }
    }
}

impl Grants<'_> {
    /// Every grant that is remembered here.
    pub fn list(&self) -> Result<Vec<Remembered>> {
        let describe = |grant: Grant| Remembered {
            configured: self.project.config().allow.contains(&grant),
            grant,
        };
        Ok(self.remembered()?.into_iter().map(describe).collect())
    }

    /// Remembers a grant for this project.
    pub fn add(&self, grant: &Grant) -> Result<()> {
        self.remember(grant)?;
        self.project.record_by_user("grant", format!("{grant} always"))
    }

    /// Forgets a grant, at once, for running turns too.
    pub fn revoke(&self, grant: &Grant) -> Result<()> {
        let revoked =
            self.project.store().revoke_grant(self.project.scope(), &grant.to_string())?;
        if revoked {
            self.project.record_by_user("revoke", grant.to_string())?;
        }
        if self.project.config().allow.contains(grant) {
            let file = self.project.profile().home().config_file();
            return Err(Error::Refused(format!(
                "{grant} is listed under `allow` in {}; remove it there",
                file.display()
            )));
        }
        revoked.then_some(()).ok_or_else(|| {
            Error::Refused(format!("{grant} is not remembered here")).with(Remedy::ListGrants)
        })
    }

    pub(crate) fn remember(&self, grant: &Grant) -> escrow_store::Result<()> {
        self.project.store().add_grant(self.project.scope(), &grant.to_string())
    }

    pub(crate) fn remembered(&self) -> escrow_store::Result<Vec<Grant>> {
        let stored = self
            .project
            .store()
            .grants(self.project.scope())?
            .into_iter()
            .filter_map(|stored| stored.grant.parse().ok());
        Ok(self.project.config().allow.iter().cloned().chain(stored).collect())
    }
}
