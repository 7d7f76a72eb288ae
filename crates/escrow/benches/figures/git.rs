//! Measures what the private git folder costs, in a repository of 50,000 files and 5,000 references.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use escrow_testkit::measure::median;
use escrow_testkit::{Reply, Run, Server, World};

use crate::{row, world};

const RUNS: usize = 9;
const MAKE: &str = r#"for folder in $(seq 500); do mkdir $folder; for file in $(seq 100); do echo $folder $file > $folder/$file; done; done
    find . -type f -exec touch -d 2020-01-01 {} +; git init -q; git config gc.auto 0; git add -A; git -c user.name=A -c user.email=a@example.invalid commit -qm First
    seq -f "create refs/heads/branch-%g HEAD" 5000 | git update-ref --stdin; sync"#;

pub(crate) fn run() {
    let world = world(&[]);
    bash(&world, MAKE);
    for (form, script) in [("loose", "true"), ("packed", "git pack-refs --all")] {
        bash(&world, script);
        for back_end in ["overlay", "mirror"] {
            let [first, second] = timed(&world, back_end, "git rev-parse HEAD");
            row(
                &format!("{back_end}: the first git command, {form} references"),
                format!("adds {:.1} ms", first - second),
            );
        }
    }
    let plain = median((0..RUNS).map(|_| bash(&world, "git --no-optional-locks status -s")));
    for back_end in ["overlay", "mirror"] {
        let [first, second] = timed(&world, back_end, "git status -s");
        row(
            &format!("{back_end}: the first `git status`, and the next"),
            format!("{first:.0} and {second:.0}, against {plain:.0} ms"),
        );
        let with = idle_step(&world, back_end);
        bash(&world, "mv .git ../away");
        let without = idle_step(&world, back_end);
        bash(&world, "mv ../away .git");
        row(
            &format!("{back_end}: a command that runs no git"),
            format!("{with:.1} ms, and {without:.1} with no repository"),
        );
    }
}

fn bash(world: &World, script: &str) -> f64 {
    let began = Instant::now();
    Run::of(world.program("bash").args(["-ec", script]).output().unwrap()).exits(0);
    began.elapsed().as_secs_f64() * 1000.0
}

fn turn(world: &World, back_end: &str, replies: impl IntoIterator<Item = Reply>) -> Run {
    let server = Server::start(replies).lenient();
    let mut command = world.turn(&server);
    let run =
        Run::of(command.env("ESCROW_SANDBOX", back_end).args(["--json", "Go."]).output().unwrap());
    run.ends("unchanged", None)
}

/// The median times of `script` as a new turn's first git command, and run again. The shell measures
/// them, since a whole step on the mirror varies by more than that.
fn timed(world: &World, back_end: &str, script: &str) -> [f64; 2] {
    let twice = format!(
        "set -e; for _ in 1 2; do at=${{EPOCHREALTIME/./}}; {script} >/dev/null; echo $((${{EPOCHREALTIME/./}} - at)); done"
    );
    let once = |_| turn(world, back_end, [Reply::shell(&twice), Reply::done()]).output(0);
    let all: Vec<String> = (0..=RUNS).map(once).skip(1).collect();
    [0, 1].map(|line| {
        median(all.iter().map(|it| it.lines().nth(line).unwrap().parse::<f64>().unwrap() / 1000.0))
    })
}

/// The median time of a whole step that runs `true`, after one that starts the sandbox.
fn idle_step(world: &World, back_end: &str) -> f64 {
    let once = |_| {
        let times = Arc::new(Mutex::new(Vec::new()));
        let replies = [Reply::shell("true"), Reply::shell("true"), Reply::done()].map(|reply| {
            let times = Arc::clone(&times);
            reply.after(move || {
                // A real model's wait also lets the kernel finish the last unmount.
                let asked = Instant::now();
                std::thread::sleep(Duration::from_millis(100));
                times.lock().unwrap().push((asked, Instant::now()));
            })
        });
        turn(world, back_end, replies).output(1);
        let times = times.lock().unwrap();
        (times[2].0 - times[1].1).as_secs_f64() * 1000.0
    };
    median((0..=RUNS).map(once).skip(1))
}
