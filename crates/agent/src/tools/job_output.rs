//! Starts a background job for `shell`, and describes a job for the model.

use std::fmt::Write;
use std::time::Duration;

use escrow_project::{CommandSpec, Failure};
use escrow_sandbox::Stdin;

use crate::jobs::Job;
use crate::turn::{Output, ToolRun, Turn};

/// How long a start waits for a port, so that the model's next command finds the server.
const START_WAIT: Duration = Duration::from_secs(5);
/// Starts a job. Its output stays unread, so that a dev server alone does not taint the conversation.
pub(super) async fn start_job(
    call: ToolRun<'_>,
    script: &str,
    timeout: Option<Duration>,
    stdin: Stdin,
) -> Result<Output, Failure> {
    let open_turn = &call.turn.open_turn;
    // `server &` would else end the shell at once, and the server with it.
    let launch = CommandSpec::shell(&format!("trap wait EXIT; {script}"), timeout).reading(stdin);
    let job = call
        .turn
        .jobs
        .start(open_turn, launch, script, call.permit, call.turn.result_bytes())
        .await?;
    let stop = open_turn.channel.stop();
    tokio::select! {
        () = job.wait(&[], START_WAIT, stop) => {}
        () = job.wait_for_answer(0, START_WAIT, stop), if stdin == Stdin::Terminal => {}
    }
    if job.is_running() {
        return Ok(Output::text(format!("Started. {}", running(&job))));
    }
    // It was a command like any other, not a running app.
    let (mut output, _) = report(call.turn, &job).await;
    output.text.push_str(
        "\nIt ended at once. What a job writes is not staged; for that, leave out `background`.",
    );
    Ok(output)
}

fn running(job: &Job) -> String {
    let ports: Vec<String> = job.ports().iter().map(|port| format!("localhost:{port}")).collect();
    match ports.is_empty() {
        true => format!("[job {} is running, and listens on no port]", job.id),
        false => format!("[job {} is running, and listens on {}]", job.id, ports.join(", ")),
    }
}

/// The job's new output and its state, and whether there was any output.
pub(super) async fn report(turn: &Turn, job: &Job) -> (Output, bool) {
    let open_turn = &turn.open_turn;
    let reading = job.read().await;
    let (has_output, mut text) = (!reading.output.is_empty(), reading.output);
    match &reading.ending {
        Some(ending) => {
            turn.jobs.forget(open_turn, job);
            let _ = write!(text, "[job {} is over: {ending}]", job.id);
        }
        None => text.push_str(&running(job)),
    }
    for hint in reading.hints {
        let hint = open_turn.authority.reword_hint("shell", hint);
        let _ = write!(text, "\n{hint}");
        open_turn.channel.warn(open_turn.session.redact(&hint));
    }
    (
        Output { failed: reading.ending.is_some() && !reading.succeeded, ..Output::text(text) },
        has_output,
    )
}
