//! What the gate lets through, in every protocol.

use escrow_model::Protocol::{Anthropic, Chat, Gemini, Responses};
use escrow_model::{Decoder, Reason, Retry, Usage, limits};
use serde_json::{Value, json};

use crate::streams::*;

fn reason(protocol: escrow_model::Protocol, body: impl AsRef<[u8]>) -> Reason {
    withheld(decode(protocol, body)).reason
}

#[test]
fn a_finished_response_is_safe_with_the_same_usage_in_every_protocol() {
    for protocol in PROTOCOLS {
        let response = safe(decode(protocol, EDIT.body(protocol)));
        assert_eq!(response.text(), "On it.");
        assert_eq!(calls(&response), json!([{"name": "edit", "arguments": {"path": "é.txt"}}]));
        assert_eq!(
            response.usage(),
            Usage { input_tokens: 30, cache_read_tokens: 20, output_tokens: 9, ..Usage::default() }
        );
    }
}

#[test]
fn a_cut_at_any_byte_is_a_disconnection() {
    for protocol in PROTOCOLS {
        let body = EDIT.body(protocol).into_bytes();
        for end in 0..body.len() {
            assert_eq!(
                reason(protocol, &body[..end]),
                Reason::Disconnected,
                "{protocol:?} at {end}"
            );
        }
    }
}

#[test]
fn every_bad_terminal_value_withholds_complete_calls() {
    let cases = [
        (Chat, "length model_length", Reason::Length),
        (Chat, "content_filter", Reason::ContentFilter),
        (Chat, "error abort repetition insufficient_system_resource", Reason::ProviderError),
        (Chat, "novel end_turn STOP", Reason::UnknownFinish),
        (Responses, "max_output_tokens", Reason::Length),
        (Responses, "content_filter", Reason::ContentFilter),
        (Responses, "novel", Reason::UnknownFinish),
        (Anthropic, "max_tokens model_context_window_exceeded", Reason::Length),
        (Anthropic, "refusal", Reason::ContentFilter),
        (Anthropic, "novel stop_sequence pause_turn compaction", Reason::UnknownFinish),
        (Gemini, "MAX_TOKENS", Reason::Length),
        (Gemini, "SAFETY RECITATION SPII IMAGE_SAFETY", Reason::ContentFilter),
        (Gemini, "MALFORMED_FUNCTION_CALL", Reason::Malformed),
        (
            Gemini,
            "OTHER NO_IMAGE FINISH_REASON_UNSPECIFIED MISSING_THOUGHT_SIGNATURE",
            Reason::UnknownFinish,
        ),
    ];
    for (protocol, values, expected) in cases {
        for value in values.split(' ') {
            let got =
                withheld(decode(protocol, Script { finish: Some(value), ..EDIT }.body(protocol)));
            assert_eq!(
                (got.reason, &got.text[..], &got.call_names[..]),
                (expected, "On it.", &["edit".to_owned()][..]),
                "{value}"
            );
        }
    }
}

#[test]
fn output_that_reaches_the_cap_is_a_cut_whatever_the_server_says() {
    for protocol in PROTOCOLS {
        safe(decode(protocol, Script { output_tokens: 99, ..EDIT }.body(protocol)));
        let got = withheld(decode(protocol, Script { output_tokens: 100, ..EDIT }.body(protocol)));
        assert_eq!(
            (got.reason, got.retry, got.usage.output_tokens),
            (Reason::Length, Retry::Shorter, 100)
        );
    }
}

#[test]
fn reasoning_that_xai_leaves_uncapped_is_billed_but_is_no_cut() {
    let usage = json!({"prompt_tokens": 5, "completion_tokens": 10, "total_tokens": 515, "completion_tokens_details": {"reasoning_tokens": 500}});
    assert_eq!(
        safe(decode(Chat, sse(&[finish("stop"), json!({"usage": usage})]))).usage().output_tokens,
        510
    );

    let usage = json!({"output_tokens": 510, "output_tokens_details": {"reasoning_tokens": 500}});
    let body = sse(&[json!({"type": "response.completed", "response": {"usage": usage}})]);
    let providers = serde_json::from_value(json!({"xai": {"protocol": "responses"}})).unwrap();
    let xai = escrow_model::Endpoint::resolve(
        "xai/grok",
        None,
        &providers,
        &|_| Some(KEY.into()),
        &|_| None,
    )
    .unwrap();
    safe(feed(Decoder::for_endpoint(&xai, Some(100)), [body.as_bytes()]));
    assert_eq!(reason(Responses, body), Reason::Length);
}

#[test]
fn arguments_must_be_one_object_with_no_duplicate_key() {
    let nested =
        |depth: usize| format!("{{\"a\":{}{}}}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    let (deep, abyss) = (nested(limits::JSON_DEPTH + 1), nested(100_000));
    let bad = [
        r#"{"a":"#,
        "[]",
        "3",
        "{}{}",
        r#"{"a":1,}"#,
        r#"{"a":1,"\u0061":2}"#,
        r#"{"a":[{"b":1,"b":1}]}"#,
        r#"{"a":"\ud800"}"#,
        &deep,
        &abyss,
    ];
    for protocol in PROTOCOLS {
        for arguments in bad {
            let script = Script { calls: &[("a", "{}"), ("b", arguments)], ..EDIT };
            assert_eq!(
                reason(protocol, script.body(protocol)),
                Reason::Malformed,
                "{protocol:?} {arguments:.40}"
            );
        }
        let response = safe(decode(
            protocol,
            Script { calls: &[("a", ""), ("b", &nested(limits::JSON_DEPTH))], ..EDIT }
                .body(protocol),
        ));
        assert_eq!(response.calls()[0].arguments, json!({}));
    }
}

#[test]
fn two_calls_may_not_share_an_id_and_missing_ids_are_made_up() {
    for protocol in PROTOCOLS {
        assert_eq!(
            reason(protocol, Script { calls: &[("a", "{}"), ("a", "{}")], ..EDIT }.body(protocol)),
            Reason::Malformed
        );
        let response = safe(decode(
            protocol,
            Script { calls: &[("", "{}"), ("", "{}")], ..EDIT }.body(protocol),
        ));
        assert!(matches!(response.calls(), [one, two] if one.id != two.id && one.id.len() == 9));
    }
}

#[test]
fn trouble_before_or_after_a_good_finish_still_counts() {
    let cases: [(&[u8], Reason); 7] = [
        (b"data: {\"error\":{\"message\":\"boom\"}}\n\n", Reason::ProviderError),
        (b"data: {\"type\":\"error\",\"message\":\"boom\"}\n\n", Reason::ProviderError),
        (b"event: error\ndata: boom\n\n", Reason::ProviderError),
        (b"{\n  \"error\": {\"code\": 503}\n}\n", Reason::ProviderError),
        (b"data: {not json}\n\n", Reason::Malformed),
        (b"data: {\"x\":\"\xff\"}\n\n", Reason::Malformed),
        (b"stray words\n", Reason::Malformed),
    ];
    for protocol in PROTOCOLS {
        let good = EDIT.body(protocol).into_bytes();
        for (trouble, expected) in cases {
            assert_eq!(reason(protocol, [&good, trouble].concat()), expected);
            assert_eq!(reason(protocol, [trouble, &good].concat()), expected);
        }
        assert_eq!(reason(protocol, [&good[..], b"data: {\"half"].concat()), Reason::Disconnected);
    }
}

#[test]
fn a_second_response_in_the_same_body_is_malformed() {
    let text = Script { calls: &[], ..EDIT };
    assert_eq!(reason(Anthropic, text.body(Anthropic).repeat(2)), Reason::Malformed);
    assert_eq!(reason(Responses, text.body(Responses).repeat(2)), Reason::Malformed);
    assert_eq!(reason(Chat, (text.body(Chat) + "data: [DONE]\n\n").repeat(2)), Reason::Malformed);
}

#[test]
fn content_after_the_finish_voids_it() {
    for (protocol, more) in [
        (Chat, delta(json!({"content": "more"}))),
        (
            Responses,
            json!({"type": "response.output_text.delta", "output_index": 0, "delta": "more"}),
        ),
        (
            Anthropic,
            json!({"type": "content_block_start", "index": 9, "content_block": {"type": "text"}}),
        ),
        (Gemini, json!({"candidates": [{"content": {"parts": [{"text": "more"}]}}]})),
    ] {
        assert_eq!(reason(protocol, EDIT.body(protocol) + &sse(&[more])), Reason::Disconnected);
    }
}

#[test]
fn the_end_marker_is_no_finish_and_needs_no_blank_line() {
    assert_eq!(
        reason(Chat, sse(&[delta(json!({"content": "Hi"}))]) + "data: [DONE]\n\n"),
        Reason::UnknownFinish
    );
    safe(decode(Chat, EDIT.body(Chat) + "data: [DONE]"));
    safe(decode(Chat, EDIT.body(Chat) + "data: [DONE]\n"));
}

#[test]
fn how_the_stream_ended_outranks_malformed() {
    let script = Script { calls: &[("a", "{")], finish: Some("length"), ..EDIT };
    assert_eq!(reason(Chat, "data: junk\n\n".to_owned() + &script.body(Chat)), Reason::Length);
}

#[test]
fn a_gateways_native_finish_value_counts() {
    let body = |native: &str| {
        EDIT.body(Chat).replace(
            "\"finish_reason\"",
            &format!("\"native_finish_reason\":\"{native}\",\"finish_reason\""),
        )
    };
    for native in ["stop", "tool_calls", "completed", "end_turn", "tool_use", "STOP"] {
        safe(decode(Chat, body(native)));
    }
    assert_eq!(reason(Chat, body("max_output_tokens")), Reason::Length);
    assert_eq!(reason(Chat, body("SAFETY")), Reason::ContentFilter);
    assert_eq!(reason(Chat, body("novel")), Reason::UnknownFinish);
}

#[test]
fn chat_fragments_are_joined_by_index_then_id_then_order() {
    let join = |fragments: Value| {
        let mut events: Vec<_> = fragments
            .as_array()
            .unwrap()
            .iter()
            .map(|each| delta(json!({"tool_calls": [each]})))
            .collect();
        events.push(finish("tool_calls"));
        calls(&safe(decode(Chat, sse(&events))))
    };
    let part = |index: Option<u8>, id: &str, name: &str, arguments: &str| json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}});
    let expected =
        json!([{"name": "one", "arguments": {"a": 1}}, {"name": "two", "arguments": {}}]);
    let (open, close) = ("{\"a\":", "1}");
    assert_eq!(
        join(json!([
            part(Some(1), "x", "one", open),
            part(Some(2), "y", "two", "{}"),
            part(Some(1), "", "", close)
        ])),
        expected
    );
    assert_eq!(
        join(json!([
            part(Some(0), "x", "one", open),
            part(Some(0), "x", "one", close),
            part(Some(0), "y", "two", "")
        ])),
        expected
    );
    assert_eq!(
        join(json!([
            part(None, "x", "one", open),
            part(None, "y", "two", "{"),
            part(None, "", "", "}"),
            part(None, "x", "", close)
        ])),
        expected
    );
    assert_eq!(
        join(
            json!([{"id": "x", "function": {"name": "one", "arguments": {"a": 1}}}, part(None, "y", "two", "")])
        ),
        expected
    );

    let legacy = sse(&[
        delta(json!({"function_call": {"name": "two", "arguments": "{}"}})),
        finish("function_call"),
    ]);
    assert_eq!(calls(&safe(decode(Chat, legacy)))[0], expected[1]);
    assert_eq!(reason(Chat, sse(&[finish("tool_calls")])), Reason::Malformed);
}

#[test]
fn content_of_the_wrong_type_is_never_skipped() {
    for bad in [
        json!({"content": 5}),
        json!({"tool_calls": {}}),
        json!({"tool_calls": [{"id": "a", "function": {"arguments": "{}"}}]}),
    ] {
        assert_eq!(reason(Chat, sse(&[delta(bad), finish("stop")])), Reason::Malformed);
    }
}

#[test]
fn responses_may_tell_content_only_at_the_end_but_may_not_contradict_itself() {
    let call = |id: &str, arguments: &str| json!({"type": "function_call", "call_id": id, "name": "edit", "arguments": arguments});
    let message =
        |text: &str| json!({"type": "message", "content": [{"type": "output_text", "text": text}]});
    let end = |output: Value| {
        sse(&[
            json!({"type": "response.completed", "response": {"status": "completed", "output": output}}),
        ])
    };
    let response = safe(decode(Responses, end(json!([message("Hi"), call("a", "{}")]))));
    assert_eq!((response.text(), response.calls().len()), ("Hi", 1));

    let body = EDIT.body(Responses);
    let streamed = &body[..body.rfind("data:").unwrap()];
    let agreeing = json!([message("On it."), call("a", r#"{ "path": "é.txt" }"#)]);
    assert_eq!(safe(decode(Responses, streamed.to_owned() + &end(agreeing))).calls().len(), 1);
    for output in [message("Not on it."), call("a", "{}"), call("b", "{}")] {
        assert_eq!(
            reason(Responses, streamed.to_owned() + &end(json!([output]))),
            Reason::Malformed
        );
    }
    assert_eq!(
        reason(Responses, end(json!([{"type": "message", "status": "incomplete"}]))),
        Reason::Length
    );
    let begun = sse(&[
        json!({"type": "response.output_item.added", "output_index": 0, "item": call("a", "")}),
    ]);
    assert_eq!(reason(Responses, begun + &end(json!([]))), Reason::Malformed);
}

#[test]
fn an_anthropic_block_must_be_closed() {
    let body = EDIT
        .body(Anthropic)
        .replace(&sse(&[json!({"type": "content_block_stop", "index": 1})]), "");
    assert_eq!(reason(Anthropic, body), Reason::Malformed);
}

#[test]
fn vertex_arguments_are_assembled_from_paths() {
    let body = |values: Value| {
        let parts = json!([{"functionCall": {"name": "edit", "willContinue": true}}, {"functionCall": {"partialArgs": values}}]);
        sse(&[json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]})])
    };
    let open =
        json!({"jsonPath": "$.edits[0]['old text']", "stringValue": "a", "willContinue": true});
    let values = json!([open, {"jsonPath": "$.edits[0]['old text']", "stringValue": "b"}, {"jsonPath": "$.n", "numberValue": 2}]);
    assert_eq!(
        safe(decode(Gemini, body(values))).calls()[0].arguments,
        json!({"edits": [{"old text": "ab"}], "n": 2})
    );
    assert_eq!(reason(Gemini, body(json!([open]))), Reason::Malformed);
    assert_eq!(
        reason(Gemini, body(json!([{"jsonPath": "$.a[99999999]", "boolValue": true}]))),
        Reason::Malformed
    );
}

#[test]
fn reading_stops_at_each_stated_limit() {
    let megabyte = "x".repeat(1 << 20);
    let many = (0..=limits::ITEMS)
        .map(|index| json!({"index": index, "function": {"name": "edit"}}))
        .collect::<Value>();
    for (piece, times, limit) in [
        (megabyte.clone(), 65, "64 MiB"),
        (format!(":{megabyte}\n"), 257, "256 MiB"),
        (sse(&[delta(json!({"content": megabyte}))]), 33, "32 MiB"),
        (
            sse(&[delta(json!({"tool_calls": [{"function": {"arguments": megabyte}}]}))]),
            17,
            "16 MiB",
        ),
        (sse(&[delta(json!({"tool_calls": many}))]), 1, "2048"),
    ] {
        let mut decoder = Decoder::new(Chat, None);
        assert!(
            (0..times).any(|_| decoder.push(piece.as_bytes(), &mut |_| {}).is_break()),
            "{limit}"
        );
        let got = withheld(decoder.finish());
        assert!(got.message.contains(limit) && got.retry == Retry::No, "{}", got.message);
    }
}

#[test]
fn a_chat_answer_sent_as_one_message_is_read_once() {
    let whole = json!({"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]});
    assert_eq!(
        safe(decode(Chat, sse(&[delta(json!({"content": "Hi"})), whole.clone()]))).text(),
        "Hi"
    );
    assert_eq!(safe(decode(Chat, sse(&[whole]))).text(), "Hi");
}

#[test]
fn ollamas_lines_are_safe_only_when_whole_and_finished() {
    let protocol = escrow_model::Protocol::Ollama;
    let good = EDIT.body(protocol).into_bytes();
    let response =
        safe(crate::streams::feed(escrow_model::Decoder::new(protocol, Some(100)), good.chunks(1)));
    assert_eq!(calls(&response), json!([{"name": "edit", "arguments": {"path": "é.txt"}}]));
    for end in 0..good.len() {
        assert_eq!(reason(protocol, &good[..end]), Reason::Disconnected, "{end}");
    }
    for (script, expected) in [
        (Script { finish: Some("length"), ..EDIT }, Reason::Length),
        (Script { finish: Some("unload"), ..EDIT }, Reason::UnknownFinish),
        (Script { output_tokens: 100, ..EDIT }, Reason::Length),
        (Script { calls: &[("a", r#"{"x":1,"x":2}"#)], ..EDIT }, Reason::Malformed),
        (Script { calls: &[("a", "[]")], ..EDIT }, Reason::Malformed),
        (Script { calls: &[("a", "{}"), ("a", "{}")], ..EDIT }, Reason::Malformed),
    ] {
        assert_eq!(reason(protocol, script.body(protocol)), expected);
    }
    for (trailing, expected) in [
        ("{\"error\":\"boom\"}\n", Reason::ProviderError),
        ("{\"message\":{\"content\":\"more\"}}\n", Reason::Disconnected),
        ("{not json}\n", Reason::Malformed),
    ] {
        assert_eq!(reason(protocol, [&good, trailing.as_bytes()].concat()), expected);
    }
}
