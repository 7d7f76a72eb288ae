//! Runs a hook in the sandbox: on the turn's stage where it can, and else on a copy that is thrown away.

use escrow_hooks::{HookEvent, Owner};
use escrow_policy::{Confirmation, Effect, Grant, Mode, Permit};
use escrow_sandbox::{Backend, Command};

use super::apart::run_apart;
use super::home::HomeScripts;
use super::run::{ASKER, Ended, Printed};
use super::scripts::Altered;
use super::{ApprovedHook, HookSet, warn_once};
use crate::command::{CommandSpec, Scratch, Setting, run_command_in};
use crate::failure::Failure;
use crate::open_turn::OpenTurn;

impl HookSet {
    pub(super) async fn run_confined(
        &self,
        open_turn: &OpenTurn,
        hook: &ApprovedHook,
        input: &str,
        printed: &mut Printed,
    ) -> Result<Ended, Failure> {
        let (project, session) = (&open_turn.project, &open_turn.session);
        // Mount points and links do not mix, so each kind of back end has its own home.
        let is_mounted = session.sandbox.backend().await? == Backend::Overlay;
        let folder = if is_mounted { "sandbox-hooks" } else { "sandbox-hooks-mirror" };
        let sandbox =
            session.hooks.sandbox.get_or_init(|| project.sandbox_for(&project.data().join(folder)));
        let home = match hook.owner {
            Owner::User => HomeScripts::find(project, &sandbox.sight().await, &hook.hook.command)?,
            Owner::Project => HomeScripts::default(),
        };
        let permit = hook.permit(open_turn, &home)?.and(granted(open_turn, hook).await?);
        let spec = CommandSpec::shell(&hook.hook.command, Some(hook.hook.timeout));
        let adjust = |command: &mut Command| {
            home.link_into(command);
            command.input = Some(input.to_owned());
            command.env.push(("CLAUDE_PROJECT_DIR".into(), project.root().display().to_string()));
            // Python would take bytecode on the stage in place of an approved script.
            command.env.push(("PYTHONPYCACHEPREFIX".into(), "/dev/null".into()));
        };
        let stop = printed.stop.clone();
        let setting = Setting { sandbox, stop: &stop, adjust: &adjust };
        let output = |from, bytes: &[u8]| printed.push(from, bytes);

        // A notification can come while a command has the stage, or while the turn lands.
        if hook.hook.event == HookEvent::Notification {
            let scratch = Scratch::new(project)?;
            scratch.restore(&hook.files)?;
            return run_apart(open_turn, &scratch, spec, &permit, setting, output).await;
        }
        let staged =
            (!open_turn.stage.is_untouched()).then(|| open_turn.stage.changes()).transpose()?;
        let altered = Altered::find(open_turn, hook, staged.as_ref(), &self.state);
        if let Some(path) = altered.paths.first() {
            warn_once(
                open_turn,
                format!(
                    "{} is not as it was approved, so hooks run as approved on a copy of the stage, and what they write is dropped.",
                    escrow_text::visible_line(&path.to_string())
                ),
            );
        }
        if self.mode != Mode::Build || !altered.paths.is_empty() {
            let scratch = Scratch::new(project)?;
            scratch.copy(staged.as_ref(), &altered.paths)?;
            scratch.restore(&hook.files)?;
            return run_apart(open_turn, &scratch, spec, &permit, setting, output).await;
        }
        let before = self.state.before_hook(open_turn, staged.as_ref());
        let ran = run_command_in(open_turn, spec, &permit, setting, output).await?;
        let mut changed: Vec<_> = ran.changes.files.into_iter().map(|(path, _)| path).collect();
        self.state.take_own(open_turn, &before, &mut changed);
        Ok(Ended { status: ran.status, changed, notes: ran.notes })
    }
}

/// A hook gets the access that a command would get without a question, and can ask for no more.
async fn granted(open_turn: &OpenTurn, hook: &ApprovedHook) -> Result<Permit, Failure> {
    let authority = &open_turn.authority;
    let mut effects = authority.granted_access(ASKER, &hook.hook.command)?;
    if hook.hook.event != HookEvent::Notification {
        return Ok(authority.authorize(ASKER, effects).await?);
    }
    // The authority takes one request at a time, and may be waiting for the very answer that this is about.
    effects.retain(|it| !matches!(it, Effect::Access { grant: Grant::Packages, .. }));
    Ok(authority.confirm(ASKER, effects, Confirmation::Earlier("a grant in force".into()))?)
}
