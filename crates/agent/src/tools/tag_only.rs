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
        let work = &call.turn.work;
        let path = work.workspace.path(&self.path)?;
        work.consult_editor(&path).await;
        let before = work.stage.read(&path, FILE_BYTES)?;
        let after = escrow_text::tags::search_replace(&before, &self.blocks)
            .map_err(|error| Failure(format!("{path}: {error}")))?;
        let text = format!("Edited {path}.");
        replace(work, path, Some(&before), &after, text)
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
        let work = &call.turn.work;
        let (from, to) = (work.workspace.path(&self.from)?, destination(work, &self.to)?);
        work.consult_editor(&from).await;
        work.consult_editor(&to).await;
        let content = work.stage.peek(&from, FILE_BYTES)?;
        super::write::refuse_if_stale(work, &to)?;
        let (before, text) = (existing(work, &to)?, format!("Copied {from} to {to}."));
        replace(work, to, before.as_deref(), &content, text)
    }
}
