//! The arguments of Escrow's own tools, whose schemas name everything that they take.

use serde_json::{Map, Value};

use super::convert::{make_whole, unquote};
use super::names::{is_spelling_of, is_synonym, only};
use super::shape::{Shape, type_of};

/// How many names a message lists, and how much of each.
const LISTED: usize = 8;
const NAME_BYTES: usize = 40;

/// What models send to one tool besides what its schema names. See [`Tool`](crate::Tool).
#[derive(Clone, Copy)]
pub(crate) struct Habits {
    pub(crate) aliases: &'static [(&'static str, &'static str)],
    pub(crate) takes_synonyms: bool,
    pub(crate) remarks: &'static [&'static str],
}

/// Arguments in the schema's own names and types.
pub(crate) struct Fitted {
    pub(crate) arguments: Value,
    /// Tells the model of whatever was left out. It is empty if nothing was.
    pub(crate) note: String,
}

/// Fits `arguments` to `schema`, or says why they have no one meaning.
pub(crate) fn fit(schema: &Value, habits: Habits, arguments: Value) -> Result<Fitted, String> {
    let mut fitting = Fitting { habits, left_out: Vec::new() };
    let arguments = fitting.value(&Shape::of(schema), "", arguments)?;
    let note = match listed(&fitting.left_out) {
        names if names.is_empty() => names,
        names => format!("\n[Not used, as this tool has no such argument: {names}.]"),
    };
    Ok(Fitted { arguments, note })
}

struct Fitting {
    habits: Habits,
    left_out: Vec<String>,
}

impl Fitting {
    /// `place` is the way to the value, such as `todos[0].status`.
    fn value(&mut self, shape: &Shape<'_>, place: &str, mut value: Value) -> Result<Value, String> {
        unquote(shape, &mut value);
        make_whole(shape, &mut value);
        if !shape.takes(&value) {
            let what = if place.is_empty() { "the arguments".into() } else { format!("`{place}`") };
            return Err(format!("{what} cannot be this {}", type_of(&value)));
        }
        match value {
            Value::Object(fields) if shape.has_type("object") && !shape.is_map() => {
                self.object(shape, place, fields)
            }
            Value::Array(items) => {
                let (shape, items) = (shape.item(), items.into_iter().enumerate());
                items
                    .map(|(at, item)| self.value(&shape, &format!("{place}[{at}]"), item))
                    .collect()
            }
            Value::String(text) => {
                let choice = only(shape.words("enum").filter(|it| is_spelling_of(it, &text)));
                Ok(choice.map_or(text.into(), Value::from))
            }
            other => Ok(other),
        }
    }

    fn object(
        &mut self,
        shape: &Shape<'_>,
        place: &str,
        given: Map<String, Value>,
    ) -> Result<Value, String> {
        let inside =
            |name: &str| format!("{place}{}{name}", if place.is_empty() { "" } else { "." });
        let names = shape.names();
        let (mut fitted, mut unknown) = (Map::new(), Vec::new());
        for (key, value) in given {
            let (name, value) = match self.name_for(&names, &key) {
                Some(_) if value.is_null() => continue,
                Some(name) => (name, script_of(name, &value).unwrap_or(value)),
                None if value.is_null() || self.is_remark(&key, &value) => {
                    if self.left_out.len() <= LISTED && !self.left_out.contains(&key) {
                        self.left_out.push(key);
                    }
                    continue;
                }
                None => match in_seconds(&names, &key, &value) {
                    Some(converted) => converted,
                    None => {
                        unknown.push(inside(&key));
                        continue;
                    }
                },
            };
            let value = self.value(&shape.property(name), &inside(name), value)?;
            if fitted.get(name).is_some_and(|earlier| *earlier != value) {
                let name = inside(name);
                return Err(format!("`{name}` is given under two names, with different values"));
            }
            fitted.insert(name.into(), value);
        }
        if !unknown.is_empty() {
            let right = if names.is_empty() { "none".into() } else { names.join(", ") };
            return Err(format!("it has no {}; it takes {right}", listed(&unknown)));
        }
        match shape.words("required").find(|name| !fitted.contains_key(*name)) {
            Some(name) => Err(format!("`{}` is missing", inside(name))),
            None => Ok(fitted.into()),
        }
    }

    /// A name in the schema outranks every other meaning of `key`.
    fn name_for<'a>(&self, names: &[&'a str], key: &str) -> Option<&'a str> {
        let names = || names.iter().copied();
        let is_alias = |name: &str| {
            let mut aliases = self.habits.aliases.iter();
            aliases.any(|(alias, real)| *real == name && is_spelling_of(alias, key))
                || self.habits.takes_synonyms && is_synonym(key, name)
        };
        (names().find(|name| *name == key))
            .or_else(|| only(names().filter(|name| is_spelling_of(name, key))))
            .or_else(|| only(names().filter(|name| is_alias(name))))
    }

    fn is_remark(&self, key: &str, value: &Value) -> bool {
        (value.is_string() || value.is_number())
            && self.habits.remarks.iter().any(|remark| is_spelling_of(remark, key))
    }
}

/// Takes `timeout_ms` for `timeout_seconds`. A bare `timeout` is in seconds for some agents and in milliseconds for others.
fn in_seconds<'a>(names: &[&'a str], key: &str, value: &Value) -> Option<(&'a str, Value)> {
    let stem = key.strip_suffix("_ms").or_else(|| key.strip_suffix("Ms"))?;
    let name = names.iter().find(|name| name.strip_suffix("_seconds") == Some(stem))?;
    let milliseconds = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
    milliseconds.is_finite().then(|| (*name, (milliseconds / 1000.0).into()))
}

/// Takes the script out of `["bash", "-lc", SCRIPT]`. Any other list may be one command's words or several commands.
fn script_of(name: &str, value: &Value) -> Option<Value> {
    let [shell, flag, script] = value.as_array().filter(|_| name == "command")?.as_slice() else {
        return None;
    };
    let is_bash = matches!(shell.as_str()?, "bash" | "/bin/bash" | "/usr/bin/bash");
    (is_bash && matches!(flag.as_str()?, "-c" | "-lc")).then(|| script.clone())
}

fn listed(names: &[String]) -> String {
    let shown = names.iter().take(LISTED).map(|name| escrow_text::ellipsize(name, NAME_BYTES));
    let more = (names.len() > LISTED).then(|| "…".to_owned());
    shown.map(|name| format!("`{name}`")).chain(more).collect::<Vec<_>>().join(", ")
}
