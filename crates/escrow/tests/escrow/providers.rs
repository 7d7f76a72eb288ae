//! Every protocol behind the same gate, with keys, prices and attachments.

use escrow_testkit::{End, Reply, Run, Server, World};
use serde_json::Value;

use crate::world;

const PROVIDERS: [&str; 4] =
    ["compatible/scripted", "openai/scripted", "anthropic/scripted", "google/scripted"];
const PNG: &[u8] =
    b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\x1f\x15\xc4\x89";

fn run_as(
    world: &World,
    model: &str,
    script: impl IntoIterator<Item = Reply>,
    options: &[&str],
) -> Run {
    let server = Server::start(script);
    let mut command = world.turn(&server);
    command.envs(
        ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"]
            .map(|name| (name, "made-up-key-123456")),
    );
    let output = command
        .args(["--json", "--retries", "0", "-m", model])
        .args(options)
        .arg("go")
        .output()
        .unwrap();
    Run { requests: server.requests(), ..Run::of(output) }
}

#[test]
fn each_protocol_lands_a_finished_turn_and_holds_any_other() {
    for model in PROVIDERS {
        let world = world(&[]);
        for (end, reason) in [
            (End::Length, "length"),
            (End::Filter, "content_filter"),
            (End::Error, "provider_error"),
            (End::Unknown, "unknown_finish"),
            (End::Eof, "disconnected"),
        ] {
            let run = run_as(
                &world,
                model,
                [Reply::write("a.txt", "a"), Reply::write("b.txt", "b").ending(end)],
                &[],
            )
            .ends("held", Some(reason));
            assert_eq!(run.end()["changes"].as_array().unwrap().len(), 1, "{model}");
        }
        assert!(world.snapshot().is_empty());
        run_as(&world, model, [Reply::write("a.txt", "a").thinking("hm"), Reply::done()], &[])
            .ends("applied", None);
    }
}

#[test]
fn output_that_reaches_the_cap_is_a_cut_whatever_the_server_says() {
    for model in PROVIDERS {
        run_as(
            &world(&[]),
            model,
            [Reply::write("a.txt", "a").usage(10, 64)],
            &["--max-output-tokens", "64"],
        )
        .ends("failed", Some("length"));
    }
}

#[test]
fn a_conversation_switches_provider_midway() {
    let world = world(&[("a.txt", "the content")]);
    run_as(&world, PROVIDERS[3], [Reply::done()], &[]);
    for (turn, model) in PROVIDERS.iter().enumerate() {
        let run = run_as(
            &world,
            model,
            [Reply::read("a.txt").thinking("hm"), Reply::done()],
            &["--continue"],
        )
        .ends("unchanged", None);
        assert_eq!(run.requests[1].text.matches("the content").count(), turn + 1, "{model}");
    }
}

#[test]
fn each_request_starts_as_the_one_before_did() {
    fn without_markers(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.shift_remove("cache_control");
                fields.values_mut().for_each(without_markers);
            }
            Value::Array(items) => items.iter_mut().for_each(without_markers),
            _ => {}
        }
    }
    for (model, list) in PROVIDERS.into_iter().zip(["messages", "input", "messages", "contents"]) {
        let world = world(&[("a.txt", "a")]);
        let mut requests = run_as(
            &world,
            model,
            [Reply::read("a.txt"), Reply::write("b.txt", "b"), Reply::done()],
            &[],
        )
        .requests;
        requests.extend(run_as(&world, model, [Reply::done()], &["--continue"]).requests);
        assert_eq!(requests[0].text.contains("cache_control"), model.starts_with("anthropic"));
        for pair in requests.windows(2) {
            let [mut before, mut after] = [pair[0].json(), pair[1].json()];
            after[list].as_array_mut().unwrap().truncate(before[list].as_array().unwrap().len());
            [&mut before, &mut after].into_iter().for_each(without_markers);
            assert_eq!(before.to_string(), after.to_string(), "{model}");
        }
    }
}

#[test]
fn an_image_and_a_text_file_can_be_attached() {
    for model in PROVIDERS {
        let world =
            world(&[("notes.txt", "my notes\r\n"), (".env", "API_TOKEN=made-up-token-123456\n")]);
        world.write("shot.png", PNG);
        let run = run_as(
            &world,
            model,
            [Reply::done()],
            &["--attach", "shot.png", "--attach", "notes.txt", "--attach", ".env"],
        );
        let sent = &run.requests[0].text;
        assert!(
            sent.contains("iVBORw0KGgo")
                && sent.contains("my notes")
                && !sent.contains("made-up-token"),
            "{model}"
        );
    }
}

#[test]
fn apply_patch_is_offered_to_the_models_trained_on_it() {
    let offers = |model| {
        run_as(&world(&[]), model, [Reply::done()], &[]).requests[0]
            .text
            .contains(r#""apply_patch""#)
    };
    assert_eq!((offers("openai/gpt-5"), offers("anthropic/claude-sonnet-4-5")), (true, false));
}

#[test]
fn cost_is_by_the_catalog_or_unknown() {
    let world = world(&[]);
    let script = || [Reply::done().usage(1_000_000, 1000)];
    let usage = world.run(script(), &[]).end()["usage"].clone();
    assert_eq!(
        (&usage["input_tokens"], &usage["output_tokens"], &usage["cost_usd"]),
        (&1_000_000.into(), &1000.into(), &Value::Null)
    );
    world.configure(
        "[models.'compatible/scripted']\nprice = { input = 2, output = 500 }\ncontext = 8000000",
    );
    let run = world.run(script(), &[]);
    assert_eq!(run.end()["usage"]["cost_usd"], 2.5);
    world.run(script(), &["--continue"]);
    world.escrow(&["sessions", "show", run.end()["session"].as_str().unwrap()]).says("$5.0000");
    world.escrow(&["models", "scripted"]).says("2 / 500");
}

#[test]
fn the_catalog_can_be_refreshed() {
    let world = world(&[]);
    let data = r#"{"openai":{"models":{"made-up-9":{"tool_call":true,"modalities":{"input":["text"],"output":["text"]},"limit":{"context":9000,"output":900},"cost":{"input":1,"output":2}}}}}"#;
    let server = Server::start([
        Reply::http(200, "text/html", "<html>"),
        Reply::http(200, "application/json", data),
    ]);
    let refresh = format!("--refresh={}", server.url());
    world.escrow(&["models", &refresh]).exits(1).says("unchanged");
    world.escrow(&["models", &refresh]).exits(0);
    assert_eq!(world.escrow(&["models", "made-up", "--json"]).lines()[0]["context"], 9000);
}

#[test]
fn a_stored_key_goes_to_the_users_own_provider_until_it_is_removed() {
    let (world, server) =
        (world(&[("key", "made-up-key-123456\r\n")]), Server::start([Reply::done()]));
    world.configure(format!(
        "model = 'mine/big'\n[providers.mine]\nprotocol = 'anthropic'\nbase_url = '{}'",
        server.url()
    ));
    Run::of(
        world
            .command()
            .args(["auth", "set", "mine"])
            .stdin(std::fs::File::open(world.path("key")).unwrap())
            .output()
            .unwrap(),
    )
    .exits(0);
    assert!(!world.escrow(&["auth", "list"]).says("stored").stdout.contains("made-up"));
    assert!(
        World::files_under(&world.escrow_home())
            .values()
            .all(|bytes| !String::from_utf8_lossy(bytes).contains("made-up-key"))
    );
    world.escrow(&["run", "go"]).exits(0);
    world.escrow(&["auth", "remove", "mine"]).exits(0);
    world.escrow(&["run", "go"]).exits(0);
    let keys: Vec<_> = server
        .requests()
        .iter()
        .map(|request| request.header("x-api-key").map(str::to_owned))
        .collect();
    assert_eq!(keys, [Some("made-up-key-123456".into()), None]);
}

#[test]
fn the_first_request_in_a_plain_project_is_under_ten_kilobytes() {
    let world = world(&[("package.json", "{}")]);
    world.commit("start");
    world.run([Reply::done()], &[]);
    let request = world.run([Reply::done()], &["--trust"]).requests.remove(0);
    assert!(request.text.len() < 10_000, "{} bytes", request.text.len());
}
