//! The placeholders on stages of format version 1, so that a turn which that version held can still land.

use ring::hmac;

use super::mask::Secret;
use super::placeholder::{PLACEHOLDER_PREFIX, Placeholder};
use crate::document::{Splicer, decode_even_if_binary};
use crate::env::entries;

/// The most words of one comment that are tried.
const WORDS: usize = 64;

/// Returns whatever a version 1 placeholder in this env file could stand for: a whole value with its quotes, a word
/// of a comment, or the rest of a comment.
pub fn version_1_secrets(bytes: &[u8], salt: &[u8]) -> Vec<Secret> {
    let (document, key) = (decode_even_if_binary(bytes), hmac::Key::new(hmac::HMAC_SHA256, salt));
    let (text, original) = (document.text(), Splicer::new(&document));
    let mut secrets = Vec::new();
    for entry in entries(text) {
        let mut at = if entry.variable.is_some() { entry.value.end } else { entry.value.start };
        let (remark, mut ranges) =
            (text[at..entry.range.end].trim_end(), vec![entry.value.clone()]);
        let end = at + remark.len();
        for piece in remark.split_inclusive([' ', '\t', '=']).take(WORDS) {
            ranges.extend([at..at + piece.trim_end_matches([' ', '\t', '=']).len(), at..end]);
            at += piece.len();
        }
        secrets.extend(ranges.into_iter().map(|range| {
            let bytes = original.bytes(range.clone()).to_vec();
            let tag =
                hmac::sign(&key, &[entry.variable.unwrap_or("").as_bytes(), b"=", &bytes].concat());
            let core = format!("{PLACEHOLDER_PREFIX}{}", hex::encode(&tag.as_ref()[..10]));
            let (text, encoding) = (text[range].to_owned(), document.encoding());
            Secret { placeholder: Placeholder::of_core(core), text, bytes, encoding, quote: None }
        }));
    }
    secrets
}
