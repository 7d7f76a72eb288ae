//! A stage for one run of a hook, of which nothing lands.

use std::sync::atomic::{AtomicU64, Ordering};

use escrow_policy::{Effect, Grant, Permit};
use escrow_sandbox::Stream;
use escrow_stage::{ChangeSet, Kind, Stage};

use super::run::Ended;
use super::scripts::Altered;
use crate::command::{CommandSpec, Setting, run_on_scratch};
use crate::failure::Failure;
use crate::hook_files::{HookFiles, Script};
use crate::open_turn::OpenTurn;
use crate::project::OpenProject;

/// It is thrown away on drop.
pub(super) struct Scratch(Stage);

impl Scratch {
    pub(super) fn new(project: &OpenProject) -> Result<Self, Failure> {
        static RUNS: AtomicU64 = AtomicU64::new(0);
        let number = RUNS.fetch_add(1, Ordering::Relaxed);
        Ok(Self(project.scratch(&format!("hook-{}-{number}", std::process::id()))?))
    }

    /// Takes over the turn's changes to files, but for those that a hook must not see.
    pub(super) fn copy(
        &self,
        staged: Option<&ChangeSet>,
        altered: &Altered,
    ) -> Result<(), Failure> {
        let changes = staged.map(ChangeSet::changes).unwrap_or_default();
        let is_there = |path| self.0.metadata(path).is_ok_and(|it| it.is_some());
        for change in changes {
            let gone = change.from.iter().chain(change.after.is_none().then_some(&change.path));
            for path in gone.filter(|path| !altered.paths.contains(path) && is_there(*path)) {
                self.0.remove(path)?;
            }
        }
        for change in changes.iter().filter(|it| !altered.paths.contains(&it.path)) {
            if let Some(after) = change.after.filter(|it| it.kind == Kind::File)
                && let Some(content) = change.after_content()?
            {
                self.0.write_with_mode(&change.path, &content, after.mode & 0o100 != 0)?;
            }
        }
        Ok(())
    }

    /// Makes each script what it was when it was approved.
    pub(super) fn restore(&self, files: &HookFiles) -> Result<(), Failure> {
        for (name, approved) in &files.scripts {
            let path = self.0.project().path(name)?;
            match (&approved.text, approved.hash) {
                _ if Script::on(&self.0, &path) == *approved => {}
                (Some(text), _) => {
                    self.0.write_with_mode(&path, text.as_bytes(), approved.executable)?
                }
                (None, None) => self.0.remove(&path)?,
                (None, Some(_)) => {
                    return Err(Failure(format!(
                        "{name} has changed since it was approved. `escrow trust` approves it as it is now"
                    )));
                }
            }
        }
        Ok(())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // What cannot be removed now belongs to no turn, so it never lands.
        drop(self.0.discard());
    }
}

pub(super) async fn run_apart(
    open_turn: &OpenTurn,
    scratch: &Scratch,
    spec: CommandSpec,
    permit: &Permit,
    setting: Setting<'_>,
    output: impl FnMut(Stream, &[u8]) + Send,
) -> Result<Ended, Failure> {
    // Packages are screened on a turn's stage, so none is fetched here.
    let permit = permit.only(|it| !matches!(it, Effect::Access { grant: Grant::Packages, .. }));
    let exit = run_on_scratch(open_turn, &scratch.0, spec, &permit, setting, output).await?;
    let notes = exit.hints.iter().map(ToString::to_string).collect();
    Ok(Ended { status: exit.status, changed: Vec::new(), notes })
}
