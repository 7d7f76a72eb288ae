//! One clear message, the right exit status, and nothing lost.

use escrow_testkit::{Reply, Run, Server, World, require_user_namespaces};

use crate::world;

/// An address on loopback at which nothing listens.
fn closed_url() -> String {
    format!(
        "http://{}/v1",
        std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
    )
}

/// Moves the local servers that a first run looks for, so that no test knocks on a port that it does not own.
fn local_servers(ollama: &str) -> String {
    format!(
        "[providers.ollama]\nbase_url = '{ollama}'\n[providers.lmstudio]\nbase_url = '{0}'\n[providers.llamacpp]\nbase_url = '{0}'\n",
        closed_url()
    )
}

#[test]
fn a_wrong_key_is_not_retried_and_never_shown() {
    let world = world(&[]);
    let server = Server::start([Reply::http(
        401,
        "application/json",
        r#"{"error":{"message":"Incorrect API key: made-up-key-123456"}}"#,
    )]);
    let run = Run::of(
        world
            .turn(&server)
            .env("ESCROW_API_KEY", "made-up-key-123456")
            .args(["--debug", "go"])
            .output()
            .unwrap(),
    )
    .exits(1)
    .says("401")
    .says("key");
    assert_eq!(
        (server.count(), server.requests()[0].header("authorization")),
        (1, Some("Bearer made-up-key-123456"))
    );
    assert!(!run.stderr.contains("made-up-key"));
}

#[test]
fn an_unreachable_server_and_an_html_page_get_one_line_each() {
    let world = world(&[]);
    world
        .escrow(&["run", "-m", "compatible/x", "--base-url", &closed_url(), "--retries", "0", "go"])
        .exits(1)
        .says("127.0.0.1")
        .says("unchanged");
    for status in [200, 502] {
        let page = format!(
            "<html><head><title>Bad Gateway</title></head><body>{}</body></html>",
            "<p>filler</p>".repeat(500)
        );
        let run = world
            .run([Reply::http(status, "text/html", page)], &["--retries", "0"])
            .ends("failed", Some("provider_error"));
        assert!(run.stderr.lines().count() == 1 && !run.stderr.contains("<p>"), "{}", run.stderr);
    }
}

#[test]
fn a_broken_configuration_is_named_with_its_line() {
    let world = world(&[]);
    for (text, says) in [
        ("\nmodel = ", "line 2"),
        ("modle = 'a/b'", "modle"),
        ("allow = ['net:']", "not a grant"),
        ("version = 2", "upgrade"),
        ("[consent]\nshel = 'never'", "no such tool"),
    ] {
        world.configure(text);
        assert!(
            world
                .run([Reply::done()], &[])
                .exits(2)
                .says("config.toml")
                .says(says)
                .requests
                .is_empty()
        );
    }
    world.configure(
        [0xff, 0xfe]
            .into_iter()
            .chain("review = true\r\n".encode_utf16().flat_map(u16::to_le_bytes))
            .collect::<Vec<u8>>(),
    );
    world.run([Reply::write("a", "a"), Reply::done()], &[]).ends("held", Some("review"));
}

#[test]
fn wrong_usage_exits_2_before_any_request() {
    let world = world(&[]);
    let wrong: [&[&str]; 8] = [
        &["--allow", "everything"],
        &["--mode", "yolo"],
        &["--continue"],
        &["--session", "zzz"],
        &["--attach", "absent.png"],
        &["-m", "nobody/x"],
        &["-C", "absent"],
        &["--max-cost=-1"],
    ];
    for options in wrong {
        let run = world.run([Reply::done()], options).exits(2);
        assert!(run.requests.is_empty() && run.stdout.is_empty(), "{options:?}");
    }
    world.prompt(" ", [Reply::done()], &[]).exits(2).says("empty");
}

#[test]
fn a_first_run_uses_a_key_else_a_local_server_else_says_how_to_get_a_model() {
    let world = world(&[]);
    world.configure(local_servers(&closed_url()));
    assert_eq!(
        world
            .escrow(&["run", "go"])
            .exits(2)
            .says("ANTHROPIC_API_KEY")
            .says("Ollama")
            .says("escrow auth login chatgpt")
            .stderr
            .lines()
            .count(),
        4
    );

    let listing = || Reply::http(200, "application/json", r#"{"data":[{"id":"tiny-coder"}]}"#);
    let local = Server::answering(move |_, request| {
        if request.path.ends_with("/models") { listing() } else { Reply::done() }
    });
    let hosted = Server::start([Reply::done()]);
    world.configure(format!(
        "{}[providers.anthropic]\nbase_url = '{}'",
        local_servers(&local.url()),
        hosted.url()
    ));
    world.escrow(&["run", "go"]).exits(0).says("ollama/tiny-coder");
    Run::of(
        world
            .command()
            .env("ANTHROPIC_API_KEY", "made-up-key-123456")
            .args(["run", "go"])
            .output()
            .unwrap(),
    )
    .exits(0)
    .says("anthropic/");
    assert_eq!(hosted.requests()[0].header("x-api-key"), Some("made-up-key-123456"));
}

#[test]
fn arguments_past_a_limit_void_the_response() {
    let deep = format!(r#"{{"path":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    world(&[])
        .run([Reply::text("").and_raw_call("read_file", &deep)], &["--retries", "0"])
        .ends("failed", Some("malformed"));
}

/// Runs `script` in user and mount namespaces of its own, with `escrow` as a shell function that talks to `server`.
fn in_namespace(world: &World, server: &Server, script: &str) -> Run {
    require_user_namespaces();
    let mut command = world.program("unshare");
    command.args([
        "-Urm",
        "sh",
        "-c",
        &format!("escrow() {{ \"$0\" \"$@\"; }}; {script}"),
        env!("CARGO_BIN_EXE_escrow"),
    ]);
    Run::of(
        command
            .env("ESCROW_MODEL", "compatible/scripted")
            .env("ESCROW_BASE_URL", server.url())
            .output()
            .unwrap(),
    )
}

#[test]
fn a_read_only_project_holds_the_turn_for_later() {
    let world = world(&[("a.txt", "old")]);
    let server = Server::start([Reply::write("a.txt", "new"), Reply::done()]);
    let run =
        in_namespace(&world, &server, "mount --bind -o ro $PWD $PWD && cd $PWD && escrow run go");
    run.exits(3).says("Read-only file system");
    world.escrow(&["apply"]).exits(0);
    assert_eq!(world.read("a.txt"), "new");
}

#[test]
fn a_full_project_disk_lands_nothing_and_loses_nothing() {
    let world = world(&[]);
    let server = Server::start([
        Reply::write("a.txt", "a"),
        Reply::write("big.txt", &"x".repeat(200_000)),
        Reply::done(),
    ]);
    let script = "mount -t tmpfs -o size=64k none $PWD && cd $PWD; escrow run go; echo \"exit $? with [$(ls -A)]\"; mount -o remount,size=1m $PWD && escrow apply && wc -c big.txt";
    let run = in_namespace(&world, &server, script);
    run.exits(0).says("No space left").says("exit 3 with []").says("200000 big.txt");
}

#[test]
fn a_full_data_disk_leaves_the_project_alone() {
    let world = world(&[("a.txt", "old")]);
    let server = Server::start([
        Reply::write("a.txt", "new"),
        Reply::write("big.txt", &"x".repeat(3 << 20)),
        Reply::done(),
    ]);
    let script = "mount -t tmpfs -o size=2m none $ESCROW_HOME; escrow run go; echo \"exit $? with $(cat a.txt)\"; mount -o remount,size=64m $ESCROW_HOME && escrow apply && escrow audit verify";
    let run = in_namespace(&world, &server, script);
    run.exits(0).says("is full").says("exit 3 with old");
    assert_eq!(world.read("a.txt"), "new");
}

#[test]
fn a_setting_that_cannot_work_is_refused_before_any_request() {
    for (setting, cause) in [
        ("[context]\ninclude = ['[']", "not a glob"),
        ("idle_timeout_seconds = 0", "at least 1"),
        ("max_output_tokens = 0", "at least 1"),
    ] {
        let world = world(&[]);
        world.configure(setting);
        assert!(world.run([Reply::done()], &[]).exits(2).says(cause).requests.is_empty());
    }
}

#[test]
fn an_exit_status_says_what_happened_even_if_the_report_cannot_be_written() {
    let world = world(&[]);
    world.run([Reply::write("a.txt", "a"), Reply::done()], &["--review"]).exits(3);
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let output = world.command().arg("apply").stdout(full).output().unwrap();
    escrow_testkit::Run::of(output).exits(0).says("could not be written");
    assert!(world.has("a.txt"));
}

#[test]
fn an_address_at_the_start_of_a_message_keeps_its_case() {
    let world = world(&[]);
    world.configure("idle_timeout_seconds = 1");
    let silent = Reply::text("Hm").ending(escrow_testkit::End::Hang);
    assert!(
        !world.run([silent], &["--retries", "0"]).exits(1).says("http://").stdout.contains("Http")
    );
}
