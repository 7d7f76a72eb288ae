//! Local servers tell their windows, and Ollama cuts what does not fit.

use escrow_testkit::{End, Reply, Server, Vendor};
use serde_json::json;

use crate::client::*;

fn ollama() -> Server {
    Server::playing(Vendor::Ollama, [Reply::done()])
}

#[test]
fn ollama_streams_json_lines() {
    let reply = Reply::read("a").thinking("Hm.");
    let server = Server::start(
        [End::Normal, End::Length, End::Error, End::Eof].map(|it| reply.clone().ending(it)),
    );
    let next = || post(&server, OLLAMA, &ask(OLLAMA, "m", "Go."));
    let answer = next();
    assert_eq!(answer.first("/message/thinking"), "Hm.");
    assert_eq!(answer.first("/message/tool_calls/0/function/arguments"), json!({"path": "a"}));
    assert_eq!(answer.first("/done_reason"), "stop");
    assert_eq!(next().first("/done_reason"), "length");
    assert_eq!(next().first("/error"), "it broke");
    assert_eq!(next().all("/done"), [false, false]);
}

#[test]
fn ollama_cuts_silently_unless_told_not_to() {
    let (server, one) = (ollama(), ask(OLLAMA, "m", &"four".repeat(5000)));
    let two = with(&one, "messages/+", json!({"role": "user", "content": "four"}));
    let wide = with(&two, "options/num_ctx", json!(8192));
    let whole = with(&two, "truncate", json!(false));
    assert_eq!(post(&server, CHAT, &wide).first("/usage/prompt_tokens"), 1);
    assert_eq!(post(&server, OLLAMA, &two).first("/prompt_eval_count"), 1);
    assert_eq!(post(&server, OLLAMA, &wide).first("/prompt_eval_count"), 5001);
    assert_eq!(get(&server, "/api/ps").first("/models/0/context_length"), 8192);
    assert_eq!(post(&ollama().old_ollama(), OLLAMA, &whole).first("/prompt_eval_count"), 1);
    post(&server, OLLAMA, &whole).is(400, "exceeds the available context size (4096 tokens)");
    post(&server, OLLAMA, &with(&one, "shift", json!(false))).is(400, "the prompt is longer");
    assert_eq!(server.take_refusals().len(), 2);
}

#[test]
fn ollama_refuses_what_its_model_cannot_do() {
    let (server, body) =
        (ollama().models(&["m"]).capabilities(&["completion"]), ask(OLLAMA, "m", "Go."));
    post(&server, OLLAMA, &with(&body, "think", json!(false))).is(200, "");
    post(&server, OLLAMA, &with(&body, "think", json!(true))).is(400, "does not support thinking");
    post(&server, OLLAMA, &with(&body, "tools", json!([{}]))).is(400, "does not support tools");
    post(&server, OLLAMA, &with(&body, "model", json!("other"))).is(404, "not found");
    assert_eq!(server.take_refusals().len(), 3);
}

#[test]
fn each_server_tells_its_window_outside_the_script() {
    for (vendor, path, pointer) in [
        (Vendor::LmStudio, "/api/v1/models", "/models/0/loaded_instances/0/config/context_length"),
        (Vendor::LlamaCpp, "/props", "/default_generation_settings/n_ctx"),
        (Vendor::Vllm, "/v1/models", "/data/0/max_model_len"),
    ] {
        let server = Server::playing(vendor, [Reply::done()]).window(9000);
        assert_eq!(get(&server, path).first(pointer), 9000);
        assert_eq!((get(&server, "/api/version").status, server.count()), (404, 0));
    }
    let server = ollama().model_window(32_768).modelfile_window(9000);
    let shown = post(&server, "/api/show", &json!({"model": "m"}));
    assert_eq!(shown.first("/model_info/llama.context_length"), 32_768);
    shown.is(200, " 9000");
    assert_eq!(get(&server, "/api/tags").first("/models/0/name"), "scripted:latest");
}
