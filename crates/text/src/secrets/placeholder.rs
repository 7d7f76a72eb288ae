//! Placeholders, which have the shape of the value that they stand for, so that programs still parse them.
//!
//! Each is a fixed marker and a tag. The tag is a keyed hash of the value, so it tells nothing without the salt.

use std::collections::HashSet;
use std::ops::Range;

use memchr::memmem;
use ring::hmac;

use super::shapes;
use super::values::is_number;

/// How a placeholder for ordinary text starts.
pub const PLACEHOLDER_PREFIX: &str = "ESCROW_SECRET_";
/// A placeholder is as long as its value, up to this length, because programs check the length of keys.
const LONGEST: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Form {
    marker: &'static str,
    tag_length: usize,
    filler: char,
}

const TEXT: Form = Form { marker: PLACEHOLDER_PREFIX, tag_length: 20, filler: 'x' };
const BASE64: Form = Form { marker: "ESCROWSECRET", tag_length: 10, filler: 'A' };
const HEX: Form = Form { marker: "e5c0005ec2e700", tag_length: 10, filler: '0' };
const UUID: Form = Form { marker: "e5c0005e-c2e7-4000-8000-00", tag_length: 10, filler: '0' };
/// With its tag it fits a signed 64-bit integer.
const NUMBER: Form = Form { marker: "73570273570", tag_length: 7, filler: '0' };
const FORMS: [Form; 5] = [TEXT, BASE64, HEX, UUID, NUMBER];

/// A placeholder, in its parts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Placeholder {
    /// The value's own well-known start, such as `sk_test_`.
    prefix: &'static str,
    /// The marker and the tag, by which it is recognised.
    pub(super) core: String,
    /// What brings it to the value's length.
    padding: String,
}

impl Placeholder {
    /// Returns the placeholder in the form for ordinary text, with nothing around it.
    pub(super) fn plain(value: &str, salt: &[u8]) -> Self {
        Self::of_core(core(TEXT, value, salt))
    }

    pub(super) fn of_core(core: String) -> Self {
        Self { prefix: "", core, padding: String::new() }
    }

    /// Returns a placeholder that parses as `value` does.
    pub(super) fn shaped_like(value: &str, salt: &[u8]) -> Self {
        let (prefix, unpadded) = (shapes::prefix_of(value), value.trim_end_matches('='));
        let is_all = |allowed: fn(u8) -> bool| unpadded.bytes().all(allowed);
        let is_hex = is_all(|it| it.is_ascii_hexdigit() || it == b'-');
        let form = match value.matches('-').count() {
            _ if is_number(value) => NUMBER,
            4 if is_hex && value.len() == 36 => UUID,
            0 if is_hex && value.len() >= 24 => HEX,
            _ if value.len() >= 20
                && is_all(|it| it.is_ascii_alphanumeric() || b"+/".contains(&it)) =>
            {
                BASE64
            }
            _ if !prefix.is_empty() => BASE64,
            _ => TEXT,
        };
        let core = core(form, value, salt);
        let length = if value.len() > LONGEST { 0 } else { unpadded.len() };
        let filler =
            std::iter::repeat_n(form.filler, length.saturating_sub(prefix.len() + core.len()));
        let signs = if length >= core.len() { &value[unpadded.len()..] } else { "" };
        Self { prefix, padding: filler.chain(signs.chars()).collect(), core }
    }

    pub(super) fn text(&self) -> String {
        [self.prefix, &self.core, &self.padding].concat()
    }

    /// Widens the `core` that was found in `text` to the whole placeholder. A model that copies one may
    /// miscount its filler, so any amount is taken.
    pub(super) fn around(&self, text: &str, core: Range<usize>) -> Range<usize> {
        let start = text[..core.start].strip_suffix(self.prefix).map_or(core.start, str::len);
        let mut after = &text[core.end..];
        for character in self.padding.chars() {
            after = after.trim_start_matches(character);
        }
        start..text.len() - after.len()
    }
}

fn core(form: Form, value: &str, salt: &[u8]) -> String {
    // A model sees every line ending as a line feed.
    let tag =
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, salt), value.replace('\r', "").as_bytes());
    let digits = match form {
        NUMBER => tag.as_ref().iter().map(|byte| char::from(b'0' + byte % 10)).collect(),
        _ => hex::encode(tag),
    };
    form.marker.chars().chain(digits.chars().take(form.tag_length)).collect()
}

fn is_tag_digit(byte: &u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'a'..=b'f')
}

/// Returns where the marker and tag of each placeholder are in `bytes`, form by form.
pub(super) fn cores(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    FORMS.iter().flat_map(move |form| {
        memmem::find_iter(bytes, form.marker).filter_map(move |at| {
            let tag = at + form.marker.len()..at + form.marker.len() + form.tag_length;
            // A long table of numbers could hold the digits of the marker by chance, but hardly at a start.
            let is_inside_number =
                *form == NUMBER && bytes[..at].last().is_some_and(|it| b".0123456789".contains(it));
            (bytes.get(tag.clone())?.iter().all(is_tag_digit) && !is_inside_number)
                .then_some(at..tag.end)
        })
    })
}

/// Returns the first place in `text` where a placeholder has lost some of its digits.
pub(super) fn damaged(text: &str) -> Option<usize> {
    let digits = |at: usize| {
        text.as_bytes()[at + TEXT.marker.len()..].iter().take(20).take_while(|it| is_tag_digit(it))
    };
    text.match_indices(TEXT.marker)
        .map(|(at, _)| at)
        .find(|at| (4..20).contains(&digits(*at).count()))
}

/// Returns the text of `bytes` without the zeroes of UTF-16, if it has a marker in that encoding.
fn narrowed(bytes: &[u8]) -> Option<Vec<u8>> {
    const STARTS: [&[u8]; 3] = [
        b"E\0S\0C\0R\0O\0W\0",
        b"e\x005\0c\x000\x000\x000\x005\0",
        b"7\x003\x005\x007\x000\x002\0",
    ];
    let is_wide = STARTS.iter().any(|start| memmem::find(bytes, start).is_some());
    is_wide.then(|| bytes.iter().copied().filter(|byte| *byte != 0).collect())
}

/// Whether any bytes hold a placeholder, in UTF-16 too.
pub fn contains_placeholder(bytes: &[u8]) -> bool {
    cores(bytes).next().is_some() || narrowed(bytes).is_some_and(|it| cores(&it).next().is_some())
}

/// Whether `new` has a placeholder that `old` lacks. What a project already says is its own text.
pub fn adds_placeholder(old: &[u8], new: &[u8]) -> bool {
    let all = |bytes: &[u8]| -> HashSet<Vec<u8>> {
        let narrow = narrowed(bytes);
        let bytes = narrow.as_deref().unwrap_or(bytes);
        cores(bytes).map(|range| bytes[range].to_vec()).collect()
    };
    let new = all(new);
    !new.is_empty() && !new.is_subset(&all(old))
}
