//! A script's `read_file` and `list_files`, which give everything where the model's give a page.

use std::path::Path;

use escrow_events::ToolKind;
use escrow_policy::Effect;
use escrow_project::{Failure, Place, consult_editor};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::tools::reading::{effects_of_reading, source};
use crate::tools::walk::{Walked, look_over};
use crate::turn::{Output, Reach, Tool, ToolRun, Turn, object};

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

    async fn effects(&self, turn: &Turn) -> Result<Vec<Effect>, Failure> {
        effects_of_reading(turn, Self::NAME, Some(&self.path)).await
    }

    /// A project's file is not redacted, or writing it back would damage it. The stage masks env files.
    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let open_turn = &call.turn.open_turn;
        let path = match source(&call, Some(&self.path)).await?.found {
            Place::Inside(path) => path,
            Place::Outside(file) => {
                return Ok(Output::text(
                    call.turn.redact(&text_of(&file, &file.read(TEXT_BYTES)?)?),
                ));
            }
        };
        consult_editor(open_turn, &path).await;
        let bytes = open_turn.stage.read(&path, TEXT_BYTES)?;
        let text = text_of(&path, &bytes)?;
        open_turn.seen.saw(&path, &bytes);
        Ok(Output::text(text))
    }
}

fn text_of(name: &dyn std::fmt::Display, bytes: &[u8]) -> Result<String, Failure> {
    let text = escrow_text::decode(bytes).map(|document| document.lf_text().into_owned());
    text.ok_or_else(|| Failure(format!("{name} is binary, not text.")))
}

impl Tool for AllFiles {
    const NAME: &'static str = "list_files";
    const LABEL: &'static str = "List";
    const KIND: ToolKind = ToolKind::Search;
    const REACH: Reach = Reach::ReadOnly;
    const ALIASES: &'static [(&'static str, &'static str)] =
        &[("directory", "path"), ("dir_path", "path"), ("pattern", "glob")];
    const DESCRIPTION: &'static str = "Every path below a folder, as a JSON array.";

    fn schema() -> Value {
        object(0, json!({"path": {"type": "string"}, "glob": {"type": "string"}}))
    }

    fn subject(&self) -> String {
        self.path.clone().unwrap_or_else(|| ".".into())
    }

    async fn effects(&self, turn: &Turn) -> Result<Vec<Effect>, Failure> {
        effects_of_reading(turn, Self::NAME, self.path.as_deref()).await
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let names = |_: &Path, files: &mut dyn Iterator<Item = Walked>| {
            files.take(MAX_FILES + 1).map(|file| file.name()).collect::<Vec<_>>()
        };
        let paths =
            look_over(&call, self.path.as_deref(), self.glob.as_deref(), names).await?.found;
        if paths.len() > MAX_FILES {
            return Err(Failure(format!(
                "There are over {MAX_FILES} files; list a smaller folder."
            )));
        }
        Ok(Output::text(Value::from(paths).to_string()))
    }
}
