//! A change set as a patch that `git apply` takes.

use std::io::{self, Write};

use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};

use crate::changes::{Change, ChangeSet};
use crate::error::{At, Result};
use crate::node::{Kind, Metadata};
use crate::path::RelPath;
use escrow_text::diff::{Comparison, LineKind, header_of, lines_of};

const BASE85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

/// One version of a file, with its mode as git writes it.
struct Version {
    mode: &'static str,
    bytes: Vec<u8>,
}

impl ChangeSet {
    /// Writes the changes to source in git's format, binary files included. Git has no way to express an
    /// empty folder, and env files appear with placeholders.
    pub fn write_patch(&self, out: &mut dyn Write) -> Result<()> {
        self.source().try_for_each(|change| change.write_patch(out))
    }
}

impl Change {
    /// Writes this one change in git's format.
    pub fn write_patch(&self, out: &mut dyn Write) -> Result<()> {
        let version = |metadata: Option<Metadata>, bytes: Option<Vec<u8>>| {
            let mode = match metadata? {
                Metadata { kind: Kind::Symlink, .. } => "120000",
                Metadata { mode, .. } if mode & 0o100 != 0 => "100755",
                _ => "100644",
            };
            Some(Version { mode, bytes: bytes? })
        };
        let old = version(self.before, self.before_content()?);
        let new = version(self.after, self.after_content()?);
        let paths =
            [self.from.as_ref().unwrap_or(&self.path), &self.path].map(|it| self.as_git_names(it));
        let paths = paths.each_ref();
        if self.before.map(|it| it.kind) == self.after.map(|it| it.kind) {
            write_file(out, paths, old.as_ref(), new.as_ref())
        } else {
            write_file(out, paths, old.as_ref(), None)
                .and_then(|()| write_file(out, paths, None, new.as_ref()))
        }
        .at(&self.path)
    }
}

fn write_file(
    out: &mut dyn Write,
    [from, to]: [&RelPath; 2],
    old: Option<&Version>,
    new: Option<&Version>,
) -> io::Result<()> {
    let [old_bytes, new_bytes] = [old, new].map(|side| side.map_or(&[][..], |it| &it.bytes));
    let mut header = match (old, new) {
        (None, Some(new)) => format!("new file mode {}\n", new.mode),
        (Some(old), None) => format!("deleted file mode {}\n", old.mode),
        (Some(old), Some(new)) if old.mode != new.mode => {
            format!("old mode {}\nnew mode {}\n", old.mode, new.mode)
        }
        _ => String::new(),
    };
    if from != to {
        header += &format!("rename from {}\nrename to {}\n", quote("", from), quote("", to));
    }
    if header.is_empty() && old_bytes == new_bytes {
        return Ok(());
    }
    let (a, b) = (quote("a/", from), quote("b/", to));
    write!(out, "diff --git {a} {b}\n{header}")?;
    if old_bytes == new_bytes {
        return Ok(());
    }
    let mode = old.zip(new).filter(|(old, new)| old.mode == new.mode);
    let mode = mode.map(|(old, _)| format!(" {}", old.mode)).unwrap_or_default();
    writeln!(out, "index {}..{}{mode}", blob_id(old), blob_id(new))?;
    if [old_bytes, new_bytes].iter().any(|bytes| memchr::memchr(0, bytes).is_some()) {
        writeln!(out, "GIT binary patch")?;
        return write_literal(out, new_bytes).and_then(|()| write_literal(out, old_bytes));
    }
    for (marker, name, side) in [("---", a, old), ("+++", b, new)] {
        match side {
            Some(_) if name.contains(' ') => writeln!(out, "{marker} {name}\t")?,
            Some(_) => writeln!(out, "{marker} {name}")?,
            None => writeln!(out, "{marker} /dev/null")?,
        }
    }
    write_hunks(out, &Comparison::new(old_bytes, new_bytes))
}

fn write_hunks(out: &mut dyn Write, comparison: &Comparison<'_>) -> io::Result<()> {
    for group in &comparison.groups {
        let it = header_of(group);
        writeln!(
            out,
            "@@ -{},{} +{},{} @@",
            it.old_start, it.old_lines, it.new_start, it.new_lines
        )?;
        for (kind, index) in lines_of(group) {
            let side = if kind == LineKind::Added { &comparison.new } else { &comparison.old };
            let line = side.get(index).copied().unwrap_or_default();
            write!(out, "{}", kind.sign())?;
            out.write_all(line)?;
            if !line.ends_with(b"\n") {
                out.write_all(b"\n\\ No newline at end of file\n")?;
            }
        }
    }
    Ok(())
}

/// Deflated content in base 85, each line led by a letter that gives its length.
fn write_literal(out: &mut dyn Write, bytes: &[u8]) -> io::Result<()> {
    writeln!(out, "literal {}", bytes.len())?;
    for chunk in miniz_oxide::deflate::compress_to_vec_zlib(bytes, 1).chunks(52) {
        let length = chunk.len() as u8;
        let mut line = vec![if length <= 26 { b'A' + length - 1 } else { b'a' + length - 27 }];
        for word in chunk.chunks(4) {
            let value = (0..4).fold(0, |sum, at| sum << 8 | u32::from(*word.get(at).unwrap_or(&0)));
            line.extend((0..5).rev().map(|place| BASE85[(value / 85u32.pow(place) % 85) as usize]));
        }
        line.push(b'\n');
        out.write_all(&line)?;
    }
    writeln!(out)
}

fn blob_id(version: Option<&Version>) -> String {
    let Some(version) = version else { return "0".repeat(40) };
    let mut context = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    context.update(format!("blob {}\0", version.bytes.len()).as_bytes());
    context.update(&version.bytes);
    hex::encode(context.finish())
}

/// Quotes a name as git does where it has anything but plain ASCII.
fn quote(prefix: &str, path: &RelPath) -> String {
    let mut text = prefix.to_owned();
    for &byte in path.as_bytes() {
        match byte {
            b'"' | b'\\' => text.extend(['\\', byte.into()]),
            b' '..=b'~' => text.push(byte.into()),
            _ => text += &format!("\\{byte:03o}"),
        }
    }
    if text.contains('\\') { format!("\"{text}\"") } else { text }
}
