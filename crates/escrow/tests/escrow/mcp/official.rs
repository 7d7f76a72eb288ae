//! The protocol's own reference servers, confined.

use super::*;

fn call(name: &str, arguments: Value) -> Reply {
    Reply::call(&format!("mcp__demo__{name}"), arguments)
}

fn with_official(program: &str, arguments: &[&str], files: &[(&str, &str)]) -> World {
    let (world, program) = (crate::world(files), installed().join(program));
    let add = [&["mcp", "add", "demo", "--", program.to_str().unwrap()], arguments].concat();
    world.escrow(&add).exits(0);
    world
}

#[test]
fn server_everything() {
    let world = with_official("node_modules/.bin/mcp-server-everything", &[], &[]);
    let sees = "\n[models.\"compatible/scripted\"]\nimage_input = true\n";
    world.configure(fs::read_to_string(world.escrow_home().join("config.toml")).unwrap() + sees);
    let document = "demo://resource/static/document/architecture.md";
    let calls = [
        call("get-sum", json!({"a": 2, "b": 3})),
        call("get-sum", json!({"a": "two", "b": 3})),
        call("get-env", json!({})),
        call("get-structured-content", json!({"location": "Chicago"})),
        call("trigger-long-running-operation", json!({"duration": 0.2, "steps": 2})),
        Reply::call("read_resource", json!({"server": "demo"})),
        Reply::call("read_resource", json!({"server": "demo", "uri": document})),
        call("get-tiny-image", json!({})),
    ];
    let run = turn(&world, calls, ALLOW);
    has(run.output(0), "is 5");
    has(run.error(1), "do not fit");
    has(run.output(2), "ESCROW_CONFINED");
    assert!(!run.output(2).contains("ESCROW_BASE_URL"));
    has(run.output(3), "temperature");
    has(run.output(4), "completed");
    has(run.output(5), document);
    has(run.output(6), "Architecture");
    has(&run.requests.last().unwrap().text, "data:image/png;base64,");
    assert_eq!(run.events("warning"), [] as [Value; 0]);

    let run = world.prompt("/mcp__demo__args-prompt Paris", [Reply::done()], &["--trust"]);
    has(&run.requests[0].text, "weather in Paris");
}

#[test]
fn server_filesystem() {
    let program = "node_modules/.bin/mcp-server-filesystem";
    let world = with_official(program, &["."], &[("a.txt", "one\n")]);
    let edits = json!([{"oldText": "one", "newText": "two"}]);
    let calls = [
        call("list_allowed_directories", json!({})),
        call("read_text_file", json!({"path": world.path("a.txt")})),
        call("edit_file", json!({"path": world.path("a.txt"), "edits": edits})),
        call("write_file", json!({"path": "b.txt", "content": "new"})),
    ];
    let run = turn(&world, calls, &[ALLOW, &["--review"]].concat());
    has(run.output(0), world.project().to_str().unwrap());
    assert_eq!(run.output(1), "one\n");
    run.ends("held", Some("review"));
    assert!(world.read("a.txt") == "one\n" && !world.has("b.txt"));
    world.escrow(&["apply"]).exits(0);
    assert_eq!([world.read("a.txt"), world.read("b.txt")], ["two\n", "new"]);
}

/// This one speaks the revision of 2026-07-28.
#[test]
fn server_time() {
    let world = with_official("venv/bin/mcp-server-time", &[], &[]);
    let times = json!({"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"});
    let calls =
        [call("convert_time", times), call("get_current_time", json!({"timezone": "Mars"}))];
    let run = turn(&world, calls, ALLOW);
    has(run.output(0), "T21:00:00+09:00");
    has(run.error(1), "Mars");
}

#[test]
fn a_remote_server_that_is_down_costs_a_tool_error() {
    let world = crate::world(&[]);
    let down = escrow_testkit::Server::start([Reply::http(503, "text/plain", "down for repairs")]);
    let add = ["mcp", "add", "demo", "-H", "Authorization: Bearer made-up-token", &down.url()];
    world.escrow(&add).exits(0);
    let run = turn(&world, [demo("echo", "a")], ALLOW);
    has(run.error(0), "did not start");
    run.says("503").exits(0);
    assert_eq!(down.requests()[0].header("authorization"), Some("Bearer made-up-token"));
}
