//! Reading a tree of files that is either a stage or a plain folder.

use std::io::Read;
use std::path::Path;

use escrow_stage::{RelPath, Stage};

use crate::lock::MAX_BYTES;

/// A tree of files. Paths are relative to its top, and whatever cannot be read counts as absent.
pub(crate) trait Files {
    fn read(&self, path: &Path) -> Option<Vec<u8>>;

    fn names_in(&self, folder: &Path) -> Vec<String>;
}

impl Files for Stage {
    fn read(&self, path: &Path) -> Option<Vec<u8>> {
        self.peek(&RelPath::new(path).ok()?, MAX_BYTES).ok()
    }

    fn names_in(&self, folder: &Path) -> Vec<String> {
        let names = RelPath::new(folder).and_then(|folder| Stage::names_in(self, &folder));
        names.into_iter().flatten().filter_map(|name| name.into_string().ok()).collect()
    }
}

/// A folder that confined commands write to, so a link in it may lead anywhere.
pub(crate) struct Folder<'a>(pub(crate) &'a Path);

impl Folder<'_> {
    fn inside(&self, path: &Path) -> Option<std::path::PathBuf> {
        let (top, real) = (self.0.canonicalize().ok()?, self.0.join(path).canonicalize().ok()?);
        real.starts_with(top).then_some(real)
    }
}

impl Files for Folder<'_> {
    fn read(&self, path: &Path) -> Option<Vec<u8>> {
        let (path, mut bytes) = (self.inside(path).filter(|path| path.is_file())?, Vec::new());
        std::fs::File::open(path).ok()?.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }

    fn names_in(&self, folder: &Path) -> Vec<String> {
        let entries = self.inside(folder).and_then(|folder| std::fs::read_dir(folder).ok());
        let entries = entries.into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }
}
