//! The rules for tool names and schemas that several vendors share.
//!
//! Sources: `FunctionDefinition` in openai 3.76.1;
//! https://platform.openai.com/docs/guides/structured-outputs.

use serde_json::Value;

use super::{Verdict, list};

/// Tells whether `name` has from 1 to `longest` letters, digits, `_` and `-`.
pub(super) fn is_plain(name: &str, longest: usize) -> bool {
    (1..=longest).contains(&name.len())
        && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it))
}

pub(super) fn repeated<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let mut seen = std::collections::HashSet::new();
    names.find(|name| !seen.insert(*name))
}

pub(super) fn branches_at_top(schema: &Value) -> bool {
    ["oneOf", "allOf", "anyOf"].iter().any(|keyword| schema.get(keyword).is_some())
}

/// Applies OpenAI's rules to a function's name and schema.
pub(super) fn openai_function(function: &Value, longest: usize) -> Verdict {
    let (name, schema) = (super::text(&function["name"]), &function["parameters"]);
    need!(
        is_plain(name, longest),
        "Invalid tool name '{name}': expected at most {longest} characters that match the pattern \
         '^[a-zA-Z0-9_-]+$'."
    );
    let listed = schema.get("enum").or(schema.get("not")).is_some();
    need!(
        !branches_at_top(schema) && !listed && schema.get("type").is_none_or(|it| it == "object"),
        "Invalid schema for function '{name}': schema must have type 'object' and not have \
         'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level."
    );
    openai_schema(name, schema, function["strict"] == true)
}

fn openai_schema(name: &str, schema: &Value, strict: bool) -> Verdict {
    need!(
        schema["type"] != "array" || schema.get("items").or(schema.get("prefixItems")).is_some(),
        "Invalid schema for function '{name}': array schema missing items."
    );
    need!(
        !strict || schema["type"] != "object" || schema["additionalProperties"] == false,
        "Invalid schema for function '{name}': 'additionalProperties' is required to be supplied \
         and to be false."
    );
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        need!(
            !strict || list(&schema["required"]).iter().any(|it| it == key),
            "Invalid schema for function '{name}': 'required' is required to be supplied and to \
             be an array including every key in properties. Missing '{key}'."
        );
        openai_schema(name, property, strict)?;
    }
    let mut inner = list(&schema["anyOf"]).iter().chain(schema.get("items"));
    inner.try_for_each(|it| openai_schema(name, it, strict))
}
