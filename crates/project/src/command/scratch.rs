//! Runs a confined command on a stage that belongs to no turn.

use std::sync::atomic::{AtomicU64, Ordering};

use escrow_policy::Permit;
use escrow_sandbox::{Exit, Stream};
use escrow_stage::{ChangeSet, Kind, RelPath, Stage};
use escrow_store::{Actor, AuditRecord};

use super::git::with_git;
use super::view::prepare_view;
use super::{CommandSpec, Setting, note_connections, sandbox_command, unmasked_files};
use crate::failure::Failure;
use crate::open_turn::OpenTurn;
use crate::project::OpenProject;

const PREFIX: &str = "scratch-";

/// A stage of which nothing lands. It is thrown away on drop.
pub struct Scratch(pub(crate) Stage);

impl Scratch {
    pub(crate) fn new(project: &OpenProject) -> Result<Self, Failure> {
        static RUNS: AtomicU64 = AtomicU64::new(0);
        let number = RUNS.fetch_add(1, Ordering::Relaxed);
        Ok(Self(project.scratch(&format!("{PREFIX}{}-{number}", std::process::id()))?))
    }

    /// Takes over the turn's changes to files, but for those that are `left_out`.
    pub(crate) fn copy(
        &self,
        staged: Option<&ChangeSet>,
        left_out: &[RelPath],
    ) -> Result<(), Failure> {
        let changes = staged.map(ChangeSet::changes).unwrap_or_default();
        let is_there = |path| self.0.metadata(path).is_ok_and(|it| it.is_some());
        for change in changes {
            let gone = change.from.iter().chain(change.after.is_none().then_some(&change.path));
            for path in gone.filter(|path| !left_out.contains(path) && is_there(*path)) {
                self.0.remove(path)?;
            }
        }
        for change in changes.iter().filter(|it| !left_out.contains(&it.path)) {
            if let Some(after) = change.after.filter(|it| it.kind == Kind::File)
                && let Some(content) = change.after_content()?
            {
                self.0.write_with_mode(&change.path, &content, after.mode & 0o100 != 0)?;
            }
        }
        Ok(())
    }

    /// Throws away those that a crash has left. One that is in use cannot be opened.
    pub fn remove_abandoned(project: &OpenProject) -> escrow_stage::Result<()> {
        for name in project.files().turns()?.iter().filter(|name| name.starts_with(PREFIX)) {
            drop(project.scratch(name));
        }
        Ok(())
    }

    /// A stage that shows the turn's changes to files.
    pub fn of(open_turn: &OpenTurn) -> Result<Self, Failure> {
        let scratch = Self::new(&open_turn.project)?;
        let staged =
            (!open_turn.stage.is_untouched()).then(|| open_turn.stage.changes()).transpose()?;
        scratch.copy(staged.as_ref(), &[]).map(|()| scratch)
    }

    /// Runs one of the model's commands here.
    pub async fn run(
        &self,
        open_turn: &OpenTurn,
        spec: CommandSpec,
        permit: &Permit,
        output: impl FnMut(Stream, &[u8]) + Send,
    ) -> Result<Exit, Failure> {
        let (sandbox, stop) = (&open_turn.session.sandbox, open_turn.channel.stop());
        open_turn.recorder.audit(AuditRecord {
            detail: format!(
                "back end: {}; on a stage that is thrown away",
                sandbox.backend().await?.name()
            ),
            approver: Some(permit.approver()),
            ..AuditRecord::new("command", Actor::Escrow)
        });
        run_on_scratch(
            open_turn,
            &self.0,
            spec,
            permit,
            Setting { sandbox, stop, adjust: &|_| {} },
            output,
        )
        .await
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // What cannot be removed now belongs to no turn, so it never lands.
        drop(self.0.discard());
    }
}

/// The caller throws `stage` away afterwards.
pub(crate) async fn run_on_scratch(
    open_turn: &OpenTurn,
    stage: &Stage,
    spec: CommandSpec,
    permit: &Permit,
    setting: Setting<'_>,
    output: impl FnMut(Stream, &[u8]) + Send,
) -> Result<Exit, Failure> {
    let (project, backend) = (&open_turn.project, setting.sandbox.backend().await?);
    let mut prepared =
        prepare_view(open_turn, stage, backend, unmasked_files(project, permit)).await?;
    let mut command = sandbox_command(open_turn, spec, prepared.view(), permit);
    command.limits.disk = command.limits.disk.saturating_add(prepared.copied_bytes());
    command.around = prepared.around(project.files());
    let git = prepared.private_git(open_turn, stage, &command.argv)?;
    command.git = git.folders();
    (setting.adjust)(&mut command);
    let running = setting.sandbox.run(command, setting.stop, output);
    let (exit, _) = with_git(running, git, prepared.mirror()).await;
    prepared.finish().await?;
    let exit = exit?;
    note_connections(open_turn, &exit.connections, permit);
    Ok(exit)
}
