//! The `search_replace` tool.

use super::writing::edit_as_shown;
use escrow_events::ToolKind;
use escrow_policy::Effect;
use escrow_project::{Failure, Named, consult_editor, project_path};
use escrow_text::tags;
use serde::Deserialize;
use serde_json::{Value, json};

use super::writing::replace;
use crate::turn::{Output, Reach, Tool, ToolRun, Turn, object};
use escrow_project::FILE_BYTES;

#[derive(Deserialize)]
pub(super) struct SearchReplace {
    path: String,
    blocks: String,
}

impl Tool for SearchReplace {
    const NAME: &'static str = "search_replace";
    const LABEL: &'static str = "Edit";
    const TAG: Option<tags::Kind> = Some(tags::Kind::SearchReplace);
    const KIND: ToolKind = ToolKind::Edit;
    const STANDS_FOR: Option<&'static str> = Some("edit_file");
    const REACH: Reach = Reach::BuildMode;
    const DESCRIPTION: &'static str = "Apply search-and-replace blocks to a file.";

    fn schema() -> Value {
        object(2, json!({"path": {"type": "string"}, "blocks": {"type": "string"}}))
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
        consult_editor(open_turn, &path).await;
        let before = open_turn.stage.read(&path, FILE_BYTES)?;
        let after = edit_as_shown(open_turn, &path, &before, |shown| {
            escrow_text::tags::search_replace(shown, &self.blocks).map_err(|it| it.to_string())
        })?;
        let text = format!("Edited {path}.{note}");
        replace(open_turn, path, Some(&before), &after, text)
    }
}
