//! `escrow trust`.

use clap::Args;
use escrow_text::visible_line;
use serde_json::json;

use crate::context::Context;
use crate::failure::{Exit, OK};

#[derive(Args)]
pub(crate) struct Trust {
    /// Only say whether the project is trusted, and list the files that would steer the model
    #[arg(long, conflicts_with = "revoke")]
    status: bool,
    /// Stop trusting the project
    #[arg(long)]
    revoke: bool,
}

impl Trust {
    pub(super) fn run(self, context: &Context) -> Exit {
        let project = context.project()?;
        let files = if self.revoke {
            project.trust().withdraw()?;
            Vec::new()
        } else if self.status {
            project.trust().steering_files()?
        } else {
            project.trust().approve()?.files
        };
        let trusted = project.trust().is_trusted()?;
        context.answer(&json!({"trusted": trusted, "files": files}), || {
            let mut text = format!(
                "{} is {}trusted.",
                project.root().display(),
                if trusted { "" } else { "not " }
            );
            if !files.is_empty() {
                text.push_str(if self.status {
                    " These files can steer the model:"
                } else {
                    " These files have authority as they are now:"
                });
            }
            files.iter().fold(text, |text, file| text + "\n  " + &visible_line(file))
        })?;
        Ok(OK)
    }
}
