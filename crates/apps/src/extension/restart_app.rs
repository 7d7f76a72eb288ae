//! The `restart_app` tool.

use escrow_agent::{Output, Reach, Tool, ToolRun, Turn, object};
use escrow_events::ToolKind;
use escrow_policy::Effect;
use escrow_project::Failure;
use escrow_text::tags;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{AppTurn, unless_stopped};
use crate::types::PreviewState;

#[derive(Deserialize)]
pub(super) struct RestartApp {
    action: Option<RestartAction>,
}

impl Tool for RestartApp {
    const NAME: &'static str = "restart_app";
    const LABEL: &'static str = "Restart the app";
    const TAG: Option<tags::Kind> = Some(tags::Kind::Command);
    const KIND: ToolKind = ToolKind::Execute;
    const REACH: Reach = Reach::BuildMode;
    const DESCRIPTION: &'static str =
        "Restart the user's preview if it is stuck. Changes need no restart.";

    fn schema() -> Value {
        object(
            0,
            json!({"action": {"type": "string", "enum": ["refresh", "restart", "reinstall"]}}),
        )
    }

    fn is_offered(turn: &Turn) -> bool {
        turn.extension::<AppTurn>().is_ok_and(|it| it.app.0.builder.is_some())
    }

    fn subject(&self) -> String {
        format!("{:?}", self.action.unwrap_or(RestartAction::Restart)).to_lowercase()
    }

    async fn effects(&self, _: &Turn) -> Result<Vec<Effect>, Failure> {
        Ok(vec![Effect::Command { command: format!("{} the preview", self.subject()) }])
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let (turn, app_turn) = (call.turn, call.turn.extension::<AppTurn>()?);
        let action = self.action.unwrap_or(RestartAction::Restart);
        unless_stopped(turn, async {
        app_turn.runner.lock().await.iter_mut().for_each(crate::checks::CheckRunner::stop);
        if matches!(app_turn.app.preview().state, PreviewState::Stopped { .. }) {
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
            RestartAction::Refresh => app_turn.app.emit(|app| crate::AppEvent::Reload { app }),
            RestartAction::Restart => drop(app_turn.app.restart_preview().await?),
            RestartAction::Reinstall => drop(app_turn.app.reinstall().await?),
        }
        loop {
            match app_turn.app.preview().state {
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

}).await
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum RestartAction {
    Refresh,
    Restart,
    #[serde(alias = "rebuild")]
    Reinstall,
}
