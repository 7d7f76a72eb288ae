//! From a file that has landed to its row in the manifest and its reference in the transcript.

use std::collections::HashSet;

use escrow_model::limits::IMAGE_BYTES;
use escrow_stage::{ChangeKind, RelPath};
use escrow_store::{ContentHash, TurnId};
use escrow_text::media::{sanitize_message, sniff};
use serde::{Deserialize, Serialize};

use super::Media;
use crate::channel::Channel;
use crate::event::{Changed, Event};
use crate::open_turn::OpenTurn;
use crate::project::OpenProject;
use crate::transcript::Entry;

/// An item that waits on the stage. It is stored with its turn, so a later `escrow apply` finds it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Staged {
    pub(super) media: Media,
    pub(super) hash: ContentHash,
    /// The place asked for was refused.
    pub(super) redirected: bool,
    /// The name or the declared type did not fit the bytes.
    pub(super) corrected: bool,
}

impl OpenTurn {
    /// Records the media among `changes`, which have just landed.
    pub(crate) fn record_media(&self, changes: &[Changed], renamed: &[(RelPath, RelPath)]) {
        let mut staged = self.details().media.clone();
        if staged.is_empty() {
            return;
        }
        for (from, to) in renamed {
            let (from, to) = (from.to_string(), to.to_string());
            let news = format!("The name {from} was taken, so that generated file is {to}.");
            self.session.update(|state| state.news.push(news));
            staged.iter_mut().filter(|it| it.media.path == from).for_each(|it| {
                it.media.path.clone_from(&to);
            });
        }
        self.project.record_media(self.id, &mut staged, changes, &self.channel);
        self.amend(|details| details.media = staged);
    }
}

impl OpenProject {
    /// Takes the items that are among `changes` out of `staged`, records them, and tells of them.
    pub(crate) fn record_media(
        &self,
        turn: TurnId,
        staged: &mut Vec<Staged>,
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
    fn as_landed(&self, item: &Staged, path: &str) -> Option<(Media, ContentHash)> {
        let bytes = self.files().read(path, IMAGE_BYTES as u64).ok()?;
        let hash = ContentHash::of(&bytes);
        let mime = if hash == item.hash { &item.media.mime } else { sniff(&bytes)?.mime() };
        let media = Media::at(item.media.owner, path, mime, bytes.len());
        (media.path == path).then_some((media, hash))
    }

    /// Finds an item that the turn gave another name, and takes that name out of `paths`.
    fn moved(&self, item: &Staged, paths: &mut Vec<&str>) -> Option<(Media, ContentHash)> {
        let (index, found) = paths.iter().enumerate().find_map(|(index, path)| {
            let size = self.root().join(path).symlink_metadata().ok()?.len();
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
        self.store().save(|batch| {
            batch.add_media(&escrow_store::Media { owner, path, mime, name, size, hash })?;
            batch.append(owner, Some(turn), &Entry::Media { items: vec![media.clone()] }, None)
        })
    }
}
