//! `git_fetch`: brings a remote's branches to the turn, with the user's credentials.

use std::process::Stdio;

use escrow_events::ToolKind;
use escrow_git::{Fetch, host_of};
use escrow_policy::{Effect, Grant};
use escrow_project::{CommandSpec, Failure, run_command};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::turn::{Output, Reach, Tool, ToolRun, Turn, object};

const LISTED: usize = 50;

#[derive(Deserialize)]
pub(super) struct GitFetch {
    remote: Option<String>,
}

impl GitFetch {
    fn plan(&self, turn: &Turn) -> Result<(Fetch, Effect), Failure> {
        let (open_turn, remote) =
            (&turn.open_turn, self.remote.as_deref().filter(|it| !it.is_empty()));
        let fetch = Fetch::new(&open_turn.stage, open_turn.project.profile().env(), remote)?;
        let grant =
            fetch.local_path().map(Grant::Read).or_else(|| host_of(&fetch.url).map(Grant::Net));
        let grant = grant.ok_or_else(|| {
            Failure("That remote's address names no host. Nothing was fetched.".into())
        })?;
        let effect = Effect::GitFetch { remote: fetch.remote.clone(), grant };
        Ok((fetch, effect))
    }
}

impl Tool for GitFetch {
    const NAME: &'static str = "git_fetch";
    const LABEL: &'static str = "Fetch";
    const KIND: ToolKind = ToolKind::Fetch;
    const REACH: Reach = Reach::BuildMode;
    const DESCRIPTION: &'static str =
        "Use in place of git fetch or pull; then merge or rebase in shell.";

    fn schema() -> Value {
        object(0, json!({"remote": {"type": "string"}}))
    }

    fn is_offered(turn: &Turn) -> bool {
        turn.open_turn.project.is_in_git()
    }

    fn subject(&self) -> String {
        self.remote.clone().unwrap_or_else(|| "the git remote".into())
    }

    async fn effects(&self, turn: &Turn) -> Result<Vec<Effect>, Failure> {
        Ok(vec![self.plan(turn)?.1])
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let (open_turn, (mut fetch, effect)) = (&call.turn.open_turn, self.plan(call.turn)?);
        if !call.permit.effects().any(|approved| *approved == effect) {
            return Err(Failure(
                "The remote changed after it was approved. Nothing was fetched.".into(),
            ));
        }
        // Any use of git readies the turn's own git folder.
        let ready = CommandSpec::shell("git rev-parse --git-dir", None);
        run_command(open_turn, ready, &call.permit.offline(), |_, _| {}).await?;
        let mut command = tokio::process::Command::from(
            fetch.command(&open_turn.stage, open_turn.project.profile().env())?,
        );
        let running = command.stdout(Stdio::null()).kill_on_drop(true).output();
        let ran = open_turn.channel.stop().run_until_cancelled(running).await;
        let ran = ran.ok_or_else(|| Failure("The fetch was interrupted.".into()))??;
        if !ran.status.success() {
            return Err(Failure(format!(
                "git fetch failed:\n{}",
                String::from_utf8_lossy(&ran.stderr).trim()
            )));
        }
        let (remote, mut lines) = (fetch.remote.clone(), fetch.finish(&open_turn.stage)?);
        if lines.len() > LISTED {
            let more = format!("and {} more", lines.len() - LISTED);
            lines.splice(LISTED.., [more]);
        }
        Ok(Output::text(match lines.is_empty() {
            true => format!("Fetched {remote}; nothing is new."),
            false => format!("Fetched {remote}:\n{}", lines.join("\n")),
        }))
    }
}
