//! What git ignores: local files and caches in a review, and work that is set aside.

use escrow_testkit::{End, Reply};

use super::*;
use crate::world;

fn ignoring(files: &[(&str, &str)]) -> World {
    let world = world(&[(".gitignore", "out/\n*.log\nnode_modules/\n")]).with(files);
    world.commit("first");
    world
}

#[test]
fn thousands_of_local_files_are_one_list_with_deletions_first_and_can_be_chosen() {
    let world = ignoring(&[("out/z-old.bin", "old\n")]);
    let build = "rm out/z-old.bin; for n in $(seq 1000 2999); do echo $n > out/$n.js; done; \
        mkdir -p node_modules/a; echo 1 > node_modules/a/i.js; echo 2 > node_modules/a/j.js";
    let server = Server::start([Reply::write("a.txt", "a\n"), Reply::shell(build), Reply::done()]);
    let terminal = open(&world, &server, &["--review", "Build it"]);
    settled(&terminal, "2002 files held");
    terminal.send(ENTER).shows("1/3 A a.txt").send("h").shows("node_modules: 2 files written");
    terminal.send("h").send(" ").send(DOWN).send(DOWN).send(" ");
    snapshot("local_files", &terminal, &["[x] A out/1001.js", "q close"]);
    terminal.send("G").shows("out/2999.js").send(ENTER);
    settled(&terminal, "Applied in part: 2 files");
    let landed = ["out/z-old.bin", "out/1000.js", "out/1001.js", "a.txt"].map(|it| world.has(it));
    assert_eq!(landed, [false, false, true, false]);
    enter(&terminal, "/apply").shows("nothing staged");
    assert!(world.has("out/2999.js") && world.has("node_modules/a/j.js") && world.has("a.txt"));
}

/// The user's program writes to a log that the turn wrote too.
fn with_log_set_aside() -> (World, Server, Terminal) {
    let world = ignoring(&[("dev.log", "start\n")]);
    let server = Server::start([
        Reply::shell("echo turn > dev.log; echo a > a.txt"),
        Reply::done().after(world.user_writes("dev.log", "mine\n")),
    ]);
    let terminal = open(&world, &server, &["Go"]);
    settled(&terminal, "◇ 1 set aside");
    assert_eq!((world.read("dev.log"), world.has("a.txt")), ("mine\n".into(), true));
    (world, server, terminal)
}

#[test]
fn set_aside_work_asks_before_it_replaces_the_users_version() {
    for (key, told, log) in
        [("t", "Landed what was set aside", "turn\n"), ("m", "Settled", "mine\n")]
    {
        let (world, _server, terminal) = with_log_set_aside();
        snapshot("set_aside", &terminal, &["/apply --set-aside"]);
        enter(&terminal, "/diff").shows("s land set-aside").send("s");
        terminal.shows("Which stays?").shows(ASKED);
        assert_eq!(world.read("dev.log"), "mine\n");
        terminal.send(key).send(ENTER);
        assert!(!settled(&terminal, told).contains("◇ 1 set aside"));
        assert_eq!(world.read("dev.log"), log);
    }
}

#[test]
fn set_aside_work_is_discarded_after_a_question() {
    for keys in ["/aside\r", "/discard --set-aside\r"] {
        let (world, _server, terminal) = with_log_set_aside();
        terminal.send(keys);
        if keys.starts_with("/aside") {
            terminal.shows("d discard set-aside").shows("dev.log: it was changed").send("d");
        }
        terminal.shows("Discard what is set aside").send("y");
        assert!(!settled(&terminal, "Discarded what was set aside").contains("◇ 1 set aside"));
        enter(&terminal, "/aside").shows("Nothing is set aside.");
        assert_eq!(world.read("dev.log"), "mine\n");
    }
}

#[test]
fn what_an_earlier_run_set_aside_shows_at_the_start_and_lands_with_one_command() {
    let world = ignoring(&[]);
    let install = Reply::shell("mkdir node_modules; echo m > node_modules/m.js");
    world.run([install, Reply::text("And").ending(End::Cut)], &["--retries", "0"]);
    assert!(!world.has("node_modules"));
    let server = Server::start([Reply::done()]);
    let terminal = open(&world, &server, &[]);
    enter(terminal.shows("◇ 1 set aside"), "/diff").shows("Not landed").shows("node_modules:");
    terminal.send("q").shows(IDLE);
    enter(&terminal, "/apply --set-aside").shows("cache node_modules");
    assert_eq!(world.read("node_modules/m.js"), "m\n");
}
