//! Arguments, results, failures, prompts and searching.

use escrow_testkit::Reply;
use serde_json::json;

use super::*;
use crate::attended::{Attended, ONCE};

#[test]
fn arguments_that_fail_the_schema_never_reach_the_server() {
    let world = with_demo(&[], "");
    let text = json!({"type": "string", "maxLength": 3, "pattern": "^(?!x)"});
    let properties = json!({"text": {"$ref": "#/$defs/text"}});
    quirks(
        &world,
        json!({"schema": {"required": ["text"], "properties": properties, "$defs": {"text": text}}}),
    );
    let bad = [json!({}), json!({"text": 1}), json!({"text": "long"})];
    let calls = bad.map(|arguments| Reply::call("mcp__demo__echo", arguments));
    let run = turn(&world, calls.into_iter().chain([demo("count", ""), demo("echo", "ok")]), ALLOW);
    (0..3).for_each(|index| has(run.error(index), "do not fit"));
    assert_eq!((run.output(3), run.output(4)), ("1".into(), "echo: ok".into()));
}

#[test]
fn a_schema_cannot_refer_to_a_file() {
    let world = with_demo(&[], "");
    let file = world.root().join("other.json");
    fs::write(&file, r#"{"const": "from the file"}"#).unwrap();
    quirks(&world, json!({"schema": {"$ref": format!("file://{}", file.display())}}));
    let error = turn(&world, [demo("echo", "a")], ALLOW).error(0);
    has(&error, "schema is invalid");
    assert!(!error.contains("from the file"));
}

#[test]
fn a_server_that_dies_or_floods_costs_one_tool_error() {
    let world = with_demo(&[], "");
    let calls = [demo("die", ""), demo("flood", "1000000"), demo("flood", "17000000")];
    let run = turn(&world, calls.into_iter().chain([Reply::write("a.txt", "a")]), ALLOW);
    has(run.error(0), "the last words");
    assert!(run.output(1).len() < 70_000);
    has(run.error(2), "16 MiB");
    run.ends("applied", None);
}

#[test]
fn a_server_that_hangs_costs_one_tool_error() {
    let world = with_demo(&[], "timeout_seconds = 6");
    let run = turn(&world, [demo("hang", ""), demo("count", "")], ALLOW);
    has(run.error(0), "did not answer within 6 s");
    assert_eq!(run.output(1), "1", "it was started afresh");
    run.ends("unchanged", None);
}

#[test]
fn the_time_budget_ends_a_call() {
    let world = with_demo(&[], "timeout_seconds = 600");
    turn(&world, [demo("hang", "")], &[ALLOW, &["--max-time", "2"]].concat())
        .ends("failed", Some("budget"));
}

#[test]
fn a_server_that_cannot_start_does_not_cost_the_turn() {
    let world = with_demo(&[], "timeout_seconds = 1\n[mcp.gone]\ncommand = \"no-such-program\"");
    quirks(&world, json!({"mute": true}));
    let calls = [demo("echo", "a"), Reply::call("mcp__gone__x", json!({})), Reply::write("a", "a")];
    let run = turn(&world, calls, &[ALLOW, &["--allow", "mcp:gone"]].concat());
    has(run.error(0), "did not start");
    has(run.error(1), "did not start");
    run.says("did not answer within 1 s").says("no-such-program").ends("applied", None);
}

#[test]
fn an_old_server_that_dies_of_discovery_gets_the_handshake() {
    let world = with_demo(&[], "");
    quirks(&world, json!({"fragile": true}));
    assert_eq!(turn(&world, [demo("echo", "a")], ALLOW).output(0), "echo: a");
}

#[test]
fn ask_mode_has_only_the_read_only_tools() {
    let world = with_demo(&[("a.txt", "text")], "project = true");
    let options = [ALLOW, &["--mode", "ask"]].concat();
    let run = turn(&world, [demo("read", "a.txt"), demo("write", "b.txt")], &options);
    assert_eq!(run.output(0), "text");
    has(run.error(1), "ask mode");
    let mut offered = run.requests[0].tools();
    offered.retain(|name| name.starts_with("mcp__"));
    assert_eq!(offered, ["mcp__demo__read"]);
}

#[test]
fn many_tools_are_searched_rather_than_carried() {
    let world = with_demo(&[], "");
    let mut more: serde_json::Map<_, _> =
        (0..300).map(|n| (format!("tool{n}"), json!(format!("Does thing {n}.")))).collect();
    more.insert("open_ticket".into(), json!("Files an issue in the tracker."));
    quirks(&world, json!({"more": more}));
    let search = Reply::call("search_tools", json!({"query": "file issues"}));
    let run = turn(&world, [search, demo("open_ticket", "a")], ALLOW);
    assert!(!run.requests[0].text.contains("mcp__demo"));
    has(&run.requests[0].text, "demo (313 tools)");
    assert!(run.output(0).starts_with("mcp__demo__open_ticket"));
    assert!(run.requests[1].tools().contains(&"mcp__demo__open_ticket".into()));
    assert_eq!(run.output(1), "open_ticket: a");
}

#[test]
fn names_that_providers_refuse_are_respelt_and_stay_apart() {
    let world = with_demo(&[], "");
    quirks(&world, json!({"more": {"a.b": "", "a/b": "", "a_b": "", "n".repeat(100): ""}}));
    let names = turn(&world, [], ALLOW).requests[0].tools();
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    assert!(names.iter().all(|name| name.len() <= 64 && name.chars().all(plain)));
    let alike = names.iter().filter(|name| name.starts_with("mcp__demo__a_b"));
    let run = turn(&world, alike.map(|name| Reply::call(name, json!({"text": "!"}))), ALLOW);
    assert_eq!([0, 1, 2].map(|index| run.output(index)), ["a.b: !", "a/b: !", "a_b: !"]);
}

#[test]
fn a_prompt_is_a_slash_command_and_taints() {
    let world = with_demo(&[], "");
    world.escrow(&["mcp", "approve", "demo"]).exits(0);
    let commands =
        escrow_agent::slash_commands(Attended::new(&world).conversation.project(), false).unwrap();
    assert_eq!(commands[0].name, "mcp__demo__review");

    let run =
        world.prompt("/mcp__demo__review \"a b.rs\" dead code", [Reply::done()], &["--trust"]);
    has(&run.requests[0].text, "Review a b.rs for dead code.");
    has(run.events("taint")[0].to_string(), "the MCP server demo");
    let run = world.prompt("/mcp__demo__review", [Reply::done()], &[]).exits(1);
    assert!(run.says("<file> [focus]").requests.is_empty());
}

#[test]
fn only_a_person_answers_a_servers_question() {
    let world = with_demo(&[], "");
    has(turn(&world, [demo("confirm", "")], ALLOW).output(0), "decline");
    let talk = Attended::new(&world).prompt([demo("confirm", ""), Reply::done()], &[ONCE]);
    assert_eq!(talk.results(), [(true, r#"{"action": "accept", "content": {"sure": true}}"#)]);
}

#[test]
fn images_in_a_result_are_saved_with_the_turn() {
    use escrow_testkit::{base64, png};
    let world = with_demo(&[], "");
    let image = |data: &str| json!({"type": "image", "mimeType": "image/png", "data": data});
    let chart = json!({"uri": "demo://charts/sales.png?v=2", "mimeType": "image/png", "blob": base64(&png(2))});
    let content =
        json!([image(&base64(&png(1))), image("!"), {"type": "resource", "resource": chart}]);
    super::quirks(&world, json!({"content": content}));
    let run =
        turn(&world, [demo("echo", "")], ALLOW).ends("applied", None).says("2/3 was not saved");
    has(run.output(0), "saved as generated-1.png");
    assert_eq!(std::fs::read(world.path("generated-1.png")).unwrap(), png(1));
    assert_eq!(std::fs::read(world.path("sales.png")).unwrap(), png(2));
    let next = world.run([escrow_testkit::Reply::done()], &["--continue", "--trust"]);
    assert!(!next.requests[0].text.contains(&base64(&png(1))));
    has(&next.requests[0].text, "3/3 omitted: sales.png (image/png)");
}
