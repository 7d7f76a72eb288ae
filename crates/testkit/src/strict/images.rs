//! Reads an image's type and size from the start of its base64 data.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};

use super::Verdict;

/// Decoding no more than this keeps a large image cheap.
const HEAD_CHARS: usize = 64 * 1024;

pub(super) struct Image {
    pub(super) mime: &'static str,
    /// The longer side in pixels, or 0 if the head of a JPEG does not tell.
    pub(super) side: usize,
}

pub(super) fn read(data: &str) -> Option<Image> {
    read_with(&BASE64_STANDARD, data)
}

/// Google also takes the alphabet that is safe in a URL.
pub(super) fn read_either_alphabet(data: &str) -> Option<Image> {
    read(data).or_else(|| read_with(&BASE64_URL_SAFE, data))
}

fn read_with(alphabet: &impl Engine, data: &str) -> Option<Image> {
    let head = alphabet.decode(&data.as_bytes()[..data.len().min(HEAD_CHARS)]).ok()?;
    let add = |sum: usize, byte: &u8| sum << 8 | usize::from(*byte);
    let big = |at: usize, count: usize| Some(head.get(at..at + count)?.iter().fold(0, add));
    let little = |at: usize, count: usize| Some(head.get(at..at + count)?.iter().rfold(0, add));
    let (mime, width, height) = if head.starts_with(b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR") {
        ("image/png", big(16, 4)?, big(20, 4)?)
    } else if head.starts_with(b"GIF8") {
        ("image/gif", little(6, 2)?, little(8, 2)?)
    } else if head.starts_with(b"\xff\xd8\xff") {
        let mut at = 2;
        while big(at, 2).is_some_and(|marker| !(0xffc0..=0xffc3).contains(&marker)) {
            at += 2 + big(at + 2, 2).unwrap_or(0);
        }
        match (big(at + 7, 2), big(at + 5, 2)) {
            (Some(width), Some(height)) => ("image/jpeg", width, height),
            _ => return (data.len() > HEAD_CHARS).then_some(Image { mime: "image/jpeg", side: 0 }),
        }
    } else {
        let (width, height) = match head.get(8..16)? {
            b"WEBPVP8 " => (little(26, 2)? & 0x3fff, little(28, 2)? & 0x3fff),
            b"WEBPVP8L" => ((little(21, 4)? & 0x3fff) + 1, (little(21, 4)? >> 14 & 0x3fff) + 1),
            b"WEBPVP8X" => (little(24, 3)? + 1, little(27, 3)? + 1),
            _ => return None,
        };
        ("image/webp", width, height)
    };
    (width.min(height) > 0 && data.len().is_multiple_of(4))
        .then_some(Image { mime, side: width.max(height) })
}

/// Applies the rules of OpenAI's protocols to an image's URL.
pub(super) fn check_url(url: &str) -> Verdict {
    if url.starts_with("http") {
        return Ok(());
    }
    let data = url.strip_prefix("data:image/").and_then(|it| it.split_once(";base64,"));
    need!(
        data.and_then(|it| read(it.1)).is_some(),
        "The image data you provided does not represent a valid image. Please check your input \
         and try again with one of the supported image formats: ['image/jpeg', 'image/png', \
         'image/gif', 'image/webp']."
    );
    Ok(())
}
