//! What a JSON schema says about one place in the arguments, through its references and branches.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use crate::turn::flat_schema::{BRANCHING, referred};

/// Every part of a schema that may describe one value.
pub(super) struct Shape<'a> {
    root: &'a Value,
    parts: Vec<&'a Value>,
    /// Some part puts no limit on the type, or could not be followed.
    takes_anything: bool,
}

impl<'a> Shape<'a> {
    pub(super) fn of(root: &'a Value) -> Self {
        Self::gather(root, vec![root])
    }

    fn gather(root: &'a Value, mut left: Vec<&'a Value>) -> Self {
        let mut shape = Self { root, parts: Vec::new(), takes_anything: left.is_empty() };
        let mut seen = HashSet::new();
        while let Some(part) = left.pop() {
            if !seen.insert(std::ptr::from_ref(part)) {
                continue;
            }
            let before = left.len();
            left.extend(referred(root, part));
            left.extend(BRANCHING.iter().filter_map(|key| part[key].as_array()).flatten());
            shape.takes_anything |= left.len() == before && types_in(part).next().is_none();
            shape.parts.push(part);
        }
        shape
    }

    /// Whether the schema names this type, such as `integer`.
    pub(super) fn has_type(&self, name: &str) -> bool {
        self.parts.iter().copied().flat_map(types_in).any(|it| it == name)
    }

    /// Whether `value` is of a type that may stand here. Any number counts as an integer.
    pub(super) fn takes(&self, value: &Value) -> bool {
        self.takes_anything
            || self.has_type(type_of(value))
            || value.is_number() && self.has_type("integer")
    }

    pub(super) fn property(&self, name: &str) -> Self {
        let found = self.parts.iter().filter_map(|part| part["properties"].get(name));
        Self::gather(self.root, found.collect())
    }

    pub(super) fn item(&self) -> Self {
        // The first items of a tuple have types of their own.
        let lists = self.parts.iter().filter(|part| part.get("prefixItems").is_none());
        Self::gather(self.root, lists.filter_map(|part| part.get("items")).collect())
    }

    /// The names of its properties, each once.
    pub(super) fn names(&self) -> Vec<&'a str> {
        let all = self.parts.iter().filter_map(|part| part["properties"].as_object()).flatten();
        let mut seen = BTreeSet::new();
        all.map(|(name, _)| name.as_str()).filter(|name| seen.insert(*name)).collect()
    }

    /// Whether it invites keys of the caller's choice, as a map of variables does.
    pub(super) fn is_map(&self) -> bool {
        self.parts.iter().any(|part| {
            part.get("patternProperties").is_some()
                || part.get("additionalProperties").is_some_and(|more| *more != false)
        })
    }

    /// The words in its lists under `keyword`, such as `required`.
    pub(super) fn words(&self, keyword: &str) -> impl Iterator<Item = &'a str> {
        let lists = self.parts.iter().filter_map(move |part| part[keyword].as_array());
        lists.flatten().filter_map(Value::as_str)
    }
}

fn types_in(part: &Value) -> impl Iterator<Item = &str> {
    let listed = part["type"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let values = part["enum"].as_array().into_iter().flatten().chain(part.get("const"));
    listed.chain(part["type"].as_str()).chain(values.map(type_of))
}

pub(super) fn type_of(value: &Value) -> &str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
