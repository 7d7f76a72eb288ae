//! A disk that a command has filled can be cleared through Escrow.

use escrow_testkit::{Reply, Run, Server, require_user_namespaces};

use crate::world;

/// Runs `script` with Escrow's home on a small disk of its own. In it, `fill` takes the last byte,
/// and `has_room` fails unless most of the disk is free.
fn on_a_small_disk(backend: &str, model: Vec<Reply>, script: &str) -> Run {
    require_user_namespaces();
    let (world, server) = (world(&[("a.txt", "a\n")]), Server::start(model));
    let prelude = r#"
        mount -t tmpfs -o size=32m,nr_inodes=2000 tmpfs "$ESCROW_HOME"
        escrow() { "$0" "$@"; }
        fill() { cat /dev/zero >> "$ESCROW_HOME/filler" 2> /dev/null || true; }
        has_room() { [ "$(df --output=avail -m "$ESCROW_HOME" | tail -1)" -ge 20 ]; }
        set -x
    "#;
    let mut command = world.program("unshare");
    command.args([
        "-Urm",
        "sh",
        "-ec",
        &format!("{prelude}{script}"),
        env!("CARGO_BIN_EXE_escrow"),
    ]);
    command.env("ESCROW_SANDBOX", backend).env("ESCROW_BASE_URL", server.url());
    let run = Run::of(command.env("ESCROW_MODEL", "compatible/scripted").output().unwrap());
    assert_eq!(world.snapshot().len(), 1, "{}", run.stderr);
    run.exits(0)
}

const CLEAR: &str = "fill; escrow status; fill; escrow gc; fill; escrow discard; escrow gc
    has_room; escrow audit verify; escrow status | grep 'No turn is held'";

#[test]
fn status_gc_and_discard_work_after_a_command_has_filled_the_stage() {
    let script = format!("escrow exec -- sh -c 'cat /dev/zero > big' || true\n{CLEAR}");
    on_a_small_disk("overlay", Vec::new(), &script);
}

#[test]
fn gc_frees_a_mirror_that_a_command_has_filled() {
    let script = "escrow exec -- sh -c 'echo b > b.txt'
        escrow exec -- sh -c 'cat /dev/zero > big' || true
        fill; escrow gc; escrow discard; escrow discard || true; has_room";
    on_a_small_disk("mirror", Vec::new(), script);
}

#[test]
fn a_turn_whose_end_could_not_be_recorded_can_be_discarded() {
    let fill = || Reply::shell("cat /dev/zero >> big");
    let model = vec![fill(), fill(), fill(), Reply::done()];
    let script = format!("escrow run --review Fill || true\n{CLEAR}");
    on_a_small_disk("overlay", model, &script).says("Discarded");
}

#[test]
fn a_file_that_was_cut_short_by_the_full_disk_does_not_land() {
    for backend in ["overlay", "mirror"] {
        let model = vec![Reply::shell("head -c 40M /dev/zero > big"), Reply::done()];
        on_a_small_disk(backend, model, "escrow run --trust Fill || true; test ! -e big")
            .says("filled up while a command ran");
    }
}

#[test]
fn a_disk_that_has_run_out_of_files_can_be_cleared() {
    let script =
        "escrow exec -- sh -c 'mkdir many; cd many; seq 3000 | xargs touch 2> /dev/null' || true
        escrow status; escrow discard; escrow gc; escrow exec -- true";
    on_a_small_disk("overlay", Vec::new(), script);
}

#[test]
fn what_a_command_left_in_its_private_home_is_freed() {
    for backend in ["overlay", "mirror"] {
        for freeing in ["gc", "discard"] {
            let script = format!(
                "escrow exec -- sh -c 'echo b > b.txt'
                escrow exec -- sh -c 'cat /dev/zero > ~/big' || true
                fill; escrow {freeing}; has_room"
            );
            on_a_small_disk(backend, Vec::new(), &script);
        }
    }
}
