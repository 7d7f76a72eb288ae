//! The spellings in which programs print a value.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

/// The punctuation left alone by RFC 3986, `encodeURIComponent`, Python's `quote` and HTML forms.
const URL_SAFE: [&str; 4] = ["-._~", "-._~!*'()", "-._~/", "-._*"];

/// `value` itself and its encoded forms; some may repeat.
pub(super) fn of(value: &str) -> Vec<String> {
    let mut forms = vec![value.to_owned(), value.replace("\r\n", "\n")];
    forms.push(forms[1].replace('\n', "\r\n"));
    if !value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte)) {
        for safe in URL_SAFE {
            for form in [percent(value, safe, false), percent(value, safe, true)] {
                forms.extend([form.replace("%20", "+"), form]);
            }
        }
        // JSON writers differ in what else they escape: nothing, all but ASCII, or HTML's signs.
        let extras: [fn(char) -> bool; 3] =
            [|_| false, |it| !it.is_ascii(), |it| "<>&".contains(it)];
        for form in extras.map(|extra| json(value, extra)) {
            forms.extend([form.replace('/', "\\/"), form]);
        }
    }
    for shift in 0..3 {
        let bytes = [&[0; 2][..shift], value.as_bytes()].concat();
        // Characters at the edges also depend on the neighbouring bytes.
        let own = (shift * 8).div_ceil(6)..bytes.len() * 8 / 6;
        for engine in [STANDARD_NO_PAD, URL_SAFE_NO_PAD] {
            forms.push(engine.encode(&bytes)[own.clone()].to_owned());
        }
    }
    forms
}

fn percent(value: &str, safe: &str, lower_case: bool) -> String {
    let encode = |byte: u8| match char::from(byte) {
        plain if plain.is_ascii_alphanumeric() || safe.contains(plain) => plain.to_string(),
        _ if lower_case => format!("%{byte:02x}"),
        _ => format!("%{byte:02X}"),
    };
    value.bytes().map(encode).collect()
}

fn json(value: &str, extra: fn(char) -> bool) -> String {
    let escape = |character: char| match character {
        '"' | '\\' | '\n' | '\r' | '\t' => character.escape_default().to_string(),
        _ if character < ' ' || extra(character) => {
            character.encode_utf16(&mut [0; 2]).iter().map(|it| format!("\\u{it:04x}")).collect()
        }
        _ => character.to_string(),
    };
    value.chars().map(escape).collect()
}
