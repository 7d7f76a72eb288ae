//! The names and types of generated media, all of which are untrusted.

mod destination;
mod marker;
mod prompt;
mod sanitize;
mod sniff;

pub use destination::{Destination, Names, is_clean_path};
pub use marker::{MARKER_PROMPT, MarkerFilter};
pub use prompt::{mentions_making_an_image, name_from_prompt};
pub use sanitize::{
    MAX_FIELD, MAX_MESSAGE, UNKNOWN_MIME, placeholder, sanitize_message, sanitize_mime,
    sanitize_name,
};
pub use sniff::{ImageType, sniff};
