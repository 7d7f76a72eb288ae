//! The paths that a turn has touched, each with its base. The upper layer says what a path is now;
//! the ledger says what it was.
//!
//! On disk it is a log of JSON lines, appended to before the upper layer changes.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::dir::Time;
use crate::disk::{self, HEADER};
use crate::error::{At, Error, Result, optional};
use crate::node::Node;
use crate::path::RelPath;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) base: Node,
    /// A deleted folder whose contents are all in the ledger. Whatever else the project has there
    /// came later, and is the user's.
    pub(crate) buried: bool,
    /// For a file that must not overwrite another: the name that was asked for.
    pub(crate) wanted: Option<RelPath>,
    /// Where a file tool moved it from.
    pub(crate) moved_from: Option<RelPath>,
}

impl From<Node> for Entry {
    fn from(base: Node) -> Self {
        Self { base, buried: false, wanted: None, moved_from: None }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Line {
    Path(RelPath, Option<Entry>),
    Build(RelPath, Option<Time>),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger {
    entries: BTreeMap<RelPath, Entry>,
    /// Folders of build output, each with the time at which the turn first wrote there.
    builds: BTreeMap<RelPath, Time>,
    unwritten: Vec<u8>,
    /// The length of the whole lines on disk. Anything past it is a torn write.
    written: u64,
}

impl Ledger {
    pub(crate) fn load(path: &Path) -> Result<Self> {
        let mut ledger = Self::default();
        let bytes = optional(fs::read(path)).at(path)?.unwrap_or_default();
        let Some(body) = disk::body(&bytes, path)? else { return Ok(ledger) };
        ledger.written = HEADER.len() as u64;
        for line in body.split_inclusive(|&byte| byte == b'\n').filter(|it| it.ends_with(b"\n")) {
            ledger.apply(serde_json::from_slice(line).map_err(|_| Error::Damaged(path.into()))?);
            ledger.written += line.len() as u64;
        }
        Ok(ledger)
    }

    fn apply(&mut self, line: Line) {
        match line {
            Line::Path(path, Some(entry)) => drop(self.entries.insert(path, entry)),
            Line::Path(path, None) => drop(self.entries.remove(&path)),
            Line::Build(path, Some(since)) => drop(self.builds.insert(path, since)),
            Line::Build(path, None) => drop(self.builds.remove(&path)),
        }
    }

    fn log(&mut self, line: Line) {
        // These types always serialise, and a vector takes any write.
        let _ = serde_json::to_writer(&mut self.unwritten, &line);
        self.unwritten.push(b'\n');
        self.apply(line);
    }

    pub(crate) fn flush(&mut self, path: &Path) -> Result<()> {
        if self.unwritten.is_empty() {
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

    /// The whole ledger as a fresh file.
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut fresh = Self { unwritten: HEADER.into(), ..Self::default() };
        self.entries.iter().for_each(|(path, entry)| fresh.set(path, entry.clone()));
        self.builds.iter().for_each(|(path, since)| fresh.set_build(path, *since));
        fresh.unwritten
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

    pub(crate) fn builds(&self) -> &BTreeMap<RelPath, Time> {
        &self.builds
    }

    pub(crate) fn is_build(&self, path: &RelPath) -> bool {
        self.builds.contains_key(path)
    }

    pub(crate) fn is_in_build(&self, path: &RelPath) -> bool {
        self.is_build(path) || path.ancestors().any(|folder| self.is_build(&folder))
    }

    pub(crate) fn set_build(&mut self, path: &RelPath, since: Time) {
        if !self.is_build(path) {
            self.log(Line::Build(path.clone(), Some(since)));
        }
    }

    pub(crate) fn forget_build(&mut self, path: &RelPath) {
        if self.is_build(path) {
            self.log(Line::Build(path.clone(), None));
        }
    }
}
