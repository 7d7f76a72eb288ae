//! Real models' rules and limits, played by stand-ins that refuse what the vendors refuse.

mod attachments;
mod doctor;
mod gguf;
mod limits;
mod live;
mod local;
mod prefix;
mod real_servers;
mod retries;
mod vendors;

use std::process::Command;

use escrow_testkit::{Reply, Run, Server, World};
use serde_json::json;

const KEY: &str = "made-up-key-8f3a61c2d94b";
const KEYS: [(&str, &str); 10] = [
    ("ANTHROPIC_API_KEY", KEY),
    ("OPENAI_API_KEY", KEY),
    ("GEMINI_API_KEY", KEY),
    ("OPENROUTER_API_KEY", KEY),
    ("DEEPSEEK_API_KEY", KEY),
    ("XAI_API_KEY", KEY),
    ("MISTRAL_API_KEY", KEY),
    ("GROQ_API_KEY", KEY),
    ("AZURE_API_KEY", KEY),
    ("AWS_BEARER_TOKEN_BEDROCK", KEY),
];

/// An `escrow run --json` command with a key for every vendor. The caller adds the address and the prompt.
fn command(world: &World, model: &str) -> Command {
    let mut command = world.command();
    command.envs(KEYS).args(["run", "--json", "-m", model]);
    command
}

fn finish(command: &mut Command, server: &Server) -> Run {
    let before = server.count();
    let run = Run::of(command.output().unwrap());
    Run { requests: server.requests().split_off(before), ..run }
}

/// One turn of `model` at `server`.
fn turn(world: &World, server: &Server, model: &str, options: &[&str]) -> Run {
    prompt(world, server, model, options, "Do the task.")
}

fn prompt(world: &World, server: &Server, model: &str, options: &[&str], prompt: &str) -> Run {
    finish(
        command(world, model).args(["--base-url", &server.url()]).args(options).arg(prompt),
        server,
    )
}

/// A turn's usual script: a write, and the finish.
fn write_and_finish() -> [Reply; 2] {
    [Reply::write("a.txt", "a").thinking("I will write it."), Reply::done()]
}

fn error(status: u16, message: &str) -> Reply {
    Reply::http(status, "application/json", json!({"error": {"message": message}}).to_string())
}

/// A stream of these events, exactly.
fn stream(events: &[serde_json::Value]) -> Reply {
    Reply::http(
        200,
        "text/event-stream",
        events.iter().map(|it| format!("data: {it}\n\n")).collect::<String>(),
    )
}

/// Text of about this many tokens, by the stand-ins' count and by any real one.
fn text_of(tokens: usize) -> String {
    "the ".repeat(tokens)
}
