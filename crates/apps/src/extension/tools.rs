//! The tools that an app adds to a turn: their arguments and their effects.

use std::sync::Arc;

use escrow_agent::ToolKind;
use escrow_agent::extension::{
    BoxFuture, Failure, GuestCall, Output, Reach, ToolInfo, ToolRun, TurnHandle,
};
use escrow_agent::policy::{Effect, Grant};
use escrow_detect::RunConfig;
use serde::Deserialize;
use serde_json::{Value, json};

use super::AppTurn;
use crate::types::{Finding, LogEntry, LogLevel, LogSource};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum AppToolArguments {
    ReadLogs {
        source: Option<LogSource>,
        level: Option<LogLevel>,
        search: Option<String>,
        limit: Option<usize>,
    },
    CheckApp {
        check: CheckKind,
    },
    RestartApp {
        action: Option<RestartAction>,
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
pub(super) enum CheckKind {
    Types,
    Build,
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum RestartAction {
    Refresh,
    Restart,
    #[serde(alias = "rebuild")]
    Reinstall,
}

pub(super) fn list(app_turn: &AppTurn) -> Vec<ToolInfo> {
    let object = |required: &[&str], properties| json!({"type": "object", "required": required, "properties": properties});
    let one_of = |names: &[&str]| json!({"type": "string", "enum": names});
    let (text, number, is_watched) =
        (json!({"type": "string"}), json!({"type": "integer"}), app_turn.app.0.builder.is_some());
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
            app_turn.has_checks,
            "Type-check, build or test the app with your changes.",
            object(&["check"], json!({"check": one_of(&["types", "build", "test"])})),
        ),
        tool(
            "screenshot",
            runs,
            app_turn.has_browser,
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
            app_turn.has_form,
            "Ask the user for a key, through a form that stores it in the app's env file. You never see it.",
            object(
                &["name", "reason"],
                json!({"name": text, "reason": {"type": "string", "description": "What it is for, and where to get it"}}),
            ),
        ),
        tool(
            "report_findings",
            (ToolKind::Think, Reach::Converses),
            app_turn.reviews,
            "Give the user the whole result of a security review.",
            object(
                &["findings"],
                json!({"findings": {"type": "array", "items": object(&["title", "level", "detail"], finding)}}),
            ),
        ),
    ]
}

pub(super) fn parse(
    app_turn: Arc<AppTurn>,
    name: &str,
    arguments: &Value,
) -> serde_json::Result<Box<dyn GuestCall>> {
    let request = serde_json::from_value(json!({name: arguments}))?;
    Ok(Box::new(AppToolCall { app_turn, request }))
}

struct AppToolCall {
    app_turn: Arc<AppTurn>,
    request: AppToolArguments,
}

impl CheckKind {
    pub(super) fn script(self, run_config: &RunConfig) -> Result<&str, Failure> {
        let (script, what) = match self {
            Self::Types => (&run_config.types, "type checker"),
            Self::Build => (&run_config.build, "build step"),
            Self::Test => (&run_config.test, "test script"),
        };
        script.as_deref().ok_or_else(|| Failure(format!("This app has no {what}.")))
    }
}

impl GuestCall for AppToolCall {
    fn subject(&self) -> String {
        match &self.request {
            AppToolArguments::ReadLogs { search, .. } => search.clone().unwrap_or_default(),
            AppToolArguments::CheckApp { check } => format!("{check:?}").to_lowercase(),
            AppToolArguments::RestartApp { action } => {
                format!("{:?}", action.unwrap_or(RestartAction::Restart)).to_lowercase()
            }
            AppToolArguments::Screenshot { path, .. } => path.clone().unwrap_or("/".into()),
            AppToolArguments::RequestSecret { name, .. } => name.clone(),
            AppToolArguments::ReportFindings { findings } => format!("{} found", findings.len()),
        }
    }

    fn effects<'a>(&'a self, turn: TurnHandle<'a>) -> BoxFuture<'a, Result<Vec<Effect>, Failure>> {
        Box::pin(async move {
            let staged = async || self.app_turn.runner().await?.follow(Some(turn)).await;
            match &self.request {
                AppToolArguments::CheckApp { check } => {
                    turn.command_effects("check_app", check.script(&staged().await?)?)
                }
                AppToolArguments::Screenshot { .. } => {
                    turn.command_effects("screenshot", &staged().await?.start.unwrap_or_default())
                }
                AppToolArguments::RestartApp { .. } => {
                    Ok(vec![Effect::Command { command: format!("{} the preview", self.subject()) }])
                }
                // It is the person who writes the secret.
                _ => Ok(vec![Effect::Read]),
            }
        })
    }

    fn run<'a>(self: Box<Self>, run: ToolRun<'a>) -> BoxFuture<'a, Result<Output, Failure>> {
        Box::pin(async move {
            let (Self { app_turn, request }, turn) = (*self, run.turn);
            let online = run.permit.access().any(|grant| *grant == Grant::Packages);
            let work = async {
                match request {
                    AppToolArguments::ReadLogs { source, level, search, limit } => {
                        let search = search.unwrap_or_default().to_lowercase();
                        let wanted = |entry: &LogEntry| {
                            source.is_none_or(|it| it == entry.source)
                                && level.is_none_or(|it| it <= entry.level)
                                && entry.text.to_lowercase().contains(&search)
                        };
                        Ok(app_turn.read_logs(turn, wanted, limit.unwrap_or(50).clamp(1, 200)))
                    }
                    AppToolArguments::CheckApp { check } => {
                        app_turn.run_check(turn, check, online).await
                    }
                    AppToolArguments::RestartApp { action } => {
                        app_turn.restart(turn, action.unwrap_or(RestartAction::Restart)).await
                    }
                    AppToolArguments::Screenshot { path, width } => {
                        app_turn.screenshot(turn, &path.unwrap_or_default(), width, online).await
                    }
                    AppToolArguments::RequestSecret { name, reason } => {
                        app_turn.request_secret(turn, name, &reason).await
                    }
                    AppToolArguments::ReportFindings { findings } => {
                        app_turn.report(turn, findings)
                    }
                }
            };
            turn.stop()
                .run_until_cancelled(work)
                .await
                .unwrap_or_else(|| Err(Failure("The turn was stopped.".into())))
        })
    }
}
