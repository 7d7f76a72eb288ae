//! References to generated files, as events and transcripts hold them.

use escrow_store::{ContentHash, ConversationId};
use escrow_text::media::{
    is_clean_path, placeholder, sanitize_message, sanitize_mime, sanitize_name,
};
use serde::{Deserialize, Serialize};

/// A reference to a generated file. It gives no access by itself: the project checks it before opening the file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Unchecked")]
pub struct Media {
    /// The conversation that made it. A fork keeps this.
    pub owner: ConversationId,
    /// Relative to the project. Empty if what was stored is no plain path.
    pub path: String,
    /// The type of its bytes.
    pub mime: String,
    /// Its name, for showing.
    pub name: String,
    /// Its size.
    pub bytes: u64,
}

/// Every reference is made from one of these, so each is sanitised when it is stored and again when it is read.
#[derive(Deserialize)]
struct Unchecked {
    owner: ConversationId,
    path: String,
    mime: String,
    name: String,
    bytes: u64,
}

impl From<Unchecked> for Media {
    fn from(Unchecked { owner, path, mime, name, bytes }: Unchecked) -> Self {
        let path = if is_clean_path(&path) { path } else { String::new() };
        Self { owner, path, mime: sanitize_mime(&mime), name: sanitize_name(&name), bytes }
    }
}

impl From<escrow_store::Media> for Media {
    fn from(row: escrow_store::Media) -> Self {
        let escrow_store::Media { owner, path, mime, name, size: bytes, .. } = row;
        Unchecked { owner, path, mime, name, bytes }.into()
    }
}

impl Media {
    /// Refers to the file at `path`.
    pub fn at(owner: ConversationId, path: &str, mime: &str, size: usize) -> Self {
        let name = path.rsplit('/').next().unwrap_or(path).into();
        Unchecked { owner, path: path.into(), mime: mime.into(), name, bytes: size as u64 }.into()
    }
}

/// Adds the lines that stand for `items` wherever a model would otherwise get their bytes.
pub fn add_placeholders(text: &mut String, items: &[Option<Media>]) {
    for (item, position) in items.iter().zip(1..) {
        let line = match item {
            Some(Media { path, name, mime, .. }) => {
                format!("{} saved as {path}", placeholder(position, items.len(), name, mime))
            }
            None => format!("[generated media {position}/{} was not saved]", items.len()),
        };
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text.push_str(&sanitize_message(&line));
    }
}

/// An item that waits on the stage. It is stored with its turn, so a later `escrow apply` finds it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StagedMedia {
    pub media: Media,
    pub hash: ContentHash,
    /// The place asked for was refused.
    pub redirected: bool,
    /// The name or the declared type did not fit the bytes.
    pub corrected: bool,
}
