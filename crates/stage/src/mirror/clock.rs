//! Making sure that a file's next change gets a new time.
//!
//! File times move in ticks. A file that is changed twice in one tick looks unchanged, so its
//! `lstat` vouches for its content only once that tick is over.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::dir::{Stat, Time, now};
use crate::error::{At, Result};

pub(super) struct Clock {
    file: PathBuf,
    seen: Time,
}

impl Clock {
    pub(super) fn new(home: &Path) -> Self {
        Self { file: home.join("clock"), seen: (0, 0) }
    }

    fn read(&mut self) -> Result<Time> {
        let stamp = fs::write(&self.file, "").and_then(|()| fs::metadata(&self.file));
        self.seen = stamp.map(|it| (it.ctime(), it.ctime_nsec())).at(&self.file)?;
        Ok(self.seen)
    }

    /// Waits for the tick of `time` to end, and says whether it has.
    fn pass(&mut self, time: Time, milliseconds: u32) -> Result<bool> {
        for _ in 0..milliseconds {
            if self.seen > time || self.read()? > time {
                return Ok(true);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(false)
    }

    /// Whether `stat` vouches for what is read from now on. It may be of another file system,
    /// with whole seconds or a clock of its own.
    pub(super) fn vouches_for(&mut self, stat: &Stat) -> Result<bool> {
        if stat.is_settled() {
            return Ok(true);
        }
        Ok(stat.changed.1 != 0 && stat.changed <= now() && self.pass(stat.changed, 20)?)
    }

    /// Waits until all that has been written so far is in the past.
    pub(super) fn tick(&mut self) -> Result<()> {
        let present = self.read()?;
        self.pass(present, 2500).map(drop)
    }
}
