//! Undoing a part of a turn, and redoing it.

use escrow_testkit::Reply;

use super::*;
use crate::world;

const NAMES: [&str; 3] = ["a.txt", "b c.txt", "d.txt"];

fn landed() -> (World, Server, Terminal) {
    let world = world(&[]);
    let server =
        Server::start(NAMES.map(|it| Reply::write(it, it)).into_iter().chain([Reply::done()]));
    let terminal = open(&world, &server, &["Go"]);
    settled(&terminal, "Applied: 3 files");
    (world, server, terminal)
}

#[test]
fn undo_takes_paths_and_redo_brings_them_back() {
    let (world, _server, terminal) = landed();
    enter(&terminal, "/undo typo.txt").shows("no such change to typo.txt");
    assert_eq!(NAMES.map(|it| world.has(it)), [true; 3]);
    enter(&terminal, "/undo @a.txt \"b c.txt\"").shows("Undone in part: 2 files");
    assert_eq!(NAMES.map(|it| world.has(it)), [false, false, true]);
    enter(&terminal, "/redo a.txt").shows("Redone in part: 1 file");
    assert_eq!(NAMES.map(|it| world.has(it)), [true, false, true]);
    enter(&terminal, "/redo").shows("Redone: 1 file");
    assert_eq!(NAMES.map(|it| world.read(it)), NAMES);
}

#[test]
fn a_review_undoes_the_chosen_files() {
    let (world, _server, terminal) = landed();
    enter(&terminal, "/diff").shows("u undo").send("f").shows("u undo chosen").send("u");
    settled(&terminal, "Undone in part: 1 file");
    assert_eq!(NAMES.map(|it| world.has(it)), [false, true, true]);
    enter(&terminal, "/diff").shows("r redo ·").send("r").shows("Redone");
    assert_eq!(NAMES.map(|it| world.read(it)), NAMES);
}
