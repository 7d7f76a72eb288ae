//! Every action has an actor, an approver and a record that shows tampering.

use escrow_testkit::{Reply, Server, World};
use serde_json::{Value, json};

use crate::attended::{Attended, FOR_THE_CONVERSATION, NO};
use crate::world;

#[test]
fn every_action_is_on_record_with_its_actor_and_approver() {
    let (world, site) = (world(&[]), Server::start([Reply::http(200, "text/plain", "page")]));
    let connect = || {
        Reply::call(
            "shell",
            json!({"command": format!("curl -s {}", site.url()), "network": [site.address().to_string()]}),
        )
    };
    Attended::new(&world).prompt(
        [connect(), connect(), Reply::write("a.txt", "a"), Reply::done()],
        &[NO, FOR_THE_CONVERSATION],
    );
    world.run([connect(), Reply::done()], &["--allow", &format!("net:{}", site.address())]);
    world.escrow(&["undo"]).exits(0);

    let entries = world.escrow(&["audit", "export"]).exits(0).lines();
    let of = |kind: &str| -> Vec<&Value> {
        entries.iter().filter(|entry| entry["kind"] == kind).collect()
    };
    for kind in [
        "prompt",
        "request",
        "verdict",
        "tool_call",
        "tool_result",
        "question",
        "approval",
        "denial",
        "grant",
        "command",
        "connection",
        "taint",
        "landing",
        "undo",
    ] {
        assert!(
            !of(kind).is_empty()
                && of(kind)
                    .iter()
                    .all(|entry| !entry["actor"].is_null() && !entry["time"].is_null()),
            "{kind}"
        );
    }
    for kind in ["approval", "denial", "grant", "connection", "landing", "undo"] {
        assert!(of(kind).iter().all(|entry| !entry["approver"].is_null()), "{kind}");
    }
    assert_eq!(of("question")[1]["hashes"]["effect"], of("approval")[0]["hashes"]["effect"]);
    assert_eq!(of("landing")[0]["taint"], json!(["project", "web"]));
    world.escrow(&["audit", "show", "--kind", "approval"]).says("person").says("--allow net:");
}

fn tampered(sql: &str) -> World {
    let world = world(&[]);
    world.run([Reply::write("a.txt", "a"), Reply::done()], &[]).exits(0);
    world.escrow(&["audit", "verify"]).exits(0);
    let script =
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.executescript(sys.argv[2])";
    assert!(
        world
            .program("python3")
            .args(["-c", script])
            .arg(world.escrow_home().join("data/escrow.db"))
            .arg(sql)
            .status()
            .unwrap()
            .success()
    );
    world
}

#[test]
fn verify_exits_1_and_names_the_first_bad_entry() {
    let swap = "UPDATE audit SET seq = -3 WHERE seq = 3; UPDATE audit SET seq = 3 WHERE seq = 4; UPDATE audit SET seq = 4 WHERE seq = -3";
    for sql in [
        "UPDATE audit SET time = time + 1 WHERE seq = 3",
        "DELETE FROM audit WHERE seq = 3",
        swap,
        "DELETE FROM audit WHERE seq >= 3",
    ] {
        assert_eq!(
            tampered(sql).escrow(&["audit", "verify", "--json"]).exits(1).lines()[0]["first_bad_entry"],
            3,
            "{sql}"
        );
    }
}

#[test]
fn deleting_a_conversation_erases_its_content_and_keeps_the_chain() {
    let world = world(&[]);
    let run = world.run([Reply::shell("echo quokka"), Reply::done()], &[]);
    world.escrow(&["audit", "export"]).says("quokka");
    world.escrow(&["sessions", "delete", run.end()["session"].as_str().unwrap()]).exits(0);
    assert!(!world.escrow(&["audit", "export"]).says("tool_call").stdout.contains("quokka"));
    world.escrow(&["audit", "verify"]).exits(0);
}
