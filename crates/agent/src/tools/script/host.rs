//! The process in which a script runs: Escrow's own binary, confined, with QuickJS and two pipes.

use std::io::{self, Write};

use rquickjs::context::EvalOptions;
use rquickjs::{Coerced, Context, Ctx, Function, Object, Promise, Runtime, Value};
use serde::{Deserialize, Serialize};

/// Set in the environment of the process that is to run a script.
pub(super) const MARK: &str = "ESCROW_SCRIPT_HOST";
pub(super) const MEMORY_BYTES: usize = 256 << 20;
const STACK_BYTES: usize = 2 << 20;

/// The first line that the process reads.
#[derive(Serialize, Deserialize)]
pub(crate) struct ScriptJob {
    pub(super) code: String,
    /// The MCP tools that get a function of their own.
    pub(super) tools: Vec<String>,
}

/// One line that the process writes. The first two kinds are answered with `{value}` or `{error}`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Message {
    Call { name: String, arguments: serde_json::Value },
    Log(String),
    Result(String),
    Threw(String),
}

/// If this process was started to run a script, runs it and exits. Call it first thing in `main`.
pub fn run_if_script_host() {
    if std::env::var_os(MARK).is_none() {
        return;
    }
    // A thread of its own has a stack of known size, whatever the user's limits.
    let thread = std::thread::Builder::new().stack_size(4 * STACK_BYTES).spawn(serve);
    let served = thread.ok().and_then(|thread| thread.join().ok());
    std::process::exit(i32::from(!matches!(served, Some(Ok(())))));
}

fn serve() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let job: ScriptJob = serde_json::from_str(&receive()?)?;
    let runtime = Runtime::new()?;
    runtime.set_memory_limit(MEMORY_BYTES);
    runtime.set_max_stack_size(STACK_BYTES);
    Context::full(&runtime)?.with(|ctx| {
        let host = Function::new(ctx.clone(), |line: String| {
            send(&line).and_then(|()| receive()).unwrap_or_else(|_| std::process::exit(1))
        })?;
        let prelude: Function = ctx.eval(include_str!("prelude.js"))?;
        let show: Function = prelude.call((host, job.tools))?;
        let shown = |value| show.call::<_, Coerced<String>>((value,)).map(|text| text.0);
        let message = match evaluate(&ctx, &job.code).and_then(shown) {
            Ok(result) => Message::Result(result),
            Err(rquickjs::Error::Exception) => {
                // With no memory left, QuickJS throws null, or cannot describe what it threw.
                let thrown = Some(ctx.catch()).filter(|thrown| !thrown.is_null());
                let text = thrown.and_then(|thrown| shown(thrown).ok());
                Message::Threw(text.unwrap_or_else(|| "out of memory".into()))
            }
            Err(rquickjs::Error::WouldBlock) => {
                Message::Threw("it awaits a promise that nothing will settle".into())
            }
            Err(error) => Message::Threw(error.to_string()),
        };
        send(&serde_json::to_string(&message)?)?;
        // Taking the heap apart would only cost time.
        std::process::exit(0)
    })
}

fn evaluate<'js>(ctx: &Ctx<'js>, code: &str) -> rquickjs::Result<Value<'js>> {
    let start = |code: &str| {
        let mut options = EvalOptions::default();
        (options.strict, options.promise, options.filename) = (false, true, Some("script".into()));
        ctx.eval_with_options::<Promise, _>(code, options)
    };
    // Only a syntax error fails here. Models often end a script with `return`.
    let running = start(code).or_else(|error| {
        let thrown = ctx.catch();
        let message = thrown.as_exception().and_then(rquickjs::Exception::message);
        match error {
            _ if message.as_deref() == Some("return not in a function") => {
                start(&format!("(async () => {{ {code}\n}})()"))
            }
            rquickjs::Error::Exception => Err(ctx.throw(thrown)),
            other => Err(other),
        }
    })?;
    let value: Value = running.finish::<Object>()?.get("value")?;
    value.as_promise().map_or_else(|| Ok(value.clone()), Promise::finish)
}

fn receive() -> io::Result<String> {
    io::stdin().lines().next().unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
}

fn send(line: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}
