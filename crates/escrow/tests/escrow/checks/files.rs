//! A check sees exactly what would land, and changes none of it.

use std::fs;

use escrow_testkit::{Reply, Server};
use serde_json::json;

use super::{BACK_ENDS, checked, meanwhile, run_on, runs, stubborn};
use crate::world;

#[test]
fn a_check_sees_the_turn_merged_with_the_users_latest_edits() {
    for backend in BACK_ENDS {
        let files =
            [("a.txt", "1\n2\n3\n4\n5\n"), ("b.txt", "b\n"), ("c.txt", "c\n"), ("gone", "")];
        let world = world(&files);
        let script = vec![
            Reply::shell("sed -i s/1/turn/ a.txt; touch c.txt; rm gone"),
            Reply::read("b.txt").after(world.user_writes("a.txt", "1\n2\n3\n4\nuser\n")),
            Reply::read("b.txt").after(world.user_writes("c.txt", "user c\n")),
            Reply::done().after(world.user_writes("b.txt", "user b\n")),
        ];
        let run = run_on(&world, backend, &["cat *.txt; ls"], script).ends("applied", None);
        let landed = ["a.txt", "b.txt", "c.txt"].map(|it| world.read(it)).concat();
        assert_eq!(landed, "turn\n2\n3\n4\nuser\nuser b\nuser c\n");
        assert_eq!((run.output(3), runs(&run)), (landed + "a.txt\nb.txt\nc.txt\n", [1, 0]));
    }
}

#[test]
fn a_conflict_holds_the_turn_unchecked() {
    let world = world(&[("a.txt", "1\n")]);
    let script = [
        Reply::shell("echo turn > a.txt"),
        Reply::done().after(world.user_writes("a.txt", "user\n")),
    ];
    let run = world.run(script, &["--check", "true"]).ends("held", Some("conflict"));
    assert_eq!(runs(&run), [0, 0]);
    world.escrow(&["status"]).says("has not run on these changes").says("--keep mine");
}

#[test]
fn an_edit_made_while_a_check_runs_is_checked_too() {
    for backend in BACK_ENDS {
        let world = world(&[("b.txt", "b\n")]);
        let signals = world.root().join("signals");
        fs::create_dir(&signals).unwrap();
        let go = signals.join("go");
        let check =
            format!("echo started; until [ -e {go:?} ]; do sleep 0.05; done; ! grep broken b.txt");
        let server = Server::start(stubborn([Reply::write("a.txt", "a")]));
        let mut turn = checked(&world, &server, backend, &[&check]);
        turn.args(["--allow", &format!("read:{}", signals.display())]);
        let run = meanwhile(turn, |_| {
            if !go.exists() {
                world.write("b.txt", "broken\n");
                fs::write(&go, "").unwrap();
            }
        });
        let run = run.ends("held", Some("check_failed")).says("changed while the checks ran");
        assert!(run.results()[1].0 && !world.has("a.txt"));
    }
}

#[test]
fn an_edit_made_while_the_landing_waits_for_a_yes_is_checked_too() {
    let world = world(&[]);
    let server = Server::start([Reply::write("AGENTS.md", "Rules.\n"), Reply::done()]);
    let mut command = world.command();
    command.env("ESCROW_MODEL", "compatible/scripted").env("ESCROW_BASE_URL", server.url());
    command.args(["--trust", "--check", "test ! -e late.txt", "Go."]);
    let terminal = escrow_testkit::Terminal::start(command, 100, 40);
    terminal.shows("esc decline");
    world.write("late.txt", "");
    terminal.send("y").shows("Held.").shows("already failing");
    assert!(!world.has("AGENTS.md"));
}

#[test]
fn what_a_check_writes_never_lands_or_reaches_the_next_but_its_caches_last() {
    let messy = "echo check > a.txt; rm b.txt; touch stray; mkdir -p target; touch target/CACHEDIR.TAG; \
                 echo run >> target/runs; cat target/runs";
    for backend in BACK_ENDS {
        let world = world(&[("b.txt", "b\n")]);
        for (text, cached) in [("one\n", "run\n"), ("two\n", "run\nrun\n")] {
            let script = vec![Reply::shell(&format!("printf '{text}' > a.txt")), Reply::done()];
            let run =
                run_on(&world, backend, &[messy, "cat *.txt; ls"], script).ends("applied", None);
            assert_eq!(run.output(1), cached);
            assert_eq!(run.output(2), format!("{text}b\na.txt\nb.txt\ntarget\n"));
            assert_eq!(run.end()["changes"].as_array().unwrap().len(), 1);
            assert_eq!((world.read("a.txt"), world.snapshot().len()), (text.into(), 2));
        }
    }
}

#[test]
fn packages_that_a_check_removes_are_back_for_the_next() {
    let world = world(&[("node_modules/left/index.js", "left\n")]);
    let checks = ["rm -r node_modules", "cat node_modules/left/index.js"];
    let run = run_on(&world, "overlay", &checks, vec![Reply::write("a.txt", ""), Reply::done()]);
    assert_eq!(run.ends("applied", None).output(2), "left\n");
}

#[test]
fn a_build_of_the_users_own_version_does_not_pass_for_the_turns() {
    let files = [("a.txt", "right\n"), ("target/CACHEDIR.TAG", ""), ("target/built", "")];
    let world = world(&files);
    let build =
        "if [ a.txt -nt target/built ]; then cp a.txt target/built; fi; ! grep broken target/built";
    let script = [
        Reply::shell("echo broken > a.txt"),
        Reply::done().after(world.user_writes("target/built", "right\n")),
    ];
    let run = world.run(stubborn(script), &["--check", build]).ends("held", Some("check_failed"));
    assert_eq!(run.end()["checks"][0]["failed_before"], json!(false));
}

#[test]
fn a_check_in_a_subfolder_sees_the_whole_repository() {
    let world = world(&[("web/a.txt", "a\n"), ("api/b.txt", "b\n")]);
    world.commit("start");
    let check = "cat ../api/b.txt; git status --short";
    let script = [Reply::write("new.txt", ""), Reply::done()];
    let run = world.run(script, &["-C", "web", "--check", check]).ends("applied", None);
    assert_eq!(run.output(1), "b\n?? new.txt\n");
}
