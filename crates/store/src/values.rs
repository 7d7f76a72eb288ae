//! How times, paths, counts and JSON are put into columns, and their limits.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rusqlite::Row;
use serde::{Deserialize, Serialize, Serializer};

use crate::{Error, Result};

/// The most bytes in one stored value.
pub const MAX_VALUE_BYTES: usize = 256 << 20;
/// The deepest JSON that is stored. `serde_json` could not read anything deeper back.
pub const MAX_JSON_DEPTH: usize = 127;

/// Milliseconds since 1970. It is serialised as that number and shown as RFC 3339 in UTC.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// The present.
    pub fn now() -> Self {
        Self::from_micros(now_micros())
    }

    pub(crate) fn from_micros(micros: i64) -> Self {
        Self(micros / 1000)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = jiff::Timestamp::from_second(self.0.div_euclid(1000));
        write!(f, "{}", time.unwrap_or(jiff::Timestamp::MAX))
    }
}

pub(crate) fn now_micros() -> i64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    i64::try_from(elapsed.as_micros()).unwrap_or(i64::MAX)
}

/// A count as SQLite takes it; `usize::MAX` means no limit.
pub(crate) fn integer(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

pub(crate) fn count(row: &Row<'_>, column: usize) -> Result<u64> {
    u64::try_from(row.get::<_, i64>(column)?)
        .map_err(|_| Error::Corrupt("a count is negative".into()))
}

pub(crate) fn blob<'row>(row: &'row Row<'_>, column: usize) -> Result<&'row [u8]> {
    Ok(row.get_ref(column)?.as_blob()?)
}

/// One spelling for `a/b`, `a/b/` and `a/./b`. Symlinks are the caller's to resolve.
pub(crate) fn path_bytes(path: &Path) -> Vec<u8> {
    path.components().collect::<PathBuf>().as_os_str().as_bytes().to_vec()
}

pub(crate) fn bytes_path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Serde refuses a path that is not UTF-8; a listing should still show it.
pub(crate) fn lossy_path<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&path.to_string_lossy())
}

pub(crate) fn lossy_optional_path<S: Serializer>(
    path: &Option<PathBuf>,
    to: S,
) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(to)
}

pub(crate) fn check_size(bytes: &[u8]) -> Result<()> {
    if bytes.len() > MAX_VALUE_BYTES {
        let limit = MAX_VALUE_BYTES >> 20;
        return Err(Error::Invalid(format!("a value is larger than the limit of {limit} MiB")));
    }
    Ok(())
}

/// Serialises `value`, refusing what could not be read back.
pub(crate) fn to_json(value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>> {
    let json = serde_json::to_vec(value)?;
    check_size(&json)?;
    let (mut depth, mut in_string) = (0_usize, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => drop(bytes.next()),
            _ if in_string => {}
            b'[' | b'{' if depth == MAX_JSON_DEPTH => {
                let problem = format!("a value is nested deeper than {MAX_JSON_DEPTH} levels");
                return Err(Error::Invalid(problem));
            }
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(json)
}
