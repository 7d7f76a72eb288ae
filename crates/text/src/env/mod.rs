//! Env files with a placeholder for each secret value, and the way back.

mod edit;
mod judge;
mod names;
mod parse;

use std::collections::HashMap;
use std::fmt;

use memchr::memmem;
use ring::hmac;

pub use edit::{set_variable, variables};
pub use names::{is_env_file, is_private_key, is_private_key_file};

use crate::document::{Splicer, decode_even_if_binary};
use crate::encoding::{EncodeError, Encoding};
use crate::lines::line_number;

/// How every placeholder starts. Lower-case hexadecimal digits follow.
pub const PLACEHOLDER_PREFIX: &str = "ESCROW_SECRET_";
const DIGITS: usize = 20;

/// An env file as tools and commands may see it.
#[derive(Clone, Debug)]
pub struct Masked {
    /// The file with placeholders. Every other byte is as it was.
    pub bytes: Vec<u8>,
    /// What the placeholders stand for.
    pub secrets: Vec<Secret>,
}

/// What one placeholder stands for. Its `Debug` form leaves the value out.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret {
    placeholder: String,
    variable: Option<String>,
    /// As written in the file, with any quotes.
    text: String,
    bytes: Vec<u8>,
    encoding: Encoding,
}

impl Secret {
    /// The placeholder.
    pub fn placeholder(&self) -> &str {
        &self.placeholder
    }

    /// The variable on whose line the secret is; none in a free comment.
    pub fn variable(&self) -> Option<&str> {
        self.variable.as_deref()
    }

    /// What a [`Redactor`](crate::Redactor) should learn: the value as programs see it, and the
    /// password of a URL. Ordinary words, hidden only to be safe, are left out.
    pub fn values(&self) -> Vec<String> {
        judge::worth_redacting(self.variable(), &self.text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secret").field("variable", &self.variable).finish_non_exhaustive()
    }
}

/// Why an env file's placeholders cannot be turned back into values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnmaskError {
    #[error(
        "line {line} has a placeholder that stands for no known value. Put back the placeholder \
         that was there, or write a real value."
    )]
    Unknown { line: usize },
    #[error(
        "line {line} has the placeholder of {}, and a secret cannot be moved. Put it back, and \
         ask the user to copy the value if it is needed there.",
        .owner.as_deref().unwrap_or("a comment")
    )]
    Moved { line: usize, owner: Option<String> },
    #[error("line {line} comments out a value of several lines. Remove the variable instead.")]
    CommentedOut { line: usize },
    #[error(
        "the file's new encoding cannot hold the secret on line {line}. Keep the old encoding."
    )]
    Encoding { line: usize },
}

/// Hides every value that is not plainly harmless, and whatever looks secret in comments.
///
/// A placeholder replaces a value with its quotes, on one line. It depends only on the variable,
/// the value and `salt`, which must be random and kept from the model: with it, a weak value could
/// be guessed.
pub fn mask(bytes: &[u8], salt: &[u8]) -> Masked {
    let document = decode_even_if_binary(bytes);
    let text = document.text();
    let key = hmac::Key::new(hmac::HMAC_SHA256, salt);
    let (mut out, mut secrets, mut done) = (Splicer::new(&document), Vec::new(), 0);
    for entry in parse::entries(text) {
        let mut named = hmac::Context::with_key(&key);
        named.update(entry.variable.unwrap_or("").as_bytes());
        named.update(b"=");
        for range in judge::secret_ranges(text, &entry) {
            let secret = Secret {
                placeholder: placeholder(named.clone(), out.bytes(range.clone())),
                variable: entry.variable.map(str::to_owned),
                text: text[range.clone()].to_owned(),
                bytes: out.bytes(range.clone()).to_vec(),
                encoding: document.encoding(),
            };
            out.keep(done..range.start);
            out.insert_bytes(&encode_ascii(&secret.placeholder, document.encoding()));
            done = range.end;
            secrets.push(secret);
        }
    }
    out.keep(done..text.len());
    Masked { bytes: out.finish(), secrets }
}

/// Turns the placeholders in `staged` back into values. `secrets` come from [`mask`]; those of
/// several files may be chained, so that a copy of an env file works.
pub fn unmask<'a>(
    staged: &[u8],
    secrets: impl IntoIterator<Item = &'a Secret>,
) -> Result<Vec<u8>, UnmaskError> {
    let known: HashMap<_, _> = secrets.into_iter().map(|it| (it.placeholder(), it)).collect();
    let document = decode_even_if_binary(staged);
    let text = document.text();
    let (mut out, mut done) = (Splicer::new(&document), 0);
    for entry in parse::entries(text) {
        for (offset, _) in text[entry.range.clone()].match_indices(PLACEHOLDER_PREFIX) {
            let start = entry.range.start + offset;
            let line = || line_number(text, start);
            let mut range = start..start + PLACEHOLDER_PREFIX.len() + DIGITS;
            let Some(secret) = text.get(range.clone()).and_then(|found| known.get(found)) else {
                let digits = text[start + PLACEHOLDER_PREFIX.len()..].bytes().take(4);
                if digits.filter(is_digit).count() == 4 {
                    return Err(UnmaskError::Unknown { line: line() });
                }
                continue;
            };
            if secret.variable() != entry.variable {
                return Err(UnmaskError::Moved { line: line(), owner: secret.variable.clone() });
            }
            if entry.commented && secret.text.contains(['\n', '\r']) {
                return Err(UnmaskError::CommentedOut { line: line() });
            }
            // The value brings its own quotes, so any put around the placeholder go.
            let only_quotes_added =
                parse::unquote(&text[entry.value.clone()]) == secret.placeholder;
            if only_quotes_added && entry.value.contains(&start) && parse::is_quoted(&secret.text) {
                range = entry.value.clone();
            }
            out.keep(done..range.start);
            restore(secret, document.encoding(), &mut out)
                .map_err(|_| UnmaskError::Encoding { line: line() })?;
            done = range.end;
        }
    }
    out.keep(done..text.len());
    Ok(out.finish())
}

/// Whether any bytes hold a placeholder, in UTF-16 too.
pub fn contains_placeholder(bytes: &[u8]) -> bool {
    let wide = encode_ascii(PLACEHOLDER_PREFIX, Encoding::Utf16Le);
    [(PLACEHOLDER_PREFIX.as_bytes(), 1), (&wide, 2)].into_iter().any(|(prefix, width)| {
        memmem::find_iter(bytes, prefix).any(|at| {
            let digits = bytes[at + prefix.len()..].iter().step_by(width).take(DIGITS);
            digits.filter(|byte| is_digit(byte)).count() == DIGITS
        })
    })
}

fn is_digit(byte: &u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'a'..=b'f')
}

fn placeholder(mut named: hmac::Context, value: &[u8]) -> String {
    named.update(value);
    let tag = named.sign();
    format!("{PLACEHOLDER_PREFIX}{}", hex::encode(&tag.as_ref()[..DIGITS / 2]))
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
