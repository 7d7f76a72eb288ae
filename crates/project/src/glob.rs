//! Globs, as the configuration and the search tools take them.

use globset::{Glob, GlobBuilder, GlobMatcher};

/// A glob as people write them: one without a slash matches a name at any depth.
///
/// Brackets match as a character class and also as themselves, since routers name folders `[id]`.
pub fn glob(pattern: &str) -> Result<GlobMatcher, globset::Error> {
    let pattern = with_literal_brackets(pattern.trim_start_matches("./"));
    let anchored = if pattern.contains('/') { pattern } else { format!("**/{pattern}") };
    Ok(GlobBuilder::new(&anchored).literal_separator(true).build()?.compile_matcher())
}

fn with_literal_brackets(pattern: &str) -> String {
    let (mut both, mut rest) = (String::new(), pattern);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\\' => rest.chars().take(2).map(char::len_utf8).sum(),
            '[' => class_length(rest).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let (piece, after) = rest.split_at(length);
        if first == '[' && class_length(piece).is_some() {
            let literal: String = piece.chars().flat_map(|it| ['\\', it]).collect();
            // The name `[user-id]` is no class, because its range runs backwards.
            match Glob::new(piece) {
                Ok(_) => both.push_str(&format!("{{{literal},{piece}}}")),
                Err(_) => both.push_str(&literal),
            }
        } else {
            both.push_str(piece);
        }
        rest = after;
    }
    both
}

/// The length of the class that `text` starts with. A `]` in first place does not close it.
fn class_length(text: &str) -> Option<usize> {
    let members = text.strip_prefix('[')?;
    let mut members = members.strip_prefix(['!', '^']).unwrap_or(members).chars();
    members.next()?;
    let (_, after) = members.as_str().split_once(']')?;
    Some(text.len() - after.len())
}
