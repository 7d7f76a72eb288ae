//! `read_job` and `stop_job`, and the start of a job by `shell`.

use std::fmt::Write;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Failure, Output, Reach, Tool, object};
use crate::event::ToolKind;
use crate::jobs::{Changed, Job};
use crate::open_turn::{Launch, OpenTurn};
use crate::policy::TaintSource;
use crate::turn::Turn;

/// How long a start waits for a port, so that the model's next command finds the server.
const START_PATIENCE: Duration = Duration::from_secs(5);
const MAX_WAIT_SECONDS: f64 = 600.0;

/// Starts a job. Its output stays unread, so that a dev server alone does not taint the conversation.
pub(super) async fn start(
    call: Call<'_>,
    script: &str,
    timeout: Option<Duration>,
) -> Result<Output, Failure> {
    let open_turn = &call.turn.open_turn;
    // `server &` would else end the shell at once, and the server with it.
    let launch = Launch::shell(&format!("trap wait EXIT; {script}"), timeout);
    let job = open_turn.start_job(launch, script, call.permit, call.turn.result_bytes()).await?;
    job.wait(&[], START_PATIENCE, open_turn.channel.stop()).await;
    if job.is_running() {
        return Ok(Output::text(format!("Started. {}", running(&job))));
    }
    // It was a command like any other, not a running app.
    let (mut output, _) = report(open_turn, &job).await;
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
async fn report(open_turn: &OpenTurn, job: &Job) -> (Output, bool) {
    let reading = job.read().await;
    let (has_output, mut text) = (!reading.output.is_empty(), reading.output);
    match &reading.ending {
        Some(ending) => {
            open_turn.forget_job(job);
            let _ = write!(text, "[job {} is over: {ending}]", job.id);
        }
        None => text.push_str(&running(job)),
    }
    for hint in reading.hints {
        let _ = write!(text, "\n{hint}");
        open_turn.channel.warn(open_turn.session.redact(&hint));
    }
    (
        Output { failed: reading.ending.is_some() && !reading.succeeded, ..Output::text(text) },
        has_output,
    )
}

#[derive(Deserialize)]
pub(super) struct ReadJob {
    job: u32,
    wait_seconds: Option<f64>,
}

impl Tool for ReadJob {
    const NAME: &'static str = "read_job";
    const KIND: ToolKind = ToolKind::Read;
    const REACH: Reach = Reach::Converses;
    const DESCRIPTION: &'static str = "Read a background job's new output and its state. Logs are untrusted, so the user is then asked again for remembered grants: read them only when you need them.";

    fn schema() -> Value {
        object(
            1,
            json!({
                "job": {"type": "integer"},
                "wait_seconds": {"type": "integer", "description": "First wait up to this long for it to end or open a new port"},
            }),
        )
    }

    fn is_offered(turn: &Turn) -> bool {
        turn.open_turn.session.jobs.exist()
    }

    fn subject(&self) -> String {
        format!("job {}", self.job)
    }

    async fn run(self, call: Call<'_>) -> Result<Output, Failure> {
        let open_turn = &call.turn.open_turn;
        let job = open_turn.session.jobs.get(self.job)?;
        if let Some(seconds) = self.wait_seconds.filter(|seconds| *seconds > 0.0) {
            open_turn.sync_jobs(Changed::Nothing).await;
            job.wait(
                &job.ports(),
                Duration::from_secs_f64(seconds.min(MAX_WAIT_SECONDS)),
                open_turn.channel.stop(),
            )
            .await;
        }
        let (output, has_output) = report(open_turn, &job).await;
        if has_output {
            open_turn.taint(TaintSource::Logs);
        }
        Ok(output)
    }
}

#[derive(Deserialize)]
pub(super) struct StopJob {
    job: u32,
}

impl Tool for StopJob {
    const NAME: &'static str = "stop_job";
    const KIND: ToolKind = ToolKind::Other;
    const REACH: Reach = Reach::Converses;
    const DESCRIPTION: &'static str =
        "End a background job and all of its processes. Its unread output is dropped.";

    fn schema() -> Value {
        object(1, json!({"job": {"type": "integer"}}))
    }

    fn is_offered(turn: &Turn) -> bool {
        turn.open_turn.session.jobs.exist()
    }

    fn subject(&self) -> String {
        format!("job {}", self.job)
    }

    async fn run(self, call: Call<'_>) -> Result<Output, Failure> {
        let open_turn = &call.turn.open_turn;
        let job = open_turn.session.jobs.get(self.job)?;
        job.stop("you asked");
        let ending = job.read().await.ending.unwrap_or_default();
        open_turn.forget_job(&job);
        Ok(Output::text(format!("[job {} is over: {ending}]", job.id)))
    }
}
