//! Reasoning is signed when it is sent, and checked by any server when it comes back.

use escrow_testkit::{Reply, Server, Vendor};
use serde_json::{Value, json};

use crate::client::*;

fn thinker() -> Server {
    Server::start([Reply::read("a").thinking("Hm.")])
}

/// Appends Claude's answer to `body` and the result of its call.
fn step(body: &Value, answer: &Answer) -> Value {
    let words: String = answer.all("/delta/thinking").iter().filter_map(Value::as_str).collect();
    let thinking = json!({"type": "thinking", "thinking": words, "signature": answer.first("/delta/signature")});
    let call = answer.all("/content_block").pop().unwrap();
    let result = json!({"type": "tool_result", "tool_use_id": call["id"], "content": "ok"});
    let body = with(body, "messages/+", json!({"role": "assistant", "content": [thinking, call]}));
    with(&body, "messages/+", json!({"role": "user", "content": [result]}))
}

fn tool(name: &str) -> Value {
    json!({"name": name, "input_schema": {"type": "object"}})
}

fn three_steps(model: &str) -> Value {
    let body = with(&ask(MESSAGES, model, "Go."), "tools", json!([tool("a"), tool("b")]));
    (0..3).fold(body, |body, _| step(&body, &post(&thinker(), MESSAGES, &body)))
}

#[test]
fn a_new_claude_binds_its_thinking_to_what_came_before() {
    let (server, body) = (thinker(), three_steps("claude-opus-5-5"));
    let marked = json!([{"type": "text", "text": "Go. ", "cache_control": {"type": "ephemeral"}}]);
    let bound = "bound to a different conversation";
    for (path, value, status, words) in [
        ("max_tokens", json!(9), 200, ""),
        ("model", json!("claude-sonnet-5-5"), 200, ""),
        ("tools", json!([tool("b"), tool("a")]), 200, ""),
        ("messages/0/content", marked, 200, ""),
        ("messages/1/content/0", Value::Null, 200, ""),
        ("messages/5/content/0", Value::Null, 200, ""),
        ("messages/6/content/0/content", json!("other"), 200, ""),
        ("messages/3/content/0", Value::Null, 400, "messages.5.content.0"),
        ("messages/2/content/0/content", json!("other"), 400, "messages.3.content.0"),
        ("system", json!("New."), 400, bound),
        ("tools/+", tool("c"), 400, bound),
        ("messages/1/content/0/thinking", json!("Forged."), 400, "Invalid `signature`"),
        ("messages/1/content/0/signature", json!("AAAA"), 400, "Invalid `signature`"),
    ] {
        post(&server, MESSAGES, &with(&body, path, value)).is(status, words);
        server.take_refusals();
    }
    let older = with(&three_steps("claude-opus-5"), "system", json!("New."));
    post(&server, MESSAGES, &older).is(200, "");
}

#[test]
fn drop_block_drops_stale_blocks_and_keeps_later_ones() {
    let thinking =
        json!({"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}});
    let body =
        with(&with(&three_steps("claude-opus-5-5"), "system", json!("New.")), "thinking", thinking);
    let (server, beta) = (thinker(), "anthropic-beta: thinking-binding-controls-2026-08-01\r\n");
    let answer = send(&server, "POST /v1/messages", beta, &body.to_string());
    assert_eq!(server.dropped_thinking(), 3);
    send(&server, "POST /v1/messages", beta, &step(&body, &answer).to_string())
        .is(200, "thinking_dropped");
    assert_eq!(server.dropped_thinking(), 6);
}

#[test]
fn claude_shows_its_thinking_as_its_generation_does() {
    for (model, thinking, signed, shown) in [
        ("claude-opus-5-5", Value::Null, true, false),
        ("claude-opus-5-5", json!({"type": "adaptive", "display": "summarized"}), true, true),
        ("claude-sonnet-4-6", json!({"type": "adaptive"}), true, true),
        ("claude-sonnet-4-6", Value::Null, false, false),
    ] {
        let answer =
            post(&thinker(), MESSAGES, &with(&ask(MESSAGES, model, "Go."), "thinking", thinking));
        assert_eq!(
            (answer.text.contains("signature_delta"), answer.text.contains("Hm.")),
            (signed, shown)
        );
    }
}

#[test]
fn manual_thinking_opens_a_turn_even_if_the_script_has_none() {
    let server = Server::start([Reply::read("a")]);
    let thinking = json!({"type": "enabled", "budget_tokens": 1024});
    let body = with(&ask(MESSAGES, "claude-haiku-4-5", "Go."), "thinking", thinking);
    post(&server, MESSAGES, &step(&body, &post(&server, MESSAGES, &body))).is(200, "tool_use");
}

#[test]
fn a_reasoning_item_and_a_namespace_come_back() {
    let server = Server::playing(Vendor::ChatGptPlan, [Reply::read("a").thinking("Hm.")]);
    let tools = json!([{"type": "namespace", "name": "n", "description": "", "tools": [{"type": "function", "name": "read_file"}]}]);
    let body = with(&ask(RESPONSES, "gpt-5.6", "Go."), "tools", tools);
    let items = post(&server, RESPONSES, &body).first("/response/output");
    assert_eq!(items[1]["namespace"], "n");
    let output =
        json!({"type": "function_call_output", "call_id": items[1]["call_id"], "output": ""});
    let body = with(&body, "input", json!([body["input"][0], items[0], items[1], output]));
    post(&server, RESPONSES, &body).is(200, "");
    post(&server, RESPONSES, &with(&body, "input/1/id", json!("rs_9")))
        .is(400, "invalid_encrypted_content");
    assert_eq!(server.take_refusals().len(), 1);
}

#[test]
fn gemini_3_signs_its_first_call() {
    let server = Server::start([Reply::read("a").and_call("f", json!({}))]);
    let body = ask(GEMINI_3, "", "Go.");
    let parts = post(&server, GEMINI_3, &body).all("/candidates/0/content/parts/0");
    assert!(parts[0]["thoughtSignature"].is_string() && parts[1]["thoughtSignature"].is_null());
    let results =
        ["read_file", "f"].map(|it| json!({"functionResponse": {"name": it, "response": {}}}));
    let body = with(&body, "contents/+", json!({"role": "model", "parts": parts}));
    let body = with(&body, "contents/+", json!({"role": "user", "parts": results}));
    post(&server, GEMINI_3, &body).is(200, "");
    let forged = with(&body, "contents/1/parts/0/thoughtSignature", json!("AAAA"));
    post(&server, GEMINI_3, &forged).is(400, "Corrupted thought signature");
    assert_eq!(server.take_refusals().len(), 1);
}

#[test]
fn mistral_takes_back_its_own_chunks_and_ids() {
    let (server, body) = (thinker(), ask(CHAT, "magistral-medium", "Go."));
    let answer = post(&server, CHAT, &body);
    let [content, calls] =
        ["content", "tool_calls"].map(|it| answer.first(&format!("/choices/0/delta/{it}")));
    assert_eq!(content[0]["thinking"][0]["text"], "Hm.");
    let body = with(
        &body,
        "messages/+",
        json!({"role": "assistant", "content": content, "tool_calls": calls}),
    );
    let body = with(
        &body,
        "messages/+",
        json!({"role": "tool", "tool_call_id": calls[0]["id"], "content": ""}),
    );
    post(&server, CHAT, &body).is(200, "");
    post(&server, CHAT, &with(&body, "messages/1/content/0/signature", json!("AAAA")))
        .is(400, "signature");
    assert_eq!(server.take_refusals().len(), 1);
}
