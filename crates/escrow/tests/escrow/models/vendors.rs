//! What each vendor wants of a request, and where its own clients look for settings.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use escrow_testkit::{Reply, Server, Vendor};
use serde_json::{Value, json};

use super::{KEY, command, finish, stream, turn, write_and_finish};
use crate::world;

#[test]
fn every_default_model_and_every_claude_takes_every_effort() {
    let claudes = [
        "haiku-4-5",
        "opus-4-6",
        "sonnet-5",
        "sonnet-5-5",
        "opus-5-5",
        "haiku-5-5",
        "fable-5-2",
        "sonnet-6",
    ];
    let others = [
        (Vendor::OpenAi, "openai/gpt-5.6"),
        (Vendor::OpenAi, "openai/gpt-6.9-sol"),
        (Vendor::Gemini, "google/gemini-3.7-flash"),
        (Vendor::OpenRouter, "openrouter/anthropic/claude-sonnet-5"),
        (Vendor::DeepSeek, "deepseek/deepseek-v4-pro"),
        (Vendor::Xai, "xai/grok-4.6"),
        (Vendor::Mistral, "mistral/mistral-medium-latest"),
        (Vendor::Groq, "groq/openai/gpt-oss-120b"),
    ];
    let claudes = claudes.map(|name| (Vendor::Anthropic, format!("anthropic/claude-{name}")));
    for (vendor, model) in
        claudes.into_iter().chain(others.map(|(vendor, name)| (vendor, name.into())))
    {
        let world = world(&[]);
        for effort in [&[][..], &["--effort", "off"], &["--effort", "medium"], &["--effort", "max"]]
        {
            let server = Server::playing(
                vendor,
                [Reply::call("list_files", json!({})).thinking("Hm."), Reply::done()],
            );
            let run = turn(&world, &server, &model, effort);
            assert!(server.take_refusals().is_empty(), "{model} {effort:?}: {}", run.end());
            run.ends("unchanged", None);
        }
    }
}

#[test]
fn a_new_claude_always_shows_its_thinking_and_off_is_its_lowest_effort() {
    let (world, server) = (world(&[]), Server::playing(Vendor::Anthropic, [Reply::done()]));
    world.configure("[providers.anthropic]\nheaders = { anthropic-beta = 'ours' }");
    for (options, level) in [
        (&[][..], Value::Null),
        (&["--effort", "off"], json!("low")),
        (&["--effort", "max"], json!("max")),
    ] {
        let request = &turn(&world, &server, "anthropic/claude-opus-6", options).requests[0];
        let binding = json!({"prefix_mismatch_behavior": "drop_block"});
        assert_eq!(
            request.json()["thinking"],
            json!({"type": "adaptive", "display": "summarized", "block_binding": binding})
        );
        assert_eq!(request.json()["output_config"]["effort"], level);
        assert_eq!(
            request.header("anthropic-beta"),
            Some("ours,thinking-binding-controls-2026-08-01")
        );
    }
}

#[test]
fn a_key_that_needs_a_workspace_gets_it_or_advice_that_names_the_variable() {
    let (world, model) = (world(&[]), "anthropic/claude-sonnet-5-5");
    let server = Server::playing(Vendor::Anthropic, [Reply::done()]).needing_workspace();
    let with = |workspace: &str| {
        finish(
            command(&world, model).env("ANTHROPIC_WORKSPACE_ID", workspace).args([
                "--base-url",
                &server.url(),
                "go",
            ]),
            &server,
        )
    };
    with(" ").ends("failed", Some("provider_error")).says("set ANTHROPIC_WORKSPACE_ID");
    assert_eq!(server.take_refusals().len(), 1);
    assert_eq!(
        with("wrkspc_1").ends("unchanged", None).requests[0].header("anthropic-workspace-id"),
        Some("wrkspc_1")
    );
}

#[test]
fn each_cloud_is_spoken_to_in_the_protocol_of_the_model() {
    let project = "/v1/projects/p/locations/global";
    let claude = format!("{project}/publishers/anthropic/models/claude-opus-5-5:streamRawPredict");
    let gemini = format!(
        "{project}/publishers/google/models/gemini-3.7-flash:streamGenerateContent?alt=sse"
    );
    for (vendor, model, base, path) in [
        (Vendor::Azure, "azure/gpt-5.6", "/openai/v1", "/openai/v1/responses"),
        (Vendor::Azure, "azure/claude-sonnet-5-5", "/openai/v1", "/anthropic/v1/messages"),
        (Vendor::Azure, "azure/Llama-4", "", "/openai/v1/chat/completions"),
        (
            Vendor::Bedrock,
            "bedrock/global.anthropic.claude-opus-5-5",
            "/anthropic/v1",
            "/anthropic/v1/messages",
        ),
        (Vendor::Vertex, "vertex/claude-opus-5-5", project, &claude),
        (Vendor::Vertex, "vertex/gemini-3.7-flash", project, &gemini),
    ] {
        let (world, server) = (world(&[]), Server::playing(vendor, write_and_finish()));
        world.configure("[providers.vertex]\nkey_env = 'OPENAI_API_KEY'");
        let url = format!("http://{}{base}", server.address());
        let run = finish(command(&world, model).args(["--base-url", &url, "go"]), &server);
        assert_eq!(run.ends("applied", None).requests[1].path, path);
    }
}

#[test]
fn a_model_that_takes_tools_only_over_responses_gets_advice_that_says_so() {
    let (world, server) = (world(&[]), Server::playing(Vendor::Azure, [Reply::done()]));
    world.configure("[providers.azure]\nprotocol = 'chat'");
    let mut run = world.command();
    run.envs(super::KEYS).args(["run", "-m", "azure/gpt-5.6", "--base-url", &server.url(), "go"]);
    finish(&mut run, &server).exits(1).says("protocol = \"responses\"");
    assert_eq!(server.take_refusals().len(), 1);
}

#[test]
fn a_chatgpt_plan_gets_grouped_tools_and_no_cap_and_a_long_answer_is_whole() {
    let world = world(&[]);
    // The conversation starts with another model, whose calls belong to no group.
    world.run([Reply::call("list_files", json!({})), Reply::done()], &[]);
    let plan = |script: Vec<Reply>| {
        let server = Server::playing(Vendor::ChatGptPlan, script);
        world.configure(format!(
            "[providers.chatgpt]\nbase_url = '{}'\nkey_command = 'echo {KEY}'",
            server.url()
        ));
        finish(command(&world, "chatgpt/gpt-5.6").args(["--continue", "go"]), &server)
    };
    let run = plan(write_and_finish().map(|reply| reply.usage(2000, 60_000)).into())
        .ends("applied", None);
    let body = run.requests[1].json();
    assert!(body["max_output_tokens"].is_null() && body["tools"][0]["type"] == "namespace");

    let spent = json!({"error": {"code": "subscription_sharing_usage_limit_exceeded", "message": "Limit reached"}});
    let run = plan(vec![Reply::http(429, "application/json", spent.to_string())]);
    assert_eq!(
        run.ends("failed", Some("provider_error"))
            .says("chatgpt.com/settings/usage")
            .requests
            .len(),
        1
    );
}

#[test]
fn xai_and_mistral_get_their_reasoning_back_and_a_cache_key() {
    for (vendor, model, path, reasoning) in [
        (Vendor::Xai, "xai/grok-4.6", "/v1/responses", "\"encrypted_content\":\""),
        (
            Vendor::Mistral,
            "mistral/mistral-medium-latest",
            "/v1/chat/completions",
            "\"thinking\":[{\"type\":\"text\",\"text\":\"I will write it.\"}]",
        ),
    ] {
        let run = turn(&world(&[]), &Server::playing(vendor, write_and_finish()), model, &[])
            .ends("applied", None);
        let request = &run.requests[1];
        assert!(request.path == path && request.text.contains(reasoning), "{}", request.text);
        assert_eq!(request.json()["prompt_cache_key"], run.end()["session"]);
    }
    let world = world(&[]);
    world.configure("[providers.xai]\nprotocol = 'chat'");
    let run = turn(&world, &Server::playing(Vendor::Xai, [Reply::done()]), "xai/grok-4.6", &[]);
    assert_eq!(run.requests[0].header("x-grok-conv-id"), run.end()["session"].as_str());
}

#[test]
fn whole_calls_with_no_index_or_id_stay_apart_and_eos_is_a_finish() {
    let write = |path: &str| {
        let arguments = json!({"path": path, "content": path}).to_string();
        json!({"id": "", "type": "function", "function": {"name": "write_file", "arguments": arguments}})
    };
    let chunk = |delta: Value, finish: Value| json!({"choices": [{"delta": delta, "finish_reason": finish}]});
    let calls = stream(&[
        chunk(json!({"tool_calls": [write("a"), write("b")]}), Value::Null),
        chunk(json!({"tool_calls": [write("c")]}), json!("eos")),
    ]);
    let world = world(&[]);
    world
        .run([calls, stream(&[chunk(json!({"content": "done"}), json!("end"))])], &[])
        .ends("applied", None);
    assert_eq!(["a", "b", "c"].map(|path| world.read(path)), ["a", "b", "c"]);

    // A call that was cut is not made whole by the one after it.
    let cut = json!({"function": {"name": "write_file", "arguments": "{\"path\": \"d\", \"content\": \"d"}});
    let calls = stream(&[chunk(json!({"tool_calls": [cut, write("e")]}), json!("tool_calls"))]);
    world.run([calls], &["--retries", "0"]).ends("failed", Some("malformed"));
}

#[test]
fn the_vendors_own_variables_name_a_gateway_and_a_key() {
    let world = world(&[]);
    for (model, variable, base, path) in [
        ("anthropic/m", "ANTHROPIC_BASE_URL", "/gateway/", "/gateway/v1/messages"),
        ("openai/m", "OPENAI_BASE_URL", "/gateway/v1", "/gateway/v1/responses"),
        (
            "google/m",
            "GOOGLE_GEMINI_BASE_URL",
            "/gateway",
            "/gateway/v1beta/models/m:streamGenerateContent?alt=sse",
        ),
    ] {
        let (gateway, given) = (Server::start([Reply::done()]), Server::start([Reply::done()]));
        let mut command = command(&world, model);
        command
            .env(variable, format!("http://{}{base}", gateway.address()))
            .env_remove("GEMINI_API_KEY")
            .env("GOOGLE_API_KEY", KEY)
            .arg("go");
        let request = &finish(&mut command, &gateway).ends("unchanged", None).requests[0];
        assert!(
            request.path == path && request.headers.iter().any(|(_, value)| value.contains(KEY))
        );
        assert_eq!(finish(command.args(["--base-url", &given.url()]), &given).requests.len(), 1);
    }
}

#[test]
fn a_socks_proxy_carries_the_request() {
    let (server, proxy) =
        (Server::start([Reply::done()]), TcpListener::bind("127.0.0.1:0").unwrap());
    let (address, target) = (proxy.local_addr().unwrap(), server.address());
    let relay = std::thread::spawn(move || {
        let (mut client, _) = proxy.accept().unwrap();
        let read = |client: &mut TcpStream, count: usize| {
            let mut bytes = vec![0; count];
            client.read_exact(&mut bytes).unwrap();
            bytes
        };
        let methods = read(&mut client, 2)[1];
        read(&mut client, methods.into());
        client.write_all(&[5, 0]).unwrap();
        let length = read(&mut client, 5)[4];
        let host = read(&mut client, length.into());
        read(&mut client, 2);
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
        let mut upstream = TcpStream::connect(target).unwrap();
        let (mut from, mut to) = (upstream.try_clone().unwrap(), client.try_clone().unwrap());
        std::thread::spawn(move || std::io::copy(&mut from, &mut to));
        drop(std::io::copy(&mut client, &mut upstream));
        host
    });
    let world = world(&[]);
    let mut command = command(&world, "openai/m");
    command.env("ALL_PROXY", format!("socks5h://{address}")).args([
        "--base-url",
        "http://model.test/v1",
        "go",
    ]);
    finish(&mut command, &server).ends("unchanged", None);
    assert_eq!(relay.join().unwrap(), b"model.test");
}
