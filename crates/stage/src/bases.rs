//! The paths that a turn has touched, each with its base. The upper layer says what a path is now;
//! the base index says what it was.
//!
//! On disk it is a log of JSON lines, appended to before the upper layer changes.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::dir::Time;
use crate::disk::{self, FIRST_HEADER, HEADER};
use crate::error::{At, Error, Result, optional};
use crate::node::{Node, is_default};
use crate::path::RelPath;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) base: Node,
    /// When the project's file was last modified, as the base was taken.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) base_time: Option<Time>,
    /// Git ignores the path, and no file tool wrote it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) local: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) by_tool: bool,
    /// A deleted folder whose contents are all in the base index. Whatever else the project has there
    /// came later, and is the user's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) buried: bool,
    /// A folder that its owner may not write to, though the upper layer's is writable between commands.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) read_only: bool,
    /// For a file that must not overwrite another: the name that was asked for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) wanted: Option<RelPath>,
    /// Where in the project the file or folder was before the turn moved it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) moved_from: Option<RelPath>,
    /// For a file that was given conflict markers: how many of its own lines look like their divider.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) marked: Option<usize>,
}

impl From<Node> for Entry {
    fn from(base: Node) -> Self {
        let (base_time, local, by_tool, buried, read_only, wanted, moved_from, marked) =
            Default::default();
        Self { base, base_time, local, by_tool, buried, read_only, wanted, moved_from, marked }
    }
}

/// Work that an earlier turn set aside, and that this stage builds on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Inherited {
    pub(crate) turn: String,
    /// When it came onto this stage.
    pub(crate) at: Time,
    /// All of it has arrived. Until then, what is missing is not the turn's doing.
    pub(crate) whole: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Line {
    Path(RelPath, Option<Entry>),
    #[serde(alias = "build")]
    Cache(RelPath, Option<Time>),
    Inherited(RelPath, Option<Inherited>),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct BaseIndex {
    entries: BTreeMap<RelPath, Entry>,
    /// Caches are recorded whole, each with the time at which the turn first wrote there.
    caches: BTreeMap<RelPath, Time>,
    inherited: BTreeMap<RelPath, Inherited>,
    /// The file is of version 1, which recorded every build folder as if it were a cache.
    pub(crate) is_first_version: bool,
    unwritten: Vec<u8>,
    /// The length of the whole lines on disk. Anything past it is a torn write.
    written: u64,
}

impl BaseIndex {
    pub(crate) fn load(path: &Path) -> Result<Self> {
        let mut bases = Self::default();
        let bytes = optional(fs::read(path)).at(path)?.unwrap_or_default();
        let Some(body) = disk::body(&bytes, path)? else { return Ok(bases) };
        bases.is_first_version = bytes.starts_with(FIRST_HEADER.as_bytes());
        bases.written = HEADER.len() as u64;
        for line in body.split_inclusive(|&byte| byte == b'\n').filter(|it| it.ends_with(b"\n")) {
            bases.apply(serde_json::from_slice(line).map_err(|_| Error::Damaged(path.into()))?);
            bases.written += line.len() as u64;
        }
        Ok(bases)
    }

    fn apply(&mut self, line: Line) {
        match line {
            Line::Path(path, Some(entry)) => drop(self.entries.insert(path, entry)),
            Line::Path(path, None) => drop(self.entries.remove(&path)),
            Line::Cache(path, Some(since)) => drop(self.caches.insert(path, since)),
            Line::Cache(path, None) => drop(self.caches.remove(&path)),
            Line::Inherited(path, Some(from)) => drop(self.inherited.insert(path, from)),
            Line::Inherited(path, None) => drop(self.inherited.remove(&path)),
        }
    }

    fn log(&mut self, line: Line) {
        // These types always serialise, and a vector takes any write.
        let _ = serde_json::to_writer(&mut self.unwritten, &line);
        self.unwritten.push(b'\n');
        self.apply(line);
    }

    pub(crate) fn flush(&mut self, path: &Path) -> Result<()> {
        // Lines of the new version must not follow the old header, so a migration rewrites it all.
        if self.unwritten.is_empty() || self.is_first_version {
            return Ok(());
        }
        let append = || -> io::Result<u64> {
            let mut file = File::options().create(true).append(true).open(path)?;
            if file.metadata()?.len() != self.written {
                file.set_len(self.written)?;
            }
            let header = if self.written == 0 { HEADER } else { "" };
            let bytes = [header.as_bytes(), &self.unwritten].concat();
            file.write_all(&bytes).map(|()| bytes.len() as u64)
        };
        self.written += append().at(path)?;
        self.unwritten.clear();
        Ok(())
    }

    /// The whole base index as a fresh file.
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut fresh = Self { unwritten: HEADER.into(), ..Self::default() };
        self.entries.iter().for_each(|(path, entry)| fresh.set(path, entry.clone()));
        self.caches.iter().for_each(|(path, since)| fresh.set_cache(path, *since));
        self.inherited
            .iter()
            .for_each(|(path, from)| fresh.set_inherited(path, Some(from.clone())));
        fresh.unwritten
    }

    /// Replaces the file with one of the current version.
    pub(crate) fn rewrite(&mut self, path: &Path) -> Result<()> {
        let bytes = self.encode();
        disk::replace(path, &bytes)?.sync_all().at(path)?;
        (self.written, self.is_first_version) = (bytes.len() as u64, false);
        self.unwritten.clear();
        Ok(())
    }

    pub(crate) fn inherited(&self) -> &BTreeMap<RelPath, Inherited> {
        &self.inherited
    }

    pub(crate) fn set_inherited(&mut self, path: &RelPath, from: Option<Inherited>) {
        self.log(Line::Inherited(path.clone(), from));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.caches.is_empty() && self.inherited.is_empty()
    }

    pub(crate) fn entries(&self) -> &BTreeMap<RelPath, Entry> {
        &self.entries
    }

    pub(crate) fn get(&self, path: &RelPath) -> Option<&Entry> {
        self.entries.get(path)
    }

    /// The paths at or below `path`.
    pub(crate) fn below<'a>(&'a self, path: &'a RelPath) -> impl Iterator<Item = &'a RelPath> {
        self.entries.range(path..).map(|(path, _)| path).take_while(|it| it.starts_with(path))
    }

    pub(crate) fn set(&mut self, path: &RelPath, entry: Entry) {
        if self.get(path) != Some(&entry) {
            self.log(Line::Path(path.clone(), Some(entry)));
        }
    }

    pub(crate) fn update(&mut self, path: &RelPath, change: impl FnOnce(&mut Entry)) {
        if let Some(mut entry) = self.get(path).cloned() {
            change(&mut entry);
            self.set(path, entry);
        }
    }

    pub(crate) fn forget(&mut self, path: &RelPath) {
        if self.entries.contains_key(path) {
            self.log(Line::Path(path.clone(), None));
        }
    }

    pub(crate) fn is_buried(&self, path: &RelPath) -> bool {
        self.get(path).is_some_and(|entry| entry.buried)
    }

    pub(crate) fn caches(&self) -> &BTreeMap<RelPath, Time> {
        &self.caches
    }

    pub(crate) fn is_cache(&self, path: &RelPath) -> bool {
        self.caches.contains_key(path)
    }

    pub(crate) fn is_in_cache(&self, path: &RelPath) -> bool {
        self.is_cache(path) || path.ancestors().any(|folder| self.is_cache(&folder))
    }

    pub(crate) fn set_cache(&mut self, path: &RelPath, since: Time) {
        if !self.is_cache(path) {
            self.log(Line::Cache(path.clone(), Some(since)));
        }
    }

    pub(crate) fn forget_cache(&mut self, path: &RelPath) {
        if self.is_cache(path) {
            self.log(Line::Cache(path.clone(), None));
        }
    }
}
