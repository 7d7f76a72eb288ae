//! Which parts of an env file are secret. A value is, unless it is plainly harmless.

use std::ops::Range;

use super::parse::{Entry, unquote};

const SECRET_NAMES: &str =
    "key secret token pass pwd auth credential private salt sign cert dsn seed cookie webhook";
const SECRET_SHORT_NAMES: &str = "pw pin otp code sk pat cvv";
/// Last words of the names of ordinary settings.
const SETTINGS: &str = "env environment host hostname port region level mode name locale lang tz \
    timezone dir path version url uri origin domain driver connection provider model format \
    timeout ttl";
const SWITCHES: &str = "true false yes no on off 0 1 null none";
const COMMON_VALUES: &str = "development dev production prod staging test local localhost debug \
    info warn warning error trace utf8 utf-8 utc 127.0.0.1 0.0.0.0";
/// Passwords of local services, which are also everyday words in code.
const COMMON_PASSWORDS: &str = "password postgres secret example changeme testing default";
/// How the lines of an `.envrc` start.
const COMMANDS: &str = "use layout dotenv dotenv_if_exists source source_env source_up watch_file \
    PATH_add if then else fi eval unset export set";

fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it.eq_ignore_ascii_case(word))
}

fn names_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    SECRET_NAMES.split(' ').any(|part| name.contains(part))
        || name.split(|it: char| !it.is_alphanumeric()).any(|it| among(SECRET_SHORT_NAMES, it))
}

/// The ranges of `entry` to hide, in order.
pub(super) fn secret_ranges(text: &str, entry: &Entry) -> Vec<Range<usize>> {
    let value = &text[entry.value.clone()];
    let is_command = value.split(' ').next().is_some_and(|first| among(COMMANDS, first));
    let (hidden, remark) = match entry.variable {
        Some(name) => (!is_harmless(name, unquote(value)), entry.value.end),
        None if entry.commented || is_command || value.is_empty() => (false, entry.value.start),
        None => (true, entry.value.end),
    };
    let mut ranges = Vec::from_iter(hidden.then(|| entry.value.clone()));
    let in_remark = secrets_in_prose(text[remark..entry.range.end].trim_end());
    ranges.extend(in_remark.into_iter().map(|range| remark + range.start..remark + range.end));
    ranges
}

fn is_harmless(name: &str, value: &str) -> bool {
    let reference = value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    let is_reference = reference.is_some_and(|name| is_plain(name) && !name.contains(':'));
    if value.is_empty() || among(SWITCHES, value) || is_reference {
        return true;
    }
    let is_number = value.len() <= 5 && value.bytes().all(|byte| byte.is_ascii_digit());
    let is_setting = name.rsplit(['_', '.', '-']).next().is_some_and(|it| among(SETTINGS, it));
    !names_secret(name)
        && (is_number || among(COMMON_VALUES, value) || (is_setting && is_plain(value)))
}

/// Short words and numbers with the punctuation of names, paths and URLs without credentials.
fn is_plain(text: &str) -> bool {
    text.split(['-', '_', '.', '/', ':', ' ', ',', '\'', '’']).all(|part| {
        let after_first = || part.chars().skip(1);
        let one_case = !after_first().any(char::is_uppercase) || !part.contains(char::is_lowercase);
        (part.len() <= 3 && part.chars().all(char::is_alphanumeric))
            || (part.len() <= 5 && part.bytes().all(|byte| byte.is_ascii_digit()))
            || (part.chars().count() <= 15 && part.chars().all(char::is_alphabetic) && one_case)
    })
}

/// Words that are not plain, and all that follows the likes of "password:" or "the key was".
fn secrets_in_prose(prose: &str) -> Vec<Range<usize>> {
    let (mut ranges, mut at) = (Vec::new(), 0);
    let (mut topic, mut announced) = (false, false);
    for piece in prose.split_inclusive([' ', '\t', '=']) {
        let (start, word) = (at, piece.trim_end_matches([' ', '\t', '=']));
        at += piece.len();
        if announced && !word.is_empty() {
            ranges.push(start..prose.len());
            break;
        }
        let bare = word.trim_matches(|it: char| !it.is_alphanumeric());
        let is_chain = bare.len() >= 16 && !bare.contains(['.', '/']) && bare.contains('-');
        let is_pair = bare.contains(':') && !bare.contains("://");
        if !is_plain(bare) || is_chain || is_pair {
            ranges.push(start..start + word.len());
        }
        topic |= names_secret(bare);
        let announces = word.ends_with(':') || among("is was", word);
        announced |= (topic && announces) || (piece.ends_with('=') && (topic || !bare.is_empty()));
    }
    ranges
}

pub(super) fn worth_redacting(variable: Option<&str>, written: &str) -> Vec<String> {
    let value = unquote(written);
    let authority = value.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
    let password = authority.and_then(|(user, _)| user.split_once(':')).map(|(_, it)| it);
    let is_random = value.len() >= 16 && !is_plain(value);
    let mut values = Vec::from_iter(password.map(str::to_owned));
    if is_random || variable.is_some_and(names_secret) || (variable.is_some() && value.len() >= 12)
    {
        values.push(value.to_owned());
        if written.starts_with('"') && value.contains('\\') {
            values.push(unescape(value));
        }
    }
    values.retain(|value| !among(COMMON_PASSWORDS, value) && !among(COMMON_VALUES, value));
    values
}

fn unescape(value: &str) -> String {
    let mut characters = value.chars();
    std::iter::from_fn(|| match characters.next()? {
        '\\' => characters.next().map(|escaped| match escaped {
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            other => other,
        }),
        other => Some(other),
    })
    .collect()
}
