//! `escrow new`.

use std::path::PathBuf;

use clap::Args;
use escrow_apps::{Apps, NewApp};
use escrow_text::visible_line;

use crate::context::{Context, block_on};
use crate::failure::{Exit, Failure, OK};
use crate::output::Style;

#[derive(Args)]
pub(crate) struct New {
    /// A new or empty folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// vite (React, TypeScript, Tailwind and a router), fullstack (the same, with a server, Postgres and sign-in) or html (plain files)
    #[arg(long, default_value = "vite")]
    template: String,
}

impl New {
    pub(super) fn run(self, context: &Context) -> Exit {
        let folder = std::path::absolute(context.folder.join(&self.folder))?;
        let not_text = || Failure::Usage("the folder's path is not UTF-8; choose another".into());
        let name = folder.file_name().unwrap_or("app".as_ref()).to_string_lossy();
        let new = NewApp {
            name: name.chars().filter(|it| !it.is_control()).take(100).collect(),
            template: Some(self.template.clone()),
            folder: Some(folder.to_str().ok_or_else(not_text)?.to_owned()),
        };
        let apps = Apps::open(&context.engine);
        let (app, missing) = block_on(async {
            let app = apps.create(new).await?;
            let needs_node = app.detected.start.is_some();
            Ok((app, if needs_node { apps.missing().await } else { Vec::new() }))
        })?;
        missing.iter().for_each(|missing| Style::Yellow.note(&missing.to_string()));
        context.answer(&app, || {
            format!(
                "Made {}.\nRun `escrow web` to build it in a browser, or `escrow` in that folder.",
                visible_line(&app.folder)
            )
        })?;
        Ok(OK)
    }
}
