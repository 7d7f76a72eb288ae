//! Keeps a streaming response's images on disk until the gate has decided, so that memory holds one at a time.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::Path;

use escrow_model::ImageError;

use super::save::GeneratedItem;

/// Its files have no names, so they go when it is dropped, or with the process.
pub(crate) struct ImageSpool<'a> {
    folder: &'a Path,
    /// By the image's index in its response.
    files: HashMap<usize, File>,
}

impl<'a> ImageSpool<'a> {
    pub(crate) fn new(folder: &'a Path) -> Self {
        Self { folder, files: HashMap::new() }
    }

    /// Takes `bytes`, or leaves them where they are if the disk will not have them.
    pub(crate) fn put(&mut self, index: usize, bytes: &mut Vec<u8>) {
        let write = |mut file: File| file.write_all(bytes).and(file.rewind()).map(|()| file);
        if let Ok(file) = tempfile::tempfile_in(self.folder).and_then(write) {
            self.files.insert(index, file);
            *bytes = Vec::new();
        }
    }

    /// Gives each item its bytes back as it is reached.
    pub(crate) fn restore(
        mut self,
        items: Vec<GeneratedItem>,
    ) -> impl ExactSizeIterator<Item = GeneratedItem> {
        items.into_iter().enumerate().map(move |(index, item)| {
            let mut image = item?;
            if let Some(mut file) = self.files.remove(&index) {
                file.read_to_end(&mut image.bytes)
                    .inspect_err(|error| tracing::debug!(%error))
                    .map_err(|_| ImageError::Unreadable)?;
            }
            Ok(image)
        })
    }
}
