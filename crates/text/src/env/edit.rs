//! Reading and setting single variables, for an env editor.

use super::parse::{entries, unquote};
use crate::document::decode;

/// Each variable that the file sets, in order, with its value as a dotenv library reads it.
pub fn variables(bytes: &[u8]) -> Vec<(String, String)> {
    let Some(document) = decode(bytes) else { return Vec::new() };
    let text = document.lf_text();
    let set = entries(&text).filter(|entry| !entry.commented);
    set.filter_map(|entry| {
        let written = &text[entry.value];
        let value = match unquote(written) {
            inside if written.starts_with('"') => inside.replace("\\n", "\n").replace("\\r", "\r"),
            inside => inside.to_owned(),
        };
        Some((entry.variable?.to_owned(), value))
    })
    .collect()
}

/// The file with `name` set to `value`, or without it. Every other line stays as it is.
pub fn set_variable(bytes: &[u8], name: &str, value: Option<&str>) -> Result<Vec<u8>, String> {
    let document = decode(bytes).ok_or("it is not a text file")?;
    let (text, value) = (document.text(), value.map(quoted).transpose()?);
    let (mut edited, mut found) = (String::new(), false);
    for entry in entries(text) {
        if entry.commented || entry.variable != Some(name) {
            edited.push_str(&text[entry.range]);
        } else if let Some(value) = &value {
            edited.extend([&text[entry.range.start..entry.value.start], value]);
            edited.push_str(&text[entry.value.end..entry.range.end]);
            found = true;
        }
    }
    if let Some(value) = value.filter(|_| !found) {
        let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let gap = if edited.is_empty() || edited.ends_with(['\n', '\r']) { "" } else { ending };
        edited.extend([gap, name, "=", &value, ending]);
    }
    document.encode(&edited).map_err(|error| error.to_string())
}

/// Dotenv libraries agree on no escape for a quote, so the value goes between quotes that it does not hold.
fn quoted(value: &str) -> Result<String, &'static str> {
    let value = value.replace("\r\n", "\n");
    if value.chars().all(|it| it.is_ascii_alphanumeric() || "_-.:/@+=,".contains(it)) {
        return Ok(value);
    }
    let fits = |quote: &char| !value.contains(*quote) && (*quote != '"' || !value.contains('\\'));
    let quote = ['\'', '"', '`'].into_iter().find(fits);
    let quote = quote.filter(|_| !value.ends_with('\\') && !value.contains('\0'));
    quote
        .map(|quote| format!("{quote}{value}{quote}"))
        .ok_or("an env file has no way to write that value")
}
