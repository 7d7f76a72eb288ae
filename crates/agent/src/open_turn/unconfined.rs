//! Commands that run with all of the user's authority, once what is staged has landed.

use std::time::Duration;

use escrow_sandbox::{Command, ProjectView};
use escrow_store::{Actor, AuditRecord};

use super::OpenTurn;
use crate::event::{Event, ToolCall, ToolKind, ToolResult};
use crate::locked;
use crate::outcome::Pending;
use crate::policy::{Effect, Permit, Permitted, Refusal};
use crate::tools::Capture;

/// A command, in the words that a person approved.
#[derive(Debug)]
pub(crate) struct Unconfined {
    pub(crate) command: String,
    pub(crate) timeout_seconds: u64,
}

impl Unconfined {
    fn pending(&self) -> Pending {
        Pending::Unconfined { command: self.command.clone(), timeout_seconds: self.timeout_seconds }
    }
}

impl OpenTurn {
    /// Ends the turn at this step, so that `command` can run after its landing.
    pub(crate) fn hand_off(&self, command: Unconfined, permit: Permit) {
        self.queue(command.pending());
        *locked(&self.handoff) = Some((command, permit));
    }

    pub(crate) fn is_handing_off(&self) -> bool {
        locked(&self.handoff).is_some()
    }

    /// Runs the command that the landed turn handed off to, and returns its result for the model.
    pub(crate) async fn run_handoff(&self) -> Option<String> {
        let (command, permit) = locked(&self.handoff).take()?;
        Some(self.run_unconfined(command, permit).await)
    }

    /// Runs the commands that waited with a held turn, which a person has now asked for by name.
    pub(super) async fn run_queued(&self, queued: Vec<Pending>) -> Result<(), Refusal> {
        for pending in queued {
            let Pending::Unconfined { command, timeout_seconds } = pending else { continue };
            let effect = Effect::Unconfined { command: command.clone(), lands_first: Vec::new() };
            let permitted: Permitted<_> = self.authority.by_command(
                "apply",
                vec![effect],
                Unconfined { command, timeout_seconds },
            )?;
            let (command, permit) = permitted.into_parts();
            self.run_unconfined(command, permit).await;
        }
        Ok(())
    }

    async fn run_unconfined(&self, unconfined: Unconfined, permit: Permit) -> String {
        let Unconfined { command: script, timeout_seconds } = unconfined;
        let id = format!("unconfined_{}", self.id);
        let arguments = serde_json::json!({"command": script, "unconfined": true});
        let call = ToolCall {
            id: id.clone(),
            name: "shell".into(),
            arguments,
            kind: ToolKind::Execute,
            subject: script.clone(),
            withheld: false,
        };
        self.channel.emit(Event::ToolCall(call));

        let mut command = Command::shell(&script, ProjectView::None);
        command.timeout = Some(Duration::from_secs(timeout_seconds));
        let mut capture = Capture::new(self, &id, crate::tools::RESULT_BYTES);
        let exit = self
            .session
            .sandbox
            .run_unconfined(command, self.channel.stop(), |stream, bytes| {
                capture.push(stream, bytes)
            })
            .await;
        let ok = exit.as_ref().is_ok_and(|exit| exit.status.success());
        let ending = exit.map_or_else(|error| error.to_string(), |exit| exit.status.to_string());
        let output = format!("{}[{ending}]", capture.finish());

        let record = AuditRecord::new("unconfined", Actor::Tool("shell".into()))
            .hashing("command", &script)
            .hashing("output", &output);
        self.recorder.audit(AuditRecord {
            approver: Some(permit.approver()),
            detail: format!("{script}\n{ending}"),
            ..record
        });
        if let Err(error) = self.recorder.commit() {
            self.channel
                .warn(format!("The command ran, but its ending could not be recorded: {error}"));
        }
        self.channel.emit(Event::ToolResult(ToolResult {
            id,
            ok,
            output: output.clone(),
            edits: Vec::new(),
            withheld: false,
        }));
        format!("The staged changes landed, and then this ran unconfined:\n$ {script}\n{output}")
    }
}
