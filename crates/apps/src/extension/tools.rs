//! The tools that an app adds to a turn: their arguments and their effects.

use std::sync::Arc;

use escrow_agent::ToolKind;
use escrow_agent::extension::{
    BoxFuture, Failure, GuestCall, Output, Reach, ToolInfo, ToolRun, TurnHandle,
};
use escrow_agent::policy::{Effect, Grant};
use escrow_detect::Recipe;
use serde::Deserialize;
use serde_json::{Value, json};

use super::AppGuest;
use crate::types::{Finding, LogEntry, LogLevel, LogSource};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Tool {
    ReadLogs {
        source: Option<LogSource>,
        level: Option<LogLevel>,
        search: Option<String>,
        limit: Option<usize>,
    },
    CheckApp {
        check: Check,
    },
    RestartApp {
        action: Option<Action>,
    },
    Screenshot {
        path: Option<String>,
        width: Option<u32>,
    },
    RequestSecret {
        name: String,
        reason: String,
    },
    ReportFindings {
        findings: Vec<Finding>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Check {
    Types,
    Build,
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Action {
    Refresh,
    Restart,
    #[serde(alias = "rebuild")]
    Reinstall,
}

pub(super) fn list(guest: &AppGuest) -> Vec<ToolInfo> {
    let object = |required: &[&str], properties| json!({"type": "object", "required": required, "properties": properties});
    let one_of = |names: &[&str]| json!({"type": "string", "enum": names});
    let (text, number, is_watched) =
        (json!({"type": "string"}), json!({"type": "integer"}), guest.app.0.hub.is_some());
    let tool = |name, (kind, reach), offered, description, schema| ToolInfo {
        name,
        description,
        schema,
        kind,
        reach,
        offered,
    };
    let (reads, runs) = ((ToolKind::Read, Reach::Converses), (ToolKind::Execute, Reach::Changes));
    let finding = json!({
        "title": text,
        "level": one_of(&["critical", "high", "medium", "low"]),
        "detail": {"type": "string", "description": "What is wrong, the risk and the fix"},
        "files": {"type": "array", "items": text},
    });
    let filters = json!({
        "source": one_of(&["server", "browser"]),
        "level": one_of(&["info", "warning", "error"]),
        "search": text,
        "limit": number,
    });
    vec![
        tool(
            "read_logs",
            reads,
            is_watched,
            "Read the latest server and browser logs of the preview that the user sees.",
            object(&[], filters),
        ),
        tool(
            "check_app",
            runs,
            guest.has_checks,
            "Type-check, build or test the app with your changes.",
            object(&["check"], json!({"check": one_of(&["types", "build", "test"])})),
        ),
        tool(
            "screenshot",
            runs,
            guest.has_browser,
            "Run the app with your changes, and see a page and its errors.",
            object(
                &[],
                json!({"path": {"type": "string", "description": "Default /"}, "width": number}),
            ),
        ),
        tool(
            "restart_app",
            runs,
            is_watched,
            "Restart the user's preview if it is stuck. Changes need no restart.",
            object(&[], json!({"action": one_of(&["refresh", "restart", "reinstall"])})),
        ),
        tool(
            "request_secret",
            (ToolKind::Other, Reach::Changes),
            guest.has_form,
            "Ask the user for a key, through a form that stores it in the app's env file. You never see it.",
            object(
                &["name", "reason"],
                json!({"name": text, "reason": {"type": "string", "description": "What it is for, and where to get it"}}),
            ),
        ),
        tool(
            "report_findings",
            (ToolKind::Think, Reach::Converses),
            guest.reviews,
            "Give the user the whole result of a security review.",
            object(
                &["findings"],
                json!({"findings": {"type": "array", "items": object(&["title", "level", "detail"], finding)}}),
            ),
        ),
    ]
}

pub(super) fn parse(
    guest: Arc<AppGuest>,
    name: &str,
    arguments: &Value,
) -> serde_json::Result<Box<dyn GuestCall>> {
    let request = serde_json::from_value(json!({name: arguments}))?;
    Ok(Box::new(Call { guest, request }))
}

struct Call {
    guest: Arc<AppGuest>,
    request: Tool,
}

impl Check {
    pub(super) fn script(self, recipe: &Recipe) -> Result<&str, Failure> {
        let (script, what) = match self {
            Self::Types => (&recipe.types, "type checker"),
            Self::Build => (&recipe.build, "build step"),
            Self::Test => (&recipe.test, "test script"),
        };
        script.as_deref().ok_or_else(|| Failure(format!("This app has no {what}.")))
    }
}

impl GuestCall for Call {
    fn subject(&self) -> String {
        match &self.request {
            Tool::ReadLogs { search, .. } => search.clone().unwrap_or_default(),
            Tool::CheckApp { check } => format!("{check:?}").to_lowercase(),
            Tool::RestartApp { action } => {
                format!("{:?}", action.unwrap_or(Action::Restart)).to_lowercase()
            }
            Tool::Screenshot { path, .. } => path.clone().unwrap_or("/".into()),
            Tool::RequestSecret { name, .. } => name.clone(),
            Tool::ReportFindings { findings } => format!("{} found", findings.len()),
        }
    }

    fn effects<'a>(&'a self, turn: TurnHandle<'a>) -> BoxFuture<'a, Result<Vec<Effect>, Failure>> {
        Box::pin(async move {
            let staged = async || self.guest.bench().await?.follow(Some(turn)).await;
            match &self.request {
                Tool::CheckApp { check } => {
                    turn.command_effects("check_app", check.script(&staged().await?)?)
                }
                Tool::Screenshot { .. } => {
                    turn.command_effects("screenshot", &staged().await?.start.unwrap_or_default())
                }
                Tool::RestartApp { .. } => {
                    Ok(vec![Effect::Command { command: format!("{} the preview", self.subject()) }])
                }
                // It is the person who writes the secret.
                _ => Ok(vec![Effect::Read]),
            }
        })
    }

    fn run<'a>(self: Box<Self>, run: ToolRun<'a>) -> BoxFuture<'a, Result<Output, Failure>> {
        Box::pin(async move {
            let (Self { guest, request }, turn) = (*self, run.turn);
            let online = run.permit.access().any(|grant| *grant == Grant::Packages);
            let work = async {
                match request {
                    Tool::ReadLogs { source, level, search, limit } => {
                        let search = search.unwrap_or_default().to_lowercase();
                        let wanted = |entry: &LogEntry| {
                            source.is_none_or(|it| it == entry.source)
                                && level.is_none_or(|it| it <= entry.level)
                                && entry.text.to_lowercase().contains(&search)
                        };
                        Ok(guest.read_logs(turn, wanted, limit.unwrap_or(50).clamp(1, 200)))
                    }
                    Tool::CheckApp { check } => guest.run_check(turn, check, online).await,
                    Tool::RestartApp { action } => {
                        guest.restart(turn, action.unwrap_or(Action::Restart)).await
                    }
                    Tool::Screenshot { path, width } => {
                        guest.screenshot(turn, &path.unwrap_or_default(), width, online).await
                    }
                    Tool::RequestSecret { name, reason } => {
                        guest.request_secret(turn, name, &reason).await
                    }
                    Tool::ReportFindings { findings } => guest.report(turn, findings),
                }
            };
            turn.stop()
                .run_until_cancelled(work)
                .await
                .unwrap_or_else(|| Err(Failure("The turn was stopped.".into())))
        })
    }
}
