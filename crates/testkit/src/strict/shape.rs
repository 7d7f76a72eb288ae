//! Checks JSON against a table of fields.
//!
//! In a table, `@name` begins a shape and the words after it are its fields. A field is `name` or
//! `name:type`, with `!` after the name if it is required. The field `*` allows all others.
//! A type is a choice, split by `|`, of `str`, `int`, `num`, `bool`, `obj`, `null`, a literal word,
//! a list `[type]`, a map `{type}`, a shape `@name`, or `@name/tag`. The last means the shape
//! `@name=VALUE` that the object's field `tag` selects, or else `@name=*`.

use std::collections::HashMap;

use serde_json::Value;

use super::{Fault, Verdict, text};

/// How a value fails its table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flaw {
    Unknown,
    Missing,
    Invalid,
}

struct Field {
    name: &'static str,
    required: bool,
    kind: &'static str,
}

pub(super) struct Table(HashMap<&'static str, Vec<Field>>);

/// What a server lets pass although the table does not.
#[derive(Clone, Copy, Default)]
pub(super) struct Slack {
    pub(super) unknown_fields: bool,
    /// A null counts as an absent field.
    pub(super) nulls: bool,
}

impl Table {
    /// Reads `sources` in order. A later shape replaces an earlier one of the same name.
    pub(super) fn new(sources: &[&'static str]) -> Self {
        let mut shapes: Vec<(&str, Vec<Field>)> = Vec::new();
        for word in sources.iter().flat_map(|source| source.split_whitespace()) {
            if word.starts_with('@') {
                shapes.push((word, Vec::new()));
                continue;
            }
            let (name, kind) = word.split_once(':').unwrap_or((word, ""));
            let field =
                Field { name: name.trim_end_matches('!'), required: name.ends_with('!'), kind };
            shapes.last_mut().unwrap().1.push(field);
        }
        Self(shapes.into_iter().collect())
    }

    /// Checks `body` against the shape `@request`.
    pub(super) fn check(&self, body: &Value, slack: Slack) -> Verdict {
        self.value(body, "@request", slack)
    }

    fn value(&self, value: &Value, kinds: &str, slack: Slack) -> Verdict {
        if kinds.is_empty() {
            return Ok(());
        }
        for kind in kinds.split('|') {
            let inner = || &kind[1..kind.len() - 1];
            let fits = match (kind, value) {
                ("str", _) => value.is_string(),
                ("int", _) => value.is_i64() || value.is_u64(),
                ("num", _) => value.is_number(),
                ("bool", _) => value.is_boolean(),
                ("obj", _) => value.is_object(),
                ("null", _) => value.is_null(),
                (_, Value::Array(items)) if kind.starts_with('[') => {
                    return items.iter().enumerate().try_for_each(|(index, item)| {
                        self.value(item, inner(), slack).map_err(|it| it.inside(index))
                    });
                }
                (_, Value::Object(items)) if kind.starts_with('{') => {
                    return items.iter().try_for_each(|(key, item)| {
                        self.value(item, inner(), slack).map_err(|it| it.inside(key))
                    });
                }
                (_, Value::Object(_)) if kind.starts_with('@') => {
                    return self.object(value, kind, slack);
                }
                _ => value == kind,
            };
            if fits {
                return Ok(());
            }
        }
        Err(Fault::flawed(Flaw::Invalid, kinds))
    }

    fn object(&self, value: &Value, kind: &str, slack: Slack) -> Verdict {
        let (name, tag) = kind.split_once('/').unwrap_or((kind, ""));
        let find = |choice: &str| self.0.get(format!("{name}={choice}").as_str());
        let fields = match tag {
            "" => &self.0[name],
            _ => match find(text(&value[tag])).or_else(|| find("*")) {
                Some(fields) => fields,
                None => return Err(Fault::flawed(Flaw::Invalid, "a known kind").inside(tag)),
            },
        };
        let absent = |item: &Value| slack.nulls && item.is_null();
        for (key, item) in value.as_object().unwrap().iter().filter(|(key, _)| *key != tag) {
            match fields.iter().find(|field| field.name == key || field.name == "*") {
                Some(_) if absent(item) => {}
                Some(field) => self.value(item, field.kind, slack).map_err(|it| it.inside(key))?,
                None if slack.unknown_fields => {}
                None => return Err(Fault::flawed(Flaw::Unknown, "").inside(key)),
            }
        }
        match fields.iter().find(|it| it.required && value.get(it.name).is_none_or(absent)) {
            Some(field) => Err(Fault::flawed(Flaw::Missing, "").inside(field.name)),
            None => Ok(()),
        }
    }
}
