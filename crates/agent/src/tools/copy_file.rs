//! The `copy_file` tool.

use escrow_events::ToolKind;
use escrow_policy::Effect;
use escrow_project::{Failure, consult_editor, project_path};
use escrow_text::tags;
use serde::Deserialize;
use serde_json::{Value, json};

use super::writing::{existing, overwritable, refuse_if_stale, replace};
use crate::turn::{Output, Reach, Tool, ToolRun, Turn, object};
use escrow_project::FILE_BYTES;

#[derive(Deserialize)]
pub(super) struct CopyFile {
    from: String,
    to: String,
}

impl Tool for CopyFile {
    const NAME: &'static str = "copy_file";
    const LABEL: &'static str = "Copy";
    const TAG: Option<tags::Kind> = Some(tags::Kind::Copy);
    const KIND: ToolKind = ToolKind::Edit;
    const STANDS_FOR: Option<&'static str> = Some("write_file");
    const REACH: Reach = Reach::BuildMode;
    const DESCRIPTION: &'static str = "Copy a file.";

    fn schema() -> Value {
        object(2, json!({"from": {"type": "string"}, "to": {"type": "string"}}))
    }

    fn subject(&self) -> String {
        format!("{} → {}", self.from, self.to)
    }

    async fn effects(&self, _: &Turn) -> Result<Vec<Effect>, Failure> {
        Ok(vec![Effect::StagedWrite])
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let open_turn = &call.turn.open_turn;
        let from = project_path(open_turn, &self.from)?.found;
        let to = overwritable(open_turn, &self.to)?.found;
        consult_editor(open_turn, &from).await;
        consult_editor(open_turn, &to).await;
        let content = open_turn.stage.peek(&from, FILE_BYTES)?;
        refuse_if_stale(open_turn, &to)?;
        let (before, text) = (existing(open_turn, &to)?, format!("Copied {from} to {to}."));
        replace(open_turn, to, before.as_deref(), &content, text)
    }
}
