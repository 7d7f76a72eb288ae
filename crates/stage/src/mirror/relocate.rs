//! Swapping the project's path and a mirror's in the files and symlinks that spell one out.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memchr::memmem::Finder;

use crate::path::RelPath;

/// Larger files are copied as they are.
pub(super) const MAX_RELOCATED: u64 = 1 << 20;

/// The kernel cuts a `#!` line off after this many bytes.
const MAX_SHEBANG: usize = 255;

pub(super) struct Relocation {
    from: Finder<'static>,
    to: PathBuf,
}

/// Whether installers write absolute paths into this file. In any other, such as a Dockerfile of a
/// project at `/app`, the project's path may well mean something else.
pub(super) fn is_launcher(path: &RelPath, in_environment: bool) -> bool {
    let (name, folder) = (path.file_name().as_bytes(), path.parent());
    let points_at_sources = name.ends_with(b".pth")
        || name.ends_with(b".egg-link")
        || name.starts_with(b"__editable__")
        || name == b"direct_url.json";
    folder.as_path().ends_with("node_modules/.bin")
        || in_environment
            && (points_at_sources || name == b"pyvenv.cfg" || folder.file_name() == "bin")
}

/// Whether pnpm records its store's path in this file. It refuses to work with another store.
pub(super) fn names_pnpm_store(path: &RelPath) -> bool {
    path.as_path().ends_with("node_modules/.modules.yaml")
}

impl Relocation {
    pub(super) fn new(from: &Path, to: &Path) -> Self {
        Self { from: Finder::new(from.as_os_str().as_bytes()).into_owned(), to: to.to_owned() }
    }

    pub(super) fn link(&self, target: OsString) -> OsString {
        match Path::new(&target).strip_prefix(OsStr::from_bytes(self.from.needle())) {
            Ok(rest) if rest.as_os_str().is_empty() => self.to.clone().into(),
            Ok(rest) => self.to.join(rest).into(),
            Err(_) => target,
        }
    }

    /// The text with the path replaced wherever it stands whole, or `None` if there is nothing to
    /// do. A binary file would break if its length changed.
    pub(super) fn text(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-~".contains(byte);
        let (mut moved, mut done) = (Vec::new(), 0);
        for at in self.from.find_iter(bytes) {
            let (before, end) = (&bytes[..at], at + self.from.needle().len());
            let follows_flag = matches!(before, [.., b'-', _]);
            if (follows_flag || !before.last().is_some_and(in_name))
                && !bytes.get(end).is_some_and(in_name)
            {
                moved.extend(&bytes[done..at]);
                moved.extend(self.to.as_os_str().as_bytes());
                done = end;
            }
        }
        if done == 0 || bytes.contains(&0) {
            return None;
        }
        moved.extend(&bytes[done..]);
        let moved = String::from_utf8(moved).ok()?;
        Some(self.through_shell(&moved).unwrap_or(moved).into_bytes())
    }

    /// A Python script whose `#!` line the kernel could not use, in a form that `sh` starts.
    fn through_shell(&self, script: &str) -> Option<String> {
        let (line, body) = script.split_once('\n')?;
        let root = self.to.to_str()?;
        let below = line.strip_prefix("#!")?.strip_prefix(root)?;
        let unusable = root.contains(char::is_whitespace) || line.len() > MAX_SHEBANG;
        (unusable && below.contains("/python") && !below.contains(' ')).then(|| {
            let python = format!("{root}{below}").replace('\'', r#"'"'"'"#);
            format!("#!/bin/sh\n'''exec' '{python}' \"$0\" \"$@\"\n' '''\n{body}")
        })
    }
}
