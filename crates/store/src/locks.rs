//! Locks between processes. They are `flock`s, so the kernel releases those of a crashed process.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::{ConversationId, Error, Result, files};

/// How long to wait for another process. A suspended one must not hang the rest for good.
pub(crate) const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(crate) struct FileLock(File);

impl FileLock {
    fn try_take(path: &Path) -> Result<Option<Self>> {
        let file = files::open_private(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(Error::io(path)(error)),
        }
    }

    fn take(path: &Path) -> Result<Self> {
        let start = Instant::now();
        loop {
            match Self::try_take(path)? {
                Some(lock) => return Ok(lock),
                None if start.elapsed() > LOCK_TIMEOUT => return Err(Error::Busy),
                None => std::thread::sleep(Duration::from_micros(500)),
            }
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough while a child between fork and exec shares the descriptor.
        let _ = self.0.unlock();
    }
}

/// The folder of lock files.
#[derive(Debug, Clone)]
pub(crate) struct Locks(PathBuf);

impl Locks {
    pub(crate) fn open(data_dir: &Path) -> Result<Self> {
        let folder = data_dir.join("store-locks");
        files::create_private_folder(&folder)?;
        Ok(Self(folder))
    }

    /// Covers a transaction together with the anchor that follows it.
    pub(crate) fn write(&self) -> Result<FileLock> {
        FileLock::take(&self.0.join("write"))
    }

    /// Covers probing, taking and removing conversation locks, so that a probe is never mistaken
    /// for a holder and nobody locks a removed file.
    fn directory_lock(&self) -> Result<FileLock> {
        FileLock::take(&self.0.join("gate"))
    }

    pub(crate) fn named(&self, file: &str) -> Result<NamedLock> {
        Ok(NamedLock { _held: FileLock::take(&self.0.join(file))? })
    }

    pub(crate) fn try_named(&self, file: &str) -> Result<Option<NamedLock>> {
        Ok(FileLock::try_take(&self.0.join(file))?.map(|held| NamedLock { _held: held }))
    }

    fn conversation(&self, id: ConversationId) -> PathBuf {
        self.0.join(id.to_string())
    }

    pub(crate) fn lock_conversation(&self, id: ConversationId) -> Result<ConversationLock> {
        let _directory = self.directory_lock()?;
        let held = FileLock::try_take(&self.conversation(id))?.ok_or(Error::Running(id))?;
        Ok(ConversationLock { id, locks: self.clone(), _held: held })
    }

    pub(crate) fn is_running(&self, id: ConversationId) -> Result<bool> {
        let _directory = self.directory_lock()?;
        let path = self.conversation(id);
        Ok(files::exists(&path)? && FileLock::try_take(&path)?.is_none())
    }
}

/// Keeps every other thread and process from the same name, until it is dropped or its process ends.
#[derive(Debug)]
#[must_use = "dropping the lock releases it"]
pub struct NamedLock {
    _held: FileLock,
}

/// Marks a conversation as running until it is dropped or its process ends.
#[derive(Debug)]
#[must_use = "dropping the lock releases it"]
pub struct ConversationLock {
    id: ConversationId,
    locks: Locks,
    _held: FileLock,
}

impl Drop for ConversationLock {
    fn drop(&mut self) {
        if let Ok(_directory) = self.locks.directory_lock() {
            let _ = files::remove_if_present(&self.locks.conversation(self.id));
        }
    }
}
