//! Servers that users run themselves: their real window and abilities, and prompts that they cut.

use escrow_testkit::{End, Reply, Server, Vendor, count_tokens};
use serde_json::json;

use super::{command, finish, prompt, text_of, turn, write_and_finish};
use crate::world;

#[test]
fn ollama_is_told_a_window_and_to_cut_nothing_whatever_it_is_called() {
    for model in ["ollama/qwen3:8b", "compatible/qwen3:8b"] {
        let server = Server::playing(Vendor::Ollama, write_and_finish()).models(&["qwen3:8b"]);
        let run = prompt(&world(&[]), &server, model, &[], &text_of(6000)).ends("applied", None);
        let body = run.requests[1].json();
        assert_eq!(run.requests[1].path, "/api/chat");
        assert_eq!((&body["truncate"], &body["shift"]), (&json!(false), &json!(false)));
        assert_eq!(body["options"], json!({"num_ctx": 32768, "num_predict": 8192}));
        assert_eq!(body["messages"][2]["thinking"], "I will write it.");
        assert_eq!(body["messages"][3]["tool_name"], "write_file");
        assert!(run.end()["usage"]["input_tokens"].as_u64().unwrap() > 12_000);
    }
}

#[test]
fn ollamas_window_follows_the_model_the_loaded_size_and_the_configuration() {
    let ollama = || Server::playing(Vendor::Ollama, [Reply::done()]);
    for (server, config, window) in [
        (ollama().model_window(8192), "", 8192),
        (ollama().loaded("m", 65_536), "", 65_536),
        (ollama().loaded("m", 4096), "", 32_768),
        (ollama().modelfile_window(50_000), "", 50_000),
        (ollama(), "[models.'ollama/m']\ncontext = 16000", 16_000),
    ] {
        let world = world(&[]);
        world.configure(config);
        let run = turn(&world, &server, "ollama/m", &[]).ends("unchanged", None);
        assert_eq!(run.requests[0].json()["options"]["num_ctx"], window);
    }
}

#[test]
fn ollamas_window_grows_for_a_long_prompt_and_one_that_cannot_fit_is_refused() {
    let (world, long) = (world(&[]), text_of(31_000));
    let server = Server::playing(Vendor::Ollama, write_and_finish());
    let run = prompt(&world, &server, "ollama/m", &[], &long).ends("applied", None).says("65536");
    assert_eq!(run.requests[0].json()["options"]["num_ctx"], 65_536);

    let small =
        Server::playing(Vendor::Ollama, [Reply::write("b.txt", "a guess")]).model_window(4096);
    prompt(&world, &small, "ollama/m", &[], &text_of(6000))
        .ends("failed", Some("provider_error"))
        .says("too long for this model")
        .says("window to be 4096");
    assert!(!small.take_refusals().is_empty() && !world.has("b.txt"));
}

#[test]
fn a_window_that_does_not_fit_the_memory_is_halved() {
    for words in [
        "model requires more system memory (9.1 GiB) than is available (7.2 GiB)",
        "llama runner process has terminated: cudaMalloc failed: out of memory",
    ] {
        let script = [
            Reply::http(500, "application/json", json!({"error": words}).to_string()),
            Reply::done(),
        ];
        let run = turn(&world(&[]), &Server::playing(Vendor::Ollama, script), "ollama/m", &[])
            .ends("unchanged", None);
        assert_eq!(run.requests[1].json()["options"]["num_ctx"], 16_384);
        assert!(!run.stdout.contains("smaller model"));
    }
}

#[test]
fn nothing_lands_from_a_prompt_that_the_count_shows_was_cut() {
    let guess = || [Reply::write("a.txt", "a guess"), Reply::done()];
    let counting = |tokens| Server::start(guess().map(|reply| reply.usage(tokens, 20)));
    let old = Server::playing(Vendor::Ollama, guess()).old_ollama().model_window(4096);
    for (server, model) in [
        (old, "ollama/m"),
        (counting(4096), "compatible/m"),
        (counting(1700), "compatible/m"),
        (counting(2050), "openai/m"),
    ] {
        let world = world(&[]);
        let run = prompt(&world, &server, model, &[], &text_of(6000));
        assert!(
            run.ends("failed", Some("length"))
                .says("cut the prompt")
                .events("tool_call")
                .is_empty()
        );
        assert!(!world.has("a.txt"));
    }
    prompt(&world(&[]), &counting(7500), "compatible/m", &[], &text_of(6000)).ends("applied", None);

    let spaced = format!("a{}", " ".repeat(200)).repeat(300);
    prompt(&world(&[]), &counting(4096), "compatible/m", &[], &spaced).ends("applied", None);
    prompt(&world(&[]), &counting(2050), "compatible/m", &[], &"汉字".repeat(13_000))
        .ends("failed", Some("length"));

    let tags = Server::start([
        Reply::text("<escrow-write path=\"a.txt\">a guess</escrow-write>").usage(4096, 20)
    ]);
    prompt(&world(&[]), &tags, "compatible/m", &["--actions", "tags"], &text_of(6000))
        .ends("held", Some("length"));
}

#[test]
fn ollama_is_behind_the_same_gate() {
    for (end, reason) in [
        (End::Length, "length"),
        (End::Error, "provider_error"),
        (End::Unknown, "unknown_finish"),
        (End::Eof, "disconnected"),
        (End::Cut, "disconnected"),
    ] {
        let server = Server::playing(Vendor::Ollama, [Reply::write("a.txt", "a").ending(end)]);
        turn(&world(&[]), &server, "ollama/m", &["--retries", "0"]).ends("failed", Some(reason));
    }
}

#[test]
fn a_model_gets_only_what_its_server_says_that_it_can_take() {
    let world = world(&[]);
    world.write("shot.png", escrow_testkit::png(0));
    let script = [Reply::text("<escrow-write path=\"a.txt\">a</escrow-write>")];
    let server = Server::playing(Vendor::Ollama, script).capabilities(&["completion"]);
    let run = turn(&world, &server, "ollama/m", &["--effort", "high", "--attach", "shot.png"])
        .ends("applied", None);
    let body = run.requests[0].json();
    assert!(
        body["tools"].is_null()
            && body["think"].is_null()
            && body["messages"][1]["images"].is_null()
    );
    run.says("cannot see images");

    let server = Server::playing(Vendor::Ollama, [Reply::done()]);
    for (model, effort, think) in
        [("ollama/m", "off", json!(false)), ("ollama/gpt-oss:20b", "max", json!("high"))]
    {
        assert_eq!(
            turn(&world, &server, model, &["--effort", effort]).requests[0].json()["think"],
            think
        );
    }
}

#[test]
fn each_local_server_is_asked_for_its_window_and_no_request_passes_it() {
    for (vendor, provider) in
        [(Vendor::LlamaCpp, "llamacpp"), (Vendor::LmStudio, "lmstudio"), (Vendor::Vllm, "vllm")]
    {
        for provider in [provider, "compatible"] {
            let world = world(&[("long.txt", &"a line of the file\n".repeat(400))]);
            let steps = std::iter::repeat_n(Reply::read("long.txt").saying("Reading."), 9);
            let server = Server::playing(vendor, steps.chain([Reply::done()])).window(8192);
            let run =
                turn(&world, &server, &format!("{provider}/scripted"), &[]).ends("unchanged", None);
            assert_eq!(run.requests[0].json()["max_tokens"], 2048, "{provider}");
            assert!(run.requests.iter().all(|request| count_tokens(request) < 8192 - 2048));
        }
    }
}

#[test]
fn ollama_is_found_by_its_own_variable() {
    let server = Server::playing(Vendor::Ollama, [Reply::done()]).models(&["qwen3-coder:30b"]);
    let (world, host) = (world(&[]), format!("0.0.0.0:{}", server.address().port()));
    finish(command(&world, "ollama/qwen3-coder:30b").env("OLLAMA_HOST", &host).arg("go"), &server)
        .ends("unchanged", None);
    let first_run =
        finish(world.command().env("OLLAMA_HOST", &host).args(["run", "--json", "go"]), &server);
    assert_eq!(first_run.ends("unchanged", None).requests[0].json()["model"], "qwen3-coder:30b");
}

#[test]
fn a_proxy_that_passes_on_only_the_compatible_api_is_spoken_to_in_that() {
    let run = turn(&world(&[]), &Server::start(write_and_finish()), "ollama/m", &[])
        .ends("applied", None);
    assert_eq!(run.requests[0].path, "/v1/chat/completions");
}

#[test]
fn a_first_run_picks_no_cloud_model_and_the_conversation_keeps_the_one_that_it_has() {
    let server = Server::playing(Vendor::Ollama, [Reply::done()])
        .models(&["qwen3-coder:480b-cloud", "qwen3:8b"]);
    let (world, vendor) = (world(&[]), Server::start([Reply::done()]));
    let mut run = world.command();
    run.env("OLLAMA_HOST", server.address().to_string()).args(["run", "--json", "go"]);
    assert_eq!(finish(&mut run, &server).requests[0].json()["model"], "qwen3:8b");

    run.env("ANTHROPIC_API_KEY", super::KEY)
        .env("ANTHROPIC_BASE_URL", vendor.url())
        .arg("--continue");
    assert_eq!(
        finish(&mut run, &server).ends("unchanged", None).requests[0].json()["model"],
        "qwen3:8b"
    );
    assert_eq!(vendor.count(), 0);

    let embedding = Server::playing(Vendor::Ollama, [Reply::done()])
        .models(&["bge-m3"])
        .capabilities(&["embedding"]);
    let mut first = world.command();
    first.env("OLLAMA_HOST", embedding.address().to_string()).args(["run", "go"]);
    world.configure(format!(
        "[providers.lmstudio]\nbase_url = '{0}'\n[providers.llamacpp]\nbase_url = '{0}'",
        vendor.url()
    ));
    finish(&mut first, &embedding).exits(2).says("no model is set");
}
