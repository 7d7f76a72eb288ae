//! `escrow doctor --model`.

use escrow_testkit::{End, Reply, Request, Run, Server, Vendor, World};
use serde_json::{Value, json};

use super::{KEY, KEYS, error};
use crate::world;

/// Answers as a capable model would.
fn capable(request: &Request) -> Reply {
    let asks = |words: &str| request.text.contains(words);
    match () {
        () if asks("Count from") => Reply::text("1 2 3 4").ending(End::Length),
        () if asks("What colour") => Reply::text("Green."),
        () if asks("4817") => Reply::text("The code is 4817."),
        () => Reply::call("look_up_code", json!({"door": "north"})).thinking("I need the code."),
    }
}

fn doctor(world: &World, server: &Server, options: &[&str]) -> Run {
    let mut command = world.command();
    Run::of(
        command
            .envs(KEYS)
            .args(["doctor", "--base-url", &server.url()])
            .args(options)
            .output()
            .unwrap(),
    )
}

fn check(run: &Run, name: &str) -> Value {
    let report = run.lines().remove(0);
    report["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap().clone()
}

#[test]
fn everything_holds_with_a_capable_model_in_four_requests() {
    for (vendor, model) in [
        (Vendor::Anthropic, "anthropic/claude-sonnet-5-5"),
        (Vendor::OpenAi, "openai/gpt-5.6"),
        (Vendor::Gemini, "google/gemini-3.7-flash"),
        (Vendor::Mistral, "mistral/mistral-medium-latest"),
    ] {
        let (world, server) = (
            world(&[("private.txt", "ours")]),
            Server::answering_as(vendor, |_, request| capable(request)),
        );
        world.configure(format!("model = '{model}'"));
        let run = doctor(&world, &server, &["--model", "--json"]).exits(0);
        for name in [
            "connection",
            "cut at the cap",
            "window",
            "tool call",
            "tool result",
            "reasoning",
            "cache",
            "image",
        ] {
            assert_eq!(check(&run, name)["holds"], true, "{model}: {}", check(&run, name));
        }
        assert_eq!(server.count(), 4);
        assert!(server.requests().iter().all(|request| !request.text.contains("private.txt")));
    }
}

#[test]
fn what_fails_comes_with_the_setting_that_mends_it() {
    let server = Server::answering(|_, request| match () {
        () if request.text.contains("image_url") => error(400, "unknown variant `image_url`"),
        () if request.text.contains("Count from") => Reply::text("1 2 3 4").usage(0, 0),
        () => Reply::text("I cannot call tools.").usage(5100, 5),
    });
    let run = doctor(&world(&[]), &server, &["-m", "compatible/m"]).exits(1);
    run.says("NO  cut at the cap")
        .says("NO  tool call")
        .says("put tools = false under [models.\"compatible/m\"]")
        .says("put image_input = false")
        .says("put context = ");

    let cutting = Server::answering(|_, request| capable(request).usage(2048, 5));
    let run = doctor(&world(&[]), &cutting, &["--model", "compatible/m", "--json"]).exits(1);
    assert!(check(&run, "window")["detail"].as_str().unwrap().contains("cut the prompt to 2048"));
}

#[test]
fn the_report_holds_no_secret() {
    let (world, team) = (world(&[]), "team-7c1e94b0a35d2f68");
    world.configure(format!("[providers.openai]\nheaders = {{ x-team = '{team}' }}"));
    let server = Server::start([error(401, &format!("Incorrect API key {KEY} for {team}"))]);
    let url = format!("http://me:hunter2hunter2@{}/v1?token=q9w8e7r6t5", server.address());
    let output = world
        .command()
        .envs(KEYS)
        .args(["doctor", "--json", "--model", "openai/m", "--base-url", &url])
        .output();
    let run = Run::of(output.unwrap()).exits(1);
    assert!(check(&run, "connection")["fix"].as_str().unwrap().contains("OPENAI_API_KEY"));
    let report = run.lines()[0].to_string();
    assert!(
        [KEY, team, "hunter2", "q9w8e7"].iter().all(|secret| !report.contains(secret)),
        "{report}"
    );
    assert_eq!(server.count(), 1);
}
