//! What confinement adds to a command, as a whole `shell` step: policy, the sandbox, the stage and the store.

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use escrow_testkit::{Reply, Run, Server, World};

use crate::measure::median;
use crate::{row, world};

const INSTALL: &str = "for package in $(seq 500); do mkdir -p node_modules/$package; (cd node_modules/$package; touch $(seq -f %g.js 100)); done";
const BUILD: &str = "cargo build --offline --quiet";

pub(crate) fn run() {
    for back_end in ["overlay", "mirror"] {
        let empty = world(&[(".gitignore", "node_modules\n")]);
        let alone = unconfined(&empty, "true", 21);
        for (what, first) in [("`true`", "true"), ("the same with 50,000 files staged", INSTALL)] {
            let added = confined(&empty, back_end, first, "true", 21) - alone;
            row(&format!("{back_end}: {what}"), format!("adds {added:.1} ms"));
        }
        let edit = format!(
            "echo \"fn main() {{ print!(\\\"$(date +%N) {{}}\\\", part0::all(1)) }}\" > src/main.rs; {BUILD}"
        );
        for (what, script) in [("after an edit", edit.as_str()), ("with nothing to do", BUILD)] {
            let project = cargo_workspace();
            unconfined(&project, BUILD, 1);
            let (outside, inside) = (
                unconfined(&project, script, 15),
                confined(&project, back_end, script, script, 15),
            );
            let figure =
                format!("{inside:.0} ms against {outside:.0} ms ({:.2} times)", inside / outside);
            row(&format!("{back_end}: warm `cargo build` {what}"), figure);
        }
    }
}

/// A binary over a chain of eight libraries of 200 functions each.
fn cargo_workspace() -> World {
    let manifest = |name: &str, needs: String| {
        format!("[package]\nname = '{name}'\nedition = '2021'\n[dependencies]\n{needs}")
    };
    let root = manifest("app", "part0.path = 'part0'\n[workspace]".into());
    let world = world(&[
        ("Cargo.toml", &root),
        ("src/main.rs", "fn main() {}"),
        (".gitignore", "target\n"),
    ]);
    for part in 0..8 {
        let next = (part < 7).then(|| format!("part{}", part + 1));
        let needs = next.as_ref().map(|next| format!("{next}.path = '../{next}'"));
        world.write(
            &format!("part{part}/Cargo.toml"),
            manifest(&format!("part{part}"), needs.unwrap_or_default()),
        );
        let functions: String = (0..200)
            .map(|n| format!("fn f{n}(x: usize) -> usize {{ format!(\"{{x}} {n}\").len() }}\n"))
            .collect();
        let calls: String = (0..200).map(|n| format!("f{n}(x) + ")).collect();
        let rest = next.map_or("0".into(), |next| format!("{next}::all(x)"));
        world.write(
            &format!("part{part}/src/lib.rs"),
            format!("{functions}pub fn all(x: usize) -> usize {{ {calls}{rest} }}"),
        );
    }
    world
}

fn with_toolchain(command: &mut Command) -> &mut Command {
    let usual = PathBuf::from(std::env::var_os("HOME").unwrap_or_default()).join(".rustup");
    command.env("RUSTUP_HOME", std::env::var_os("RUSTUP_HOME").unwrap_or(usual.into()))
}

/// The median milliseconds of a script in bash.
fn unconfined(world: &World, script: &str, runs: usize) -> f64 {
    let once = |_| {
        let start = Instant::now();
        assert!(
            with_toolchain(&mut world.program("bash"))
                .args(["-c", script])
                .status()
                .unwrap()
                .success()
        );
        start.elapsed().as_secs_f64() * 1000.0
    };
    median((0..runs).map(once))
}

/// The median milliseconds from one request to the next, in a turn that runs `first` and then `script` again and again.
fn confined(world: &World, back_end: &str, first: &str, script: &str, runs: usize) -> f64 {
    let steps = std::iter::repeat_n(Reply::shell(script), runs);
    let server =
        Server::start([Reply::shell(first)].into_iter().chain(steps).chain([Reply::done()]));
    // In a project that is not trusted, build output does not land, so each turn starts alike.
    let mut turn = world.turn(&server);
    let output = with_toolchain(&mut turn)
        .env("ESCROW_SANDBOX", back_end)
        .args(["--json", "Do the task."])
        .output();
    let results = Run::of(output.unwrap()).results();
    assert!(results.len() == runs + 1 && results.iter().all(|(ok, _)| *ok), "{results:?}");
    let times: Vec<_> = server.requests().iter().skip(1).map(|request| request.at).collect();
    median(times.windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64() * 1000.0))
}
