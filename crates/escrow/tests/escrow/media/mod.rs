//! Generated media: where it is saved, what refers to it, and each way in which saving fails.

mod failures;
mod names;
mod references;
mod sources;

use std::fs;
use std::process::Command;

use escrow_testkit::{Reply, Run, Server, World, png};

const GEMINI: &str = "google/gemini-2.5-flash-image";
const JPEG: &[u8] = b"\xff\xd8\xff\xe0 a photograph";

/// A reply of `text` and one small image.
fn drawing(text: &str) -> Reply {
    Reply::text(text).and_image(&png(0))
}

/// One turn of `command`, which is the binary or runs it.
fn turn_of(
    mut command: Command,
    model: &str,
    prompt: &str,
    script: impl IntoIterator<Item = Reply>,
    options: &[&str],
) -> Run {
    let server = Server::start(script);
    for provider in ["OPENAI", "ANTHROPIC", "GEMINI", "OPENROUTER"] {
        command.env(format!("{provider}_API_KEY"), "made-up-key-123456");
    }
    command.args(["run", "--json", "--retries", "0", "-m", model, "--base-url", &server.url()]);
    let output = command.args(options).arg(prompt).output().unwrap();
    Run { requests: server.requests(), ..Run::of(output) }
}

fn ask(world: &World, model: &str, prompt: &str, reply: Reply, options: &[&str]) -> Run {
    turn_of(world.command(), model, prompt, [reply], options)
}

fn field(run: &Run, kind: &str, name: &str) -> Vec<String> {
    run.events(kind).iter().map(|event| event[name].as_str().unwrap().to_owned()).collect()
}

fn saved(run: &Run) -> Vec<String> {
    field(run, "media", "path")
}

fn warnings(run: &Run) -> Vec<String> {
    field(run, "warning", "message")
}

fn text(run: &Run) -> String {
    field(run, "text", "text").concat()
}

fn bytes(world: &World, path: &str) -> Vec<u8> {
    fs::read(world.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}
