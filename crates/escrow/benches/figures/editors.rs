//! Measures how soon `escrow acp` answers an editor.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Instant;

use escrow_testkit::World;
use escrow_testkit::measure::median;
use serde_json::{Value, json};

use crate::{row, world};

const RUNS: usize = 41;

pub(crate) fn run() {
    let world = world(&[("a.txt", "a\n")]);
    let times: Vec<[f64; 2]> = (0..=RUNS).map(|_| start(&world)).skip(1).collect();
    let [initialize, session] = [0, 1].map(|step| median(times.iter().map(|it| it[step])));
    row("process start to the answer to initialize", format!("{initialize:.1} ms"));
    row("process start to the answer to session/new", format!("{session:.1} ms"));
}

/// Starts the process, and returns the milliseconds from just before that to each of its first two answers.
fn start(world: &World) -> [f64; 2] {
    let mut command = world.command();
    command.args(["acp", "-m", "compatible/scripted", "--base-url", "http://127.0.0.1:9/v1"]);
    let started = Instant::now();
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let requests = [
        ("initialize", json!({"protocolVersion": 1})),
        ("session/new", json!({"cwd": world.project(), "mcpServers": []})),
    ];
    let times = requests.map(|(method, params)| {
        let request = json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params});
        input.write_all(format!("{request}\n").as_bytes()).unwrap();
        let answer = lines.next().unwrap().unwrap();
        let elapsed = started.elapsed();
        assert!(serde_json::from_str::<Value>(&answer).unwrap()["result"].is_object(), "{answer}");
        elapsed.as_secs_f64() * 1000.0
    });
    drop(input);
    assert!(child.wait().unwrap().success());
    times
}
