//! What is stored of a project follows its folder, and never passes to another.

use std::fs;

use escrow_testkit::{Reply, Run, World};

use crate::world;

/// A trusted project at `work/a` with a grant, a landed turn and a held one.
fn worked_in() -> World {
    let world = world(&[("work/a/file.txt", "first\n")]);
    at(&world, "work/a", &["trust"]).exits(0);
    at(&world, "work/a", &["grants", "add", "net:example.test"]).exits(0);
    let edit = [Reply::edit("file.txt", "first", "second"), Reply::done()];
    world.prompt("Land it", edit, &["-C", "work/a"]).exits(0);
    let write = [Reply::write("held.txt", "held\n"), Reply::done()];
    world.prompt("Hold it", write, &["-C", "work/a", "--review"]).exits(3);
    world
}

fn at(world: &World, folder: &str, arguments: &[&str]) -> Run {
    world.escrow(&[&["-C", folder], arguments].concat())
}

fn sh(world: &World, script: &str) {
    Run::of(world.program("sh").args(["-ec", script]).output().unwrap()).exits(0);
}

fn is_trusted(world: &World, folder: &str) -> bool {
    at(world, folder, &["trust", "--status", "--json"]).lines()[0]["trusted"] == true
}

#[track_caller]
fn has_the_turns(world: &World, folder: &str) {
    at(world, folder, &["status"]).exits(0).says("held.txt");
    at(world, folder, &["audit", "show"]).says("write_file held.txt");
    at(world, folder, &["apply"]).exits(0);
    assert_eq!(world.read(&format!("{folder}/held.txt")), "held\n");
    at(world, folder, &["undo"]).exits(0);
    at(world, folder, &["undo"]).exits(0);
    assert_eq!(world.read(&format!("{folder}/file.txt")), "first\n");
    let run = world.run([Reply::done()], &["-C", folder, "--continue"]).exits(0);
    assert!(run.requests[0].text.contains("Hold it"));
    at(world, folder, &["audit", "verify"]).exits(0);
}

#[track_caller]
fn has_nothing(world: &World, folder: &str) {
    for list in [&["log"][..], &["sessions", "list"], &["grants"], &["audit", "show"]] {
        let run = at(world, folder, &[list, &["--json"]].concat()).exits(0);
        assert_eq!(run.stdout, "", "{list:?}");
    }
    assert!(!is_trusted(world, folder));
}

#[test]
fn turns_conversations_and_trust_follow_a_moved_folder() {
    for (script, folder) in [
        ("mv work/a work/b", "work/b"),
        ("mv work play", "play/a"),
        ("mv work/a b; ln -s ../b work/a", "b"),
    ] {
        let world = worked_in();
        sh(&world, script);
        world.escrow(&["gc"]).exits(0);
        assert!(is_trusted(&world, folder), "{script}");
        at(&world, folder, &["grants"]).says("net:example.test");
        has_the_turns(&world, folder);
    }
}

#[test]
fn a_copy_and_a_new_folder_at_the_old_path_inherit_nothing() {
    for newcomer_first in [true, false] {
        let world = worked_in();
        sh(&world, "cp -a work/a copy; mv work/a moved; cp -a moved work/a");
        if newcomer_first {
            at(&world, "work/a", &["status"]).says("starts afresh");
        }
        at(&world, "moved", &["status"]).says("was moved from");
        has_nothing(&world, "copy");
        has_nothing(&world, "work/a");
        world.run([Reply::write("own.txt", "own"), Reply::done()], &["-C", "work/a"]).exits(0);
        assert!(is_trusted(&world, "moved"));
        has_the_turns(&world, "moved");
    }
}

#[test]
fn a_fresh_copy_that_replaces_the_folder_goes_on_as_the_same_project() {
    let world = worked_in();
    sh(&world, "cp -a work/a clone; rm -r work/a; mv clone work/a");
    has_the_turns(&world, "work/a");
}

#[test]
fn two_projects_can_swap_names() {
    let world = worked_in();
    fs::create_dir(world.path("work/b")).unwrap();
    world.run([Reply::write("b.txt", "b"), Reply::done()], &["-C", "work/b", "--review"]).exits(3);
    sh(&world, "cd work; mv a c; mv b a; mv c b");
    at(&world, "work/a", &["status"]).says("b.txt");
    assert!(!is_trusted(&world, "work/a"));
    has_the_turns(&world, "work/b");
}

#[test]
fn a_folder_that_cannot_be_recognised_is_adopted_without_its_trust() {
    let world = worked_in();
    sh(&world, "cp -a work/a copy");
    let old = world.path("work/a").canonicalize().unwrap().display().to_string();
    at(&world, "copy", &["adopt", &old]).exits(1).says("is still there");
    sh(&world, "rm -r work/a");
    at(&world, "copy", &["status"]).says(&format!("adopt {old}"));
    at(&world, "copy", &["adopt", "/no/such/project"]).exits(1).says("no turn was made");
    at(&world, "copy", &["adopt", &old]).exits(0);
    assert!(!is_trusted(&world, "copy"));
    has_the_turns(&world, "copy");
}

#[test]
fn a_backup_of_the_project_and_the_data_folder_is_restored_whole() {
    let world = worked_in();
    sh(
        &world,
        "for it in work ../escrow; do mv $it $it.old; cp -a $it.old $it; rm -r $it.old; done",
    );
    assert!(is_trusted(&world, "work/a"));
    has_the_turns(&world, "work/a");
}

#[test]
fn an_app_stays_an_app_when_its_folder_is_moved() {
    let world = world(&[]);
    world.escrow(&["new", "app", "--template", "html"]).exits(0);
    sh(&world, "mv app site; cp -a site app");
    // Only an app commits a turn unasked.
    let commits = |folder| {
        let script = [Reply::write("notes.md", "A note.\n"), Reply::done()];
        world.run(script, &["-C", folder]).exits(0).end()["commit"].is_string()
    };
    assert_eq!([commits("app"), commits("site")], [false, true]);
}
