//! The user's checks gate every landing that no person has approved.

mod files;
mod gate;
mod review;
mod trouble;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use escrow_testkit::{Reply, Run, Server, World};

const BACK_ENDS: [&str; 2] = ["overlay", "mirror"];
/// It passes unless `a.txt` has the word.
const NOT_BROKEN: &str = "! grep broken a.txt";

/// The model does `work`, and then says that it is done as often as it is asked.
fn stubborn(work: impl IntoIterator<Item = Reply>) -> Vec<Reply> {
    work.into_iter().chain((0..4).map(|_| Reply::done())).collect()
}

fn checked(world: &World, server: &Server, backend: &str, checks: &[&str]) -> Command {
    let mut turn = world.turn(server);
    turn.env("ESCROW_SANDBOX", backend).args(["--json", "--trust", "Go."]);
    turn.args(checks.iter().flat_map(|check| ["--check", check]));
    turn
}

fn run_on(world: &World, backend: &str, checks: &[&str], script: Vec<Reply>) -> Run {
    let server = Server::start(script);
    let output = checked(world, &server, backend, checks).output().unwrap();
    Run { requests: server.requests(), ..Run::of(output) }
}

/// Runs `turn`, and calls `act` with its process id whenever a check prints `started`.
fn meanwhile(mut turn: Command, mut act: impl FnMut(u32)) -> Run {
    let mut child = turn.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdout = String::new();
    for line in BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap) {
        if line.contains(r#""type":"tool_output""#) && line.contains("started") {
            act(child.id());
        }
        stdout.extend([&line, "\n"]);
    }
    Run { stdout, ..Run::of(child.wait_with_output().unwrap()) }
}

/// How often a check ran with the turn's changes, and how often without.
fn runs(run: &Run) -> [usize; 2] {
    let calls = run.events("tool_call");
    ["check", "check_before"].map(|name| calls.iter().filter(|call| call["name"] == name).count())
}

/// The last message of the model's `index`th request.
fn told(run: &Run, index: usize) -> String {
    let request = run.requests[index].json();
    request["messages"].as_array().unwrap().last().unwrap()["content"].to_string()
}
