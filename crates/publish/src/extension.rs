//! Publishing's part in a turn: a push and edge functions after the landing, and Supabase's logs.

use std::sync::Arc;

use escrow_agent::extension::{
    BoxFuture, Extension, Failure, GuestCall, Output, Permit, Reach, Settling, ToolInfo, ToolRun,
    TurnExtension, TurnHandle,
};
use escrow_agent::policy::{Effect, TaintSource};
use escrow_agent::{Channel, Engine, Mode, OpenProject, Pending, ToolKind};
use escrow_store::Actor;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::links::Links;
use crate::{Publisher, SupabaseLog, functions, git, supabase};

const FUNCTIONS: &str = "edge functions: ";

/// Lets the turns of linked projects push, deploy edge functions and read Supabase's logs.
pub fn register(engine: &Engine) {
    engine.extend(Arc::new(PublishExtension));
}

struct PublishExtension;

impl Extension for PublishExtension {
    fn name(&self) -> &'static str {
        "publish"
    }

    fn join(&self, turn: TurnHandle<'_>) -> Option<Arc<dyn TurnExtension>> {
        let links =
            Links::load(turn.project()).inspect_err(|error| turn.warn(&error.to_string())).ok()?;
        if links.remote.is_none() && links.supabase.is_none() {
            return None;
        }
        Some(Arc::new(links))
    }

    fn due(&self, turn: &Settling<'_>) -> Vec<Pending> {
        // What git ignores is never deployed, so a change to it calls for no deployment.
        let paths = || turn.changes.iter().filter(|it| !it.local).map(|it| it.path.as_str());
        let wanted = paths().any(|path| path.starts_with(functions::FOLDER));
        let project = wanted.then(|| Links::load(turn.project).ok()?.supabase).flatten();
        let Some(project) = project.filter(supabase::is_hosted) else { return Vec::new() };
        let names = Vec::from_iter(functions::touched(turn.stage, paths()));
        let deploy = Pending::Deploy {
            target: supabase::name_of(&project),
            detail: format!("{FUNCTIONS}{}", names.join(", ")),
        };
        Vec::from_iter((!names.is_empty()).then_some(deploy))
    }

    fn after_landing<'a>(
        &'a self,
        project: &'a OpenProject,
        pending: &'a Pending,
        permit: &'a Permit,
        _channel: &'a Channel,
    ) -> BoxFuture<'a, Option<Result<String, String>>> {
        Box::pin(async move {
            let publisher = Publisher::acting(project, Actor::Escrow, Some(permit.approver()));
            let done = match pending {
                Pending::Push { remote, branch } => publisher.push_queued(remote, branch).await,
                Pending::Deploy { target, detail } => {
                    publisher.deploy_queued(target, detail.strip_prefix(FUNCTIONS)?).await
                }
                _ => return None,
            };
            Some(done.map_err(|error| error.to_string()))
        })
    }
}

impl Publisher {
    async fn push_queued(&self, remote: &str, branch: &str) -> Result<String> {
        if self.links()?.remote.is_none_or(|linked| linked.url != remote) {
            return Err(Error::Conflict("that remote is no longer the linked one".into()));
        }
        if self.with_git(|_, git| Ok(git::current_branch(git))).await?.as_deref() != Some(branch) {
            return Err(Error::Conflict("the turn has landed on another branch".into()));
        }
        let pushed = self.push_branch(None, Some(branch.into())).await;
        let pushed = pushed.map_err(|error| {
            Error::context(format!("{error}\n`escrow push` tries again."), error)
        })?;
        Ok(pushed.to_string())
    }

    async fn deploy_queued(&self, target: &str, names: &str) -> Result<String> {
        if self.links()?.supabase.is_none_or(|linked| supabase::name_of(&linked) != target) {
            return Err(Error::Conflict("that project is no longer the linked one".into()));
        }
        let names: Vec<String> = names.split(", ").map(str::to_owned).collect();
        Ok(format!("Deployed to {target}: {}.", self.deploy_functions(&names).await?.join(", ")))
    }
}

impl TurnExtension for Links {
    fn instructions(&self, turn: TurnHandle<'_>) -> String {
        let Some(project) = self.supabase.as_ref().filter(|_| turn.mode() == Mode::Build) else {
            return String::new();
        };
        let prefix = Publisher::new(turn.project()).public_prefix();
        let functions = if supabase::is_hosted(project) {
            " An edge function is supabase/functions/NAME/index.ts. Escrow deploys it when your changes land, and it admits only callers with a valid JWT."
        } else {
            ""
        };
        format!(
            "This project uses Supabase. Its client takes {prefix}SUPABASE_URL and {prefix}SUPABASE_PUBLISHABLE_KEY from the environment.{functions}"
        )
    }

    fn tools(&self) -> Vec<ToolInfo> {
        let logs = json!({"type": "string", "enum": ["functions", "api", "auth", "postgres"]});
        vec![
            ToolInfo {
                name: "git_push",
                description: "Push the current branch to the linked remote, once this turn has landed. Only commits are pushed. Use it only when the user asks.",
                schema: json!({"type": "object", "properties": {}}),
                kind: ToolKind::Other,
                reach: Reach::Changes,
                offered: self.remote.is_some(),
            },
            ToolInfo {
                name: "supabase_logs",
                description: "Read the latest lines of one of the Supabase project's logs.",
                schema: json!({"type": "object", "properties": {"log": logs, "limit": {"type": "integer"}}}),
                kind: ToolKind::Read,
                reach: Reach::Converses,
                offered: self.supabase.as_ref().is_some_and(supabase::is_hosted),
            },
        ]
    }

    fn parse(
        self: Arc<Self>,
        name: &str,
        arguments: &Value,
    ) -> serde_json::Result<Box<dyn GuestCall>> {
        Ok(Box::new(serde_json::from_value::<PublishToolCall>(json!({name: arguments}))?))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum PublishToolCall {
    GitPush {},
    SupabaseLogs { log: Option<SupabaseLog>, limit: Option<usize> },
}

impl GuestCall for PublishToolCall {
    fn subject(&self) -> String {
        match self {
            Self::GitPush {} => String::new(),
            Self::SupabaseLogs { log, .. } => {
                format!("{:?}", log.unwrap_or_default()).to_lowercase()
            }
        }
    }

    // A push is only queued here, and is approved with the landing. The model writes no word of the logs' query.
    fn effects<'a>(&'a self, _turn: TurnHandle<'a>) -> BoxFuture<'a, Result<Vec<Effect>, Failure>> {
        Box::pin(async { Ok(vec![Effect::Read]) })
    }

    fn run<'a>(self: Box<Self>, run: ToolRun<'a>) -> BoxFuture<'a, Result<Output, Failure>> {
        Box::pin(async move {
            let turn = run.turn;
            let acting = |tool: &str| {
                Publisher::acting(
                    turn.project(),
                    Actor::Tool(tool.into()),
                    Some(run.permit.approver()),
                )
            };
            match *self {
                Self::GitPush {} => {
                    let publisher = acting("git_push");
                    let remote = publisher.links()?.remote;
                    let remote = remote
                        .ok_or_else(|| {
                            Failure("No remote is linked. The user can link one.".into())
                        })?
                        .url;
                    let branch = publisher.with_git(|_, git| Ok(git::current_branch(git))).await?;
                    let branch =
                        branch.ok_or_else(|| Failure("The project is on no git branch.".into()))?;
                    let said = format!(
                        "{branch} will be pushed once the turn has landed, if the user agrees."
                    );
                    turn.queue(Pending::Push { remote, branch });
                    Ok(Output::text(said))
                }
                Self::SupabaseLogs { log, limit } => {
                    let publisher = acting("supabase_logs");
                    let reading = publisher
                        .supabase_logs(log.unwrap_or_default(), limit.unwrap_or(50).min(200));
                    let lines = turn.stop().run_until_cancelled(reading).await;
                    let lines = lines.ok_or_else(|| Failure("The turn was stopped.".into()))??;
                    if lines.is_empty() {
                        return Ok(Output::text("That log has no line from the last day."));
                    }
                    turn.taint(TaintSource::Logs);
                    Ok(Output::text(
                        lines
                            .iter()
                            .map(|it| format!("{} {}\n", it.time, it.text))
                            .collect::<String>(),
                    ))
                }
            }
        })
    }
}
