//! Generated files that have landed: recording them, and the one way from a reference to their bytes.

use std::collections::HashSet;

use escrow_events::{Changed, Channel, Entry, Event, Media, StagedMedia};
use escrow_model::limits::IMAGE_BYTES;
use escrow_stage::ChangeKind;
use escrow_store::{ContentHash, ConversationId, TurnId};
use escrow_text::media::{is_clean_path, sanitize_message, sniff};

use crate::error::Result;
use crate::project::OpenProject;

/// A project's generated files.
pub struct MediaLibrary<'a> {
    project: &'a OpenProject,
}

impl OpenProject {
    /// A project's generated files.
    pub fn media(&self) -> MediaLibrary<'_> {
        MediaLibrary { project: self }
    }
}

impl MediaLibrary<'_> {
    /// The bytes of a generated file, if its owner's manifest has that path and the file is still what landed.
    /// Every refusal is the same `None`. An SVG image can hold scripts, so show it only where they cannot run.
    pub fn open(&self, media: &Media) -> Option<Vec<u8>> {
        let opened = self.checked_bytes(media.owner, &media.path);
        let bytes = opened.inspect_err(|error| tracing::debug!(%error, "media is unavailable"));
        // The type decides how a front end treats the bytes, so it is checked too.
        bytes.ok()?.filter(|(mime, _)| *mime == media.mime).map(|(_, bytes)| bytes)
    }

    /// The media in a conversation's transcript, oldest first. A fork's includes what its original made.
    pub fn of(&self, conversation: ConversationId) -> Result<Vec<Media>> {
        let entries = self.project.store().entries::<Entry>(conversation)?.into_iter();
        let items = entries.flat_map(|entry| match entry.value {
            Entry::Media { items } => items,
            _ => Vec::new(),
        });
        Ok(items.collect())
    }

    /// What the project's conversations have generated and the project still has, the latest conversation's first.
    pub fn list(&self) -> Result<Vec<Media>> {
        let mut all: Vec<Media> = Vec::new();
        let mut paths = std::collections::HashSet::new();
        for conversation in
            self.project.store().conversations(Some(self.project.root()), usize::MAX >> 1)?
        {
            let made =
                self.project.store().media_of(conversation.id)?.into_iter().rev().map(Media::from);
            all.extend(made.filter(|media| {
                let file = self.project.root().join(&media.path).symlink_metadata();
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
        if !is_clean_path(path)
            || self.project.store().conversation(owner)?.project != self.project.root()
        {
            return Ok(None);
        }
        let Some(row) = self.project.store().media(owner, path)? else { return Ok(None) };
        let bytes = self.project.files().read(path, row.size.min(IMAGE_BYTES as u64))?;
        Ok((ContentHash::of(&bytes) == row.hash).then_some((row.mime, bytes)))
    }

    /// Takes the items that are among `changes` out of `staged`, records them, and tells of them.
    pub(crate) fn record(
        &self,
        turn: TurnId,
        staged: &mut Vec<StagedMedia>,
        changes: &[Changed],
        channel: &Channel,
    ) {
        let added = changes.iter().filter(|change| change.kind == ChangeKind::Added);
        let added: Vec<&str> = added.map(|change| change.path.as_str()).collect();
        let claimed: HashSet<&str> = staged.iter().map(|it| it.media.path.as_str()).collect();
        let mut others: Vec<&str> =
            added.iter().copied().filter(|it| !claimed.contains(it)).collect();
        staged.retain(|item| {
            let found = if added.contains(&item.media.path.as_str()) {
                self.as_landed(item, &item.media.path)
            } else {
                self.moved(item, &mut others)
            };
            let Some((media, hash)) = found else { return true };
            let warn = |message: String| channel.warn(sanitize_message(&message));
            let (path, mime) = (&media.path, &media.mime);
            if item.redirected {
                warn(format!(
                    "The place asked for is outside the project, protected or unusable, so the generated file was saved as {path}."
                ));
            }
            if item.corrected {
                warn(format!(
                    "The generated file is really {mime}, so its extension was corrected: it was saved as {path}."
                ));
            }
            if let Err(error) = self.add_to_manifest(turn, &media, hash) {
                tracing::debug!(%error, "generated media could not be recorded");
                warn(format!(
                    "The generated file {path} was saved but not recorded, so it may not display; open it from the project."
                ));
            }
            channel.emit(Event::Media(media));
            false
        });
    }

    /// The turn may have gone on to shrink or crop the image, so the manifest takes what is really there.
    fn as_landed(&self, item: &StagedMedia, path: &str) -> Option<(Media, ContentHash)> {
        let bytes = self.project.files().read(path, IMAGE_BYTES as u64).ok()?;
        let hash = ContentHash::of(&bytes);
        let mime = if hash == item.hash { &item.media.mime } else { sniff(&bytes)?.mime() };
        let media = Media::at(item.media.owner, path, mime, bytes.len());
        (media.path == path).then_some((media, hash))
    }

    /// Finds an item that the turn gave another name, and takes that name out of `paths`.
    fn moved(&self, item: &StagedMedia, paths: &mut Vec<&str>) -> Option<(Media, ContentHash)> {
        let (index, found) = paths.iter().enumerate().find_map(|(index, path)| {
            let size = self.project.root().join(path).symlink_metadata().ok()?.len();
            let found = (size == item.media.bytes).then(|| self.as_landed(item, path))??;
            (found.1 == item.hash).then_some((index, found))
        })?;
        paths.remove(index);
        Some(found)
    }

    /// A transaction of its own, so that its failure costs the turn's record nothing.
    fn add_to_manifest(
        &self,
        turn: TurnId,
        media: &Media,
        hash: ContentHash,
    ) -> escrow_store::Result<()> {
        let Media { owner, path, mime, name, bytes: size } = media.clone();
        self.project.store().save(|batch| {
            batch.add_media(&escrow_store::Media { owner, path, mime, name, size, hash })?;
            batch.append(owner, Some(turn), &Entry::Media { items: vec![media.clone()] }, None)
        })
    }
}
