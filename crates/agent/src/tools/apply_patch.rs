//! `apply_patch`: the whole patch is worked out in memory, and only then staged.

use super::writing::{edit_as_shown, placeholder_warning};
use std::collections::BTreeMap;

use escrow_events::ToolKind;
use escrow_policy::Effect;
use escrow_project::{Failure, OpenTurn, consult_editor, file_edit, project_path};
use escrow_stage::RelPath;
use escrow_text::patch::{self, FileChange};
use serde::Deserialize;
use serde_json::{Value, json};

use super::writing::{destination, existing, new_name, refuse_elision};
use crate::turn::{Output, Reach, Tool, ToolRun, Turn, object};

#[derive(Deserialize)]
pub(super) struct ApplyPatch {
    patch: String,
}

/// One change to the stage, which the plan has checked.
enum Step {
    Write { path: RelPath, before: Option<Vec<u8>>, after: Vec<u8> },
    Delete { path: RelPath, before: Vec<u8> },
    Move { from: RelPath, to: RelPath },
}

/// The steps so far, and the files as they would leave them.
struct Plan<'a> {
    open_turn: &'a OpenTurn,
    files: BTreeMap<RelPath, Option<Vec<u8>>>,
    steps: Vec<Step>,
}

impl Tool for ApplyPatch {
    const NAME: &'static str = "apply_patch";
    const LABEL: &'static str = "Patch";
    const KIND: ToolKind = ToolKind::Edit;
    const REACH: Reach = Reach::BuildMode;
    const ALIASES: &'static [(&'static str, &'static str)] =
        &[("input", "patch"), ("patch_text", "patch")];
    const REMARKS: &'static [&'static str] = &["explanation"];
    const DESCRIPTION: &'static str = "Edit files with a patch, which applies whole or not at all:\n*** Begin Patch\n\
        *** Update File: path\n@@ a line above the change\n context\n-old\n+new\n*** Add File: path\n+line\n\
        *** Delete File: path\n*** End Patch";

    fn schema() -> Value {
        object(1, json!({"patch": {"type": "string"}}))
    }

    fn is_offered(turn: &Turn) -> bool {
        turn.model.knows_patches
    }

    fn subject(&self) -> String {
        let path = |change: FileChange| match change {
            FileChange::Add { path, .. }
            | FileChange::Delete { path }
            | FileChange::Update { path, .. } => path,
        };
        patch::parse(&self.patch)
            .unwrap_or_default()
            .into_iter()
            .map(path)
            .collect::<Vec<_>>()
            .join(", ")
    }

    async fn effects(&self, _: &Turn) -> Result<Vec<Effect>, Failure> {
        Ok(vec![Effect::StagedWrite])
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let open_turn = &call.turn.open_turn;
        let mut plan = Plan { open_turn, files: BTreeMap::new(), steps: Vec::new() };
        for change in patch::parse(&self.patch)? {
            if let FileChange::Update { path, .. } = &change
                && let Ok(named) = project_path(open_turn, path)
            {
                consult_editor(open_turn, &named.found).await;
            }
            plan.add(change).map_err(|failure| {
                Failure(format!("{failure}\nNo part of the patch was applied."))
            })?;
        }
        for (count, step) in plan.steps.iter().enumerate() {
            if let Err(error) = step.stage(open_turn) {
                plan.steps.iter().take(count).rev().try_for_each(|done| done.unstage(open_turn))?;
                return Err(Failure(format!("{error}\nNo part of the patch was applied.")));
            }
        }
        let mut output = Output::default();
        plan.steps.into_iter().for_each(|step| step.report(open_turn, &mut output));
        Ok(output)
    }
}

impl Plan<'_> {
    fn add(&mut self, change: FileChange) -> Result<(), Failure> {
        match change {
            FileChange::Add { path, content } => {
                let path = self.vacant(destination(self.open_turn, &path)?.found)?;
                // Deleting a file and adding it again replaces it.
                for step in &self.steps {
                    if let Step::Delete { path: deleted, before } = step
                        && *deleted == path
                    {
                        refuse_elision(&path, before, content.as_bytes())?;
                    }
                }
                self.files.insert(path.clone(), Some(content.clone().into_bytes()));
                self.steps.push(Step::Write { path, before: None, after: content.into_bytes() });
            }
            FileChange::Delete { path } => {
                let (path, before) = self.take(&path)?;
                self.steps.push(Step::Delete { path, before });
            }
            FileChange::Update { path, move_to, chunks } => {
                let (mut path, before) = self.take(&path)?;
                let apply =
                    |shown: &[u8]| patch::apply(shown, &chunks).map_err(|it| it.to_string());
                let after = if chunks.is_empty() {
                    before.clone()
                } else {
                    edit_as_shown(self.open_turn, &path, &before, apply)?
                };
                refuse_elision(&path, &before, &after)?;
                let vacant = |to: String| self.vacant(new_name(self.open_turn, &path, &to)?);
                if let Some(to) = move_to.map(vacant).transpose()?.filter(|to| *to != path) {
                    self.steps
                        .push(Step::Move { from: std::mem::replace(&mut path, to.clone()), to });
                }
                self.files.insert(path.clone(), Some(after.clone()));
                self.steps.push(Step::Write { path, before: Some(before), after });
            }
        }
        Ok(())
    }

    /// A path at which there is nothing.
    fn vacant(&self, path: RelPath) -> Result<RelPath, Failure> {
        let taken = match self.files.get(&path) {
            Some(planned) => planned.is_some(),
            None => self.open_turn.stage.metadata(&path)?.is_some(),
        };
        if taken {
            Err(Failure(format!("{path} already exists. Update it, or delete it first.")))
        } else {
            Ok(path)
        }
    }

    /// A file's content, leaving the file absent in the plan.
    fn take(&mut self, path: &str) -> Result<(RelPath, Vec<u8>), Failure> {
        let path = project_path(self.open_turn, path)?.found;
        let content = match self.files.insert(path.clone(), None) {
            Some(planned) => planned,
            None => existing(self.open_turn, &path)?,
        };
        let content = content.ok_or_else(|| Failure(format!("{path} does not exist.")))?;
        Ok((path, content))
    }
}

impl Step {
    fn stage(&self, open_turn: &OpenTurn) -> escrow_stage::Result<()> {
        match self {
            Self::Write { path, after, .. } => open_turn.stage.write(path, after),
            Self::Delete { path, .. } => open_turn.stage.remove(path),
            Self::Move { from, to } => open_turn.stage.rename(from, to),
        }
    }

    fn unstage(&self, open_turn: &OpenTurn) -> escrow_stage::Result<()> {
        match self {
            Self::Write { path, before: Some(before), .. } | Self::Delete { path, before } => {
                open_turn.stage.write(path, before)
            }
            Self::Write { path, before: None, .. } => open_turn.stage.remove(path),
            Self::Move { from, to } => open_turn.stage.rename(to, from),
        }
    }

    fn report(self, open_turn: &OpenTurn, output: &mut Output) {
        let line = match self {
            Self::Write { path, before, after } => {
                open_turn.seen.wrote(&path, before.as_deref(), &after);
                output.edits.extend(file_edit(open_turn, &path, before.as_deref(), Some(&after)));
                output.touched.push(path.clone());
                let warning = placeholder_warning(open_turn, &path, &after)
                    + &super::syntax::warning(path.as_path(), before.as_deref(), &after);
                format!("{} {path}.{warning}\n", if before.is_some() { "Updated" } else { "Added" })
            }
            Self::Delete { path, before } => {
                open_turn.seen.forget(&path);
                output.edits.extend(file_edit(open_turn, &path, Some(&before), None));
                format!("Deleted {path}.\n")
            }
            Self::Move { from, to } => {
                open_turn.seen.moved(&from, &to);
                format!("Moved {from} to {to}.\n")
            }
        };
        output.text.push_str(&line);
    }
}
