//! Builds response bodies, and decodes them.

use escrow_model::{
    Decoder, Endpoint, Protocol, Providers, Request, SafeResponse, Verdict, Withheld,
};
use serde_json::{Value, json};

/// The protocols whose streams are server-sent events.
pub(crate) const PROTOCOLS: [Protocol; 4] =
    [Protocol::Chat, Protocol::Responses, Protocol::Anthropic, Protocol::Gemini];
pub(crate) const KEY: &str = "made-up-key-0123456789";

pub(crate) fn endpoint(name: &str) -> Endpoint {
    Endpoint::resolve(name, None, &Providers::new(), &|_| Some(KEY.into()), &|_| None).unwrap()
}

pub(crate) fn body(endpoint: &Endpoint, request: &Request) -> Value {
    serde_json::from_slice(&endpoint.request_body(request)).unwrap()
}

pub(crate) fn sse(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

pub(crate) fn feed<'a>(
    mut decoder: Decoder,
    chunks: impl IntoIterator<Item = &'a [u8]>,
) -> Verdict {
    let _ = chunks.into_iter().try_for_each(|chunk| decoder.push(chunk, &mut |_| {}));
    decoder.finish()
}

/// Decodes a body whose request had a cap of 100 tokens.
pub(crate) fn decode(protocol: Protocol, body: impl AsRef<[u8]>) -> Verdict {
    feed(Decoder::new(protocol, Some(100)), [body.as_ref()])
}

#[track_caller]
pub(crate) fn safe(verdict: Verdict) -> SafeResponse {
    match verdict {
        Verdict::Safe(response) => response,
        Verdict::Unsafe(withheld) => panic!("withheld: {withheld:?}"),
    }
}

#[track_caller]
pub(crate) fn withheld(verdict: Verdict) -> Withheld {
    match verdict {
        Verdict::Safe(response) => panic!("safe: {response:?}"),
        Verdict::Unsafe(withheld) => withheld,
    }
}

pub(crate) fn calls(response: &SafeResponse) -> Value {
    response
        .calls()
        .iter()
        .map(|call| json!({"name": call.name, "arguments": call.arguments}))
        .collect()
}

pub(crate) fn delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

pub(crate) fn finish(value: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": value}]})
}

/// A response in any protocol, with calls given as `(id, arguments)` to a tool named `edit`.
pub(crate) struct Script<'a> {
    pub(crate) text: &'a str,
    pub(crate) calls: &'a [(&'a str, &'a str)],
    pub(crate) output_tokens: u64,
    /// The terminal value, if not the normal one.
    pub(crate) finish: Option<&'a str>,
}

pub(crate) const EDIT: Script = Script {
    text: "On it.",
    calls: &[("a", r#"{"path":"é.txt"}"#)],
    output_tokens: 9,
    finish: None,
};

impl Script<'_> {
    /// The body. Its last event is the one that completes the finish.
    pub(crate) fn body(&self, protocol: Protocol) -> String {
        match protocol {
            Protocol::Chat => sse(&self.chat()),
            Protocol::Responses => sse(&self.responses()),
            Protocol::Anthropic => sse(&self.anthropic()),
            Protocol::Gemini => self.gemini(),
            Protocol::Ollama => self.ollama(),
        }
    }

    fn ollama(&self) -> String {
        let mut lines = vec![json!({"message": {"content": self.text}, "done": false}).to_string()];
        for (id, arguments) in self.calls {
            let call =
                format!(r#"{{"id":"{id}","function":{{"name":"edit","arguments":{arguments}}}}}"#);
            lines.push(format!(r#"{{"message":{{"tool_calls":[{call}]}},"done":false}}"#));
        }
        let reason = self.finish.unwrap_or("stop");
        lines.push(json!({"done": true, "done_reason": reason, "prompt_eval_count": 30, "eval_count": self.output_tokens}).to_string());
        lines.join("\n") + "\n"
    }

    fn chat(&self) -> Vec<Value> {
        let mut events = vec![delta(json!({"role": "assistant", "content": self.text}))];
        for (index, (id, arguments)) in self.calls.iter().enumerate() {
            events.push(delta(
                json!({"tool_calls": [{"index": index, "id": id, "function": {"name": "edit"}}]}),
            ));
            events.push(delta(
                json!({"tool_calls": [{"index": index, "function": {"arguments": arguments}}]}),
            ));
        }
        let mut last = finish(self.finish.unwrap_or("stop"));
        last["usage"] = json!({"prompt_tokens": 30, "prompt_tokens_details": {"cached_tokens": 20}, "completion_tokens": self.output_tokens});
        events.push(last);
        events
    }

    fn responses(&self) -> Vec<Value> {
        let mut events = vec![
            json!({"type": "response.created"}),
            json!({"type": "response.output_text.delta", "output_index": 0, "delta": self.text}),
        ];
        for (index, (id, arguments)) in (1..).zip(self.calls) {
            let item = json!({"type": "function_call", "call_id": id, "name": "edit", "arguments": arguments});
            events.push(
                json!({"type": "response.output_item.added", "output_index": index, "item": item}),
            );
            events.push(json!({"type": "response.function_call_arguments.delta", "output_index": index, "delta": arguments}));
            events.push(
                json!({"type": "response.output_item.done", "output_index": index, "item": item}),
            );
        }
        let usage = json!({"input_tokens": 30, "input_tokens_details": {"cached_tokens": 20}, "output_tokens": self.output_tokens});
        let status = if self.finish.is_some() { "incomplete" } else { "completed" };
        let details = self.finish.map(|reason| json!({"reason": reason}));
        let response = json!({"status": status, "incomplete_details": details, "usage": usage});
        events.push(json!({"type": format!("response.{status}"), "response": response}));
        events
    }

    fn anthropic(&self) -> Vec<Value> {
        let usage = json!({"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 1});
        let mut events = vec![json!({"type": "message_start", "message": {"usage": usage}})];
        let text =
            (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": self.text}));
        let calls = self.calls.iter().map(|(id, arguments)| {
            (
                json!({"type": "tool_use", "id": id, "name": "edit", "input": {}}),
                json!({"type": "input_json_delta", "partial_json": arguments}),
            )
        });
        for (index, (block, delta)) in std::iter::once(text).chain(calls).enumerate() {
            events.push(
                json!({"type": "content_block_start", "index": index, "content_block": block}),
            );
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        let delta = json!({"stop_reason": self.finish.unwrap_or("end_turn")});
        events.push(json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": self.output_tokens}}));
        events.push(json!({"type": "message_stop"}));
        events
    }

    fn gemini(&self) -> String {
        let part = |part: String| {
            format!("data: {{\"candidates\":[{{\"content\":{{\"parts\":[{part}]}}}}]}}\n\n")
        };
        let mut body = part(json!({"text": self.text}).to_string());
        for (id, arguments) in self.calls {
            let arguments = if arguments.is_empty() { "null" } else { arguments };
            body += &part(format!(
                r#"{{"functionCall":{{"id":"{id}","name":"edit","args":{arguments}}}}}"#
            ));
        }
        let usage = json!({"promptTokenCount": 30, "cachedContentTokenCount": 20, "candidatesTokenCount": self.output_tokens});
        body + &sse(&[
            json!({"candidates": [{"finishReason": self.finish.unwrap_or("STOP")}], "usageMetadata": usage}),
        ])
    }
}
