//! The tools that an app adds to a turn.

use std::sync::Arc;

use escrow_agent::ToolKind;
use escrow_agent::extension::{
    BoxFuture, Failure, GuestCall, Output, Reach, ToolInfo, ToolRun, TurnHandle,
};
use escrow_agent::policy::{Effect, Grant, Source};
use escrow_model::Image;
use serde::Deserialize;
use serde_json::{Value, json};

use super::AppGuest;
use crate::locked;
use crate::prompts::listed;
use crate::recipe::Recipe;
use crate::types::{Finding, LogEntry, LogLevel, LogSource, PreviewState};

const DEFAULT_BUILDS: u32 = 3;
const OUTPUT_BYTES: usize = 8 << 10;
const MAX_FINDINGS: usize = 100;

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
enum Check {
    Types,
    Build,
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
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
    fn script(self, recipe: &Recipe) -> Result<&str, Failure> {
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
            let staged =
                async || self.guest.bench().await?.follow(Some(turn.id().to_string())).await;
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

impl AppGuest {
    fn read_logs(
        &self,
        turn: TurnHandle<'_>,
        wanted: impl Fn(&LogEntry) -> bool,
        limit: usize,
    ) -> Output {
        let state = match self.app.preview().state {
            PreviewState::Stopped { reason }
            | PreviewState::Failed { reason, .. }
            | PreviewState::NeedsInstall { reason, .. } => reason,
            _ => "The preview is running, without this turn's changes.".into(),
        };
        let (mut lines, mut room) = (Vec::new(), 3 * OUTPUT_BYTES);
        for entry in self.app.logs().into_iter().rev().filter(wanted).take(limit) {
            let line = format!("[{:?} {:?}]", entry.source, entry.level).to_lowercase()
                + " "
                + &entry.text;
            let Some(left) = room.checked_sub(line.len()) else { break };
            room = left;
            lines.insert(0, line);
        }
        if lines.is_empty() {
            return Output::text(format!("{state}\nNo line matches."));
        }
        turn.taint(Source::Logs);
        Output::text(format!("{state}\n{}", lines.join("\n")))
    }

    async fn run_check(
        &self,
        turn: TurnHandle<'_>,
        check: Check,
        online: bool,
    ) -> Result<Output, Failure> {
        if check == Check::Build {
            let allowed =
                turn.workspace().engine().config().builds_per_turn.unwrap_or(DEFAULT_BUILDS);
            let mut builds = locked(&self.builds);
            if *builds >= allowed {
                return Err(Failure(format!(
                    "Not run: a turn can build {allowed} times. Check types instead, or finish and say what is left."
                )));
            }
            *builds += 1;
        }
        let mut bench = self.bench().await?;
        let recipe = self.equip(&mut bench, turn, "check_app", online).await?;
        // A build and a dev server may share a cache.
        bench.stop();
        let (status, output) = bench.run(check.script(&recipe)?).await?;
        let mut kept = escrow_text::HeadTail::new(OUTPUT_BYTES, OUTPUT_BYTES);
        kept.push(output.trim());
        Ok(said(format!("{}\n[{status}]", kept.text()), !status.success()))
    }

    async fn screenshot(
        &self,
        turn: TurnHandle<'_>,
        path: &str,
        width: Option<u32>,
        online: bool,
    ) -> Result<Output, Failure> {
        let mut bench = self.bench().await?;
        let recipe = self.equip(&mut bench, turn, "screenshot", online).await?;
        turn.taint(Source::Logs);
        let (mark, width) = (bench.console().mark(), width.unwrap_or(1280).clamp(320, 1920));
        let (data, errors) = bench.photograph(&recipe, path, (width, 800)).await?;
        let mut text = format!("The page at {width}x800, with no secrets and no other hosts.");
        if !errors.is_empty() {
            text.push_str(&format!("\nErrors:\n{}", listed(&errors)));
        }
        let notable =
            bench.console().since(mark).into_iter().filter(|entry| entry.level > LogLevel::Info);
        text.extend(
            notable
                .take(10)
                .map(|entry| format!("\nLog: {}", escrow_text::ellipsize(&entry.text, 500))),
        );
        let mut output = Output::text(text);
        output.images.push(Image { mime: "image/jpeg".into(), data });
        Ok(output)
    }

    async fn restart(&self, turn: TurnHandle<'_>, action: Action) -> Result<Output, Failure> {
        self.bench.lock().await.iter_mut().for_each(super::Workbench::stop);
        if matches!(self.app.preview().state, PreviewState::Stopped { .. }) {
            return Ok(Output::text(
                "No preview is running; it will start afresh when the user opens it.",
            ));
        }
        // A tag in a response that was cut must have no effect beyond the stage.
        if turn.will_wait() && turn.acts_by_tags() {
            turn.warn("The model suggests restarting the preview once its changes are applied.");
            return Ok(Output::text("Left to the user, since this turn waits for their review."));
        }
        match action {
            Action::Refresh => self.app.emit(|app| crate::AppEvent::Reload { app }),
            Action::Restart => drop(self.app.restart_preview().await?),
            Action::Reinstall => drop(self.app.reinstall().await?),
        }
        loop {
            match self.app.preview().state {
                PreviewState::Installing | PreviewState::Starting => {
                    tokio::time::sleep(std::time::Duration::from_millis(100)).await
                }
                PreviewState::Running => return Ok(Output::text("The preview is running.")),
                // A failure of the landed app is no fault of this call, whose turn may hold the fix.
                PreviewState::Stopped { reason }
                | PreviewState::Failed { reason, .. }
                | PreviewState::NeedsInstall { reason, .. } => {
                    return Ok(Output::text(format!(
                        "The preview, which does not have this turn's changes, did not start. {reason}"
                    )));
                }
            }
        }
    }

    async fn request_secret(
        &self,
        turn: TurnHandle<'_>,
        name: String,
        reason: &str,
    ) -> Result<Output, Failure> {
        crate::secrets::check_name(&name)?;
        if !self.has_form {
            return Err(Failure(format!(
                "There is no form here. Tell the user to set {name} in the app's env file."
            )));
        }
        let reason = escrow_text::ellipsize(&turn.redact(reason), 1000).into_owned();
        let conversation = turn.conversation().map(|id| id.to_string());
        let value = self.app.ask_secret(conversation, name.clone(), reason).await;
        turn.learn_secret(
            value.ok_or_else(|| {
                Failure(format!("The user did not give {name}. Go on without it."))
            })?,
        );
        Ok(Output::text(format!(
            "{name} is now set in the app's env file. Read it from the environment at run time."
        )))
    }

    fn report(&self, turn: TurnHandle<'_>, mut findings: Vec<Finding>) -> Result<Output, Failure> {
        if !self.reviews {
            return Err(Failure(
                "The user has not asked for a security review; tell them in your answer instead."
                    .into(),
            ));
        }
        if findings.len() > MAX_FINDINGS {
            return Err(Failure(format!(
                "Nothing was reported: keep to the {MAX_FINDINGS} worst findings."
            )));
        }
        let clean = |text: &mut String, bytes| {
            *text = escrow_text::ellipsize(&turn.redact(text), bytes).into_owned()
        };
        for finding in &mut findings {
            clean(&mut finding.title, 200);
            clean(&mut finding.detail, OUTPUT_BYTES);
            finding.files.truncate(20);
            finding.files.iter_mut().for_each(|file| clean(file, 300));
        }
        self.app.store_review(findings)?;
        Ok(Output::text("The user has the findings. Sum them up in a sentence or two."))
    }
}

fn said(text: String, failed: bool) -> Output {
    let mut output = Output::text(text);
    output.failed = failed;
    output
}
