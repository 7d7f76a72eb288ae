//! What a path holds, as a value that can be compared and stored.

use std::ffi::OsStr;
use std::fmt;
use std::io::{self, Read};
use std::str::FromStr;

use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

use crate::dir::{Dir, Stat, Type};
use crate::path::{RelPath, Stored};

/// A SHA-256 hash, written as 64 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest([u8; 32]);

/// The text is not 64 hexadecimal digits.
#[derive(Debug, thiserror::Error)]
#[error("a digest is 64 hexadecimal digits")]
pub struct InvalidDigest;

impl Digest {
    /// The hash of `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        Self::from_ring(ring::digest::digest(&SHA256, bytes))
    }

    /// The hash and length of all that `reader` gives.
    pub(crate) fn of_reader(mut reader: impl Read) -> io::Result<(Self, u64)> {
        let mut context = Context::new(&SHA256);
        let (mut buffer, mut size) = ([0; 32 << 10], 0);
        loop {
            match reader.read(&mut buffer) {
                Ok(0) => return Ok((Self::from_ring(context.finish()), size)),
                Ok(length) => {
                    context.update(&buffer[..length]);
                    size += length as u64;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }

    fn from_ring(digest: ring::digest::Digest) -> Self {
        Self(digest.as_ref().try_into().unwrap_or_default())
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

/// Hexadecimal digits that nobody can guess.
pub(crate) fn random_hex<const BYTES: usize>() -> io::Result<String> {
    use ring::rand::{SecureRandom, SystemRandom};
    let mut bytes = [0; BYTES];
    SystemRandom::new().fill(&mut bytes).map_err(|_| io::Error::other("no random numbers"))?;
    Ok(hex(&bytes))
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex(&self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = InvalidDigest;

    fn from_str(text: &str) -> Result<Self, InvalidDigest> {
        let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
        let (pairs, []) = text.as_bytes().as_chunks() else { return Err(InvalidDigest) };
        let bytes: Option<Vec<u8>> =
            pairs.iter().map(|&[high, low]| Some(digit(high)? << 4 | digit(low)?)).collect();
        bytes.and_then(|bytes| bytes.try_into().ok()).map(Self).ok_or(InvalidDigest)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        hex(&digest.0)
    }
}

impl TryFrom<String> for Digest {
    type Error = InvalidDigest;

    fn try_from(text: String) -> Result<Self, InvalidDigest> {
        text.parse()
    }
}

/// The kinds of thing that a stage handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A symbolic link.
    Symlink,
}

impl Kind {
    pub(crate) fn of(kind: Type) -> Option<Self> {
        match kind {
            Type::File => Some(Self::File),
            Type::Folder => Some(Self::Folder),
            Type::Link => Some(Self::Symlink),
            Type::Whiteout | Type::Special => None,
        }
    }
}

/// The kind, size and permissions of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Metadata {
    /// What it is.
    pub kind: Kind,
    /// Its length in bytes; zero for a folder.
    pub size: u64,
    /// Its permission bits, such as `0o644`.
    pub mode: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Node {
    Absent,
    File {
        hash: Digest,
        size: u64,
        mode: u32,
    },
    Link(Stored),
    Folder {
        mode: u32,
    },
    /// A special file, or a base that could not be captured. It is never replaced.
    Unknown,
}

impl Node {
    pub(crate) fn file(bytes: &[u8], mode: u32) -> Self {
        Self::File { hash: Digest::of(bytes), size: bytes.len() as u64, mode }
    }

    pub(crate) fn read(dir: &Dir, name: &OsStr) -> io::Result<Self> {
        dir.stat(name)?.map_or(Ok(Self::Absent), |stat| Self::of(dir, name, &stat))
    }

    pub(crate) fn of(dir: &Dir, name: &OsStr, stat: &Stat) -> io::Result<Self> {
        Ok(match stat.kind {
            Type::File => {
                let (hash, size) = Digest::of_reader(dir.open_file(name)?.0)?;
                Self::File { hash, size, mode: stat.mode }
            }
            Type::Link => Self::Link(dir.link_target(name)?.into()),
            Type::Folder => Self::Folder { mode: stat.mode | 0o700 },
            Type::Whiteout | Type::Special => Self::Unknown,
        })
    }

    /// What is at `path` below `root`, following no symlink on the way.
    pub(crate) fn at(root: &Dir, path: &RelPath) -> io::Result<Self> {
        let parent = root.descend(&path.parent())?;
        parent.map_or(Ok(Self::Absent), |dir| Self::read(&dir, path.file_name()))
    }

    pub(crate) fn exists(&self) -> bool {
        *self != Self::Absent
    }

    pub(crate) fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    /// Whether this is a file or a symlink.
    pub(crate) fn is_leaf(&self) -> bool {
        matches!(self, Self::File { .. } | Self::Link(_))
    }

    pub(crate) fn file_mode(&self) -> Option<u32> {
        if let Self::File { mode, .. } = self { Some(*mode) } else { None }
    }

    /// The same, with another mode if this is a file and one is given.
    pub(crate) fn with_mode(&self, mode: Option<u32>) -> Self {
        match (self, mode) {
            (&Self::File { hash, size, .. }, Some(mode)) => Self::File { hash, size, mode },
            _ => self.clone(),
        }
    }

    pub(crate) fn metadata(&self) -> Option<Metadata> {
        let (kind, size, mode) = match *self {
            Self::File { size, mode, .. } => (Kind::File, size, mode),
            Self::Link(ref target) => (Kind::Symlink, target.as_os_str().len() as u64, 0o777),
            Self::Folder { mode } => (Kind::Folder, 0, mode),
            Self::Absent | Self::Unknown => return None,
        };
        Some(Metadata { kind, size, mode })
    }
}

/// One path going from one state to another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Edit {
    pub(crate) path: RelPath,
    pub(crate) from: Node,
    pub(crate) to: Node,
}

impl Edit {
    pub(crate) fn reversed(&self) -> Self {
        Self { path: self.path.clone(), from: self.to.clone(), to: self.from.clone() }
    }
}
