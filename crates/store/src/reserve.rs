//! Room that is set by while there is some, so that a full disk can still be cleared through Escrow.
//!
//! It has two parts, because a turn may fill the disk again after each write that it is let make.
//! Nothing here can fail an operation: without a reserve, a full disk is only reported.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::fs::FallocateFlags;

use crate::files;

const MOST_BYTES: u64 = 4 << 20;
/// A few steps' worth. A smaller part would be no help.
const LEAST_BYTES: u64 = 256 << 10;
/// A disk can run out of files as well as of bytes.
const SPARE_FILES: u64 = 12;
/// Given up when a write finds the disk full.
const FOR_A_WRITE: &str = "write";
/// Given up, half at a time, when the store is opened on a full disk.
const FOR_A_START: &str = "start";

pub(crate) struct Reserve {
    folder: PathBuf,
    pub(crate) is_short: bool,
}

impl Reserve {
    /// Makes room on a full disk, and makes the reserve whole on one that has room again.
    pub(crate) fn keep(data_dir: &Path) -> Self {
        let mut reserve = Self { folder: data_dir.join("reserve"), is_short: false };
        let disk = rustix::fs::statvfs(data_dir).ok().filter(|disk| disk.f_blocks > 0);
        let Some(disk) = disk else { return reserve };
        let [size, free] =
            [disk.f_blocks, disk.f_bavail].map(|it| it.saturating_mul(disk.f_frsize));
        let part = MOST_BYTES.min(size / 16);
        // Some file systems do not count their files.
        let files = if disk.f_files == 0 { u64::MAX } else { disk.f_favail };
        reserve.is_short = free < 4 * part || files < 4 * SPARE_FILES;
        if free < LEAST_BYTES || files < SPARE_FILES / 2 {
            reserve.give_up_for_a_start();
        } else if !reserve.is_short && part >= LEAST_BYTES && !reserve.is_whole() {
            let _ = reserve.make(part);
        }
        reserve
    }

    /// Says whether there was anything to give up.
    pub(crate) fn give_up_for_a_write(&self) -> bool {
        fs::remove_file(self.folder.join(FOR_A_WRITE)).is_ok()
    }

    fn give_up_for_a_start(&self) {
        self.give_up_for_a_write();
        (0..SPARE_FILES).for_each(|number| drop(fs::remove_file(self.spare(number))));
        if let Ok(file) = fs::File::options().write(true).open(self.folder.join(FOR_A_START)) {
            let _ = file.metadata().and_then(|it| file.set_len(it.len() / 2));
        }
    }

    /// This part is made last and given up first.
    fn is_whole(&self) -> bool {
        self.folder.join(FOR_A_WRITE).exists()
    }

    fn spare(&self, number: u64) -> PathBuf {
        self.folder.join(number.to_string())
    }

    fn make(&self, part: u64) -> crate::Result<()> {
        files::create_private_folder(&self.folder)?;
        (0..SPARE_FILES)
            .try_for_each(|number| files::open_private(&self.spare(number)).map(drop))?;
        for name in [FOR_A_START, FOR_A_WRITE] {
            let file = files::open_private(&self.folder.join(name))?;
            // Where this is not supported the file stays empty, and is not tried at every start.
            let _ = rustix::fs::fallocate(file, FallocateFlags::empty(), 0, part);
        }
        Ok(())
    }
}
