//! A project's own configuration, as far as the user has approved it.

use super::{PROJECT_CONFIG, TrustCheck};
use crate::config::{self, ProjectConfig};
use crate::error::{Error, Result};
use crate::options::Options;
use crate::project::OpenProject;

impl TrustCheck {
    pub(crate) fn project_config(&self) -> Result<ProjectConfig> {
        let config = self.approved(PROJECT_CONFIG).map(|text| config::parse(&text)).transpose();
        let broken = |why| {
            Error::Usage(format!(
                "{PROJECT_CONFIG} cannot be used: {why}. Nothing was done; correct it and run `escrow trust`"
            ))
        };
        Ok(config.map_err(broken)?.unwrap_or_default())
    }
}

impl OpenProject {
    /// The model that `options` lead to in this project. [`Error::NoModel`] means a first run.
    pub async fn model_name(&self, options: &Options) -> Result<String> {
        let config = TrustCheck::new(self, options.trust)?.project_config()?;
        Ok(self.engine().choose_model(options, &config).await?.name)
    }
}
