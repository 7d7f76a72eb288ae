//! What providers are shown of a server's schema, and how calls are read by it.

use super::*;

fn with_schema(schema: Value) -> World {
    let world = with_demo(&[], "");
    quirks(&world, json!({"schema": schema, "mirror": true}));
    world
}

fn echo(arguments: Value) -> Reply {
    Reply::call("mcp__demo__echo", arguments)
}

fn offered(run: &Run) -> Value {
    let body = run.requests[0].json();
    let mut tools = body["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]);
    tools.find(|tool| tool["name"] == "mcp__demo__echo").unwrap()["parameters"].clone()
}

#[test]
fn the_top_of_a_schema_is_a_plain_object_and_calls_are_checked_against_the_original() {
    let text = json!({"type": "string"});
    let defs = json!({
        "link": {"properties": {"kind": {"const": "link"}, "url": text}, "required": ["kind", "url"]},
        "named": {"properties": {"name": text}, "required": ["name"]},
    });
    let inline = json!({"properties": {"kind": {"const": "inline"}, "body": text}, "required": ["kind", "body"]});
    let world = with_schema(json!({
        "$defs": defs,
        "allOf": [{"$ref": "#/$defs/named"}],
        "oneOf": [inline, {"$ref": "#/$defs/link"}],
        "not": {"required": ["url", "body"]},
    }));
    let calls =
        [json!({"name": "a", "kind": "link", "url": "b"}), json!({"name": "a", "kind": "link"})];
    let run = turn(&world, calls.map(echo), ALLOW);
    let kind = json!({"anyOf": [{"const": "inline"}, {"const": "link"}]});
    let properties = json!({"name": text, "kind": kind, "body": text, "url": text});
    assert_eq!(
        offered(&run),
        json!({"type": "object", "$defs": defs, "properties": properties, "required": ["name", "kind"]})
    );
    has(run.output(0), "link");
    has(run.error(1), "do not fit");
}

#[test]
fn references_at_the_top_in_loops_and_into_branches_are_followed() {
    let text = json!({"type": "string"});
    let flat = |schema| offered(&turn(&with_schema(schema), [], ALLOW));
    let defs = json!({"a": {"properties": {"a": text}, "required": ["a"]}});
    assert_eq!(
        flat(json!({"$ref": "#/definitions/a", "definitions": defs, "enum": [{"a": "b"}]})),
        json!({"type": "object", "definitions": defs, "properties": {"a": text}, "required": ["a"]})
    );
    assert_eq!(
        flat(json!({"anyOf": vec![json!({"$ref": "#"}); 20], "properties": {"a": text}})),
        json!({"type": "object", "properties": {"a": text}})
    );
    let again = json!({"$ref": "#/anyOf/0/properties/a"});
    let schema =
        flat(json!({"anyOf": [{"properties": {"a": text}}, {"properties": {"b": again}}]}));
    let target = schema["properties"]["b"]["$ref"].as_str().unwrap();
    assert_eq!((schema.get("anyOf"), schema.pointer(&target[1..])), (None, Some(&text)));
}

#[test]
fn types_and_case_are_put_right_and_nothing_is_dropped() {
    let world = with_schema(json!({
        "$defs": {"row": {"type": "object", "properties": {"isNew": {"type": "boolean"}}}},
        "properties": {
            "count": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
            "id": {"type": ["string", "integer"]},
            "rows": {"type": "array", "items": {"$ref": "#/$defs/row"}},
            "env": {"properties": {"path": {}}, "additionalProperties": {"type": "string"}},
        },
    }));
    let sent = json!({"Count": "2.0", "id": "7", "rows": r#"[{"is_new": "true"}]"#, "env": {"PATH": "1"}, "more": null});
    let meant = json!({"count": 2, "id": "7", "rows": [{"isNew": true}], "env": {"PATH": "1"}, "more": null});
    let code = format!("call_tool('mcp__demo__ECHO', {sent})");
    let calls = [
        Reply::call("functions.MCP__Demo__Echo", sent),
        Reply::call("run_script", json!({"code": code})),
        echo(json!({"count": 1.0, "COUNT": 2})),
        echo(json!({"count": "123456789012345678901234567890"})),
    ];
    let run = turn(&world, calls, ALLOW);
    let received = |index| run.output(index).parse::<Value>().unwrap();
    assert_eq!([&received(0), &received(1), &run.events("tool_call")[0]["arguments"]], [&meant; 3]);
    assert_eq!(received(2), json!({"count": 1, "COUNT": 2}));
    has(run.error(3), "do not fit");

    configure(&world, "[consent]\n\"mcp:demo/echo\" = \"never\"");
    has(turn(&world, [Reply::call("mcp__demo__Echo", json!({}))], ALLOW).error(0), "never");
}
