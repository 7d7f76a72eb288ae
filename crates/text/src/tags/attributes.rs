//! The attributes of an opening tag.

use std::collections::HashMap;

use crate::bounded::ellipsize;

/// Names in lower case, with their decoded values. Errors are reasons to give the model.
pub(super) struct Attributes(HashMap<String, String>);

impl Attributes {
    /// Values take double quotes, single quotes or none.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let mut attributes = HashMap::new();
        let mut rest = text.trim();
        while !rest.is_empty() {
            let unreadable = || format!("write {:?} as name=\"value\"", ellipsize(rest, 60));
            let (name, value, after) = split_first(rest).ok_or_else(unreadable)?;
            if attributes.insert(name.to_ascii_lowercase(), decode_entities(value)).is_some() {
                return Err(format!("it has two `{name}` attributes"));
            }
            rest = after.trim_start();
        }
        Ok(Self(attributes))
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// Fails on an attribute that is not among `known`, since the tag may then mean something else.
    pub(super) fn refuse_all_but(&self, known: &[&[&str]]) -> Result<(), String> {
        let is_known = |name: &str| known.iter().any(|names| names.contains(&name));
        let Some(name) = self.0.keys().filter(|name| !is_known(name)).min() else { return Ok(()) };
        let right: Vec<&str> = known.iter().filter_map(|names| names.first().copied()).collect();
        Err(format!("it has no attribute `{}`; it takes {}", ellipsize(name, 40), right.join(", ")))
    }

    /// Whether a switch is on. It is off if it is not there.
    pub(super) fn is_on(&self, name: &str) -> Result<bool, String> {
        match self.get(name).map(str::to_ascii_lowercase).as_deref() {
            Some("true") => Ok(true),
            Some("false") | None => Ok(false),
            Some(_) => Err(format!("`{name}` must be true or false")),
        }
    }

    /// The attribute `names[0]`, under any of `names`.
    pub(super) fn require(&self, names: &[&str]) -> Result<&str, String> {
        let mut values = names.iter().filter_map(|name| self.get(name));
        let value = values.next().ok_or_else(|| format!("it needs {}=\"…\"", names[0]))?;
        if values.any(|other| other != value) {
            return Err(format!("it gives two different values for `{}`", names[0]));
        }
        Ok(value)
    }

    pub(super) fn path(&self, names: &[&str]) -> Result<String, String> {
        let path = self.require(names)?;
        if path.contains(char::is_control) {
            return Err(format!("`{}` holds a line break or control character", names[0]));
        }
        Ok(path.replace('\\', "/"))
    }
}

fn split_first(text: &str) -> Option<(&str, &str, &str)> {
    let is_name = |it: char| it.is_ascii_alphanumeric() || matches!(it, '-' | '_');
    let (name, rest) = text.split_at(text.find(|it| !is_name(it)).unwrap_or(text.len()));
    let Some(rest) = rest.trim_start().strip_prefix('=').map(str::trim_start) else {
        // Any other bare word may be the second half of an unquoted path.
        return (name == "dev").then_some((name, "true", rest));
    };
    let (value, after) = match rest.chars().next()? {
        quote @ ('"' | '\'') => rest[1..].split_once(quote)?,
        _ => Some(rest.split_once(char::is_whitespace).unwrap_or((rest, "")))
            .filter(|(value, _)| !value.contains(['"', '\'', '“', '”', '`']))?,
    };
    (!name.is_empty()).then_some((name, value, after))
}

fn decode_entities(value: &str) -> String {
    [("&quot;", "\""), ("&apos;", "'"), ("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")]
        .iter()
        .fold(value.to_owned(), |value, (entity, character)| value.replace(entity, character))
}
