//! The `write_file` tool.

use super::writing::edit_as_shown;
use escrow_events::ToolKind;
use escrow_policy::Effect;
use escrow_project::{Failure, Named, consult_editor};
use escrow_text::tags;
use serde::Deserialize;
use serde_json::{Value, json};

use super::writing::{existing, overwritable, refuse_if_stale, replace};
use crate::turn::{Output, Reach, Tool, ToolRun, Turn, object};

#[derive(Deserialize)]
pub(super) struct WriteFile {
    path: String,
    content: String,
}

impl Tool for WriteFile {
    const NAME: &'static str = "write_file";
    const LABEL: &'static str = "Write";
    const TAG: Option<tags::Kind> = Some(tags::Kind::Write);
    const KIND: ToolKind = ToolKind::Edit;
    const REACH: Reach = Reach::BuildMode;
    const REMARKS: &'static [&'static str] = &["description", "explanation"];
    const DESCRIPTION: &'static str = "Create a file, with its folders, or replace all of one.";

    fn schema() -> Value {
        object(2, json!({"path": {"type": "string"}, "content": {"type": "string"}}))
    }

    fn subject(&self) -> String {
        self.path.clone()
    }

    async fn effects(&self, _: &Turn) -> Result<Vec<Effect>, Failure> {
        Ok(vec![Effect::StagedWrite])
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let open_turn = &call.turn.open_turn;
        let Named { found: path, note } = overwritable(open_turn, &self.path)?;
        consult_editor(open_turn, &path).await;
        refuse_if_stale(open_turn, &path)?;
        let before = existing(open_turn, &path)?;
        let after = match &before {
            Some(before) => edit_as_shown(open_turn, &path, before, |shown| {
                escrow_text::rewrite(shown, &self.content).map_err(|it| it.to_string())
            })?,
            None => self.content.into_bytes(),
        };
        let text =
            format!("{} {path}.{note}", if before.is_some() { "Replaced" } else { "Created" });
        replace(open_turn, path, before.as_deref(), &after, text)
    }
}
