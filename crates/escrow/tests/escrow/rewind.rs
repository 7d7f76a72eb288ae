//! `escrow sessions rewind`: files, git and the conversation go back together.

use escrow_testkit::{Reply, Run, Server, World};
use serde_json::{Value, json};

use crate::attended::{Attended, ONCE};
use crate::git::crashes::dies_after;
use crate::world;

const COMMIT: &str = "git -c user.name=Test -c user.email=test@example.invalid commit -q";
const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

fn first(world: &World, script: impl IntoIterator<Item = Reply>) -> (String, String) {
    let run = world.prompt("FIRST", script.into_iter().chain([Reply::done()]), &["--trust"]);
    (run.end()["session"].as_str().unwrap().into(), turn_of(&run))
}

fn next(world: &World, id: &str, prompt: &str, script: impl IntoIterator<Item = Reply>) -> Run {
    world.prompt(prompt, script.into_iter().chain([Reply::done()]), &["--trust", "--session", id])
}

fn turn_of(run: &Run) -> String {
    run.end()["turn"].as_str().unwrap().into()
}

fn rewind(world: &World, id: &str, options: &[&str]) -> Run {
    world.escrow(&[&["sessions", "rewind", id], options].concat())
}

fn export(world: &World, id: &str) -> Value {
    serde_json::from_str(&world.escrow(&["sessions", "export", id]).stdout).unwrap()
}

fn todo(content: &str) -> Reply {
    Reply::call("update_todos", json!({"todos": [{"content": content, "status": "pending"}]}))
}

fn commit(name: &str) -> Reply {
    Reply::shell(&format!(
        "echo {name} > {name}; git add {name}; {COMMIT} -m {name}; git tag {name}"
    ))
}

#[test]
fn files_git_and_the_conversation_go_back_together_and_can_be_redone() {
    let world = world(&[("a.txt", LINES)]);
    world.commit("Start");
    let (id, kept) = first(&world, [Reply::edit("a.txt", "1", "one"), todo("early")]);
    let head = world.git(&["rev-parse", "HEAD"]);
    let second = next(&world, &id, "SECOND", [Reply::edit("a.txt", "5", "five"), commit("b")]);
    next(&world, &id, "THIRD", [Reply::edit("a.txt", "five", "V"), commit("c"), todo("late")]);
    let last_head = world.git(&["rev-parse", "HEAD"]);
    world.write("a.txt", world.read("a.txt").replace('9', "mine"));
    world.run([Reply::write("other.txt", "x"), Reply::done()], &[]).ends("applied", None);
    let before = world.read("a.txt");

    rewind(&world, &id, &["--to", &kept, "--dry-run"]).exits(0).says("2 prompts").says("a.txt");
    assert_eq!(world.read("a.txt"), before);
    rewind(&world, &id, &["--to", &kept]).exits(0).says("The next prompt was: SECOND");
    assert_eq!(world.read("a.txt"), "one\n2\n3\n4\n5\n6\n7\n8\nmine\n");
    assert!(!world.has("b") && !world.has("c") && world.has("other.txt"));
    assert_eq!((world.git(&["rev-parse", "HEAD"]), world.git(&["tag"])), (head, String::new()));
    let stored = export(&world, &id);
    assert_eq!(stored["todos"][0]["content"], "early");
    assert!(stored["transcript"].to_string().contains("THIRD"));
    world.escrow(&["audit", "show", "--kind", "rewind"]).says("2 prompts");

    rewind(&world, &id, &["--redo"]).exits(0);
    assert_eq!((world.read("a.txt"), world.git(&["rev-parse", "HEAD"])), (before, last_head));
    assert_eq!(export(&world, &id)["todos"][0]["content"], "late");
    let told = &next(&world, &id, "FOURTH", []).requests[0].text;
    assert!(told.contains("THIRD") && !told.contains("The user"), "{told}");
    rewind(&world, &id, &["--redo"]).exits(1).says("no rewind to redo");

    rewind(&world, &id, &["--to", &kept]).exits(0);
    let again = next(&world, &id, "SECOND", []);
    assert_eq!(again.requests[0].json()["messages"], second.requests[0].json()["messages"]);
    rewind(&world, &id, &["--redo"]).exits(1).says("has gone on");
    world.escrow(&["audit", "verify"]).exits(0);
}

#[test]
fn a_conflict_in_any_turn_changes_nothing() {
    let world = world(&[("a.txt", LINES)]);
    world.commit("Start");
    let (id, _) = first(&world, [Reply::edit("a.txt", "1", "one")]);
    next(&world, &id, "SECOND", [commit("b")]);
    world.run([Reply::write("other.txt", "x"), Reply::done()], &[]);
    world.write("a.txt", LINES.replace('1', "mine"));
    let state = || {
        let files = ["a.txt", "b"].map(|path| world.read(path));
        let git = [world.git(&["show-ref"]), world.git(&["status", "--porcelain"])];
        (files, git, world.escrow(&["log", "--json"]).stdout, export(&world, &id))
    };
    let before = state();
    rewind(&world, &id, &["--to", "start"]).exits(1).says("a.txt");
    assert_eq!(state(), before);
}

#[test]
fn a_crash_at_any_point_of_a_rewind_leaves_all_or_nothing() {
    let world = world(&[("a.txt", LINES)]);
    world.commit("Start");
    let (id, _) = first(&world, [commit("b")]);
    next(&world, &id, "SECOND", [commit("c")]);
    let state = || {
        let stored = export(&world, &id);
        let turns = [0, 1].map(|at| stored["turns"][at]["state"].clone());
        let git = [world.git(&["show-ref"]), world.git(&["status", "--porcelain"])];
        (world.has("b"), world.has("c"), git, turns, stored["entries"].clone())
    };
    let (before, mut calls) = (state(), 1);
    while dies_after(&world, calls, &["sessions", "rewind", &id, "--to", "start"]) {
        let told = world.escrow(&["status"]).exits(0);
        assert_eq!(state(), before, "killed after {calls} calls: {}", told.stderr);
        assert!(calls < 10 || told.stderr.contains("interrupted during a rewind"));
        calls += 4;
    }
    assert!(calls > 12 && !world.has("b") && !world.has("c"), "after {calls} calls");
}

#[test]
fn the_files_or_the_conversation_can_go_back_alone_and_the_model_is_told() {
    let world = world(&[]);
    let (id, kept) = first(&world, []);
    next(&world, &id, "SECOND", [Reply::write("b.txt", "b")]);
    rewind(&world, &id, &["--to", &kept, "--conversation-only"]).exits(0);
    assert!(world.has("b.txt"));
    let told = &next(&world, &id, "THIRD", []).requests[0].text;
    assert!(!told.contains("SECOND") && told.contains("kept what they changed in: b.txt"));

    rewind(&world, &id, &["--to", &kept, "--files-only"]).exits(0);
    assert!(!world.has("b.txt"));
    let told = &next(&world, &id, "FOURTH", []).requests[0].text;
    assert!(told.contains("THIRD") && told.contains("your latest turns changed in: b.txt"));
}

#[test]
fn a_held_turn_stays_held_and_no_later_prompt_joins_it() {
    let world = world(&[]);
    let (id, kept) = first(&world, []);
    let hold = ["--trust", "--review", "--session", &id];
    let held = turn_of(&world.run([Reply::write("held.txt", "x"), Reply::done()], &hold));
    rewind(&world, &id, &["--to", &kept]).exits(0).says("still held");
    rewind(&world, &id, &["--redo"]).exits(0);
    assert_eq!(turn_of(&next(&world, &id, "JOINS", []).ends("held", Some("review"))), held);

    rewind(&world, &id, &["--to", &kept]).exits(0);
    let run = next(&world, &id, "NEW", [Reply::write("new.txt", "x")]).ends("applied", None);
    assert!(!world.has("held.txt") && !run.requests[0].text.contains("held.txt"));
    world.escrow(&["apply", &held]).exits(0);
    assert!(world.has("held.txt"));
}

#[test]
fn the_model_knows_each_file_as_it_did_at_that_point() {
    let world = world(&[("yours.txt", "old\n")]);
    let (id, kept) = first(&world, [Reply::write("own.txt", "1\n"), Reply::read("yours.txt")]);
    world.write("yours.txt", "edited\n");
    next(&world, &id, "SECOND", [Reply::write("own.txt", "2\n"), Reply::read("yours.txt")]);
    rewind(&world, &id, &["--to", &kept]).exits(0);
    let writes = [Reply::write("own.txt", "3\n"), Reply::write("yours.txt", "blind\n")];
    let run = next(&world, &id, "THIRD", writes);
    assert!(run.error(1).contains("has changed since you last saw it"));
    assert_eq!([world.read("own.txt"), world.read("yours.txt")], ["3\n", "edited\n"]);
}

#[test]
fn beyond_the_last_hundred_prompts_the_model_must_read_a_file_again() {
    let world = world(&[]);
    let (id, oldest) = first(&world, [Reply::write("a.txt", "1"), todo("early")]);
    let later: Vec<_> = (0..102).map(|_| turn_of(&next(&world, &id, "MORE", []))).collect();
    rewind(&world, &id, &["--to", &later[50]]).exits(0);
    assert_eq!(export(&world, &id)["todos"][0]["content"], "early");
    world.write("a.txt", "mine");
    assert!(next(&world, &id, "BLIND", [Reply::write("a.txt", "2")]).error(0).contains("changed"));

    world.write("a.txt", "1");
    rewind(&world, &id, &["--to", &oldest]).exits(0);
    assert_eq!(export(&world, &id)["todos"], json!([]));
    assert!(next(&world, &id, "BLIND", [Reply::write("a.txt", "2")]).error(0).contains("changed"));
}

#[test]
fn a_rewind_reaches_behind_a_compaction_and_taint_stays() {
    let world = world(&[]);
    world.configure("[models.'compatible/scripted']\ncontext = 16000");
    let (id, kept) = first(&world, []);
    let server = Server::answering(|count, request| match request.text.contains(r#""tools":"#) {
        false => Reply::text("THE SUMMARY"),
        true if count < 30 => todo(&count.to_string()).saying(&"words ".repeat(400)),
        true => Reply::done(),
    });
    // Without --trust the project taints the conversation.
    let long = world.turn(&server).args(["--session", &id, "SECOND"]).output().unwrap();
    Run::of(long).exits(0);
    let requests = server.requests();
    assert!(requests.last().unwrap().text.contains("THE SUMMARY"));
    rewind(&world, &id, &["--to", &kept]).exits(0);
    assert_ne!(export(&world, &id)["taint"], json!([]));
    let again = world.prompt("SECOND", [Reply::done()], &["--session", &id]);
    assert_eq!(again.requests[0].json()["messages"], requests[0].json()["messages"]);
}

#[test]
fn what_the_user_had_undone_stays_undone_after_a_redo() {
    let world = world(&[]);
    let (id, _) = first(&world, [Reply::write("a.txt", "a"), Reply::write("b.txt", "b")]);
    world.escrow(&["undo", "--only", "a.txt"]).exits(0);
    rewind(&world, &id, &["--to", "start"]).exits(0);
    assert!(!world.has("b.txt"));
    rewind(&world, &id, &["--redo"]).exits(0);
    assert!(world.has("b.txt") && !world.has("a.txt"));
}

#[test]
fn what_cannot_be_taken_back_is_said_beforehand() {
    let world = world(&[]);
    let call = Reply::call("shell", json!({"command": "touch outside", "unconfined": true}));
    Attended::new(&world).prompt([call, Reply::done()], &[ONCE]);
    let listed = world.escrow(&["sessions", "list", "--json"]).lines();
    let id = listed[0]["id"].as_str().unwrap();
    rewind(&world, id, &["--to", "start", "--dry-run"]).says("did stays: touch outside");
    rewind(&world, id, &["--to", "start"]).exits(0).says("did stays: touch outside");
    assert!(world.has("outside"));
    assert!(next(&world, id, "AGAIN", []).requests[0].text.contains("touch outside"));
}

#[test]
fn a_turn_of_another_conversation_is_refused_and_a_fork_leaves_its_sources_files() {
    let world = world(&[]);
    let (id, turn) = first(&world, [Reply::write("a.txt", "a")]);
    let (other, _) = first(&world, []);
    rewind(&world, &other, &["--to", &turn]).exits(2).says("not part of this conversation");
    rewind(&world, &id, &[]).exits(2);
    rewind(&world, &id, &["--to", &turn]).exits(0).says("nothing to take back");
    let fork = world.escrow(&["sessions", "fork", &id]).stdout;
    rewind(&world, fork.trim(), &["--to", "start"]).exits(0).says("forked stays");
    assert!(world.has("a.txt"));
}
