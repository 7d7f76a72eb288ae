//! The bounds on one response. Past any of them it is refused at once.

const MIB: usize = 1024 * 1024;

/// Bytes in a whole response body, framing included.
pub const RESPONSE_BYTES: usize = 256 * MIB;
/// Bytes in one event of the stream.
pub const EVENT_BYTES: usize = 64 * MIB;
/// Bytes of text, reasoning and arguments together.
pub const CONTENT_BYTES: usize = 32 * MIB;
/// Bytes in one call's arguments.
pub const ARGUMENT_BYTES: usize = 16 * MIB;
/// Nested arrays and objects in one call's arguments.
pub const JSON_DEPTH: usize = 64;
/// Calls, blocks or items in one response.
pub const ITEMS: usize = 2048;
/// Bytes in one generated image. A larger one fails alone.
pub const IMAGE_BYTES: usize = 32 * MIB;
/// Generated images in one response. Further ones fail alone.
pub const IMAGES: usize = 32;

/// How much of an error body is read.
pub(crate) const ERROR_BYTES: usize = 64 * 1024;
