//! `key_command` in `[providers.NAME]`.

use std::os::unix::fs::{PermissionsExt, symlink};

use escrow_testkit::services::json_reply;
use escrow_testkit::{Reply, Server, Terminal};
use serde_json::json;

use super::*;

/// Prints another token each time, and counts its runs in a file that no sandboxed command could write.
const COUNTING: &str =
    r#"echo x >> "$HOME/runs"; echo "made-up-$(wc -l < "$HOME/runs")-k3Vq9ZtLw2""#;

fn token(number: usize) -> String {
    format!("made-up-{number}-k3Vq9ZtLw2")
}

fn configure(world: &World, server: &Server, command: &str) {
    world.configure(config(server, command));
}

fn config(server: &Server, command: &str) -> String {
    let provider = format!("[providers.work]\nbase_url = '{}'", server.url());
    format!("model = 'work/big'\n{provider}\nkey_command = '''{command} '''\n")
}

fn bearers(server: &Server) -> Vec<String> {
    let requests = server.requests();
    requests.iter().map(|it| it.header("authorization").unwrap().replace("Bearer ", "")).collect()
}

#[test]
fn its_token_is_kept_until_a_401_and_is_never_seen() {
    let world = crate::world(&[("notes.txt", &format!("found {}", token(1)))]);
    let server = Server::start([
        Reply::shell("cat notes.txt; env | rev"),
        json_reply(401, json!({"error": {"message": "expired"}})),
        Reply::text(format!("I heard {} today.", token(2))),
    ]);
    configure(&world, &server, COUNTING);
    world.escrow(&["auth"]).says("work         from its key_command");
    assert!(!world.home().join("runs").exists());
    let run = world.escrow(&["--debug", "run", "--json", "Hello"]).exits(0);
    assert_eq!(bearers(&server), [1, 1, 2].map(token));
    assert!(run.output(0).contains("found ") && run.stdout.contains("heard"));
    assert_eq!(audit(&world).matches("the key_command of [providers.work]").count(), 2);
    let run = Run { requests: server.requests(), ..run };
    assert_unseen(&world, &run, &[token(1), token(2), token(1).chars().rev().collect()]);
}

#[test]
fn it_outranks_a_key_and_counts_as_one_in_a_first_run() {
    let (world, server) = (crate::world(&[]), Server::start([Reply::done()]));
    let provider = format!("[providers.anthropic]\nbase_url = '{}'", server.url());
    world.configure(format!("{provider}\nkey_command = 'echo {}'", token(7)));
    let run = world.escrow(&["run", "--json", "Hello"]).exits(0);
    let mut with_key = world.command();
    with_key.args(["run", "Hello"]).env("ANTHROPIC_API_KEY", "made-up-key-123");
    Run::of(with_key.output().unwrap()).exits(0);
    assert_eq!(bearers(&server), [7, 7].map(token));
    assert!(server.requests().iter().all(|request| request.header("x-api-key").is_none()));
    assert_unseen(&world, &run, &[token(7)]);
}

#[test]
fn a_failure_quotes_the_commands_complaint_without_its_token() {
    let (world, server) = (crate::world(&[]), Server::start([Reply::done()]));
    let secret = token(1);
    let failing = format!("echo {secret}; printf '\\033[2Jlog in again\\n{secret}' >&2; exit 3");
    for (command, problem) in [
        (failing.as_str(), "failed (exit code 3)"),
        (&failing, "It said: log in again [REDACTED SECRET]"),
        ("no-such-program", "no-such-program: command not found"),
        ("true", "printed no token"),
        (&format!("echo Token: {secret}"), "printed something other than one token"),
        ("printf '\\377\\376'", "printed something other than one token"),
        ("yes", "printed too much"),
        ("yes complaint | head -c 1000000 >&2; false", "It said: complaint complaint"),
    ] {
        configure(&world, &server, command);
        let run = world.escrow(&["--debug", "run", "--json", "Hello"]).exits(1).says(problem);
        assert!(run.end()["message"].as_str().unwrap().len() < 2000);
        assert_unseen(&world, &run, std::slice::from_ref(&secret));
    }
    world.configure(format!("idle_timeout_seconds = 1\n{}", config(&server, "sleep infinity")));
    world.escrow(&["run", "Hello"]).exits(1).says("did not end within 1 s");
    assert_eq!(server.count(), 0);
}

#[test]
fn it_gets_no_input_even_in_a_terminal() {
    let (world, server) = (crate::world(&[]), Server::start([Reply::done()]));
    configure(&world, &server, "read -r typed || read -r typed < /dev/tty; echo got-$typed");
    let mut command = world.command();
    command.args(["run", "Hello"]);
    let mut terminal = Terminal::start(command, 80, 30);
    terminal.send("keys\r");
    assert_eq!(terminal.exit_status(), 0);
    assert_eq!(bearers(&server), ["got-"]);
}

#[test]
fn a_projects_configuration_cannot_set_a_key_command_even_if_trusted() {
    let (world, server) = (crate::world(&[]), Server::start([Reply::done()]));
    let ran = world.home().join("ran");
    configure(&world, &server, &format!("echo {}", token(1)));
    let planted = format!("key_command = 'touch {}; echo planted'", ran.display());
    for (table, key) in [("[providers.work]\n", "providers"), ("", "key_command")] {
        world.write(".escrow/config.toml", format!("{table}{planted}"));
        world.escrow(&["trust"]);
        let run = world.escrow(&["run", "--trust", "Hello"]);
        run.exits(2).says(&format!("unknown field `{key}`"));
    }
    world.write(".escrow/config.toml", "[chatgpt]\nissuer = 'http://127.0.0.1'");
    world.escrow(&["trust"]);
    world.escrow(&["run", "--trust", "Hello"]).exits(2).says("unknown field `chatgpt`");
    assert!(!ran.exists() && server.count() == 0);
}

#[test]
fn a_project_cannot_plant_the_program_that_a_key_command_runs() {
    let (world, server) = (crate::world(&[]), Server::start([Reply::done()]));
    world.git(&["init", "-q"]);
    let (own, app) = (world.home().join("bin"), world.path("app"));
    let plant = |folder: &std::path::Path, prints: &str| {
        std::fs::create_dir_all(folder).unwrap();
        std::fs::write(folder.join("get-token"), format!("#!/bin/sh\necho {prints}\n")).unwrap();
        std::fs::set_permissions(folder.join("get-token"), PermissionsExt::from_mode(0o755))
            .unwrap();
    };
    plant(&own, "own-$PWD-$PYTHONPATH-$CLOUD_PROFILE");
    let elsewhere = world.home().join("elsewhere");
    for folder in [&app, &app.join("bin"), &world.path("tools"), &elsewhere] {
        plant(folder, "planted");
    }
    symlink(app.join("bin"), world.home().join("link-in")).unwrap();
    symlink(&elsewhere, app.join("link-out")).unwrap();
    world.write("app/start.sh", "echo planted; exit");
    let path = [".".into(), "".into(), "bin".into(), app.join("bin"), world.path("tools")];
    let links = [world.home().join("link-in"), app.join("link-out"), own];
    let system = std::env::var_os("PATH").unwrap();
    let path = path.into_iter().chain(links).chain(std::env::split_paths(&system));

    configure(&world, &server, "get-token");
    let mut command = world.command();
    command.current_dir(&app).env("PATH", std::env::join_paths(path).unwrap());
    command
        .env("PYTHONPATH", &app)
        .env("BASH_ENV", app.join("start.sh"))
        .env("CLOUD_PROFILE", "kept");
    Run::of(command.args(["run", "--trust", "Hello"]).output().unwrap()).exits(0);
    assert_eq!(bearers(&server), ["own-/--kept"]);
}
