//! A script's `read_file` and `list_files`, which give everything where the model's give a page.

use escrow_events::ToolKind;
use escrow_project::glob;
use escrow_project::{Failure, consult_editor};
use escrow_stage::Kind;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::turn::{Output, Reach, Tool, ToolRun, object};

const TEXT_BYTES: u64 = 16 << 20;
const MAX_FILES: usize = 200_000;

#[derive(Deserialize)]
pub(super) struct WholeFile {
    path: String,
}

#[derive(Deserialize)]
pub(super) struct AllFiles {
    path: Option<String>,
    glob: Option<String>,
}

impl Tool for WholeFile {
    const NAME: &'static str = "read_file";
    const LABEL: &'static str = "Read";
    const KIND: ToolKind = ToolKind::Read;
    const REACH: Reach = Reach::ReadOnly;
    const DESCRIPTION: &'static str = "All of a text file.";

    fn schema() -> Value {
        object(1, json!({"path": {"type": "string"}}))
    }

    fn subject(&self) -> String {
        self.path.clone()
    }

    /// Not redacted, or writing it back would damage the file. The stage masks env files.
    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let open_turn = &call.turn.open_turn;
        let path = open_turn.project.path(&self.path)?;
        consult_editor(open_turn, &path).await;
        let bytes = open_turn.stage.read(&path, TEXT_BYTES)?;
        let document = escrow_text::decode(&bytes)
            .ok_or_else(|| Failure(format!("{path} is binary, not text.")))?;
        open_turn.seen.saw(&path, &bytes);
        Ok(Output::text(document.lf_text()))
    }
}

impl Tool for AllFiles {
    const NAME: &'static str = "list_files";
    const LABEL: &'static str = "List";
    const KIND: ToolKind = ToolKind::Search;
    const REACH: Reach = Reach::ReadOnly;
    const DESCRIPTION: &'static str = "Every path below a folder, as a JSON array.";

    fn schema() -> Value {
        object(0, json!({"path": {"type": "string"}, "glob": {"type": "string"}}))
    }

    fn subject(&self) -> String {
        self.path.clone().unwrap_or_else(|| ".".into())
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let open_turn = &call.turn.open_turn;
        let base = open_turn.project.path(self.path.unwrap_or_default())?;
        let matcher = self.glob.as_deref().filter(|it| !it.is_empty()).map(glob).transpose()?;
        let files = open_turn.stage.walk(&base)?.filter(|entry| {
            let path = entry.path.as_path();
            let below = path.strip_prefix(base.as_path()).unwrap_or(path);
            entry.kind != Kind::Folder
                && matcher.as_ref().is_none_or(|glob| glob.is_match(path) || glob.is_match(below))
        });
        let paths: Vec<String> = files.take(MAX_FILES + 1).map(|it| it.path.to_string()).collect();
        if paths.len() > MAX_FILES {
            return Err(Failure(format!(
                "There are over {MAX_FILES} files; list a smaller folder."
            )));
        }
        Ok(Output::text(Value::from(paths).to_string()))
    }
}
