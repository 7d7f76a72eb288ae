//! From a requested name to a plain path inside the project.

use super::sanitize::{MAX_FIELD, UNKNOWN_MIME, is_unprintable, sanitize_name};
use super::sniff::{ImageType, sniff};
use crate::bounded::truncate;

/// How many names are tried for one item.
const CANDIDATES: usize = 10_000;
/// The most bytes of folder and stem, leaving room for a suffix and an extension.
const ROOM: usize = MAX_FIELD - "-9999.jpeg".len();

/// What an item might be called, best first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Names<'a> {
    pub marker: Option<&'a str>,
    pub prompt: Option<&'a str>,
    pub provider: Option<&'a str>,
}

/// Where to save an item: a relative path, valid on every system, with no hidden segment and an
/// extension that fits the bytes. Symlinks and protected paths are the caller's to check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination {
    /// Empty, or ends in `/`.
    folder: String,
    stem: String,
    extension: String,
    image: Option<ImageType>,
    redirected: bool,
    extension_corrected: bool,
}

impl Destination {
    /// Chooses for the item at the 1-based `position` in its reply. A declared type plays no part:
    /// bytes that are no known image get `.bin`.
    pub fn choose(names: Names, position: usize, bytes: &[u8]) -> Self {
        let given = |name: &&str| !name.trim().is_empty();
        let requested = names.marker.filter(given).or(names.prompt.filter(given));
        let (folder, name) = match requested {
            Some(path) => split(path),
            None => (Some(String::new()), names.provider.filter(given).map(sanitize_name)),
        };
        let name = name.as_deref().and_then(clean_segment);
        let (stem, asked) = name.as_deref().map(split_extension).unzip();
        let (image, asked) = (sniff(bytes), asked.flatten());
        let fitting =
            asked.filter(|it| image.map_or(*it == "bin", |image| image.has_extension(it)));
        let whole = stem.filter(|stem| stem.len() <= ROOM);
        let folder =
            folder.filter(|folder| whole.is_some_and(|it| folder.len() + it.len() <= ROOM));
        let stem = stem.and_then(|stem| clean_segment(truncate(stem, ROOM)));
        Self {
            redirected: requested.is_some() && folder.is_none(),
            extension_corrected: asked != fitting,
            folder: folder.unwrap_or_default(),
            stem: stem.unwrap_or_else(|| format!("generated-{position}")),
            extension: fitting.unwrap_or(image.map_or("bin", ImageType::extension)).into(),
            image,
        }
    }

    /// The same name at the top of the project, for a folder that is protected or leads outside.
    pub fn redirect(self) -> Self {
        Self { folder: String::new(), redirected: true, ..self }
    }

    /// The path, if it is free.
    pub fn path(&self) -> String {
        format!("{}{}.{}", self.folder, self.stem, self.extension)
    }

    /// The paths to try in turn: `name.png`, `name-1.png` and so on, 10,000 in all.
    pub fn candidates(&self) -> impl Iterator<Item = String> {
        let numbered = |n| format!("{}{}-{n}.{}", self.folder, self.stem, self.extension);
        std::iter::once(self.path()).chain((1..CANDIDATES).map(numbered))
    }

    /// The type of the bytes.
    pub fn mime(&self) -> &'static str {
        self.image.map_or(UNKNOWN_MIME, ImageType::mime)
    }

    /// Whether the requested place was refused, which the user should be told.
    pub fn is_redirected(&self) -> bool {
        self.redirected
    }

    /// Whether the requested extension was replaced, which the user should be told.
    pub fn is_extension_corrected(&self) -> bool {
        self.extension_corrected
    }
}

/// Whether a stored path could have come from a [`Destination`]. None that is absolute, climbs, is
/// hidden, or has a backslash or NUL could.
pub fn is_clean_path(path: &str) -> bool {
    path.len() <= MAX_FIELD && path.split('/').all(|it| clean_segment(it).as_deref() == Some(it))
}

/// A path's folder, unless it is refused, and its last segment.
fn split(path: &str) -> (Option<String>, Option<String>) {
    let path = path.trim();
    let mut inside = !matches!(path.as_bytes(), [b'/' | b'\\' | b'~', ..] | [_, b':', ..]);
    let mut segments = Vec::new();
    for segment in path.split(['/', '\\']) {
        match segment {
            "" | "." => {}
            ".." => inside &= segments.pop().is_some(),
            _ => segments.push(segment),
        }
    }
    let name = segments.pop().map(str::to_owned);
    let folder: Option<String> = segments.iter().map(|it| Some(clean_segment(it)? + "/")).collect();
    (folder.filter(|_| inside), name)
}

fn clean_segment(segment: &str) -> Option<String> {
    let segment = segment.replace(|it| is_unprintable(it) || "<>:\"|?*\\".contains(it), "-");
    let segment = segment.trim_start().trim_end_matches(|it: char| it == '.' || it.is_whitespace());
    // A leading dot hides a file, and commands read a leading dash as an option.
    let refused = segment.is_empty() || segment.starts_with(['.', '~', '-']) || is_device(segment);
    (!refused).then(|| segment.replace("..", "_"))
}

/// Windows reserves these names, with any extension.
fn is_device(segment: &str) -> bool {
    let stem = segment.split('.').next().unwrap_or(segment).trim_end().to_ascii_lowercase();
    matches!(
        stem.as_bytes(),
        b"con"
            | b"prn"
            | b"aux"
            | b"nul"
            | [b'c', b'o', b'm', b'1'..=b'9']
            | [b'l', b'p', b't', b'1'..=b'9']
    )
}

/// The `2` of `logo-v1.2` is no extension.
fn split_extension(name: &str) -> (&str, Option<&str>) {
    let is_extension =
        |it: &str| it.len() <= 5 && it.bytes().all(|byte| byte.is_ascii_alphabetic());
    let parts = name.rsplit_once('.').filter(|(_, extension)| is_extension(extension));
    parts.map_or((name, None), |(stem, extension)| (stem, Some(extension)))
}
