//! Hooks in Claude Code's format.

mod authority;
mod calls;
mod events;
mod failures;
mod own;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use escrow_testkit::{Reply, Run, Server, World};
use serde_json::{Value, json};

const BACK_ENDS: [&str; 2] = ["overlay", "mirror"];
const SETTINGS: &str = ".claude/settings.json";

/// Settings with one group for each event, matcher and command.
fn settings(hooks: &[(&str, &str, &str)]) -> Value {
    let entries = hooks.iter().map(|&(event, matcher, command)| {
        (event, matcher, json!({"type": "command", "command": command}))
    });
    settings_of(entries)
}

fn settings_of<'a>(entries: impl IntoIterator<Item = (&'a str, &'a str, Value)>) -> Value {
    let mut events = serde_json::Map::new();
    for (event, matcher, entry) in entries {
        let groups = events.entry(event).or_insert(json!([])).as_array_mut().unwrap();
        groups.push(json!({"matcher": matcher, "hooks": [entry]}));
    }
    json!({"hooks": events})
}

/// A project with these hooks and files, which is not trusted yet.
fn hooked(hooks: &[(&str, &str, &str)], files: &[(&str, &str)]) -> World {
    crate::world(files).with(&[(SETTINGS, &settings(hooks).to_string())])
}

fn script(path: &Path, body: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// A command that prints this answer.
fn answering(answer: Value) -> String {
    format!("echo '{answer}'")
}

/// One turn on a back end, after which the model says that it is done.
fn run_on(world: &World, backend: &str, calls: Vec<Reply>, options: &[&str]) -> Run {
    let server = Server::start(calls.into_iter().chain([Reply::done()]));
    let mut turn = world.turn(&server);
    let output =
        turn.env("ESCROW_SANDBOX", backend).arg("--json").args(options).arg("Go.").output();
    Run { requests: server.requests(), ..Run::of(output.unwrap()) }
}

fn run(world: &World, calls: Vec<Reply>) -> Run {
    run_on(world, "overlay", calls, &["--trust"])
}

/// The inputs that a hook has appended to a file.
fn logged(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn warnings(run: &Run) -> Vec<String> {
    run.events("warning").iter().map(|it| it["message"].as_str().unwrap().to_owned()).collect()
}
