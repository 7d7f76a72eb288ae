//! Replaces the secrets of a file with placeholders, and turns those back into values.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

use super::files::SecretFile;
use super::find::find;
use super::placeholder::{self, Placeholder};
use crate::document::{Document, Splicer, decode, decode_even_if_binary};
use crate::encoding::{EncodeError, Encoding};
use crate::lines::line_number;

const QUOTES: [char; 3] = ['"', '\'', '`'];

/// A file with placeholders in it.
#[derive(Clone, Debug)]
pub struct Masked {
    /// The file. Every byte outside a placeholder is as it was.
    pub bytes: Vec<u8>,
    /// What the placeholders stand for.
    pub secrets: Vec<Secret>,
}

/// What one placeholder stands for. Its `Debug` form leaves the value out.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret {
    pub(super) placeholder: Placeholder,
    /// The value as the file has it, with any escapes.
    pub(super) text: String,
    pub(super) bytes: Vec<u8>,
    pub(super) encoding: Encoding,
    /// The quote that stood on both sides of it, if one did.
    pub(super) quote: Option<char>,
}

impl Secret {
    /// Returns the value, as the file has it.
    pub fn value(&self) -> &str {
        &self.text
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secret")
            .field("placeholder", &self.placeholder.core)
            .finish_non_exhaustive()
    }
}

/// A file whose placeholders have become values, as far as they were known.
#[derive(Debug)]
pub struct Unmasked<'a> {
    /// The file.
    pub bytes: Vec<u8>,
    /// The secrets that it now holds.
    pub restored: Vec<&'a Secret>,
}

/// Why a file's placeholders cannot be turned back into values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnmaskError {
    #[error(
        "line {line} has only a part of a placeholder. Put back all of it, or write a real value."
    )]
    Damaged { line: usize },
    #[error("line {line} comments out a value of several lines. Remove the whole setting instead.")]
    CommentedOut { line: usize },
    #[error(
        "the file's new encoding cannot hold the secret on line {line}. Keep the old encoding."
    )]
    Encoding { line: usize },
}

/// Replaces each secret value of `file` with a placeholder of the same shape. Settings stay as they are.
///
/// `salt` must be random and kept from the model, because with it a weak value could be guessed.
pub fn mask(file: SecretFile, bytes: &[u8], salt: &[u8]) -> Masked {
    mask_only(file, bytes, salt, |_| true)
}

/// Works as [`mask`], but only on the values that `chosen` accepts.
pub fn mask_only(
    file: SecretFile,
    bytes: &[u8],
    salt: &[u8],
    chosen: impl Fn(&str) -> bool,
) -> Masked {
    // One stray zero must not keep an env file from being masked.
    let document =
        if file == SecretFile::ENV { Some(decode_even_if_binary(bytes)) } else { decode(bytes) };
    let Some(document) = document else {
        return Masked { bytes: bytes.to_vec(), secrets: Vec::new() };
    };
    let text = document.text();
    let ranges =
        find(file, text).into_iter().map(|part| part.range).filter(|it| chosen(&text[it.clone()]));
    replace(&document, ranges, |value| Placeholder::shaped_like(value, salt))
}

/// `ranges` must be in order, and must not overlap.
pub(super) fn replace(
    document: &Document<'_>,
    ranges: impl Iterator<Item = Range<usize>>,
    placeholder_for: impl Fn(&str) -> Placeholder,
) -> Masked {
    let (text, encoding) = (document.text(), document.encoding());
    let (mut out, mut secrets, mut done) = (Splicer::new(document), Vec::new(), 0);
    for range in ranges {
        let secret = Secret {
            placeholder: placeholder_for(&text[range.clone()]),
            text: text[range.clone()].to_owned(),
            bytes: out.bytes(range.clone()).to_vec(),
            encoding,
            quote: quote_around(text, &range),
        };
        out.keep(done..range.start);
        out.insert_bytes(&encode_ascii(&secret.placeholder.text(), encoding));
        done = range.end;
        secrets.push(secret);
    }
    out.keep(done..text.len());
    Masked { bytes: out.finish(), secrets }
}

/// Turns each placeholder in `staged` that stands for one of `secrets` back into its value. Others stay.
pub fn unmask<'a>(staged: &[u8], secrets: &'a [Secret]) -> Result<Unmasked<'a>, UnmaskError> {
    let mut known = HashMap::<&str, Vec<&Secret>>::new();
    secrets
        .iter()
        .for_each(|secret| known.entry(&secret.placeholder.core).or_default().push(secret));
    let document = decode_even_if_binary(staged);
    let (text, encoding) = (document.text(), document.encoding());
    if let Some(at) = placeholder::damaged(text).filter(|_| !secrets.is_empty()) {
        return Err(UnmaskError::Damaged { line: line_number(text, at) });
    }
    let mut cores: Vec<_> = placeholder::cores(text.as_bytes()).collect();
    cores.sort_by_key(|core| core.start);
    let (mut out, mut restored, mut done) = (Splicer::new(&document), Vec::new(), 0);
    for core in cores {
        let Some(candidates) = known.get(&text[core.clone()]) else { continue };
        let place = |secret: &Secret| secret.placeholder.around(text, core.clone());
        // One value can be in a file several times, in different quotes.
        let fitting =
            candidates.iter().take(8).find(|it| it.quote == quote_around(text, &place(it)));
        let Some(&secret) = fitting.or(candidates.first()).filter(|it| place(it).start >= done)
        else {
            continue;
        };
        let (mut range, line) = (place(secret), || line_number(text, core.start));
        let line_start =
            || text[..range.start].rsplit(['\n', '\r']).next().unwrap_or_default().trim_start();
        if secret.text.contains(['\n', '\r']) && line_start().starts_with('#') {
            return Err(UnmaskError::CommentedOut { line: line() });
        }
        // What a value's escapes and spaces mean depends on its quotes, so it gets its own back.
        let needs_quotes =
            secret.text.contains(|it: char| !it.is_alphanumeric() && !"-_./+=:@".contains(it));
        let (quote, found) = (secret.quote.filter(|_| needs_quotes), quote_around(text, &range));
        let is_whole_value =
            found.is_some() || text[..range.start].trim_end_matches(' ').ends_with(['=', ':']);
        let own_quote =
            quote.filter(|quote| is_whole_value && found != Some(*quote) && range.start > done);
        if own_quote.is_some() && found.is_some() {
            range = range.start - 1..range.end + 1;
        }
        let quote = encode_ascii(&String::from_iter(own_quote), encoding);
        out.keep(done..range.start);
        out.insert_bytes(&quote);
        restore(secret, encoding, &mut out).map_err(|_| UnmaskError::Encoding { line: line() })?;
        out.insert_bytes(&quote);
        done = range.end;
        restored.push(secret);
    }
    out.keep(done..text.len());
    Ok(Unmasked { bytes: out.finish(), restored })
}

fn quote_around(text: &str, range: &Range<usize>) -> Option<char> {
    let before = text[..range.start].chars().next_back().filter(|it| QUOTES.contains(it));
    before.filter(|quote| text[range.end..].starts_with(*quote))
}

fn encode_ascii(text: &str, encoding: Encoding) -> Vec<u8> {
    match encoding {
        Encoding::Utf16Le => text.bytes().flat_map(|byte| [byte, 0]).collect(),
        Encoding::Utf16Be => text.bytes().flat_map(|byte| [0, byte]).collect(),
        Encoding::Utf8 | Encoding::Legacy(_) => text.into(),
    }
}

/// Masking can take away the very bytes that showed a file to be Latin-1, so among the extensions
/// of ASCII the original bytes go back as they were.
fn restore(secret: &Secret, encoding: Encoding, out: &mut Splicer) -> Result<(), EncodeError> {
    let is_wide = |encoding| matches!(encoding, Encoding::Utf16Le | Encoding::Utf16Be);
    if encoding != secret.encoding && (is_wide(encoding) || is_wide(secret.encoding)) {
        return out.insert(&secret.text, 1);
    }
    out.insert_bytes(&secret.bytes);
    Ok(())
}
