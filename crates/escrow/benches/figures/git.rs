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
            let [first, second] = steps(&world, back_end, ["git rev-parse HEAD"; 2]);
            row(
                &format!("{back_end}: the first git command, {form} references"),
                format!("adds {:.1} ms", first - second),
            );
        }
    }
    let plain = median((0..RUNS).map(|_| bash(&world, "git --no-optional-locks status -s")));
    for back_end in ["overlay", "mirror"] {
        let [_, idle, status] =
            steps(&world, back_end, ["git rev-parse HEAD", "true", "git status -s"]);
        row(
            &format!("{back_end}: `git status`"),
            format!("{:.0} against {plain:.0} ms", status - idle),
        );
        let [with] = steps(&world, back_end, ["true"]);
        bash(&world, "mv .git ../away");
        let [without] = steps(&world, back_end, ["true"]);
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

/// The median time of each script as a step of a new turn, after a first step that starts the sandbox.
fn steps<const N: usize>(world: &World, back_end: &str, scripts: [&str; N]) -> [f64; N] {
    let turn = |_| {
        let times = Arc::new(Mutex::new(Vec::new()));
        let replies =
            ["true"].iter().chain(&scripts).map(|it| Reply::shell(it)).chain([Reply::done()]);
        let server = Server::start(replies.map(|reply| {
            let times = Arc::clone(&times);
            reply.after(move || {
                // The kernel is still busy with the last unmount, as it would not be after a real model's wait.
                let asked = Instant::now();
                std::thread::sleep(Duration::from_millis(100));
                times.lock().unwrap().push((asked, Instant::now()));
            })
        }));
        let mut command = world.turn(&server);
        let run = Run::of(
            command.env("ESCROW_SANDBOX", back_end).args(["--json", "Go."]).output().unwrap(),
        );
        assert!(run.ends("unchanged", None).results().iter().all(|(ok, _)| *ok));
        let times = times.lock().unwrap();
        Vec::from_iter(times[1..].windows(2).map(|it| (it[1].0 - it[0].1).as_secs_f64() * 1000.0))
    };
    let all: Vec<Vec<f64>> = (0..=RUNS).map(turn).skip(1).collect();
    std::array::from_fn(|at| median(all.iter().map(|times| times[at])))
}
