//! The two action tags that no native tool matches.

use serde::Deserialize;
use serde_json::{Value, json};

use super::write::{destination, existing, replace};
use super::{Call, FILE_BYTES, Failure, Output, Reach, Tool, object};
use crate::event::ToolKind;
use crate::policy::Effect;
use crate::turn::Turn;

#[derive(Deserialize)]
pub(super) struct SearchReplace {
    path: String,
    blocks: String,
}

#[derive(Deserialize)]
pub(super) struct CopyFile {
    from: String,
    to: String,
}

impl Tool for SearchReplace {
    const NAME: &'static str = "search_replace";
    const KIND: ToolKind = ToolKind::Edit;
    const REACH: Reach = Reach::Changes;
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

    async fn run(self, call: Call<'_>) -> Result<Output, Failure> {
        let open_turn = &call.turn.open_turn;
        let path = open_turn.project.path(&self.path)?;
        open_turn.consult_editor(&path).await;
        let before = open_turn.stage.read(&path, FILE_BYTES)?;
        let after = escrow_text::tags::search_replace(&before, &self.blocks)
            .map_err(|error| Failure(format!("{path}: {error}")))?;
        let text = format!("Edited {path}.");
        replace(open_turn, path, Some(&before), &after, text)
    }
}

impl Tool for CopyFile {
    const NAME: &'static str = "copy_file";
    const KIND: ToolKind = ToolKind::Edit;
    const REACH: Reach = Reach::Changes;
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

    async fn run(self, call: Call<'_>) -> Result<Output, Failure> {
        let open_turn = &call.turn.open_turn;
        let (from, to) = (open_turn.project.path(&self.from)?, destination(open_turn, &self.to)?);
        open_turn.consult_editor(&from).await;
        open_turn.consult_editor(&to).await;
        let content = open_turn.stage.peek(&from, FILE_BYTES)?;
        super::write::refuse_if_stale(open_turn, &to)?;
        let (before, text) = (existing(open_turn, &to)?, format!("Copied {from} to {to}."));
        replace(open_turn, to, before.as_deref(), &content, text)
    }
}
