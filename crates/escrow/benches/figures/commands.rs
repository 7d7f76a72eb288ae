//! What confinement adds to a command, as a whole `shell` step: policy, the sandbox, the stage and the store.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use escrow_testkit::{Reply, Run, Server, World};

use crate::measure::median;
use crate::{row, world};

const INSTALL: &str = "for package in $(seq 500); do mkdir -p node_modules/$package; (cd node_modules/$package; touch $(seq -f %g.js 100)); done";
const BUILD: &str = "cargo build --offline --quiet";

const BACK_ENDS: [&str; 2] = ["overlay", "mirror"];
const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

pub(crate) fn run() {
    for back_end in BACK_ENDS {
        let empty = world(&[(".gitignore", "node_modules\n")]);
        let alone = median(unconfined(&empty, "true", 41));
        for (what, first) in [("`true`", "true"), ("the same with 50,000 files staged", INSTALL)] {
            let step = confined(&empty, back_end, first, "true", 41);
            row(&format!("{back_end}: {what}"), format!("{step:.1} ms, {:.1} more", step - alone));
        }
    }
    let toy = cargo_workspace();
    let edit = "echo \"fn main() { print!(\\\"$(date +%N) {}\\\", part0::all(1)) }\" > src/main.rs";
    compare("a toy's `cargo build` after an edit", &toy, &format!("{edit}; {BUILD}"));
    compare("the same with nothing to do", &toy, BUILD);

    let edit = "sed -i '/^const _: u64/d' crates/text/src/lib.rs
        echo \"const _: u64 = $(date +%s%N);\" >> crates/text/src/lib.rs";
    let script = format!("{edit}; {BUILD} -p escrow-text");
    compare("`cargo build` of escrow-text after an edit", &copy_of("."), &script);

    let app = copy_of("crates/apps/templates/vite");
    let mut install = Command::new("npm");
    install.args(["ci", "--prefer-offline", "--ignore-scripts", "--no-audit", "--silent"]);
    assert!(install.current_dir(app.project()).status().unwrap().success());
    compare("`vite build` of the template", &app, "node_modules/.bin/vite build");
}

/// Times a warm script on each back end, against its unconfined runs just before and just after.
fn compare(what: &str, project: &World, script: &str) {
    unconfined(project, script, 1);
    for back_end in BACK_ENDS {
        let mut outside = unconfined(project, script, 8);
        let inside = confined(project, back_end, script, script, 15);
        outside.extend(unconfined(project, script, 8));
        let outside = median(outside);
        let figure = format!("{inside:.0} against {outside:.0} ms ({:.2} times)", inside / outside);
        row(&format!("{back_end}: {what}"), figure);
    }
}

/// A project with the files that git tracks in a folder of this repository.
fn copy_of(folder: &str) -> World {
    let (world, folder) = (world(&[]), Path::new(REPOSITORY).join(folder));
    let listed = Command::new("git").args(["ls-files", "-z"]).current_dir(&folder).output();
    for name in String::from_utf8(listed.unwrap().stdout).unwrap().split_terminator('\0') {
        world.write(name, std::fs::read(folder.join(name)).unwrap());
    }
    world.write(".gitignore", "target\nnode_modules\ndist\n");
    world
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
    let home = PathBuf::from(std::env::var_os("HOME").unwrap_or_default());
    for (name, usual) in [("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo")] {
        command.env(name, std::env::var_os(name).unwrap_or(home.join(usual).into()));
    }
    command
}

/// The milliseconds of each run of a script in bash.
fn unconfined(world: &World, script: &str, runs: usize) -> Vec<f64> {
    let once = |_| {
        let start = Instant::now();
        let output = with_toolchain(&mut world.program("bash")).args(["-c", script]).output();
        let elapsed = start.elapsed();
        Run::of(output.unwrap()).exits(0);
        elapsed.as_secs_f64() * 1000.0
    };
    (0..runs).map(once).collect()
}

/// The median milliseconds from one request to the next, in a turn that runs `first` and then `script` again and again.
fn confined(world: &World, back_end: &str, first: &str, script: &str, runs: usize) -> f64 {
    let steps = std::iter::repeat_n(Reply::shell(script), runs);
    let server =
        Server::start([Reply::shell(first)].into_iter().chain(steps).chain([Reply::done()]));
    // In a project that is not trusted, build output does not land, so each turn starts alike.
    let mut turn = world.turn(&server);
    with_toolchain(&mut turn);
    let output = turn.env("ESCROW_SANDBOX", back_end).args(["--json", "Do the task."]).output();
    let results = Run::of(output.unwrap()).results();
    assert!(results.len() == runs + 1 && results.iter().all(|(ok, _)| *ok), "{results:?}");
    let times: Vec<_> = server.requests().iter().skip(1).map(|request| request.at).collect();
    median(times.windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64() * 1000.0))
}
