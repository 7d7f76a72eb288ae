//! Makes the top of a server's schema a plain object. Providers refuse a whole request if one tool's is not.
//!
//! The result admits more than the original, against which calls are still checked.

use serde_json::{Map, Value, json};

/// The keywords that hold a list of schemas.
pub(super) const BRANCHING: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// The other keywords that some provider refuses at the top.
const REFUSED: [&str; 5] = ["$schema", "$ref", "enum", "const", "not"];
/// References can form loops, or fan out without end.
const MAX_DEPTH: usize = 16;
const MAX_PARTS: usize = 2000;

/// Returns `schema` as an object with properties, and with no branch or reference at its top.
pub(super) fn flatten(schema: &Value) -> Value {
    let mut top = schema.as_object().cloned().unwrap_or_default();
    top.retain(|key, _| !BRANCHING.iter().chain(&REFUSED).any(|refused| refused == key));
    let mut parts_left = MAX_PARTS;
    let Fields { properties, required } = Fields::of(schema, schema, MAX_DEPTH, &mut parts_left);
    top.insert("type".into(), "object".into());
    top.insert("properties".into(), properties.into());
    if !required.is_empty() {
        top.insert("required".into(), required.into());
    }
    let mut flat = Value::from(top);
    keep_referred_branches(schema, &mut flat);
    flat
}

/// Returns the part of `root` that the `$ref` of `part` names. No other document is ever read.
pub(super) fn referred<'a>(root: &'a Value, part: &Value) -> Option<&'a Value> {
    root.pointer(part["$ref"].as_str()?.strip_prefix('#')?)
}

#[derive(Default)]
struct Fields {
    properties: Map<String, Value>,
    required: Vec<Value>,
}

impl Fields {
    fn of(root: &Value, part: &Value, depth_left: usize, parts_left: &mut usize) -> Self {
        if depth_left == 0 || *parts_left == 0 {
            return Self::default();
        }
        *parts_left -= 1;
        let mut fields = Self {
            properties: part["properties"].as_object().cloned().unwrap_or_default(),
            required: part["required"].as_array().cloned().unwrap_or_default(),
        };
        let mut read = |branch| Self::of(root, branch, depth_left - 1, parts_left);
        let branches = |keyword: &str| part[keyword].as_array().into_iter().flatten();
        for branch in referred(root, part).into_iter().chain(branches("allOf")) {
            fields.add(read(branch));
        }
        for keyword in ["anyOf", "oneOf"] {
            // Arguments are always an object, so no call takes a branch of another type.
            let possible =
                branches(keyword).filter(|it| it["type"].as_str().is_none_or(|it| it == "object"));
            let mut either = Self::either(possible.map(&mut read).collect());
            // One alternative must not narrow what is said for all of them.
            either.properties.retain(|name, _| {
                fields
                    .properties
                    .get(name)
                    .is_none_or(|known| *known == true || *known == json!({}))
            });
            fields.add(either);
        }
        fields
    }

    /// Adds fields that hold as well.
    fn add(&mut self, other: Self) {
        for (name, more) in other.properties {
            match (self.properties.get_mut(&name), more) {
                (Some(Value::Object(known)), Value::Object(more)) => {
                    for (keyword, value) in more {
                        known.entry(keyword).or_insert(value);
                    }
                }
                (Some(Value::Object(_)), _) => {}
                (_, more) => drop(self.properties.insert(name, more)),
            }
        }
        for name in other.required {
            if !self.required.contains(&name) {
                self.required.push(name);
            }
        }
    }

    /// Has every property of any alternative, and requires only what each of them requires.
    fn either(alternatives: Vec<Self>) -> Self {
        let mut required = alternatives.first().map(|it| it.required.clone()).unwrap_or_default();
        required.retain(|name| alternatives.iter().all(|it| it.required.contains(name)));
        let mut properties = Map::new();
        for (name, form) in alternatives.into_iter().flat_map(|it| it.properties) {
            // With `false`, one alternative bans the property of another.
            if form != false
                && let Value::Array(forms) = properties.entry(name).or_insert(json!([]))
                && !forms.contains(&form)
            {
                forms.push(form);
            }
        }
        for forms in properties.values_mut() {
            *forms =
                if forms.get(1).is_some() { json!({"anyOf": forms}) } else { forms[0].clone() };
        }
        Self { properties, required }
    }
}

/// Some generators write a repeated type as a reference into an earlier branch. Those branches move to `$defs`.
fn keep_referred_branches(original: &Value, flat: &mut Value) {
    let text = original.to_string();
    let mut moved = BRANCHING.to_vec();
    moved.retain(|it| original[it].is_array() && text.contains(&format!("\"$ref\":\"#/{it}/")));
    for keyword in &moved {
        if !flat["$defs"].is_object() {
            flat["$defs"] = json!({});
        }
        flat["$defs"][format!("top_{keyword}")] = json!({*keyword: original[keyword]});
    }
    redirect(flat, &moved);
}

fn redirect(value: &mut Value, moved: &[&str]) {
    if let Some(Value::String(target)) = value.get_mut("$ref")
        && let Some(path) = target.strip_prefix("#/")
        && let Some((keyword, _)) = path.split_once('/').filter(|(it, _)| moved.contains(it))
    {
        *target = format!("#/$defs/top_{keyword}/{path}");
    }
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|it| redirect(it, moved)),
        Value::Array(items) => items.iter_mut().for_each(|it| redirect(it, moved)),
        _ => {}
    }
}
