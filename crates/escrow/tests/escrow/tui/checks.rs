//! Checks show as they run, and in the review.

use escrow_testkit::{Reply, Server};

use super::{ASKED, enter, open, said};
use crate::world;

#[test]
fn a_running_check_shows_its_output_and_esc_stops_it() {
    let world = world(&[]);
    let server = Server::start([Reply::write("a.txt", "a"), Reply::done()]);
    let terminal = open(&world, &server, &["--check", "echo busy-$?; sleep 1000", "Go."]);
    terminal.shows("○ Check echo busy").shows("│ busy-0").send(super::ESC).shows("Held.");
    assert!(!world.has("a.txt"));
}

#[test]
fn the_review_opens_on_a_failed_check_and_a_deleted_test() {
    let world = world(&[("a.test.js", "it('adds', f);\n")]);
    let done = (0..4).map(|_| Reply::done());
    let server = Server::start([Reply::shell("rm a.test.js")].into_iter().chain(done));
    let terminal = open(&world, &server, &["--check", "false", "Go."]);
    terminal.shows("Held.").shows("✗ Check false");
    enter(&terminal, "/diff").shows("q close").shows("Checks and tests");
    terminal.shows("The check `false` failed").shows("deletes the test file a.test.js");
}

#[test]
fn init_proposes_checks_which_gate_later_turns_once_approved() {
    let world = world(&[]);
    let config = Reply::write(".escrow/config.toml", "checks = [\"test -e a.txt\"]\n");
    let server = Server::start([config, Reply::done(), Reply::write("a.txt", "a"), Reply::done()]);
    let terminal = open(&world, &server, &[]);
    enter(&terminal, "/init").shows(ASKED).send("y").shows("Applied: 1 file");
    assert!(said(&server, 0).contains("propose the project's checks"));
    enter(&terminal, "Go.").shows("● Check test -e a.txt");
}
