//! A turn's saved file contents, named by their hash.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::PathBuf;

use crate::dir::{Dir, Stat, Type};
use crate::error::{At, Error, Result};
use crate::node::{Digest, Node, random_hex};

#[derive(Clone, Debug)]
pub(crate) struct Blobs(pub(crate) PathBuf);

impl Blobs {
    pub(crate) fn path(&self, hash: &Digest) -> PathBuf {
        self.0.join(hash.to_string())
    }

    pub(crate) fn put(&self, bytes: &[u8], mode: u32) -> Result<Node> {
        let node = Node::file(bytes, mode);
        if !self.has(&node) {
            self.store(&mut &*bytes).at(&self.0)?;
        }
        Ok(node)
    }

    /// Reads what `name` holds and saves its content.
    pub(crate) fn capture(&self, dir: &Dir, name: &OsStr, stat: &Stat) -> io::Result<Node> {
        if stat.kind != Type::File {
            return Node::of(dir, name, stat);
        }
        let (hash, size) = self.store(&mut dir.open_file(name)?.0)?;
        Ok(Node::File { hash, size, mode: stat.mode })
    }

    /// Hashes the copy, not the source, which may be changing.
    fn store(&self, source: &mut impl io::Read) -> io::Result<(Digest, u64)> {
        let temporary = self.0.join(format!("new-{}", random_hex::<8>()?));
        let stored = (|| {
            let mut file = File::create_new(&temporary)?;
            io::copy(source, &mut file)?;
            file.rewind()?;
            let (hash, size) = Digest::of_reader(file)?;
            if self.holds(&hash, size) {
                fs::remove_file(&temporary)?;
            } else {
                fs::rename(&temporary, self.path(&hash))?;
            }
            Ok((hash, size))
        })();
        if stored.is_err() {
            let _ = fs::remove_file(&temporary);
        }
        stored
    }

    /// Whether everything needed to recreate `node` is here.
    pub(crate) fn has(&self, node: &Node) -> bool {
        match node {
            Node::File { hash, size, .. } => self.holds(hash, *size),
            _ => true,
        }
    }

    fn holds(&self, hash: &Digest, size: u64) -> bool {
        fs::metadata(self.path(hash)).is_ok_and(|found| found.len() == size)
    }

    pub(crate) fn read(&self, hash: &Digest) -> Result<Vec<u8>> {
        let path = self.path(hash);
        let bytes = fs::read(&path).at(&path)?;
        if Digest::of(&bytes) == *hash { Ok(bytes) } else { Err(Error::Damaged(path)) }
    }
}
