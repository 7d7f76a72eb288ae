//! The `list_files` tool.

use escrow_events::ToolKind;
use escrow_policy::Effect;
use escrow_project::Failure;
use serde::Deserialize;
use serde_json::{Value, json};

use super::reading::effects_of_reading;
use super::walk::over_files;
use crate::outline::{COUNTED, outline};
use crate::turn::{Output, Reach, Tool, ToolRun, Turn, object};

const LISTED: usize = 500;

#[derive(Deserialize)]
pub(super) struct ListFiles {
    path: Option<String>,
    glob: Option<String>,
}

impl Tool for ListFiles {
    const NAME: &'static str = "list_files";
    const LABEL: &'static str = "List";
    const KIND: ToolKind = ToolKind::Search;
    const REACH: Reach = Reach::ReadOnly;
    const ALIASES: &'static [(&'static str, &'static str)] =
        &[("directory", "path"), ("dir_path", "path"), ("pattern", "glob")];
    const DESCRIPTION: &'static str = "List files recursively, except those that git ignores.";

    fn schema() -> Value {
        object(
            0,
            json!({"path": {"type": "string"}, "glob": {"type": "string", "description": "Such as *.rs or src/**/*.ts"}}),
        )
    }

    fn subject(&self) -> String {
        [self.path.as_deref().unwrap_or("."), self.glob.as_deref().unwrap_or_default()]
            .join(" ")
            .trim_end()
            .to_owned()
    }

    async fn effects(&self, turn: &Turn) -> Result<Vec<Effect>, Failure> {
        effects_of_reading(turn, Self::NAME, self.path.as_deref()).await
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let max_bytes = call.turn.result_bytes();
        over_files(&call, self.path.as_deref(), self.glob.as_deref(), move |base, files| {
            let paths: Vec<String> = files.take(COUNTED).map(|file| file.name()).collect();
            if paths.is_empty() {
                "No files.".into()
            } else {
                outline(&paths, base.components().count(), LISTED, max_bytes)
            }
        })
        .await
    }
}
