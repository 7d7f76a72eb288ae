//! What is kept of each app, as `DATA/apps/ID/app.json`. The id comes from the folder's path, so that a turn
//! learns with one look whether its project is an app.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use escrow_agent::Engine;
use escrow_agent::policy::Taint;
use escrow_store::ContentHash;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{At, Error, Result};
use crate::types::{Commands, Origin};
use crate::versioned;

const ID_LENGTH: usize = 12;
const RECORD: &str = "app.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) name: String,
    pub(crate) folder: PathBuf,
    pub(crate) origin: Origin,
    pub(crate) created: i64,
    pub(crate) changed: i64,
    /// Escrow made the folder in the apps folder.
    pub(crate) deletable: bool,
    pub(crate) commands: Commands,
    /// The preview's last port, which keeps the app's cookies and storage.
    pub(crate) port: Option<u16>,
    /// Fingerprints of the package lists that the user agreed to install.
    pub(crate) installs: Vec<String>,
    /// What the authors of the code that has landed or been previewed had read.
    pub(crate) taint: Taint,
    /// The preview's permissions, each with the sources in knowledge of which it was given.
    pub(crate) approvals: BTreeMap<String, Taint>,
}

/// One app's place in the registry, taken or not.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) id: String,
    pub(crate) data: PathBuf,
}

fn registry(engine: &Engine) -> PathBuf {
    engine.store().data_dir().join("apps")
}

impl Entry {
    /// `root` has no symlink in it.
    pub(crate) fn of(engine: &Engine, root: &Path) -> Self {
        let hash = ContentHash::of(root.as_os_str().as_encoded_bytes()).to_string();
        let id = escrow_text::truncate(&hash, ID_LENGTH).to_owned();
        Self { data: registry(engine).join(&id), id }
    }

    pub(crate) fn named(engine: &Engine, id: &str) -> Result<Self> {
        let is_id = id.len() == ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let entry = is_id.then(|| Self { id: id.to_owned(), data: registry(engine).join(id) });
        entry.filter(Self::exists).ok_or_else(no_such_app)
    }

    pub(crate) fn all(engine: &Engine) -> Vec<Self> {
        let found = fs::read_dir(registry(engine)).into_iter().flatten().flatten();
        found.filter_map(|item| Self::named(engine, item.file_name().to_str()?).ok()).collect()
    }

    pub(crate) fn exists(&self) -> bool {
        self.data.join(RECORD).exists()
    }

    /// Reads below `folder`, never through a symlink, which the app's code could have aimed anywhere.
    pub(crate) fn files(&self, folder: &Path) -> Result<escrow_stage::Project> {
        Ok(escrow_stage::Project::open(folder, &self.data.join("masks"))?)
    }

    pub(crate) fn load(&self) -> Result<Record> {
        self.read(RECORD)?.ok_or_else(no_such_app)
    }

    /// Replaces whatever an earlier app in the same folder left.
    pub(crate) fn create(&self, record: &Record) -> Result<()> {
        self.remove()?;
        fs::create_dir_all(&self.data).at(&self.data)?;
        self.write(RECORD, record)
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut Record)) -> Result<()> {
        let lock = File::open(&self.data).at(&self.data)?;
        lock.lock().at(&self.data)?;
        let mut record = self.load()?;
        change(&mut record);
        self.write(RECORD, &record)
    }

    pub(crate) fn remove(&self) -> Result<()> {
        match fs::remove_dir_all(&self.data) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.at(&self.data),
        }
    }

    pub(crate) fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let remedy = "The app's own files are unharmed; delete it and import the app again";
        versioned::read(&self.data.join(name), remedy)
    }

    pub(crate) fn write(&self, name: &str, content: &impl Serialize) -> Result<()> {
        versioned::write(&self.data.join(name), content)
    }
}

fn no_such_app() -> Error {
    Error::NotFound("there is no such app; it may have been removed".into())
}
