//! Compares Escrow with the other coding agents that are on `PATH`, and prints a Markdown table.
//!
//! `cargo bench -p escrow --bench peers` runs it. `docs/performance.md` describes the method.
//! With `-- --quick`, it only checks that every agent can be driven.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a benchmark fails by panicking"
)]

mod agents;
mod isolation;
mod trial;

use escrow_testkit::bare_command;
use escrow_testkit::measure::{self, median};

use crate::agents::{Agent, ESCROW, PEERS};
use crate::trial::Trial;

const ROWS: usize = 6;

/// One agent's repositories, and the figures of each round so far.
struct Column {
    title: String,
    small: Trial,
    large: Trial,
    rounds: Vec<[f64; ROWS]>,
}

fn main() {
    measure::run_if_watcher();
    let has = |flag: &str| std::env::args().any(|argument| argument == flag);
    // `cargo test --all-targets` starts this program too, but passes neither flag.
    if !has("--bench") && !has("--quick") {
        return eprintln!("Run this with `cargo bench -p escrow --bench peers`.");
    }
    isolation::leave_the_network();
    let (rounds, files) = if has("--quick") { (1, 100) } else { (5, 50_000) };

    let agents = [&ESCROW].into_iter().chain(PEERS.iter().filter(|peer| is_installed(peer)));
    let mut columns: Vec<_> = agents.map(|agent| Column::new(agent, files)).collect();
    rustix::fs::sync();
    // The agents take turns, so that a change in the machine's speed reaches them all.
    for round in 1..=rounds {
        eprintln!("Round {round} of {rounds}");
        columns.iter_mut().for_each(Column::measure);
    }
    print_table(&columns, files);
}

fn is_installed(peer: &Agent) -> bool {
    let search = bare_command("sh").args(["-c", r#"command -v "$0""#, peer.program]).output();
    let found = search.unwrap().status.success();
    if !found {
        eprintln!("{} is left out, because `{}` is not on the PATH", peer.name, peer.program);
    }
    found
}

impl Column {
    fn new(agent: &'static Agent, files: usize) -> Self {
        eprintln!("Preparing {}", agent.name);
        let (mut small, mut large) = (Trial::new(agent, 1), Trial::new(agent, files));
        // The first turn in a new home sets it up, and is not counted.
        small.one_edit();
        large.one_edit();
        Self { title: format!("{} {}", agent.name, small.version()), small, large, rounds: vec![] }
    }

    fn measure(&mut self) {
        let edit = self.small.one_edit();
        self.rounds.push([
            edit.cost.ms,
            self.large.one_edit().cost.ms,
            self.small.write_step(),
            self.small.shell_step(),
            edit.cost.mib,
            edit.requests[0].body.len() as f64 / 1000.0,
        ]);
    }
}

fn print_table(columns: &[Column], files: usize) {
    let labels: [&str; ROWS] = [
        "a one-edit turn, start to exit, ms",
        &format!("the same among {files} files, ms"),
        "a step that writes a file, ms",
        "a step that runs a command, ms",
        "memory in a one-edit turn, MiB",
        "the first request, kB",
    ];
    let titles: Vec<_> = columns.iter().map(|column| column.title.as_str()).collect();
    println!("| | {} |\n|---|{}", titles.join(" | "), "---|".repeat(columns.len()));
    for (row, label) in labels.iter().enumerate() {
        let cell = |column: &Column| {
            let figure = median(column.rounds.iter().map(|round| round[row]));
            format!("{figure:.*}", usize::from(figure < 10.0))
        };
        println!("| {label} | {} |", columns.iter().map(cell).collect::<Vec<_>>().join(" | "));
    }
}
