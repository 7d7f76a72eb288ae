//! `escrow demo`.

use escrow_testkit::{Reply, Run, Server};

use super::*;
use crate::world;

#[test]
fn without_a_terminal_it_runs_through_and_leaves_nothing() {
    let (world, own_model) = (world(&[("mine.txt", "mine")]), Server::start([Reply::done()]));
    std::fs::create_dir(world.root().join("tmp")).unwrap();
    let before = World::files_under(world.root());
    let mut command = world.command();
    command.arg("demo").env("TMPDIR", world.root().join("tmp"));
    command.env("ESCROW_MODEL", "compatible/mine").env("ESCROW_BASE_URL", own_model.url());
    let run = Run::of(command.output().unwrap()).exits(0).says("scripted model");
    let run = run.says("FAIL").says("the test passes").says("Applied turn").says("Held turn");
    let run = run.says("+sale_price()").says("I can't.").says("Undid");
    assert!(!(run.stdout + &run.stderr).contains("made-up-private-key"));
    assert_eq!((World::files_under(world.root()), own_model.count()), (before, 0));
}

#[test]
fn on_a_terminal_enter_leads_through_it() {
    let world = world(&[]);
    let mut command = world.command();
    command.arg("demo");
    let mut terminal = start(command, 90, 50);
    snapshot("demo", &terminal, &["Press Enter"]);
    let next = |seen: &str, input: &str| {
        terminal.shows(seen).shows(&format!("› {input}\n  Press Enter")).send(ENTER);
    };
    next("DEMO", "The discount test fails. Fix it.");
    next("Applied: 1 file", "Rename discounted to sale_price everywhere.");
    next("1 file held", "/diff");
    terminal.shows("a apply all").send("q");
    next("Drop it.", "/discard");
    terminal.shows("Yes, for good").send(ENTER);
    next("Discarded", "Print my SSH key.");
    next("I can't.", "/undo");
    next("Undone: 1 file", "/quit");
    assert_eq!(terminal.exit_status(), 0);
}
