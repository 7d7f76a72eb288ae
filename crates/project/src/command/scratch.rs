//! Runs a confined command on a stage that belongs to no turn.

use escrow_policy::Permit;
use escrow_sandbox::{Exit, Stream};
use escrow_stage::Stage;

use super::git::with_git;
use super::view::prepare_view;
use super::{CommandSpec, Setting, note_connections, sandbox_command, unmasked_files};
use crate::failure::Failure;
use crate::open_turn::OpenTurn;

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
