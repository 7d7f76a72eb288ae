//! Made-up secrets stay out of everything that a model, a log or the transcript gets.

mod corpus;
mod grants;
mod placeholders;

use std::time::Duration;

use escrow_testkit::{Reply, Run, Server, World};
use serde_json::json;

use crate::world;

const TOKEN: &str = "plum-7Qx/tiger+91&walnut=";
const NESTED: &str = "otter-55Kd-lantern-20";
const COMMENTED: &str = "maple-31Zr-harbour-88";
const PROVIDER_KEY: &str = "heron-64Wq-granite-17";
const GRANTED: &str = "postgres://app:lemur-08Pv-saffron-42@db/app";

fn env_file() -> String {
    format!("PORT=3000\r\nAPI_TOKEN=\"{TOKEN}\"\r\n# OLD_TOKEN={COMMENTED}\r\n")
}

/// A project whose secrets have also been pasted into ordinary files.
fn project() -> World {
    world(&[
        (".env", &env_file()),
        (".env.example", "API_TOKEN=your-token-here\n"),
        ("api/.env.local", &format!("DB_PASSWORD={NESTED}")),
        ("notes.txt", &format!("token {TOKEN}\nkey {PROVIDER_KEY}\n")),
        ("api/src/db.js", &format!("connect('{NESTED}')\n")),
        (
            "keys/id_ed25519",
            "-----BEGIN OPENSSH PRIVATE KEY-----\nbWFkZS11cC1rZXk\n-----END OPENSSH PRIVATE KEY-----\n",
        ),
    ])
}

/// Runs a turn, and asserts that no secret is in anything that left it.
#[track_caller]
fn run(
    world: &World,
    prompt: &str,
    script: impl IntoIterator<Item = Reply>,
    options: &[&str],
) -> Run {
    let model = Server::start(script.into_iter().chain([Reply::done()]));
    let mut command = world.turn(&model);
    command.env("ESCROW_API_KEY", PROVIDER_KEY).env("SERVICE_LOGIN", GRANTED);
    let output = command.args(["--json", "--debug"]).args(options).arg(prompt).output().unwrap();
    let run = Run { requests: model.requests(), ..Run::of(output) };
    let session = run.end()["session"].as_str().unwrap().to_owned();
    let streamed = |kind| {
        run.events(kind)
            .iter()
            .map(|event| event["text"].as_str().unwrap().to_owned())
            .collect::<String>()
    };
    let mut places = vec![
        ("events", run.stdout.clone()),
        ("--debug", run.stderr.clone()),
        ("text", streamed("text")),
        ("live output", streamed("tool_output")),
    ];
    places.extend(run.requests.iter().map(|request| ("a request", request.text.clone())));
    let commands: [&[&str]; 5] = [
        &["sessions", "export", &session],
        &["sessions", "show", &session],
        &["sessions", "list"],
        &["audit", "export"],
        &["log", "--json"],
    ];
    places
        .extend(commands.map(|arguments| (arguments[0], world.escrow(arguments).exits(0).stdout)));
    for (place, text) in places {
        for part in ["tiger", "lantern", "harbour", "granite", "saffron", "bWFkZS11cC1rZXk"] {
            assert!(!text.contains(part), "{part} is in {place}:\n{text}");
        }
    }
    run
}

#[test]
fn tools_and_commands_see_env_files_through_the_mask() {
    let script = [
        Reply::read(".env"),
        Reply::read("api/.env.local"),
        Reply::read(".env.example"),
        Reply::read("keys/id_ed25519"),
        Reply::call("grep", json!({"pattern": "."})),
        Reply::shell("cat .env api/.env.local keys/*; cat .env api/.env.local | rev"),
    ];
    let run = run(&project(), "Look.", script, &[]).ends("unchanged", None);
    assert!(run.output(0).contains("PORT=3000") && run.output(0).contains("ESCROW_SECRET_"));
    assert!(run.output(2).contains("your-token-here"));
    assert!(run.error(3).contains("private key"));
    assert!(run.output(5).contains("TERCES_WORCSE") && !run.output(5).contains("regit"));
}

#[test]
fn registry_tokens_of_no_known_shape_are_redacted() {
    let files = [
        (
            ".npmrc",
            "save-exact=true\r\n//npm.example.com/:_authToken=4tiger-0f\r\n//b.example/:_authToken=${NPM_TOKEN}\r\n",
        ),
        ("web/.yarnrc.yml", "npmScopes:\n  own:\n    npmAuthToken: \"7lantern 1\"\n"),
        ("api/pip.conf", "[global]\nindex-url = https://me:9harbour@pypi.example.com/simple\n"),
        ("php/auth.json", r#"{"http-basic": {"example.com": {"password": "3saffron"}}}"#),
    ];
    let names = files.map(|(name, _)| name);
    let shell = [Reply::shell(&format!("cat {}", names.join(" ")))];
    let shown = run(&world(&files), "Look.", shell, &[]).output(0);
    for kept in ["save-exact=true", "${NPM_TOKEN}", "npmAuthToken", "pypi.example.com"] {
        assert!(shown.contains(kept), "{shown}");
    }
    run(&world(&files), "Look.", names.map(Reply::read), &[]).output(3);
    run(&world(&files), "Look.", [Reply::call("grep", json!({"pattern": "."}))], &[]).output(0);
}

#[test]
fn a_key_is_hidden_however_short_its_lines() {
    let key = "-----BEGIN PRIVATE KEY-----\nbWFkZS11cC1rZXk\n-----END PRIVATE KEY-----\n";
    let script = [Reply::read("server.key"), Reply::shell("cat server.key")];
    let run = run(&world(&[("server.key", key)]), "Look.", script, &[]);
    assert!(run.error(0).contains("private key"));
}

#[test]
fn the_file_that_an_env_file_links_to_is_an_env_file_too() {
    for (back_end, link) in [("overlay", ".env"), ("mirror", ".env"), ("mirror", "api/.env")] {
        let saved = format!("DB_PASSWORD={NESTED}\n");
        let world = world(&[("config/local", &saved), ("api/a", "")]);
        let target = if link == ".env" { "config/local" } else { "../config/local" };
        std::os::unix::fs::symlink(target, world.path(link)).unwrap();
        let model = Server::start([
            Reply::shell(&format!("rev {link} config/local; echo PORT=1 >> {link}")),
            Reply::edit(link, "PORT=1", "PORT=2"),
            Reply::done(),
        ]);
        let mut turn = world.turn(&model);
        let output = turn.env("ESCROW_SANDBOX", back_end).args(["--json", "Go."]).output();
        let run = Run { requests: model.requests(), ..Run::of(output.unwrap()) };
        assert_eq!(run.output(0).matches("TERCES_WORCSE").count(), 2, "{}", run.output(0));
        run.ends("held", Some("needs_approval"));
        assert!(!world.escrow(&["diff"]).exits(0).stdout.contains(NESTED));
        world.escrow(&["apply"]).exits(0);
        assert_eq!(world.read("config/local"), saved + "PORT=2\n");
    }
}

#[test]
fn a_value_is_redacted_in_other_files_before_its_env_file_has_been_used() {
    for call in [
        Reply::read("api/src/db.js"),
        Reply::shell("cat api/src/db.js"),
        Reply::call("grep", json!({"pattern": "connect"})),
        Reply::edit("api/src/db.js", "connect", "open"),
    ] {
        run(&project(), "Look.", [call, Reply::read("notes.txt")], &[]).output(0);
    }
    run(&project(), "Look.", [], &["--actions", "tags"]);
}

#[test]
fn encoded_and_split_values_are_redacted() {
    let token = "t=$(sed -n 's/^token //p' notes.txt)";
    let script = [
        "printf %s \"$t\" | base64",
        "printf 'user:%s' \"$t\" | base64",
        "printf '%45s%s' '' \"$t\" | base64",
        "printf %s \"$t\" | sed 's|/|%2F|; s|+|%2B|; s|&|%26|; s|=|%3D|'",
        "printf %s \"${t:0:7}\"; sleep 0.2; echo between >&2; printf %s \"${t:7}\"",
        "printf '%s\\033[1m%s' \"${t:0:7}\" \"${t:7}\"",
        "echo $SERVICE_LOGIN",
        "echo ghp_$(printf 'a1B2c3%.0s' 1 2 3 4 5 6)",
    ];
    let calls = script.map(|command| Reply::shell(&format!("{token}; {command}")));
    let run = run(&project(), "Look.", calls, &["--allow", "env:SERVICE_LOGIN"]);
    for (call, command) in script.iter().enumerate() {
        assert!(run.output(call).contains("ESCROW_SECRET_"), "{command}: {}", run.output(call));
    }
}

#[test]
fn a_value_in_a_prompt_an_answer_or_an_error_is_redacted() {
    let answer =
        Reply::text(format!("It is {TOKEN} and {PROVIDER_KEY}.")).paced(Duration::from_millis(1));
    run(&project(), &format!("Is {TOKEN} valid?"), [answer], &[]);
    let refusal = json!({"error": {"message": format!("bad key {PROVIDER_KEY} near {TOKEN}")}});
    run(&project(), "Look.", [Reply::http(401, "application/json", refusal.to_string())], &[])
        .exits(1);
}

#[test]
fn a_variable_is_added_without_seeing_or_destroying_the_others() {
    let ways = [
        Reply::edit(".env", "PORT=3000", "PORT=3000\nEXTRA=1"),
        Reply::shell(r"sed -i '1a EXTRA=1\r' .env"),
    ];
    for way in ways {
        let world = project();
        run(&world, "Add it.", [way], &[]).ends("held", Some("needs_approval"));
        assert!(!world.escrow(&["diff"]).says("+EXTRA=1").stdout.contains(TOKEN));
        world.escrow(&["apply"]).exits(0);
        assert_eq!(world.read(".env"), env_file().replace("3000\r\n", "3000\r\nEXTRA=1\r\n"));
        world.escrow(&["undo"]).exits(0);
        assert_eq!(world.read(".env"), env_file());
    }
}

#[test]
fn no_placeholder_lands() {
    let world = project();
    world.write(".gitignore", "dist\n");
    let before = world.snapshot();
    run(&world, "Copy it.", [Reply::shell("cp .env settings.txt")], &[])
        .exits(3)
        .says("placeholder");
    world.escrow(&["apply"]).exits(1).says("settings.txt");
    run(&world, "Build it.", [Reply::shell("mkdir dist; cp .env dist/app.js")], &["--trust"])
        .says("placeholders");
    assert_eq!(world.snapshot(), before);
}

/// Runs a turn on one back end, in a project that is trusted.
fn turn_on(back_end: &str, world: &World, script: Vec<Reply>, options: &[&str]) -> Run {
    let model = Server::start(script.into_iter().chain([Reply::done()]));
    let mut command = world.turn(&model);
    command.env("ESCROW_SANDBOX", back_end).args(["--json", "--debug", "--trust"]).args(options);
    let run = Run::of(command.arg("Go.").output().unwrap());
    Run { requests: model.requests(), ..run }
}

/// What a command can read, past the redactor, which does not know a secret that is written backwards.
fn seen_by_command(run: &Run, call: usize) -> String {
    let output = run.output(call);
    let lines = output.lines().filter(|line| !line.starts_with("[exit code"));
    lines.map(|line| line.chars().rev().chain(['\n']).collect::<String>()).collect()
}
