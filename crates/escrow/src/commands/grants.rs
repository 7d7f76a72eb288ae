//! `escrow grants`.

use clap::Subcommand;
use escrow_agent::Grant;
use serde_json::json;

use crate::context::Context;
use crate::failure::{Exit, OK};

#[derive(Default, Subcommand)]
pub(crate) enum Grants {
    /// List the grants that are remembered for this project
    #[default]
    List,
    /// Remember a grant for this project
    Add { grant: Grant },
    /// Forget a grant
    #[command(alias = "remove")]
    Revoke { grant: Grant },
}

impl Grants {
    pub(super) fn run(self, context: &Context) -> Exit {
        let project = context.project()?;
        match self {
            Self::List => context.list(
                &project.grants().list()?,
                "No grant is remembered here.",
                |remembered| {
                    format!(
                        "{}  ({})",
                        remembered.grant,
                        if remembered.configured {
                            "config.toml, every project"
                        } else {
                            "this project"
                        }
                    )
                },
            )?,
            Self::Add { grant } => {
                project.grants().add(&grant)?;
                context.answer(&json!({"added": grant}), || {
                    format!("{grant} is remembered for this project.")
                })?;
            }
            Self::Revoke { grant } => {
                project.grants().revoke(&grant)?;
                context.answer(&json!({"revoked": grant}), || format!("{grant} is revoked."))?;
            }
        }
        Ok(OK)
    }
}
