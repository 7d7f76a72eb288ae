//! MCP servers and scripts: against a small server with quirks, and against the official ones.

mod approval;
mod calls;
mod commands;
mod confinement;
mod conformance;
mod logins;
mod official;
mod schemas;
mod scripts;

use std::fs;
use std::path::{Path, PathBuf};

use escrow_testkit::{Reply, Run, World};
use serde_json::{Value, json};

const ALLOW: &[&str] = &["--trust", "--allow", "mcp:demo"];

/// A project whose user has the server `demo`, with `more` in its table.
pub(crate) fn with_demo(files: &[(&str, &str)], more: &str) -> World {
    let world = crate::world(files);
    configure(&world, more);
    world
}

fn configure(world: &World, more: &str) {
    let args = json!(demo_arguments(world));
    world.configure(format!("[mcp.demo]\ncommand = \"/usr/bin/python3\"\nargs = {args}\n{more}"));
}

/// Puts the server beside the project.
fn demo_arguments(world: &World) -> Vec<String> {
    let paths = ["server.py", "quirks.json"].map(|name| world.root().join(name));
    if !paths[0].exists() {
        fs::write(&paths[0], include_str!("server.py")).unwrap();
        quirks(world, json!({}));
    }
    paths.map(|path| path.to_str().unwrap().to_owned()).into()
}

fn quirks(world: &World, quirks: Value) {
    fs::write(world.root().join("quirks.json"), quirks.to_string()).unwrap();
}

pub(crate) fn demo(tool: &str, text: &str) -> Reply {
    Reply::call(&format!("mcp__demo__{tool}"), json!({"text": text}))
}

/// One turn in which the model makes `calls`, one a step.
fn turn(world: &World, calls: impl IntoIterator<Item = Reply>, options: &[&str]) -> Run {
    world.run(calls.into_iter().chain([Reply::done()]), options)
}

/// How often a server has been started, by the audit record.
fn starts(world: &World) -> usize {
    world.escrow(&["audit", "export"]).exits(0).stdout.matches("\"mcp_start\"").count()
}

/// Returns the folder in which the official servers are installed, and fails the test if they are not.
fn installed() -> PathBuf {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
    let folder = repository.join("target/tmp/mcp-servers");
    assert!(
        folder.join("venv/bin/mcp-server-time").exists(),
        "this test needs the official MCP servers, which `scripts/test` installs"
    );
    folder
}

#[track_caller]
fn has(text: impl AsRef<str>, wanted: &str) {
    assert!(text.as_ref().contains(wanted), "no {wanted:?} in {:?}", text.as_ref());
}
