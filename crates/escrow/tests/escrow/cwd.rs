//! `shell` with `cwd`.

use escrow_testkit::{Reply, Run, Server, World};
use serde_json::json;

use crate::attended::{Attended, NO, ONCE};
use crate::world;

const BACK_ENDS: [&str; 2] = ["overlay", "mirror"];

fn within(cwd: &str, command: &str) -> Reply {
    Reply::call("shell", json!({"command": command, "cwd": cwd}))
}

fn unconfined(cwd: &str, command: &str) -> Reply {
    Reply::call("shell", json!({"command": command, "cwd": cwd, "unconfined": true}))
}

fn run_on(backend: &str, world: &World, script: &[Reply], options: &[&str]) -> Run {
    let server = Server::start(script.iter().cloned().chain([Reply::done()]));
    let mut command = world.turn(&server);
    command.env("ESCROW_SANDBOX", backend).args(options).args(["--json", "Go."]);
    Run::of(command.output().unwrap())
}

#[test]
fn a_command_and_a_job_start_in_their_folder_even_if_it_is_only_staged() {
    for backend in BACK_ENDS {
        let world = world(&[("notes.txt", "mine"), ("out/old.txt", "old")]);
        let odd = "-it's $(new); here";
        let absolute = world.path("out").display().to_string();
        let script = [
            within("out", "true & rm -f *.txt"),
            Reply::write(&format!("{odd}/a"), "staged"),
            within(odd, "cp a b"),
            Reply::call("shell", json!({"cmd": "cat b", "workdir": odd, "background": true})),
            within(&absolute, "pwd"),
            within("", "ls"),
        ];
        let run = run_on(backend, &world, &script, &[]).ends("applied", None);
        assert!(world.has("notes.txt") && !world.has("out/old.txt"), "{backend}");
        assert_eq!(world.read(&format!("{odd}/b")), "staged");
        assert!(run.output(3).starts_with("staged"), "{}", run.output(3));
        assert!(run.output(4).starts_with(&format!("{absolute}\n")), "{}", run.output(4));
        assert!(run.output(5).contains("notes.txt"));
        assert_eq!(run.events("tool_call")[0]["subject"], "(in out) true & rm -f *.txt");
    }
}

#[test]
fn another_folder_of_the_repository_will_do() {
    for backend in BACK_ENDS {
        let world = world(&[("web/a", "of web"), ("api/a", "of api")]);
        world.commit("start");
        let run = run_on(backend, &world, &[within("../api", "cat a")], &["-C", "web"]);
        assert!(run.output(0).starts_with("of api"), "{backend}");
    }
}

#[test]
fn an_install_in_a_folder_still_counts_as_only_an_install() {
    let world = world(&[("api/a.py", ""), (".gitignore", ".venv\n")]);
    let install = within("api", "python3 -m venv --without-pip .venv");
    let run = run_on("overlay", &world, &[install], &["--allow", "packages"]);
    assert_eq!(run.end()["set_aside"], json!([]));
    assert!(world.has("api/.venv/pyvenv.cfg"));
}

#[test]
fn a_folder_that_is_missing_or_outside_runs_nothing() {
    let world = world(&[("notes.txt", "mine"), ("gone/a", "a")]);
    std::fs::create_dir(world.root().join("beside")).unwrap();
    std::os::unix::fs::symlink(world.root().join("beside"), world.path("link")).unwrap();
    let cases = [
        ("out", "out does not exist"),
        ("gone", "gone does not exist"),
        ("notes.txt", "notes.txt is a file"),
        ("../beside", "../beside is outside"),
        ("link", "link is outside"),
    ];
    let mut script = vec![Reply::call("delete_file", json!({"path": "gone"}))];
    script.extend(cases.map(|(cwd, _)| within(cwd, "rm -f *.txt")));
    let run = run_on("overlay", &world, &script, &[]);
    for (index, (_, why)) in cases.into_iter().enumerate() {
        let error = run.error(index + 1);
        assert!(error.starts_with("Nothing was run") && error.contains(why), "{error}");
    }
    assert!(world.has("notes.txt"));
}

#[test]
fn a_question_shows_the_folder_and_its_answer_is_bound_to_it() {
    let world = world(&[("old/a", "a")]);
    let online = json!({"command": "true", "cwd": "old", "network": ["example.invalid"]});
    let script = [
        Reply::call("shell", online),
        Reply::write("new/a", "a"),
        unconfined("old", "touch made"),
        unconfined("new", "touch made"),
        Reply::done(),
    ];
    let talk = Attended::new(&world).prompt(script, &[NO, NO, ONCE]);
    for (question, folder) in [(0, "old"), (1, "old"), (2, "new")] {
        assert!(talk.asked[question].detail.starts_with(&format!("cd ./{folder} || exit; ")));
    }
    assert_ne!(talk.asked[1].digest, talk.asked[2].digest);
    assert!(world.has("new/made") && !world.has("old/made") && !world.has("made"));
    world.escrow(&["audit", "show", "--kind", "unconfined", "--json"]).says("cd ./new");
}

#[test]
fn a_held_unconfined_command_runs_in_its_folder_or_not_at_all() {
    let world = world(&[("notes.txt", "mine"), ("out/a.txt", "a"), ("tmp/a.txt", "a")]);
    let script = ["out", "tmp"].map(|cwd| unconfined(cwd, "true; rm -f *.txt"));
    run_on("overlay", &world, &script, &[]).ends("held", Some("needs_approval")).says("cd ./out");
    std::fs::remove_dir_all(world.path("tmp")).unwrap();
    world.escrow(&["apply", "--run"]);
    assert!(world.has("notes.txt") && !world.has("out/a.txt"));
}
