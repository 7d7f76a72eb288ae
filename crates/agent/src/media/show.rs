//! The one way from a reference to bytes.

use escrow_model::limits::IMAGE_BYTES;
use escrow_store::{ContentHash, ConversationId};
use escrow_text::media::is_clean_path;

use super::Media;
use crate::error::Result;
use crate::project::OpenProject;
use crate::transcript::Entry;

impl OpenProject {
    /// The bytes of a generated file, if its owner's manifest has that path and the file is still what landed.
    /// Every refusal is the same `None`. An SVG image can hold scripts, so show it only where they cannot run.
    pub fn open_media(&self, media: &Media) -> Option<Vec<u8>> {
        let opened = self.checked_bytes(media.owner, &media.path);
        let bytes = opened.inspect_err(|error| tracing::debug!(%error, "media is unavailable"));
        // The type decides how a front end treats the bytes, so it is checked too.
        bytes.ok()?.filter(|(mime, _)| *mime == media.mime).map(|(_, bytes)| bytes)
    }

    /// The media in a conversation's transcript, oldest first. A fork's includes what its original made.
    pub fn media_of(&self, conversation: ConversationId) -> Result<Vec<Media>> {
        let entries = self.store().entries::<Entry>(conversation)?.into_iter();
        let items = entries.flat_map(|entry| match entry.value {
            Entry::Media { items } => items,
            _ => Vec::new(),
        });
        Ok(items.collect())
    }

    /// What the project's conversations have generated and the project still has, the latest conversation's first.
    pub fn media(&self) -> Result<Vec<Media>> {
        let mut all: Vec<Media> = Vec::new();
        let mut paths = std::collections::HashSet::new();
        for conversation in self.store().conversations(Some(self.root()), usize::MAX >> 1)? {
            let made = self.store().media_of(conversation.id)?.into_iter().rev().map(Media::from);
            all.extend(made.filter(|media| {
                let file = self.root().join(&media.path).symlink_metadata();
                file.is_ok_and(|file| file.is_file() && file.len() == media.bytes)
                    && paths.insert(media.path.clone())
            }));
        }
        Ok(all)
    }

    fn checked_bytes(
        &self,
        owner: ConversationId,
        path: &str,
    ) -> Result<Option<(String, Vec<u8>)>> {
        if !is_clean_path(path) || self.store().conversation(owner)?.project != self.root() {
            return Ok(None);
        }
        let Some(row) = self.store().media(owner, path)? else { return Ok(None) };
        let bytes = self.files().read(path, row.size.min(IMAGE_BYTES as u64))?;
        Ok((ContentHash::of(&bytes) == row.hash).then_some((row.mime, bytes)))
    }
}
