//! Room that is set by while there is some, so that a full disk can still be cleared through Escrow.
//!
//! It has two parts, because a turn may fill the disk again after each write that it is let make.
//! Nothing here can fail an operation: without a reserve, a full disk is only reported.

use std::fs;
use std::os::unix::fs::MetadataExt;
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
            reserve.make(part);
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
        let half = self.bytes_of(FOR_A_START) / 2;
        if fs::remove_file(self.folder.join(FOR_A_START)).is_ok() {
            self.set_by(FOR_A_START, half);
        }
    }

    /// This part is made last and given up first.
    fn is_whole(&self) -> bool {
        self.bytes_of(FOR_A_WRITE) > 0
    }

    fn bytes_of(&self, part: &str) -> u64 {
        self.folder.join(part).metadata().map_or(0, |file| file.blocks().saturating_mul(512))
    }

    fn spare(&self, number: u64) -> PathBuf {
        self.folder.join(number.to_string())
    }

    fn make(&self, part: u64) {
        if files::create_private_folder(&self.folder).is_ok() && self.set_by(FOR_A_START, part) {
            (0..SPARE_FILES).for_each(|number| drop(files::open_private(&self.spare(number))));
            self.set_by(FOR_A_WRITE, part);
        }
    }

    /// The file keeps a length of zero, so that a backup does not copy the room.
    fn set_by(&self, part: &str, bytes: u64) -> bool {
        let allocate = |file| rustix::fs::fallocate(file, FallocateFlags::KEEP_SIZE, 0, bytes);
        files::open_private(&self.folder.join(part)).is_ok_and(|file| allocate(file).is_ok())
    }
}
