//! Names that differ only in ways that a reader cannot see, and that a model seldom types back.

use unicode_normalization::UnicodeNormalization;

/// Returns a form that two names share when they look the same.
///
/// Accents are composed, spaces, quotes and dashes become the plain ones, and invisible marks go.
pub fn appearance(name: &str) -> String {
    let plain = |character: char| match character {
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{fe0e}' | '\u{fe0f}' | '\u{feff}' => {
            None
        }
        '\u{2018}' | '\u{2019}' | '\u{2bc}' => Some('\''),
        '\u{201c}' | '\u{201d}' => Some('"'),
        '\u{2010}'..='\u{2014}' | '\u{2212}' => Some('-'),
        _ if character.is_whitespace() && !character.is_control() => Some(' '),
        _ => Some(character),
    };
    name.chars().filter_map(plain).nfc().collect()
}

/// Whether `name` has a character with more than one spelling. Most have none, and need no search.
pub fn may_have_look_alike(name: &str) -> bool {
    !name.is_ascii() || name.contains([' ', '\'', '"', '-'])
}

/// Returns `name` with each character beyond ASCII as an escape that bash's `$'…'` reads.
pub fn spelt_out(name: &str) -> String {
    let spell = |character: char| match u32::from(character) {
        _ if matches!(character, '\'' | '\\') => format!("\\{character}"),
        0x20..0x7f => character.to_string(),
        code @ ..0x1_0000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    };
    format!("$'{}'", name.chars().map(spell).collect::<String>())
}
