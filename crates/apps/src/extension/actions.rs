//! What each of an app's tools does, once policy has allowed it.

use escrow_agent::extension::{Failure, Output, TurnHandle};
use escrow_agent::policy::TaintSource;
use escrow_model::Image;

use super::AppTurn;
use super::tools::{CheckKind, RestartAction};
use crate::prompts::listed;
use crate::types::{Finding, LogEntry, LogLevel, PreviewState};

const DEFAULT_BUILDS: u32 = 3;
const OUTPUT_BYTES: usize = 8 << 10;
const MAX_FINDINGS: usize = 100;

impl AppTurn {
    pub(super) fn read_logs(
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
        turn.taint(TaintSource::Logs);
        Output::text(format!("{state}\n{}", lines.join("\n")))
    }

    pub(super) async fn run_check(
        &self,
        turn: TurnHandle<'_>,
        check: CheckKind,
        online: bool,
    ) -> Result<Output, Failure> {
        if check == CheckKind::Build {
            let allowed =
                turn.project().engine().config().builds_per_turn.unwrap_or(DEFAULT_BUILDS);
            let mut builds = self.builds.lock();
            if *builds >= allowed {
                return Err(Failure(format!(
                    "Not run: a turn can build {allowed} times. Check types instead, or finish and say what is left."
                )));
            }
            *builds += 1;
        }
        let mut runner = self.runner().await?;
        let run_config = self.prepare_runner(&mut runner, turn, "check_app", online).await?;
        // A build and a dev server may share a cache.
        runner.stop();
        let (status, output) = runner.run(check.script(&run_config)?).await?;
        let mut kept = escrow_text::HeadTail::new(OUTPUT_BYTES, OUTPUT_BYTES);
        kept.push(output.trim());
        Ok(command_output(format!("{}\n[{status}]", kept.text()), !status.success()))
    }

    pub(super) async fn screenshot(
        &self,
        turn: TurnHandle<'_>,
        path: &str,
        width: Option<u32>,
        online: bool,
    ) -> Result<Output, Failure> {
        let mut runner = self.runner().await?;
        let run_config = self.prepare_runner(&mut runner, turn, "screenshot", online).await?;
        turn.taint(TaintSource::Logs);
        let (mark, width) = (runner.console().mark(), width.unwrap_or(1280).clamp(320, 1920));
        let (data, errors) = runner.screenshot(&run_config, path, (width, 800)).await?;
        let mut text = format!("The page at {width}x800, with no secrets and no other hosts.");
        if !errors.is_empty() {
            text.push_str(&format!("\nErrors:\n{}", listed(&errors)));
        }
        let notable =
            runner.console().since(mark).into_iter().filter(|entry| entry.level > LogLevel::Info);
        text.extend(
            notable
                .take(10)
                .map(|entry| format!("\nLog: {}", escrow_text::ellipsize(&entry.text, 500))),
        );
        let mut output = Output::text(text);
        output.images.push(Image { mime: "image/jpeg".into(), data });
        Ok(output)
    }

    pub(super) async fn restart(
        &self,
        turn: TurnHandle<'_>,
        action: RestartAction,
    ) -> Result<Output, Failure> {
        self.runner.lock().await.iter_mut().for_each(crate::checks::CheckRunner::stop);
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
            RestartAction::Refresh => self.app.emit(|app| crate::AppEvent::Reload { app }),
            RestartAction::Restart => drop(self.app.restart_preview().await?),
            RestartAction::Reinstall => drop(self.app.reinstall().await?),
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

    pub(super) async fn request_secret(
        &self,
        turn: TurnHandle<'_>,
        name: String,
        reason: &str,
    ) -> Result<Output, Failure> {
        escrow_database::env_files::check_name(&name)?;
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

    pub(super) fn report(
        &self,
        turn: TurnHandle<'_>,
        mut findings: Vec<Finding>,
    ) -> Result<Output, Failure> {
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

fn command_output(text: String, failed: bool) -> Output {
    let mut output = Output::text(text);
    output.failed = failed;
    output
}
