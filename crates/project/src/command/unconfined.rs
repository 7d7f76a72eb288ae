//! Commands that run with all of the user's authority, once what is staged has landed.

use std::time::Duration;

use escrow_events::{Event, Pending, ToolCall, ToolKind, ToolResult};
use escrow_policy::{Confirmation, Effect, Permit, Refusal};
use escrow_sandbox::{Command, ProjectView};
use escrow_store::{Actor, AuditRecord};

use super::capture::Capture;
use crate::files::RESULT_BYTES;
use crate::open_turn::{OpenTurn, Unconfined};

/// Runs the command that the landed turn handed off to, and returns its result for the model.
pub async fn run_handoff(open_turn: &OpenTurn) -> Option<String> {
    let (command, permit) = open_turn.handoff.lock().take()?;
    Some(run_unconfined(open_turn, command, permit).await)
}

/// Runs the commands that waited with a held turn, which a person has now asked for by name.
pub(crate) async fn run_queued(open_turn: &OpenTurn, queued: Vec<Pending>) -> Result<(), Refusal> {
    for pending in queued {
        let Pending::Unconfined { command, timeout_seconds } = pending else { continue };
        let effect = Effect::Unconfined { command: command.clone(), lands_first: Vec::new() };
        let permit = open_turn.authority.confirm("shell", vec![effect], Confirmation::Person)?;
        run_unconfined(open_turn, Unconfined { command, timeout_seconds }, permit).await;
    }
    Ok(())
}

async fn run_unconfined(open_turn: &OpenTurn, unconfined: Unconfined, permit: Permit) -> String {
    let Unconfined { command: script, timeout_seconds } = unconfined;
    let id = format!("unconfined_{}", open_turn.id);
    let arguments = serde_json::json!({"command": script, "unconfined": true});
    let call = ToolCall {
        id: id.clone(),
        name: "shell".into(),
        arguments,
        kind: ToolKind::Execute,
        label: "Run".into(),
        subject: script.clone(),
        withheld: false,
    };
    open_turn.channel.emit(Event::ToolCall(call));

    let mut command = Command::shell(&script, ProjectView::None);
    command.timeout = Some(Duration::from_secs(timeout_seconds));
    let mut capture = Capture::new(open_turn, &id, RESULT_BYTES);
    let exit = open_turn
        .session
        .sandbox
        .run_unconfined(command, open_turn.channel.stop(), |stream, bytes| {
            capture.push(stream, bytes)
        })
        .await;
    let ok = exit.as_ref().is_ok_and(|exit| exit.status.success());
    let ending = exit.map_or_else(|error| error.to_string(), |exit| exit.status.to_string());
    let output = format!("{}[{ending}]", capture.finish());

    let record = AuditRecord::new("unconfined", Actor::Tool("shell".into()))
        .hashing("command", &script)
        .hashing("output", &output);
    open_turn.recorder.audit(AuditRecord {
        approver: Some(permit.approver()),
        detail: format!("{script}\n{ending}"),
        ..record
    });
    if let Err(error) = open_turn.recorder.commit() {
        open_turn
            .channel
            .warn(format!("The command ran, but its ending could not be recorded: {error}"));
    }
    open_turn.channel.emit(Event::ToolResult(ToolResult {
        id,
        ok,
        output: output.clone(),
        edits: Vec::new(),
        withheld: false,
    }));
    format!("The staged changes landed, and then this ran unconfined:\n$ {script}\n{output}")
}
