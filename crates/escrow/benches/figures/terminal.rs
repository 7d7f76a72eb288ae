//! Measures the terminal UI on a pseudo-terminal: its first frame, its idle cost, and how fast it echoes keys.

use std::time::{Duration, Instant};

use escrow_testkit::measure::median;
use escrow_testkit::{End, Reply, Server, Terminal, World};
use serde_json::json;

use crate::{row, world};

const MESSAGES: usize = 5000;
const KEYS: usize = 200;
const IDLE: Duration = Duration::from_secs(5);

pub(crate) fn run() {
    let world = long_conversation();
    let line = "Some **prose** with `code` in it.\n```ts\nconst total: number = sum(items, \"net\"); // cents\n```\n";
    let server = Server::start([stream(line)]).lenient();
    for (what, arguments) in [("a new conversation", &[][..]), ("5,000 messages", &["--continue"])]
    {
        let times = (0..11).map(|_| {
            let began = Instant::now();
            let terminal = open(&world, &server, arguments);
            let took = began.elapsed().as_secs_f64() * 1000.0;
            drop(terminal);
            took
        });
        row(&format!("first frame, {what}"), format!("{:.1} ms", median(times)));
    }

    let terminal = open(&world, &server, &["--continue"]);
    std::thread::sleep(Duration::from_secs(2));
    let before = cpu_nanoseconds(terminal.id());
    std::thread::sleep(IDLE);
    let used = cpu_nanoseconds(terminal.id()) - before;
    row("CPU while idle for 5 s", format!("{:.3} ms", used as f64 / 1e6));

    terminal.send("Go on\r").shows("const total");
    let mut echoes: Vec<f64> = (0..KEYS).map(|number| echo(&terminal, number)).collect();
    let written = terminal.output().matches("total").count();
    escrow_testkit::wait_until("more of the stream", || {
        terminal.output().matches("total").count() > written
    });
    echoes.sort_by(f64::total_cmp);
    let (middle, high) = (echoes[KEYS / 2], echoes[KEYS * 99 / 100]);
    row(
        "key echo in a stream, 5,000 messages: median, 99th centile",
        format!("{middle:.1} ms, {high:.1} ms"),
    );
}

fn open(world: &World, server: &Server, arguments: &[&str]) -> Terminal {
    let mut command = world.command();
    command
        .args(["--trust", "-m", "compatible/scripted", "--base-url", &server.url()])
        .args(arguments);
    let terminal = Terminal::start(command, 100, 40);
    terminal.shows("nothing staged");
    terminal
}

/// Creates a conversation of [`MESSAGES`] messages. Each step adds two: a call and its result.
fn long_conversation() -> World {
    let world = world(&[]);
    world.configure("[models.\"compatible/scripted\"]\ncontext = 10000000\n");
    let step = |number| {
        let todos = json!({"todos": [{"content": format!("Step {number}"), "status": "pending"}]});
        Reply::call("update_todos", todos).saying("On to the **next** step.")
    };
    let script = (0..MESSAGES / 2).map(step).chain([Reply::done()]);
    world.run(script, &["--max-steps", "9999"]).exits(0);
    world
}

/// Returns a reply that streams far faster than any model, and for longer than the measurement takes.
fn stream(text: &str) -> Reply {
    Reply::text(text.repeat(2000)).paced(Duration::from_millis(5)).ending(End::Hang)
}

fn echo(terminal: &Terminal, number: usize) -> f64 {
    let letter = char::from(b'a' + (number % 26) as u8);
    std::thread::sleep(Duration::from_millis(10));
    let began = Instant::now();
    terminal.send(&format!("\x7f{letter}")).shows(&format!("› {letter}\n"));
    began.elapsed().as_secs_f64() * 1000.0
}

fn cpu_nanoseconds(process: u32) -> u64 {
    let threads = std::fs::read_dir(format!("/proc/{process}/task")).unwrap();
    let spent = |thread: std::fs::DirEntry| {
        let figures = std::fs::read_to_string(thread.path().join("schedstat")).unwrap();
        figures.split(' ').next().unwrap().parse::<u64>().unwrap()
    };
    threads.flatten().map(spent).sum()
}
