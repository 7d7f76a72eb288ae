//! `shell` in ask and plan mode: a command on a stage that is thrown away when the turn ends.

use std::time::Duration;

use escrow_events::ToolKind;
use escrow_policy::Effect;
use escrow_project::{Capture, CommandSpec, Failure, Scratch};
use serde::Deserialize;
use serde_json::Value;

use super::shell::{Shell, ending};
use crate::turn::{Output, Reach, Tool, ToolRun, Turn};

#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct TrialShell(Shell);

/// One stage serves all of a turn's commands, so that a test can run what a build has made.
#[derive(Default)]
struct TrialStage(tokio::sync::OnceCell<Scratch>);

impl Tool for TrialShell {
    const NAME: &'static str = Shell::NAME;
    const LABEL: &'static str = Shell::LABEL;
    const KIND: ToolKind = Shell::KIND;
    const REACH: Reach = Reach::AnyMode;
    const ALIASES: &'static [(&'static str, &'static str)] = Shell::ALIASES;
    const REMARKS: &'static [&'static str] = Shell::REMARKS;
    const DESCRIPTION: &'static str = "Run a bash command in the sandbox, with no input and no network. What it writes is seen only by later commands, and is dropped when you finish.";

    fn schema() -> Value {
        let mut schema = Shell::schema();
        if let Some(properties) = schema["properties"].as_object_mut() {
            properties
                .retain(|name, _| ["command", "cwd", "timeout_seconds"].contains(&name.as_str()));
        }
        schema
    }

    fn subject(&self) -> String {
        self.0.subject()
    }

    async fn effects(&self, turn: &Turn) -> Result<Vec<Effect>, Failure> {
        if !turn.can_confine().await {
            return Err(Failure(format!(
                "There is no sandbox here, so {} mode can run no command.",
                turn.mode
            )));
        }
        Ok(vec![Effect::Trial { command: self.0.script(turn).await?.into() }])
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let (open_turn, kept) = (&call.turn.open_turn, call.turn.state::<TrialStage>());
        let stage = kept.0.get_or_try_init(async || Scratch::of(open_turn)).await?;
        let seconds = self.0.seconds();
        let launch =
            CommandSpec::shell(self.0.script(call.turn).await?, Some(Duration::from_secs(seconds)));
        let mut capture = Capture::keeping_all(open_turn, call.id, call.turn.result_bytes()).await;
        let exit = stage
            .run(open_turn, launch, &call.permit, |stream, bytes| capture.push(stream, bytes))
            .await?;
        let mut text = capture.finish() + &ending(exit.status, seconds);
        if !exit.hints.is_empty() {
            text.extend(exit.hints.iter().map(|hint| format!("\n{hint}")));
            text.push_str("\nNo grant applies outside build mode.");
        }
        Ok(Output { failed: !exit.status.success(), ..Output::text(text) })
    }
}
