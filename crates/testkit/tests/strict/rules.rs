//! Each rule refuses a bad request and passes its good twin.

use escrow_testkit::{Reply, Server, Vendor, base64, png_of};
use serde_json::{Value, json};

use crate::client::*;

/// Each row of `table` is `path | good | bad | words of the refusal`, and `=` keeps the value.
#[track_caller]
fn twins(vendor: Vendor, path: &str, base: &Value, table: &str) {
    let server = Server::playing(vendor, [Reply::done()]);
    for row in table.trim().lines() {
        let [at, good, bad, words] = row.trim().split(" | ").collect::<Vec<_>>()[..] else {
            unreachable!("{row} has four columns")
        };
        let body = |value| match value {
            "=" => base.clone(),
            _ => with(base, at, serde_json::from_str(value).unwrap()),
        };
        let (good, bad) = (post(&server, path, &body(good)), post(&server, path, &body(bad)));
        let refusals = server.take_refusals();
        assert_eq!(good.status, 200, "{row}: {}", good.text);
        assert!(refusals.len() == 1 && bad.text.contains(words), "{row}: {}", bad.text);
    }
}

fn claude(model: &str) -> Value {
    json!({
        "model": model, "max_tokens": 2000, "system": [{"type": "text", "text": "Be brief."}],
        "tools": [{"name": "f", "input_schema": {"type": "object"}}],
        "messages": [
            {"role": "user", "content": "Go."},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}]},
        ],
    })
}

fn chat(model: &str) -> Value {
    let call = json!({"id": "abcdefghi", "type": "function", "function": {"name": "f", "arguments": "{}"}});
    json!({
        "model": model, "stream": true,
        "tools": [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}],
        "messages": [
            {"role": "user", "content": "Go."},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "abcdefghi", "content": "ok"},
        ],
    })
}

fn responses() -> Value {
    json!({
        "model": "gpt-5.6", "stream": true, "store": false,
        "tools": [{"type": "namespace", "name": "n", "description": "", "tools": [{"type": "function", "name": "f"}]}],
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "Go."}]},
            {"type": "function_call", "call_id": "a", "name": "f", "namespace": "n", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "a", "output": "ok"},
        ],
    })
}

#[test]
fn anthropic() {
    let table = r#"
        stop_sequences | ["x"] | "x" | stop_sequences: Input should be
        store | = | false | store: Extra inputs are not permitted
        max_tokens | = | null | max_tokens: Field required
        max_tokens | 64000 | 64001 | 64001 > 64000
        tools/0/name | "a-b" | "a.b" | should match pattern
        tools/+ | = | {"name":"f","input_schema":{"type":"object"}} | must be unique
        tools/0/input_schema/anyOf | = | [] | at the top level
        system/0/text | = | "" | must be non-empty
        messages/0/content | = | [] | non-empty content
        messages/0/content | = | " " | non-whitespace
        messages/0/role | = | "system" | not supported on this model
        messages/1/content/0/id | = | "a:1" | should match pattern
        messages/1/content/+ | = | {"type":"tool_use","id":"a","name":"f","input":{}} | ids must be unique
        messages/2 | = | null | without `tool_result`
        messages/2/content/0 | = | {"type":"text","text":"x"} | without `tool_result`
        messages/2/content/+ | {"type":"text","text":"x"} | {"type":"tool_result","tool_use_id":"a"} | unexpected `tool_use_id`
        messages/2/content/0/is_error | false | true | cannot be empty
        thinking | {"type":"disabled"} | {"type":"adaptive"} | adaptive thinking is not supported
        thinking | = | {"type":"enabled","budget_tokens":1024} | must start with a thinking block
        output_config | = | {"effort":"low"} | effort parameter"#;
    let base = claude("claude-sonnet-4-5-20250929");
    twins(Vendor::Anthropic, MESSAGES, &base, table);

    let marked = json!({"type": "text", "text": "x", "cache_control": {"type": "ephemeral"}});
    let table = r#"
        cache_control | = | {"type":"ephemeral"} | maximum of 4 blocks
        system/1/cache_control/ttl | "5m" | "1h" | must not come after"#;
    twins(Vendor::Anthropic, MESSAGES, &with(&base, "system", json!(vec![marked; 4])), table);

    let vertex =
        with(&with(&base, "model", Value::Null), "anthropic_version", json!("vertex-2023-10-16"));
    let table = r#"
        model | = | "claude-sonnet-4-5" | model: Extra inputs
        anthropic_version | = | null | Field required
        anthropic_version | = | "2023-06-01" | Invalid API version"#;
    twins(
        Vendor::Vertex,
        "/v1/publishers/anthropic/models/claude-sonnet-4-5:streamRawPredict",
        &vertex,
        table,
    );
}

#[test]
fn claude_generations() {
    let play = |model, thinking, table| {
        let body = with(&ask(MESSAGES, model, "Go."), "thinking", thinking);
        twins(Vendor::Anthropic, MESSAGES, &body, table);
    };
    play(
        "claude-haiku-4-5",
        json!({"type": "enabled", "budget_tokens": 1024}),
        r#"
        thinking/budget_tokens | 1999 | 2000 | must be greater than
        thinking/budget_tokens | = | 1023 | 1024
        temperature | 1 | 0.5 | may only be set to 1
        tool_choice | {"type":"auto"} | {"type":"any"} | forces tool use
        model | "claude-opus-4-6" | "claude-opus-4-7" | thinking.type.enabled"#,
    );
    play(
        "claude-opus-5",
        json!({"type": "disabled"}),
        r#"
        model | "claude-haiku-5-5" | "claude-opus-5-5" | thinking.type.disabled
        model | "claude-sonnet-5" | "claude-sonnet-5-5" | between_tools
        model | = | "claude-fable-5" | thinking.type.disabled"#,
    );
    play(
        "claude-sonnet-5-5",
        json!({"type": "between_tools"}),
        r#"
        model | = | "claude-sonnet-5-6" | thinking.type.between_tools
        output_config/effort | "high" | "max" | when thinking is disabled
        thinking/display | = | "summarized" | Extra inputs"#,
    );
    play(
        "claude-opus-5-5",
        json!({"type": "adaptive"}),
        r#"
        thinking/block_binding | = | {} | block_binding: Extra inputs
        thinking/display | "summarized" | "updates" | display: Input should be
        tool_choice | = | {"type":"any"} | not supported for this model
        messages/+ | {"role":"system","content":"x"} | {"role":"assistant","content":"x"} | prefill"#,
    );
}

#[test]
fn claude_images() {
    let image = |mime: &str, bytes: &[u8]| json!({"type": "image", "source": {"type": "base64", "media_type": mime, "data": base64(bytes)}});
    let png = |width, count| json!(vec![image("image/png", &png_of(width, 2)); count]);
    let heavy = |padding| json!([image("image/png", &escrow_testkit::png(padding))]);
    let rows = [
        (png(8000, 1), png(8001, 1), "8000 pixels"),
        (png(2001, 20), png(2001, 21), "2000 pixels"),
        (png(1, 100), png(1, 101), "too many images"),
        (heavy(3_900_000), heavy(4_000_000), "exceeds 5 MB"),
        (png(1, 1), json!([image("image/gif", &png_of(1, 1))]), "appears to be a image/png"),
        (png(1, 1), json!([image("image/png", b"words")]), "Could not process image"),
    ];
    let table = rows.map(|(good, bad, words)| {
        format!("messages/2/content/0/content | {good} | {bad} | {words}")
    });
    twins(Vendor::Bedrock, MESSAGES, &claude("claude-haiku-4-5"), &table.join("\n"));
}

#[test]
fn chat_completions() {
    twins(
        Vendor::Compatible,
        CHAT,
        &with(&chat("m"), "novelty", json!(1)),
        r#"
        messages | = | [] | empty array
        messages/2 | = | null | did not have response messages
        messages/2/tool_call_id | = | "b" | must be a response
        messages/+ | {"role":"assistant","content":"x"} | {"role":"assistant"} | content or tool_calls
        messages/1/tool_calls/0/function/arguments | = | {} | messages[1].tool_calls[0].function.arguments
        messages/0/content | = | [{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}}] | valid image"#,
    );
    twins(
        Vendor::OpenAi,
        CHAT,
        &chat("gpt-5.4"),
        r#"
        novelty | = | 1 | Unknown parameter
        max_tokens | = | 100 | max_completion_tokens
        max_completion_tokens | 128000 | 128001 | too large
        reasoning_effort | "none" | "low" | Function tools with reasoning_effort
        model | "gpt-5.2" | "gpt-5.6-sol" | Function tools with reasoning_effort
        tools/0/function/name | "a-b" | "a.b" | pattern
        tools/0/function/strict | false | true | additionalProperties
        tools/0/function/parameters/oneOf | = | [] | at the top level
        tools/0/function/parameters/properties/a | {"type":"array","items":{}} | {"type":"array"} | missing items
        messages/2/content | = | [{"type":"image_url","image_url":{"url":"https://example.invalid"}}] | only allowed"#,
    );
    twins(
        Vendor::Mistral,
        CHAT,
        &chat("mistral-large"),
        r#"
        max_completion_tokens | = | 9 | extra_forbidden
        stream_options | = | {"include_usage":true} | extra_forbidden
        messages/1/reasoning_content | = | "x" | extra_forbidden
        messages/1/content | [{"type":"thinking","thinking":[]}] | [{"type":"thinking","thinking":"x"}] | Input should be
        messages/+ | = | {"role":"user","content":"x"} | Unexpected role 'user' after role 'tool'
        messages/+ | = | {"role":"assistant","content":"x"} | Expected last role
        messages/+ | = | {"role":"assistant","content":""} | either content or tool_calls
        messages | = | [{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f","arguments":""}}]},{"role":"tool","tool_call_id":"a","content":""}] | length of 9"#,
    );
    twins(
        Vendor::Groq,
        CHAT,
        &chat("m"),
        r#"
        prompt_cache_key | = | "x" | is unsupported
        messages/1/reasoning_content | = | "x" | is unsupported"#,
    );
    twins(
        Vendor::DeepSeek,
        CHAT,
        &chat("deepseek-v4-pro"),
        r#"
        messages/1/reasoning_content | "" | = | must be passed back
        thinking/type | "disabled" | "enabled" | must be passed back"#,
    );
}

#[test]
fn openai_responses() {
    twins(
        Vendor::OpenAi,
        RESPONSES,
        &responses(),
        r#"
        max_tokens | = | 99 | Unknown parameter
        max_output_tokens | 16 | 15 | below minimum
        reasoning/effort | "none" | "minimal" | Unsupported value
        input/0/role | "system" | "assistant" | 'output_text' and 'refusal'
        input/1 | = | null | No tool call found
        input/2 | = | null | No tool output found
        input/1/id | "fc_1" | "call_1" | begins with 'fc'
        input/1/namespace | = | null | Missing namespace
        input/+ | = | {"type":"reasoning","id":"rs_1","summary":[]} | not persisted
        input/+ | = | {"type":"reasoning","summary":[]} | required following item"#,
    );
    twins(
        Vendor::ChatGptPlan,
        RESPONSES,
        &responses(),
        r#"
        max_output_tokens | = | 99 | subscription_sharing_unsupported_capability
        store | = | null | "param":"store"
        stream | = | false | "param":"stream"
        input/0/role | "developer" | "system" | "param":"input"
        tools/+ | {"type":"web_search"} | {"type":"function","name":"g"} | "param":"tools"
        tools/+ | = | {"type":"image_generation"} | "param":"tools""#,
    );
}

#[test]
fn gemini() {
    let call = json!({"functionCall": {"name": "f", "args": {}}, "thoughtSignature": "skip_thought_signature_validator"});
    let base = json!({
        "tools": [{"functionDeclarations": [{"name": "f"}]}],
        "contents": [
            {"role": "user", "parts": [{"text": "Go."}]},
            {"role": "model", "parts": [call]},
            {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {}}}]},
        ],
    });
    twins(
        Vendor::Gemini,
        GEMINI_3,
        &base,
        r#"
        stream | = | true | Unknown name
        generation_config | {"top_k":1} | {"top_q":1} | Unknown name
        contents/0/parts | = | [] | must not be empty
        contents/0/parts/0 | = | {"inlineData":{"mimeType":"image/png","data":"AAAA"}} | input image
        contents/0 | = | null | after a user turn
        contents/1 | = | null | after a function call turn
        contents/1/role | = | "assistant" | Invalid value
        contents/1/parts/+ | = | {"functionCall":{"name":"f"}} | number of function response parts
        contents/1/parts/0/thoughtSignature | = | null | missing a thought_signature
        contents/2/parts/0/functionResponse/response | = | "ok" | Invalid value
        tools/0/functionDeclarations/0/name | "a.b" | "1a" | Invalid function name
        tools/0/functionDeclarations/+ | {"name":"g"} | {"name":"f"} | Duplicate
        tools/0/functionDeclarations/0/parameters | {"type":"object"} | {"additionalProperties":false} | Unknown name
        generationConfig/thinkingConfig | {"thinkingLevel":"low"} | {"thinkingBudget":0} | thinking mode"#,
    );
    twins(
        Vendor::Gemini,
        GEMINI_2,
        &with(&base, "contents/1/parts/0/thoughtSignature", Value::Null),
        r#"
        contents/2/parts/0/functionResponse/parts | = | [{"fileData":{}}] | Multimodal function responses
        generationConfig/thinkingConfig | {"thinkingBudget":0} | {"thinkingLevel":"low"} | not supported"#,
    );
}

#[test]
fn ollama() {
    twins(
        Vendor::Ollama,
        OLLAMA,
        &ask(OLLAMA, "m", "Go."),
        r#"
        model | = | null | model is required
        think | "high" | "xhigh" | cannot unmarshal
        messages/0/content | = | [] | cannot unmarshal
        messages/0/images | [] | ["data:image/png;base64,AAAA"] | illegal base64
        messages/0/tool_calls | [{"function":{"arguments":{}}}] | [{"function":{"arguments":"{}"}}] | cannot unmarshal"#,
    );
}
