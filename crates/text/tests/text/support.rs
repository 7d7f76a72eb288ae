//! What several test modules share.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// The same cases on every run. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` widen the search.
pub(crate) fn seeded() -> ProptestConfig {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}

/// Up to `max` of `pieces`, joined.
pub(crate) fn soup(pieces: &'static [&str], max: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(pieces), 0..=max).prop_map(|it| it.concat())
}

/// `text` in chunks of about `size` bytes.
pub(crate) fn chunks(mut text: &str, size: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (chunk, rest) = text.split_at(text.ceil_char_boundary(size));
        text = rest;
        Some(chunk).filter(|chunk| !chunk.is_empty())
    })
}

/// Saves a text as bytes.
pub(crate) type Save = fn(&str) -> Vec<u8>;

/// The ways in which people save a text that has LF endings and only Latin-1 characters.
pub(crate) const SAVES: [(&str, Save); 9] = [
    ("UTF-8", |text| text.into()),
    ("CRLF", |text| text.replace('\n', "\r\n").into()),
    ("CR", |text| text.replace('\n', "\r").into()),
    ("BOM", |text| format!("\u{FEFF}{text}").into()),
    ("UTF-16 LE, CRLF", |text| utf16le(&format!("\u{FEFF}{}", text.replace('\n', "\r\n")))),
    ("UTF-16 LE", |text| utf16le(&format!("\u{FEFF}{text}"))),
    ("UTF-16 BE", |text| {
        format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect()
    }),
    ("Latin-1", |text| text.chars().map(|it| u8::try_from(it).unwrap()).collect()),
    ("no final newline", |text| text.strip_suffix('\n').unwrap_or(text).into()),
];

pub(crate) fn utf16le(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}
