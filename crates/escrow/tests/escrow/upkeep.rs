//! The data folder stays bounded, and the manual pages and completions are generated.

use std::time::{Duration, SystemTime};

use escrow_testkit::Reply;

use crate::world;

#[test]
fn gc_drops_old_history_and_conversations_but_never_held_work() {
    let world = world(&[("gone/x", "")]);
    let large: String = (0..1 << 17).map(|line| format!("{line:7}\n")).collect();
    world.run([Reply::write("held.txt", "held"), Reply::done()], &["--review"]).exits(3);
    world.run([Reply::write("a.txt", &large), Reply::done()], &[]).exits(0);
    world.run([Reply::write("b.txt", &large), Reply::done()], &["-C", "gone"]).exits(0);
    std::fs::remove_dir_all(world.path("gone")).unwrap();
    assert_eq!(world.escrow(&["gc", "--json"]).exits(0).lines()[0]["freed"], 0);

    assert!(
        world.escrow(&["gc", "--json", "--days", "0"]).lines()[0]["freed"].as_u64().unwrap()
            >= 2 << 20
    );
    world.escrow(&["undo"]).exits(1).says("nothing to undo");
    world.configure("conversation_retention_days = 0");
    assert_eq!(world.escrow(&["gc", "--json"]).lines()[0]["conversations"], 2);
    world.escrow(&["apply"]).exits(0);
    assert_eq!((world.read("held.txt"), world.read("a.txt")), ("held".into(), large));
    world.escrow(&["audit", "verify"]).exits(0);
}

#[test]
fn retention_is_applied_once_a_day_without_being_asked() {
    let world = world(&[]);
    world.configure("retention_days = 0");
    world.run([Reply::write("a.txt", "a"), Reply::done()], &[]).exits(0);
    world.escrow(&["undo"]).exits(0);
    let stamp = std::fs::File::open(world.escrow_home().join("data/collected")).unwrap();
    stamp.set_modified(SystemTime::now() - Duration::from_secs(25 * 3600)).unwrap();
    world.run([Reply::done()], &[]).exits(0);
    world.escrow(&["redo"]).exits(1);
}

#[test]
fn manual_pages_and_completions_cover_the_commands() {
    let world = world(&[]);
    world.escrow(&["man", "pages"]).exits(0);
    assert!(
        world.read("pages/escrow-run.1").contains(r"\-\-max\-steps") && world.has("pages/escrow.1")
    );
    for shell in ["bash", "zsh", "fish"] {
        world.escrow(&["completions", shell]).exits(0).says("discard");
    }
}
