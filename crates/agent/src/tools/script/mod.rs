//! `run_script`: JavaScript that reaches nothing but a few tools, each through policy.
//!
//! The engine is C and the code is the model's, so it runs in a process of its own, away from the keys.

mod files;
mod host;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use escrow_events::ToolKind;
use escrow_policy::{Effect, Mode};
use escrow_project::{Failure, summary};
use escrow_sandbox::{Command, Process, ProjectView, Stdin};
use escrow_text::HeadTail;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use self::host::{MARK, MEMORY_BYTES, Message, ScriptJob};
use super::write_file::WriteFile;
use crate::turn::{
    Output, Reach, Tool, ToolEntry, ToolRun, Turn, Understood, object, parse_server_call,
    tool_named, usable,
};
use crate::turn_loop::run_nested;

pub use self::host::run_if_script_host;

/// Its own running time. Waiting for a tool or a person does not count.
const TIME: Duration = Duration::from_secs(15);
const MAX_CALLS: usize = 10_000;
const MESSAGE_BYTES: u64 = 32 << 20;
const WRITTEN_BYTES: usize = 256 << 20;
const MAX_IMAGES: usize = 8;
const LISTED: usize = 30;

const FUNCTIONS: &[ToolEntry] = &[
    ToolEntry::of::<files::WholeFile>(),
    ToolEntry::of::<files::AllFiles>(),
    ToolEntry::of::<WriteFile>(),
];

#[derive(Deserialize)]
pub(super) struct RunScript {
    code: String,
}

impl Tool for RunScript {
    const NAME: &'static str = "run_script";
    const LABEL: &'static str = "Script";
    const KIND: ToolKind = ToolKind::Execute;
    const REACH: Reach = Reach::AnyMode;
    const ALIASES: &'static [(&'static str, &'static str)] = &[("script", "code")];
    const REMARKS: &'static [&'static str] = &["description"];
    const DESCRIPTION: &'static str = "Run plain JavaScript (no Node, imports or network) to compute, or to filter large files and \
        results. It has read_file(path), list_files(path?, glob?), write_file(path, content), call_tool(mcpToolName, args) \
        and console.log; they return at once, text or a list of paths. The last expression is the result.";

    fn schema() -> Value {
        object(1, json!({"code": {"type": "string"}}))
    }

    /// With a shell and no server, it adds nothing.
    fn is_offered(turn: &Turn) -> bool {
        turn.mode != Mode::Build || !usable(turn).is_empty()
    }

    fn subject(&self) -> String {
        summary(&self.code)
    }

    async fn effects(&self, _: &Turn) -> Result<Vec<Effect>, Failure> {
        Ok(vec![Effect::Script { code: self.code.clone() }])
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let (open_turn, room) = (&call.turn.open_turn, call.turn.result_bytes());
        let mut script = Script {
            call: &call,
            log: HeadTail::new(room / 4, room / 4),
            output: Output::default(),
            written: BTreeSet::new(),
            written_bytes: 0,
            calls: 0,
        };
        let tools = call.turn.mcp.tools().iter().map(|listed| listed.name.clone()).collect();
        let ending =
            script.converse(start(call.turn).await?, ScriptJob { code: self.code, tools }).await;

        let Script { log, mut output, written, .. } = script;
        output.failed = ending.is_err();
        let ending = ending.unwrap_or_else(|why| format!("The script failed: {why}"));
        let mut result = HeadTail::new(room / 2, room / 4);
        result.push(open_turn.session.redact(&ending));
        output.text = log.text() + &result.text();
        if !written.is_empty() {
            let listed: Vec<&str> = written.iter().take(LISTED).map(String::as_str).collect();
            let more = if written.len() > LISTED { ", …" } else { "" };
            output.text.push_str(&format!(
                "\nStaged ({}): {}{more}",
                written.len(),
                listed.join(", ")
            ));
        }
        Ok(output)
    }
}

/// Starts the engine with no project, no network and no variables of the user's.
async fn start(turn: &Turn) -> Result<Process, Failure> {
    let binary = std::env::current_exe()?;
    let mut command = Command::new([binary.to_string_lossy()], ProjectView::None);
    command.stdin = Stdin::Piped;
    command.env.push((MARK.into(), "1".into()));
    command.read.push(binary);
    command.limits.memory = 4 * MEMORY_BYTES as u64;
    Ok(turn.open_turn.session.sandbox.spawn(command).await?)
}

fn understand(turn: &Turn, name: &str, arguments: &Value) -> Understood {
    let function = tool_named(FUNCTIONS.iter(), name).map(|it| it.understand(arguments));
    function.or_else(|| parse_server_call(turn, name, arguments)).unwrap_or_else(|| {
        let why = Failure("A script can call only the tools named mcp__SERVER__TOOL.".into());
        Understood::refused(name, arguments, why)
    })
}

/// Escrow's side of one running script.
struct Script<'a> {
    call: &'a ToolRun<'a>,
    log: HeadTail,
    output: Output,
    written: BTreeSet<String>,
    written_bytes: usize,
    calls: usize,
}

impl Script<'_> {
    /// Answers the script until it ends. Leaving drops the process, which kills it.
    async fn converse(&mut self, mut process: Process, job: ScriptJob) -> Result<String, Failure> {
        let open_turn = &self.call.turn.open_turn;
        let crashed = || Failure("its engine ended early, most likely out of memory.".into());
        let (mut input, output) =
            process.stdin.take().zip(process.stdout.take()).ok_or_else(crashed)?;
        let mut output = BufReader::new(output);
        let (mut answer, mut left) = (serde_json::to_string(&job)?, TIME);
        loop {
            let (since, mut line) = (Instant::now(), Vec::new());
            let heard = tokio::time::timeout(left, async {
                answer.push('\n');
                input.write_all(answer.as_bytes()).await?;
                (&mut output).take(MESSAGE_BYTES).read_until(b'\n', &mut line).await
            });
            let heard = open_turn.channel.stop().run_until_cancelled(heard).await;
            let heard = heard.ok_or_else(|| Failure("it was interrupted.".into()))?;
            left = left.saturating_sub(since.elapsed());
            let Some(heard) = heard.ok().filter(|_| !left.is_zero()) else {
                return Err(Failure(format!(
                    "it ran past the time limit of {} s.",
                    TIME.as_secs()
                )));
            };
            if heard.map_err(|_| crashed())? as u64 == MESSAGE_BYTES {
                return Err(Failure("a value of its output is over the limit of 32 MiB.".into()));
            }
            let value = match serde_json::from_slice(&line) {
                Ok(Message::Result(result)) => return Ok(result),
                Ok(Message::Threw(error)) => return Err(Failure(error)),
                Ok(Message::Log(text)) => {
                    self.log.push(open_turn.session.redact(&text) + "\n");
                    Ok(String::new())
                }
                Ok(Message::Call { name, arguments }) => {
                    let call = understand(self.call.turn, &name, &arguments);
                    self.count(&call.name, line.len())?;
                    self.use_tool(call).await
                }
                Err(_) if !line.ends_with(b"\n") => return Err(crashed()),
                Err(error) => Err(Failure(format!("These arguments cannot be passed: {error}."))),
            };
            answer = match value {
                Ok(value) => json!({"value": value}).to_string(),
                Err(why) => json!({"error": open_turn.session.redact(&why.0)}).to_string(),
            };
        }
    }

    /// These limits end the script, so that it cannot catch them and go on.
    fn count(&mut self, name: &str, bytes: usize) -> Result<(), Failure> {
        self.calls += 1;
        self.written_bytes += if name == WriteFile::NAME { bytes } else { 0 };
        if self.calls > MAX_CALLS {
            return Err(Failure(format!("it is over the limit of {MAX_CALLS} calls.")));
        }
        if self.written_bytes > WRITTEN_BYTES {
            return Err(Failure("it is over the limit of 256 MiB written.".into()));
        }
        Ok(())
    }

    async fn use_tool(&mut self, call: Understood) -> Result<String, Failure> {
        let turn = self.call.turn;
        let is_function = FUNCTIONS.iter().any(|function| function.name == call.name);
        // The result is the script's data, so the note goes to the log.
        if !call.note.is_empty() {
            self.log.push(turn.redact(call.note.trim_start()) + "\n");
        }
        let mut done = Box::pin(run_nested(turn, self.call.id, call)).await?;
        if !is_function {
            done.text = turn.open_turn.session.redact(&done.text);
        }
        self.written.extend(done.touched.iter().map(ToString::to_string));
        let output = &mut self.output;
        output.touched.extend(done.touched);
        output.images.extend(done.images.into_iter().take(MAX_IMAGES - output.images.len()));
        for edit in done.edits {
            let is_full = output.edits.len() == LISTED;
            match output.edits.iter_mut().find(|known| known.path == edit.path) {
                Some(known) => known.after = edit.after,
                None if is_full => {}
                None => output.edits.push(edit),
            }
        }
        if done.failed { Err(Failure(done.text)) } else { Ok(done.text) }
    }
}
