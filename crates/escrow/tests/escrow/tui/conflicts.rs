//! The ways out of a conflict between a turn and the user's own edits.

use escrow_testkit::Reply;

use super::*;
use crate::world;

/// The file, with the given word at its two disputed lines.
fn steps(third: &str, later: &str) -> String {
    let at = |text: String, line, word| {
        text.replace(&format!("step{line} = floor"), &format!("step{line} = {word}"))
    };
    at(at(numbered(&[]), 3, third), 25, later)
}

/// A held turn that disputes two places, and also adds a file. The model then plays `later`.
fn disputed(later: Vec<Reply>, columns: u16) -> (World, Server, Terminal) {
    let world = world(&[("steps.ts", &numbered(&[]))]);
    let script = [
        Reply::read("steps.ts"),
        Reply::write("steps.ts", &steps("round", "round")),
        Reply::write("new.txt", "new\n"),
        Reply::done().after(world.user_writes("steps.ts", &steps("ceil", "ceil"))),
    ];
    let server = Server::start(script.into_iter().chain(later));
    let mut command = command(&world, &server);
    command.arg("Round the steps");
    let terminal = start(command, columns, 30);
    settled(&terminal, "2 conflicts with your own edits");
    (world, server, terminal)
}

#[test]
fn a_review_shows_both_sides_and_keeps_one_at_each_place() {
    let (world, _server, terminal) = disputed(Vec::new(), 80);
    snapshot("conflict_held", &terminal, &["/apply --keep turn"]);
    terminal.send(ENTER).shows("m keep mine").send("a").shows("Keep a side here first").send("m");
    snapshot("conflict", &terminal, &["1 decided", "q close"]);
    terminal.send("t").shows("a apply all").send("a");
    settled(&terminal, "Applied: 2 files");
    assert_eq!(world.read("steps.ts"), steps("ceil", "round"));
    enter(&terminal, "/undo").shows("Undone");
    assert_eq!((world.read("steps.ts"), world.has("new.txt")), (steps("ceil", "ceil"), false));
}

#[test]
fn one_key_keeps_a_side_everywhere_in_a_narrow_window() {
    let (world, _server, terminal) = disputed(Vec::new(), 40);
    terminal.send(ENTER).shows("m keep mine").send("T");
    snapshot("conflict_40_columns", &terminal, &["2 decided", "q close"]);
    terminal.send("a");
    settled(&terminal, "Applied: 2 files");
    assert_eq!(world.read("steps.ts"), steps("round", "round"));
}

#[test]
fn a_command_keeps_a_side_and_a_wrong_one_changes_nothing() {
    let (world, _server, terminal) = disputed(Vec::new(), 80);
    enter(&terminal, "/apply --keep both").shows("/apply takes paths");
    enter(&terminal, "/apply").shows("✗ Nothing was changed, because steps.ts");
    assert!(!world.has("new.txt"));
    enter(&terminal, "/apply --keep mine").shows("Applied: 1 file");
    assert_eq!((world.read("steps.ts"), world.has("new.txt")), (steps("ceil", "ceil"), true));
}

#[test]
fn a_file_lands_while_a_conflict_waits_and_a_settled_file_lands_alone() {
    let (world, _server, terminal) = disputed(Vec::new(), 80);
    terminal.send(ENTER).shows("m keep mine").send("Thf").shows("apply chosen").send(ENTER);
    settled(&terminal, "Applied in part");
    assert_eq!((world.read("steps.ts"), world.has("new.txt")), (steps("round", "round"), false));

    let (world, _server, terminal) = disputed(Vec::new(), 80);
    terminal.send(ENTER).shows("m keep mine").send("lf").shows("apply chosen").send(ENTER);
    settled(&terminal, "Applied in part");
    assert_eq!((world.read("steps.ts"), world.has("new.txt")), (steps("ceil", "ceil"), true));
}

#[test]
fn a_choice_does_not_cover_an_edit_made_since_it_was_shown() {
    let (world, _server, terminal) = disputed(Vec::new(), 80);
    terminal.send(ENTER).shows("m keep mine");
    world.write("steps.ts", steps("unseen", "ceil"));
    terminal.send("Ta").shows("not the ones reviewed");
    assert_eq!((world.read("steps.ts"), world.has("new.txt")), (steps("unseen", "ceil"), false));
}

#[test]
fn the_model_merges_on_a_key_or_a_command_and_the_turn_waits_to_be_applied() {
    for (keys, prompt) in [("b", "Merge the conflicts."), ("q/merge Use both.\r", "Use both.")] {
        let merged = steps("both", "both");
        let later = vec![Reply::read("steps.ts"), Reply::write("steps.ts", &merged), Reply::done()];
        let (world, server, terminal) = disputed(later, 80);
        terminal.send(ENTER).shows("b model merges").send(keys);
        settled(&terminal, "Its conflicts are merged");
        assert!(said(&server, 4).contains(prompt));
        assert!(server.requests()[5].text.contains("<<<<<<<"));
        assert_eq!(world.read("steps.ts"), steps("ceil", "ceil"));
        enter(&terminal, "/merge").shows("has no conflict");
        enter(&terminal, "/apply").shows("Applied: 2 files");
        assert_eq!(world.read("steps.ts"), merged);
    }
}
