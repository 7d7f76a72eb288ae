//! The other names that models give to tools and arguments.

/// Namespaces in which providers show tools to their models, and which sometimes leak into a call.
const NAMESPACES: [&str; 4] = ["functions", "function", "tools", "default_api"];

/// An argument, and the names that mean it in every tool that has it.
const SYNONYMS: &[(&str, &[&str])] = &[
    ("path", &["file_path", "file", "file_name", "absolute_path", "target_file"]),
    ("content", &["contents", "file_text"]),
    ("old_string", &["old_str", "old_text"]),
    ("new_string", &["new_str", "new_text"]),
    ("from", &["source", "source_path", "old_path"]),
    ("to", &["destination", "destination_path", "new_path"]),
    ("glob", &["include", "include_pattern", "file_pattern", "glob_pattern"]),
    ("packages", &["package"]),
    ("job", &["job_id"]),
];

/// Returns a tool's name without its provider's namespace.
pub(crate) fn bare_tool_name(name: &str) -> &str {
    let name = name.trim();
    match name.split_once(['.', ':']) {
        Some((namespace, bare)) if NAMESPACES.contains(&namespace) => bare,
        _ => name,
    }
}

/// Whether two names differ at most in case and in how their words are joined, as `old_string` and `oldString` do.
pub(crate) fn is_spelling_of(one: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|it| !b"_- ".contains(it)).map(|it| it.to_ascii_lowercase())
    }
    letters(one).eq(letters(other))
}

/// Whether `given` means the argument `name` wherever there is one.
pub(super) fn is_synonym(given: &str, name: &str) -> bool {
    let others = SYNONYMS.iter().filter(|(real, _)| *real == name).flat_map(|(_, others)| *others);
    others.into_iter().any(|other| is_spelling_of(given, other))
}

/// Returns the only item, or `None` if there is none or a choice.
pub(super) fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
