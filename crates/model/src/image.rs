//! Images that a model generated, decoded straight from the event that carried them.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use crate::limits::{IMAGE_BYTES, IMAGES};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);
const BLOCK: usize = 16 * 1024;
const LABEL_CHARS: usize = 256;

/// One generated image. Its type and name are the provider's word, and not to be trusted.
#[derive(Clone, PartialEq, Eq)]
pub struct GeneratedImage {
    pub bytes: Vec<u8>,
    /// The declared type; empty if there was none.
    pub mime: String,
    pub name: Option<String>,
}

impl std::fmt::Debug for GeneratedImage {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            formatter,
            "GeneratedImage({:?}, {:?}, {} bytes)",
            self.name,
            self.mime,
            self.bytes.len()
        )
    }
}

/// Why one image was lost. The rest of the response is unharmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ImageError {
    #[error("the image is larger than {} MiB; ask for a smaller one", IMAGE_BYTES >> 20)]
    TooLarge,
    #[error("the response has more than {IMAGES} images; ask for fewer at a time")]
    TooMany,
    #[error("the provider sent no readable image data; ask again")]
    Unreadable,
}

/// Decodes a JSON string, given with its quotes, that holds base64 or a base64 `data:` URL.
pub(crate) fn decode(json: &str, mime: &str, name: &str) -> Result<GeneratedImage, ImageError> {
    let quoted = json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let mut data = quoted.ok_or(ImageError::Unreadable)?;
    let mut mime = mime;
    if let Some(url) = data.strip_prefix("data:") {
        (mime, data) = url.split_once(";base64,").ok_or(ImageError::Unreadable)?;
    }
    let label = |text: &str| text.chars().take(LABEL_CHARS).collect::<String>();
    Ok(GeneratedImage {
        bytes: decode_escaped(data)?,
        mime: label(mime).replace("\\/", "/"),
        name: (!name.is_empty()).then(|| label(name)),
    })
}

/// Works block by block, since undoing JSON's escapes first would take a second copy.
fn decode_escaped(data: &str) -> Result<Vec<u8>, ImageError> {
    let mut bytes = Vec::with_capacity((data.len() / 4 * 3).min(IMAGE_BYTES) + BLOCK);
    let mut block = Vec::with_capacity(BLOCK);
    let mut input = data.bytes();
    loop {
        while block.len() < BLOCK {
            let byte = match input.next() {
                None => break,
                Some(b'\\') => unescape(&mut input).ok_or(ImageError::Unreadable)?,
                Some(byte) => byte,
            };
            match byte {
                b'\n' | b'\r' => {}
                b'-' => block.push(b'+'),
                b'_' => block.push(b'/'),
                _ => block.push(byte),
            }
        }
        if block.is_empty() {
            return if bytes.is_empty() { Err(ImageError::Unreadable) } else { Ok(bytes) };
        }
        BASE64.decode_vec(&block, &mut bytes).map_err(|_| ImageError::Unreadable)?;
        if bytes.len() > IMAGE_BYTES {
            return Err(ImageError::TooLarge);
        }
        block.clear();
    }
}

fn unescape(input: &mut std::str::Bytes) -> Option<u8> {
    match input.next()? {
        b'/' => Some(b'/'),
        b'n' | b'r' => Some(b'\n'),
        b'u' => {
            let digits = [input.next()?, input.next()?, input.next()?, input.next()?];
            u8::from_str_radix(std::str::from_utf8(&digits).ok()?, 16).ok()
        }
        _ => None,
    }
}

/// The type that OpenAI's `output_format` names.
pub(crate) fn mime_of(format: &str) -> String {
    if format.is_empty() { String::new() } else { format!("image/{format}") }
}
