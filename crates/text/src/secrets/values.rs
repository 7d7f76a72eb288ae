//! What a value says about itself: whether it is random, ordinary, or not a value at all.

use super::names::among;

const SWITCHES: &str = "true false yes no on off 0 1 null nil none undefined ~ - *";
/// Passwords of local services, which are also everyday words in code.
const COMMON_PASSWORDS: &str = "password passw0rd pass postgres mysql redis mongo root admin secret example \
    test testing default user guest demo dev development local docker dummy qwerty abc foo foobar";
/// What a copy of `.env.example` has until someone fills it in.
const BLANKS: [&str; 9] = [
    "your-",
    "your_",
    "changeme",
    "change-me",
    "change_me",
    "replace-me",
    "replace_me",
    "placeholder",
    "xxxxxx",
];

/// Whether `value` is empty, a switch, a blank to fill in, or a reference to a value that is kept elsewhere.
pub(super) fn is_no_value(value: &str) -> bool {
    const REFERENCES: [(&str, &str); 8] = [
        ("${", "}"),
        ("$(", ")"),
        ("{{", "}}"),
        ("<", ">"),
        ("%(", ")s"),
        ("%env(", ")%"),
        ("#{", "}"),
        ("env(", ")"),
    ];
    let is_wrapped =
        |(open, close): &(&str, &str)| value.starts_with(open) && value.ends_with(close);
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(|it: char| it.is_ascii_uppercase())
            && name.bytes().all(|it| matches!(it, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
    });
    let lower = value.get(..64).unwrap_or(value).to_ascii_lowercase();
    value.is_empty()
        || among(SWITCHES, value)
        || is_variable
        || REFERENCES.iter().any(is_wrapped)
        || value.starts_with("op://")
        || BLANKS.iter().any(|blank| lower.contains(blank)) && !is_random(value)
}

pub(super) fn is_number(value: &str) -> bool {
    !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit())
}

/// Counts the places where digits, small letters and capitals meet, except where a capital begins a word.
fn class_changes(text: &str) -> usize {
    let changes = |pair: &&[u8]| match **pair {
        [a, b] if a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric() => {
            a.is_ascii_digit() != b.is_ascii_digit()
                || a.is_ascii_lowercase() && b.is_ascii_uppercase()
        }
        _ => false,
    };
    text.as_bytes().windows(2).filter(changes).count()
}

/// Whether a generator made `value`. In random text the kind of character changes at almost every second place,
/// and in names at every fifth or less.
pub(super) fn is_random(value: &str) -> bool {
    let length = value.bytes().filter(u8::is_ascii_alphanumeric).count();
    let is_random_part = |part: &str| {
        let has_digit = part.contains(|it: char| it.is_ascii_digit());
        let vowels = part.bytes().filter(|it| b"aeiouyAEIOUY".contains(it)).count();
        let changes = class_changes(part);
        part.len() >= 16 && changes >= 2 && part.bytes().all(|it| it.is_ascii_hexdigit())
            || part.len() >= 20
                && (has_digit && changes * 6 >= part.len() || !has_digit && vowels * 5 < part.len())
    };
    length >= 12 && class_changes(value) * 4 >= length
        || value.split(|it: char| !it.is_ascii_alphanumeric()).any(is_random_part)
}

/// Whether `value` has all that a password policy asks for: both cases, a digit and a sign.
pub(super) fn is_like_password(value: &str) -> bool {
    let classes: [fn(char) -> bool; 4] =
        [char::is_lowercase, char::is_uppercase, char::is_numeric, |it| "!#$%^&*".contains(it)];
    (8..=64).contains(&value.len()) && classes.into_iter().all(|class| value.contains(class))
}

/// Whether `value` is words and small numbers, with the punctuation of names, paths and addresses.
pub(super) fn is_ordinary(value: &str) -> bool {
    let is_word = |part: &str| {
        let letters = part.trim_end_matches(|it: char| it.is_ascii_digit());
        part.len() - letters.len() <= 5 && letters.chars().all(char::is_alphabetic)
            || part.len() <= 3
    };
    !is_random(value) && value.split(|it| "-_./:@ ,~'’".contains(it)).all(is_word)
}

/// Whether `value` names a file or a folder.
pub(super) fn is_path(value: &str) -> bool {
    let extension = value.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_rooted = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start));
    is_rooted && is_ordinary(value)
        || among("json pem p12 p8 jks txt yml yaml", extension) && !value.contains(' ')
}

/// Whether a password is one that manuals and test suites use, such as `postgres` or `admin123`.
pub(super) fn is_common_password(value: &str) -> bool {
    let word = value.trim_end_matches(|it: char| it.is_ascii_digit() || it == '!');
    among(COMMON_PASSWORDS, word) && value.len() - word.len() <= 5
        || "1234567890".starts_with(value)
}

/// Whether a secret with this value could not be ordinary text, so that it can be replaced wherever it stands.
pub(super) fn is_distinctive(value: &str) -> bool {
    let is_joint = |it: char| "-_. ".contains(it);
    if value.len() < 6 || is_common_password(value) {
        false
    } else if is_number(value) {
        value.len() >= 10
    } else if value.chars().all(|it| it.is_alphabetic() || is_joint(it)) {
        is_random(value) || value.len() >= 16 && value.split(is_joint).count() != 2
    } else {
        value.contains(char::is_alphabetic)
    }
}
