//! Each failure, provoked for real. It costs one item, its warning leaks nothing, and the conversation goes on.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;

use escrow_model::limits::{IMAGE_BYTES, IMAGES};
use escrow_testkit::base64;

use super::*;
use crate::world;

const BINARY: &str = env!("CARGO_BIN_EXE_escrow");

/// A reply of text and an image, with provider metadata that no warning may repeat.
fn labelled(marker: &str, image: &[u8]) -> Reply {
    Reply::text(format!("The text.\n[media-file: {marker}]")).and_raw_image(
        "image/png",
        "provider-label",
        &base64(image),
    )
}

#[track_caller]
fn warns_once(run: &Run, sentence: &str) {
    let (all, end) = (warnings(run), run.end());
    let [warning] = &all[..] else { panic!("{all:?}") };
    assert!(warning.contains(sentence) && warning.len() <= 512, "{warning}");
    let ids = ["session", "turn"].map(|id| end[id].as_str().unwrap());
    for leak in
        [" /", "escrow-", "provider-label", "os error", "denied", "sqlite"].iter().chain(&ids)
    {
        assert!(!warning.contains(leak), "{warning}");
    }
    assert_eq!((text(run).trim(), run.code), ("The text.", 0), "{}", run.stdout);
}

#[track_caller]
fn goes_on(command: Command) {
    let next =
        turn_of(command, GEMINI, "again", [drawing("[media-file: next.png]")], &["--continue"]);
    assert!(next.requests[0].text.contains("The text."));
    assert_eq!(saved(&next.ends("applied", None)), ["next.png"]);
}

#[test]
fn the_workspace_is_gone_or_is_no_longer_one() {
    for (is_replaced, sentence) in
        [(false, "the workspace is gone"), (true, "there is no workspace")]
    {
        let world = world(&[]);
        let (project, home) = (world.project(), world.home());
        let reply = labelled("a.png", &png(0)).after(move || {
            fs::remove_dir(&project).unwrap();
            if is_replaced {
                symlink(&home, &project).unwrap();
            }
        });
        warns_once(&ask(&world, GEMINI, "go", reply, &[]).ends("unchanged", None), sentence);
        assert!(
            World::files_under(world.root()).values().all(|content| *content != png(0)),
            "no fall-back folder"
        );
        let _ = fs::remove_file(world.project());
        fs::create_dir(world.project()).unwrap();
        goes_on(world.command());
    }
}

#[test]
fn a_place_that_is_not_writable_costs_only_its_own_item() {
    let world = world(&[("locked/keep", "")]);
    fs::set_permissions(world.path("locked"), fs::Permissions::from_mode(0o555)).unwrap();
    let is_root = rustix::process::geteuid().is_root();
    let copy = world.root().join("binary");
    if is_root {
        // The checkout may be closed to others.
        assert!(Command::new("cp").arg(BINARY).arg(&copy).status().unwrap().success());
        assert!(
            Command::new("chown")
                .args(["-R", "65534:65534"])
                .arg(world.root())
                .status()
                .unwrap()
                .success()
        );
    }
    let as_user = || {
        if !is_root {
            return world.command();
        }
        let mut command = world.program(&copy);
        command.uid(65534).gid(65534);
        command
    };
    let reply = labelled("locked/new/a.png", &png(0)).and_image(&png(1));
    let run = turn_of(as_user(), GEMINI, "go", [reply], &[]).ends("applied", None);
    warns_once(&run, "1/2 was not saved: the place is not writable");
    assert_eq!(
        (saved(&run), bytes(&world, "generated-2.png")),
        (vec!["generated-2.png".into()], png(1))
    );
    goes_on(as_user());
    fs::set_permissions(world.path("locked"), fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn no_file_name_is_free() {
    let world = world(&[("full/a.png", "")]);
    for number in 1..10_000 {
        fs::hard_link(world.path("full/a.png"), world.path(&format!("full/a-{number}.png")))
            .unwrap();
    }
    let run = ask(&world, GEMINI, "go", labelled("full/a.png", &png(0)), &["--mode", "ask"]);
    warns_once(&run, "no free file name");
    fs::remove_dir_all(world.path("full")).unwrap();
    goes_on(world.command());
}

#[test]
fn even_the_last_resort_is_refused() {
    let world = world(&[]);
    world.commit("start");
    world.git(&["config", "core.hooksPath", "generated-1.png"]);
    warns_once(
        &ask(&world, GEMINI, "go", labelled("../CON", &png(0)), &[]),
        "the path was refused",
    );
    goes_on(world.command());
}

#[test]
fn too_large_and_too_many() {
    let world = world(&[]);
    let huge = "AAAA".repeat(IMAGE_BYTES / 3 + 1);
    let reply = Reply::text("The text.")
        .and_raw_image("image/png", "provider-label", &huge)
        .and_image(&png(0));
    let run = ask(&world, GEMINI, "go", reply, &[]);
    warns_once(&run, "too large");
    assert_eq!(saved(&run), ["generated-2.png"]);
    let many = (0..IMAGES + 5).fold(Reply::text("The text."), |reply, _| reply.and_image(&png(0)));
    let run = ask(&world, GEMINI, "go", many, &[]);
    warns_once(&run, "too many");
    assert_eq!(saved(&run).len(), IMAGES);
    goes_on(world.command());
}

#[test]
fn a_file_that_cannot_be_recorded_is_kept() {
    let world = world(&[]);
    world.run([Reply::done()], &[]).exits(0);
    let files = World::files_under(&world.escrow_home());
    let database = files.keys().find(|path| path.ends_with("escrow.db")).unwrap();
    let sql = |statement: &str| {
        let script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])";
        let mut python = world.program("python3");
        Run::of(python.args(["-c", script]).arg(database).arg(statement).output().unwrap())
            .exits(0);
    };
    sql("CREATE TRIGGER full BEFORE INSERT ON media BEGIN SELECT RAISE(FAIL, 'denied'); END");
    let run = ask(&world, GEMINI, "go", labelled("a.png", &png(0)), &[]).ends("applied", None);
    warns_once(&run, "a.png was saved but not recorded, so it may not display");
    assert_eq!(bytes(&world, "a.png"), png(0));
    sql("DROP TRIGGER full");
    goes_on(world.command());
}

#[test]
fn any_other_cause_is_told_only_to_the_debug_log() {
    let world = world(&[]);
    let mut limited = world.program("sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 2048; exec \"$0\" \"$@\"", BINARY]);
    let reply = labelled("a.png", &png(3 << 20)).and_image(&png(1));
    let run = turn_of(limited, GEMINI, "go", [reply], &["--debug"]).ends("applied", None);
    warns_once(&run, "retry with --debug");
    assert!(run.stderr.contains("os error"), "{}", run.stderr);
    assert_eq!((saved(&run), world.snapshot().len()), (vec!["generated-2.png".into()], 1));
    let unreadable =
        Reply::text("The text.").and_raw_image("image/png", "provider-label", "not base64!");
    warns_once(&ask(&world, GEMINI, "go", unreadable, &[]), "retry with --debug");
    goes_on(world.command());
}
