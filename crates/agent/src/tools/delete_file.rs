//! The `delete_file` tool.

use escrow_events::ToolKind;
use escrow_policy::Effect;
use escrow_project::{Failure, Named, SHOWN_BYTES, file_edit, project_path};
use escrow_text::tags;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::turn::{Output, Reach, Tool, ToolRun, Turn, object};

#[derive(Deserialize)]
pub(super) struct DeleteFile {
    path: String,
}

impl Tool for DeleteFile {
    const NAME: &'static str = "delete_file";
    const LABEL: &'static str = "Delete";
    const TAG: Option<tags::Kind> = Some(tags::Kind::Delete);
    const KIND: ToolKind = ToolKind::Delete;
    const REACH: Reach = Reach::BuildMode;
    const DESCRIPTION: &'static str = "Delete a file, or a folder with everything in it.";

    fn schema() -> Value {
        object(1, json!({"path": {"type": "string"}}))
    }

    fn subject(&self) -> String {
        self.path.clone()
    }

    async fn effects(&self, _: &Turn) -> Result<Vec<Effect>, Failure> {
        Ok(vec![Effect::StagedWrite])
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let open_turn = &call.turn.open_turn;
        let Named { found: path, note } = project_path(open_turn, &self.path)?;
        let before = open_turn.stage.peek(&path, SHOWN_BYTES as u64).ok();
        open_turn.stage.remove(&path)?;
        open_turn.seen.forget(&path);
        let edits = before
            .and_then(|before| file_edit(open_turn, &path, Some(&before), None))
            .into_iter()
            .collect();
        Ok(Output { edits, ..Output::text(format!("Deleted {path}.{note}")) })
    }
}
