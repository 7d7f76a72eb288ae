//! Escrow leaves nothing of its own behind, wherever the project is and whatever started it.

use std::process::Command;

use escrow_testkit::{Reply, Run, Server, World, require_user_namespaces};
use serde_json::json;

use crate::world;

const BINARY: &str = env!("CARGO_BIN_EXE_escrow");
const BACK_ENDS: [&str; 2] = ["overlay", "mirror"];

/// Reads the project, and writes where tools do.
const SCRIPT: &str = r#"cat me/.cargo/bin/note me/.config/note > made.txt
    mktemp; mkdir -p ~/.cache "$CARGO_HOME"; touch ~/.cache/tool "$CARGO_HOME/tool""#;

fn with_a_home_inside() -> World {
    world(&[
        ("me/.cargo/bin/note", "one\n"),
        ("me/.config/note", "two\n"),
        ("me/.npm/_cacache/x", ""),
    ])
}

#[track_caller]
fn lands_only(world: &World, made: &str, escrow: impl Fn(&[&str]) -> Command, script: &str) {
    let mut expected = world.snapshot();
    expected.insert(world.path(made), b"one\ntwo\n".into());
    for arguments in [&["exec", "--trust", "--", "sh", "-ec", script][..], &["apply"]] {
        Run::of(escrow(arguments).output().unwrap()).exits(0);
    }
    assert_eq!(world.snapshot(), expected, "{:?}", escrow(&[]));
}

#[test]
fn a_project_that_holds_the_home_or_a_part_of_it_gets_only_the_commands_changes() {
    require_user_namespaces();
    for backend in BACK_ENDS {
        for (project, home, cargo_home) in [
            (".", "me", "me/.cargo"),
            (".", "../home", "me/.cargo"),
            ("me", "me", "me/.cargo"),
            ("me/.config", "me", "me/.cargo"),
            ("me/.cargo", "me", "me/.cargo"),
        ] {
            let world = with_a_home_inside();
            let script = match project {
                "." => SCRIPT.to_owned(),
                "me" => SCRIPT.replace(" me/", " "),
                _ => {
                    SCRIPT.replace("cat me/.cargo/bin/note me/.config/note", r"printf 'one\ntwo\n'")
                }
            };
            let escrow = |arguments: &[&str]| {
                let mut command = world.command();
                command.env("ESCROW_SANDBOX", backend).env("HOME", world.path(home));
                command
                    .env("CARGO_HOME", world.path(cargo_home))
                    .env("TMPDIR", world.path(project));
                command.args(["-C", project]).args(arguments);
                command
            };
            lands_only(&world, &format!("{project}/made.txt"), escrow, &script);
        }
    }
}

#[test]
fn a_project_that_is_tmp_gets_only_the_commands_changes() {
    require_user_namespaces();
    for backend in BACK_ENDS {
        let world = with_a_home_inside();
        // The world and the binary may lie in the /tmp that is covered.
        let place = r#"mount --bind .. /srv; touch /srv/binary; mount --bind "$0" /srv/binary
            mount --bind /srv/project /tmp; exec /srv/binary -C /tmp "$@""#;
        let escrow = |arguments: &[&str]| {
            let mut command = world.program("unshare");
            command
                .args(["-Urm", "sh", "-ec", place, BINARY])
                .args(arguments)
                .env("ESCROW_SANDBOX", backend);
            command.env("HOME", "/srv/home").env("ESCROW_HOME", "/srv/escrow");
            command
        };
        lands_only(&world, "made.txt", escrow, SCRIPT);
    }
}

/// A first process that waits for its own child alone, and then lists every other process.
const FIRST: &str = "import os, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print([open(f'/proc/{it}/stat').read() for it in os.listdir('/proc') if it.isdigit() and it != '1'])
sys.exit(status)";

#[test]
fn no_process_is_left_to_a_first_process_that_never_waits() {
    require_user_namespaces();
    for backend in BACK_ENDS {
        for arguments in
            [&["exec", "--", "sh", "-c", "sleep 600 & true"][..], &["run", "Go"], &["doctor"]]
        {
            let job =
                Reply::call("shell", json!({"command": "echo up; sleep 600", "background": true}));
            let script = Reply::call("run_script", json!({"code": "1"}));
            let server = Server::start([
                Reply::shell("true"),
                job,
                script,
                Reply::shell("true"),
                Reply::done(),
            ]);
            let world = world(&[]);
            let mut command = world.program("unshare");
            command
                .args(["-Urmpf", "--mount-proc", "python3", "-c", FIRST, BINARY])
                .args(arguments);
            command.env("ESCROW_SANDBOX", backend).env("ESCROW_BASE_URL", server.url());
            let run = Run::of(command.env("ESCROW_MODEL", "compatible/scripted").output().unwrap());
            assert_eq!(run.exits(0).stdout, "[]\n", "{backend} {arguments:?}");
        }
    }
}

#[test]
fn a_project_that_is_the_home_does_not_show_commands_its_credentials() {
    for backend in BACK_ENDS {
        let world = world(&[(".aws/credentials", "made-up-secret\n"), ("notes", "plain\n")]);
        let mut command = world.command();
        command.env("ESCROW_SANDBOX", backend).env("HOME", world.project());
        command.args(["exec", "--trust", "--", "sh", "-c", "cat notes .aws/credentials"]);
        assert_eq!(Run::of(command.output().unwrap()).stdout, "plain\n", "{backend}");
        world.escrow(&["status"]).says("No turn is held");
    }
}
