//! Pure functions over untrusted text: no I/O, no panics, and time linear in the input.

mod bounded;
mod display;
mod document;
mod encoding;
mod lines;

pub use bounded::{HeadTail, ellipsize, truncate};
pub use display::{EscapeFilter, Utf8Stream, strip_escapes, visible, visible_line};
pub use document::{Conventions, Document, decode, is_binary};
pub use encoding::{EncodeError, Encoding};
pub use lines::{LineEnding, LineEndings};
