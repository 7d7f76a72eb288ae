//! Refusals, probes, limits and the cache, as a test that uses the server meets them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use escrow_testkit::{Reply, Server, Vendor, count_tokens, extends};
use serde_json::json;

use crate::client::*;

fn playing(vendor: Vendor) -> Server {
    Server::playing(vendor, [Reply::done()])
}

#[test]
fn a_refusal_takes_no_step() {
    let server = Server::start([Reply::text("first"), Reply::text("second")]);
    post(&server, CHAT, &json!({})).is(400, "model");
    post(&server, CHAT, &ask(CHAT, "m", "Go.")).is(200, "first");
    assert_eq!((server.count(), server.refusals().len(), server.take_refusals().len()), (1, 1, 1));
}

#[test]
#[should_panic(expected = "the vendor would refuse")]
fn a_refusal_that_was_not_taken_fails_the_test() {
    post(&Server::start([Reply::done()]), CHAT, &json!({}));
}

#[test]
fn other_services_and_lenient_servers_take_anything() {
    let server = Server::start([Reply::done()]);
    post(&server, "/other", &json!({})).is(200, "done");
    post(&server, "/messages?session=1", &json!({"jsonrpc": "2.0"})).is(200, "done");
    post(&server.lenient(), CHAT, &json!({})).is(200, "done");
}

#[test]
fn probes_disturb_neither_scripts_nor_closures() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&calls);
    let counting = Server::answering(move |_, _| {
        counted.fetch_add(1, Ordering::SeqCst);
        Reply::done()
    });
    let parsing = Server::answering(|_, request| Reply::text(request.json().to_string()));
    for server in [counting, parsing, Server::start([Reply::http(500, "text/plain", "")])] {
        for path in ["/props", "/api/v1/models", "/api/version", "/api/ps", "/v1/models"] {
            get(&server, path).is(404, "");
        }
        post(&server, "/api/show", &json!({})).is(404, "");
        assert_eq!(server.count(), 0);
    }
    assert_eq!(calls.load(Ordering::SeqCst), 0);
    let listing = || Reply::http(200, "application/json", r#"{"data":[{"id":"mine"}]}"#);
    get(&Server::start([listing()]), "/v1/models").is(200, "mine");
    get(&Server::answering(move |_, _| listing()), "/v1/models").is(200, "mine");
}

#[test]
fn only_a_named_vendor_wants_a_key() {
    for (vendor, path, key, status) in [
        (Vendor::Anthropic, MESSAGES, "x-api-key: k\r\nanthropic-version: 2023-06-01\r\n", 401),
        (Vendor::Azure, RESPONSES, "api-key: k\r\n", 401),
        (Vendor::Gemini, GEMINI_3, "x-goog-api-key: k\r\n", 403),
        (Vendor::Vertex, GEMINI_3, "authorization: Bearer k\r\n", 401),
    ] {
        let (server, line) = (playing(vendor), format!("POST {path}"));
        let body = ask(path, "m", "Go.").to_string();
        send(&server, &line, key, &body).is(200, "");
        send(&server, &line, "", &body).is(status, "error");
        send(&Server::start([Reply::done()]), &line, "", &body).is(200, "");
        assert_eq!(server.take_refusals().len(), 1);
    }
    let (server, body) =
        (playing(Vendor::Anthropic).needing_workspace(), ask(MESSAGES, "m", "Go."));
    post(&server, MESSAGES, &body).is(400, "anthropic-workspace-id");
    let headers = format!("{KEYS}anthropic-workspace-id: w\r\n");
    send(&server, "POST /v1/messages", &headers, &body.to_string()).is(200, "");
    assert_eq!(server.take_refusals().len(), 1);
}

#[test]
fn a_cap_is_refused_just_above_its_limit() {
    for (server, status, words) in [
        (playing(Vendor::Groq).tokens_a_minute(101), 413, "(TPM): Limit 101, Requested 102"),
        (playing(Vendor::OpenAi).tokens_a_minute(101), 429, "Request too large"),
        (playing(Vendor::OpenRouter).affording(100), 402, "101 tokens, but can only afford 100"),
        (playing(Vendor::Vllm).window(101), 400, "maximum context length is 101"),
    ] {
        let capped = |cap: u64| with(&ask(CHAT, "m", "four"), "max_tokens", json!(cap));
        post(&server, CHAT, &capped(100)).is(200, "");
        post(&server, CHAT, &capped(101)).is(status, words);
        assert_eq!(server.take_refusals().len(), 1);
    }
}

#[test]
fn a_prompt_is_refused_just_above_the_window() {
    for (vendor, path, words) in [
        (Vendor::Anthropic, MESSAGES, "prompt is too long: 11 tokens > 10"),
        (Vendor::OpenAi, RESPONSES, "context_length_exceeded"),
        (Vendor::Gemini, GEMINI_3, "input token count (11)"),
        (Vendor::Xai, RESPONSES, "maximum prompt length is 10"),
        (Vendor::Mistral, CHAT, "too large for model with 10"),
        (Vendor::LlamaCpp, CHAT, "exceed_context_size_error"),
        (Vendor::LmStudio, CHAT, "greater than the context length"),
    ] {
        let server = playing(vendor).window(10);
        post(&server, path, &ask(path, "m", &"four".repeat(10))).is(200, "");
        post(&server, path, &ask(path, "m", &"four".repeat(11))).is(400, words);
        assert_eq!(count_tokens(&server.take_refusals()[0].request), 11);
    }
}

#[test]
fn a_shared_prefix_is_cached() {
    let (server, first) = (playing(Vendor::OpenAi), ask(CHAT, "m", &"four".repeat(10)));
    let second = with(&first, "messages/+", json!({"role": "user", "content": "four"}));
    let changed = with(&second, "messages/0/content", json!("Other."));
    let cached =
        |body| post(&server, CHAT, &body).first("/usage/prompt_tokens_details/cached_tokens");
    assert_eq!([first, second, changed].map(cached), [0, 10, 0]);
    let requests = server.requests();
    assert_eq!(extends(&requests[0], &requests[1]), Ok(()));
    assert!(extends(&requests[1], &requests[0]).unwrap_err().contains("is gone"));
    assert!(extends(&requests[1], &requests[2]).unwrap_err().contains("Other."));
}

#[test]
fn claude_caches_only_up_to_a_mark() {
    let (server, plain) = (playing(Vendor::Anthropic), ask(MESSAGES, "m", "four"));
    let mark = json!([{"type": "text", "text": "four", "cache_control": {"type": "ephemeral"}}]);
    let marked = with(&plain, "messages/0/content", mark.clone());
    let longer = with(&plain, "messages/+", json!({"role": "user", "content": mark}));
    let usage = |body| {
        let usage = post(&server, MESSAGES, body).first("/message/usage");
        ["", "cache_read_", "cache_creation_"].map(|it| usage[format!("{it}input_tokens")].clone())
    };
    assert_eq!(
        [&plain, &marked, &plain, &longer].map(usage),
        [[1, 0, 0], [0, 0, 1], [1, 0, 0], [0, 1, 1]]
    );
    assert_eq!(extends(&server.requests()[1], &server.requests()[3]), Ok(()));
}
