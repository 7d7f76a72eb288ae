//! `write_file`, `edit_file`, `delete_file` and `rename_file`. They change only the stage.

use escrow_stage::{Kind, RelPath};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, FILE_BYTES, Failure, Output, Reach, Tool, object};
use crate::event::{FileEdit, ToolKind};
use crate::open_turn::OpenTurn;
use crate::policy::Effect;
use crate::turn::Turn;

/// A front end gets no before and after for a larger file.
pub(crate) const SHOWN_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
pub(super) struct WriteFile {
    path: String,
    content: String,
}

#[derive(Deserialize)]
pub(super) struct EditFile {
    path: String,
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
}

#[derive(Deserialize)]
pub(super) struct DeleteFile {
    path: String,
}

#[derive(Deserialize)]
pub(super) struct RenameFile {
    from: String,
    to: String,
}

/// Where a file is to be written. A shell would read `~/x` and `x/` as something else, and so did the model.
pub(super) fn destination(open_turn: &OpenTurn, path: &str) -> Result<RelPath, Failure> {
    if path == "~" || path.starts_with("~/") {
        return Err(Failure(format!(
            "{path} is outside the project; use a path inside it. Nothing was changed."
        )));
    }
    if path.ends_with('/') {
        return Err(Failure(format!(
            "{path} names a folder; give the file's whole path, and its folders are made. Nothing was changed."
        )));
    }
    Ok(open_turn.project.path(path)?)
}

/// A file's staged content, or `None` if there is no such file.
pub(super) fn existing(open_turn: &OpenTurn, path: &RelPath) -> Result<Option<Vec<u8>>, Failure> {
    match open_turn.stage.read(path, FILE_BYTES) {
        Err(escrow_stage::Error::NotFound { .. }) => Ok(None),
        read => Ok(Some(read?)),
    }
}

/// Only peeks: a refusal must not move the base, or the user's change would pass for one that the model has seen.
pub(super) fn refuse_if_stale(open_turn: &OpenTurn, path: &RelPath) -> Result<(), Failure> {
    if open_turn.stage.peek(path, FILE_BYTES).is_ok_and(|now| open_turn.is_stale(path, &now)) {
        let remedy = "Nothing was changed. Read it again first, to its end, or edit only a part.";
        return Err(Failure(format!(
            "{path} has changed since you last saw it, and writing all of it would undo that. {remedy}"
        )));
    }
    Ok(())
}

/// Before and after for a front end, unless the file is binary or large.
pub(crate) fn file_edit(
    open_turn: &OpenTurn,
    path: &RelPath,
    before: Option<&[u8]>,
    after: Option<&[u8]>,
) -> Option<FileEdit> {
    let text = |bytes: Option<&[u8]>| match bytes {
        None => Some(None),
        Some(bytes) if bytes.len() > SHOWN_BYTES => None,
        Some(bytes) => escrow_text::decode(bytes)
            .map(|document| Some(open_turn.session.redact(&document.lf_text()))),
    };
    Some(FileEdit { path: path.to_string(), before: text(before)?, after: text(after)? })
}

/// Every tool that writes over a file asks this first.
pub(super) fn refuse_elision(path: &RelPath, before: &[u8], after: &[u8]) -> Result<(), Failure> {
    escrow_text::refuse_elision(&path.to_string(), before, after)
        .map_err(|error| Failure(format!("{path}: {error}")))
}

/// Stages `after` in place of `before`.
pub(super) fn replace(
    open_turn: &OpenTurn,
    path: RelPath,
    before: Option<&[u8]>,
    after: &[u8],
    text: String,
) -> Result<Output, Failure> {
    refuse_elision(&path, before.unwrap_or_default(), after)?;
    open_turn.stage.write(&path, after)?;
    open_turn.wrote(&path, before, after);
    Ok(Output {
        text,
        edits: file_edit(open_turn, &path, before, Some(after)).into_iter().collect(),
        touched: vec![path],
        ..Output::default()
    })
}

impl Tool for WriteFile {
    const NAME: &'static str = "write_file";
    const KIND: ToolKind = ToolKind::Edit;
    const REACH: Reach = Reach::Changes;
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

    async fn run(self, call: Call<'_>) -> Result<Output, Failure> {
        let open_turn = &call.turn.open_turn;
        let path = destination(open_turn, &self.path)?;
        open_turn.consult_editor(&path).await;
        refuse_if_stale(open_turn, &path)?;
        let before = existing(open_turn, &path)?;
        let after = match &before {
            Some(before) => escrow_text::rewrite(before, &self.content)
                .map_err(|error| Failure(format!("{path}: {error}")))?,
            None => self.content.into_bytes(),
        };
        let text = format!("{} {path}.", if before.is_some() { "Replaced" } else { "Created" });
        replace(open_turn, path, before.as_deref(), &after, text)
    }
}

impl Tool for EditFile {
    const NAME: &'static str = "edit_file";
    const KIND: ToolKind = ToolKind::Edit;
    const REACH: Reach = Reach::Changes;
    const DESCRIPTION: &'static str =
        "Replace exact text in a file. old_string must occur once, unless replace_all is set.";

    fn schema() -> Value {
        let text = json!({"type": "string"});
        object(
            3,
            json!({"path": text, "old_string": text, "new_string": text, "replace_all": {"type": "boolean"}}),
        )
    }

    fn is_offered(turn: &Turn) -> bool {
        !turn.model.knows_patches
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
        open_turn.learn_secrets_near(&path);
        let edited = escrow_text::edit(
            &before,
            &self.old_string,
            &self.new_string,
            self.replace_all.unwrap_or(false),
        );
        let edited = edited.map_err(|error| match error {
            escrow_text::EditError::Ambiguous { .. } => {
                Failure(format!("{path}: {error} Or set replace_all."))
            }
            _ => Failure(format!("{path}: {error}")),
        })?;
        let text = match edited.replacements {
            1 => format!("Edited {path} at line {}.", edited.line),
            count => format!("Edited {path} in {count} places."),
        };
        replace(open_turn, path, Some(&before), &edited.bytes, text)
    }
}

impl Tool for DeleteFile {
    const NAME: &'static str = "delete_file";
    const KIND: ToolKind = ToolKind::Delete;
    const REACH: Reach = Reach::Changes;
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

    async fn run(self, call: Call<'_>) -> Result<Output, Failure> {
        let open_turn = &call.turn.open_turn;
        let path = open_turn.project.path(&self.path)?;
        let before = open_turn.stage.peek(&path, SHOWN_BYTES as u64).ok();
        open_turn.stage.remove(&path)?;
        open_turn.forget(&path);
        let edits = before
            .and_then(|before| file_edit(open_turn, &path, Some(&before), None))
            .into_iter()
            .collect();
        Ok(Output { edits, ..Output::text(format!("Deleted {path}.")) })
    }
}

impl Tool for RenameFile {
    const NAME: &'static str = "rename_file";
    const KIND: ToolKind = ToolKind::Move;
    const REACH: Reach = Reach::Changes;
    const DESCRIPTION: &'static str = "Move or rename a file or a folder. It never overwrites.";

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
        let from = open_turn.project.path(&self.from)?;
        let is_file =
            open_turn.stage.metadata(&from)?.is_some_and(|found| found.kind != Kind::Folder);
        let to = destination(
            open_turn,
            if is_file { self.to.as_str() } else { self.to.trim_end_matches('/') },
        )?;
        open_turn.rename(&from, &to).await?;
        open_turn.moved(&from, &to);
        Ok(Output::text(format!("Renamed {from} to {to}.")))
    }
}
