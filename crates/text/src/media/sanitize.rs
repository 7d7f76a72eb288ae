//! Bounded, inert forms of names, types and messages. Each is unchanged by a second pass.

use crate::bounded::truncate;
use crate::display::{is_hidden, is_joiner};

/// The most bytes in a name, a path or a type.
pub const MAX_FIELD: usize = 128;
/// The most bytes in a warning or a placeholder.
pub const MAX_MESSAGE: usize = 512;
/// The type of bytes that are nothing we know.
pub const UNKNOWN_MIME: &str = "application/octet-stream";

pub(super) fn is_unprintable(character: char) -> bool {
    character.is_control() || is_hidden(character) || is_joiner(character)
}

/// A name to store or show: control and bidirectional characters, separators, `..` and angle
/// brackets become `_`.
pub fn sanitize_name(name: &str) -> String {
    let name = name.trim().replace(|it| is_unprintable(it) || "/\\<>".contains(it), "_");
    match truncate(&name.replace("..", "_"), MAX_FIELD).trim() {
        "" => "generated media".into(),
        name => name.into(),
    }
}

/// `mime` in lower case if it is a plain RFC 6838 `type/subtype`, else [`UNKNOWN_MIME`].
pub fn sanitize_mime(mime: &str) -> String {
    let is_name = |name: &str| {
        name.starts_with(|it: char| it.is_ascii_alphanumeric())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || "!#$&^_.+-".contains(it))
    };
    let mime = mime.trim();
    let plain =
        mime.split_once('/').is_some_and(|(kind, subtype)| is_name(kind) && is_name(subtype));
    if plain && mime.len() <= MAX_FIELD { mime.to_ascii_lowercase() } else { UNKNOWN_MIME.into() }
}

/// A finished warning, on one line and within its bound.
pub fn sanitize_message(message: &str) -> String {
    truncate(&message.replace(is_unprintable, "_"), MAX_MESSAGE).into()
}

/// What stands for an item in later requests. `position` counts from 1.
pub fn placeholder(position: usize, count: usize, name: &str, mime: &str) -> String {
    let name = sanitize_name(name).replace('[', "(").replace(']', ")");
    format!("[generated media {position}/{count} omitted: {name} ({})]", sanitize_mime(mime))
}
