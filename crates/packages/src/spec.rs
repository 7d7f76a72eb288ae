//! Package names as a model may give them: a registry's name and a version, never a flag, URL or path.

use crate::Ecosystem;
use crate::error::Error;
use crate::package::{is_made_of, is_name, is_word, python_name};

const MAX_PACKAGES: usize = 100;
const MAX_BYTES: usize = 256;
/// A manager takes a word with one of these endings for a file.
const ARCHIVES: &[&str] = &[
    ".tgz", ".tar", ".gz", ".bz2", ".tbz", ".xz", ".txz", ".lz", ".tlz", ".lzma", ".zst", ".zip",
    ".whl",
];

/// One package to add, known to be well formed.
#[derive(Clone, Debug)]
pub(crate) struct Spec {
    name: String,
    /// Python's extras, or cargo's features.
    extras: Vec<String>,
    /// With its `@` or its operator.
    version: String,
}

impl Spec {
    pub(crate) fn list(ecosystem: Ecosystem, texts: &[String]) -> Result<Vec<Self>, Error> {
        if texts.is_empty() || texts.len() > MAX_PACKAGES {
            return Err(Error::BadRequest(format!("Name between 1 and {MAX_PACKAGES} packages.")));
        }
        let examples = match ecosystem {
            Ecosystem::Npm => "zod, react@19 or @types/node@^22.1",
            Ecosystem::Python => "httpx, django>=5,<6 or uvicorn[standard]==0.34.0",
            Ecosystem::Cargo => "anyhow, rand@0.9 or serde[derive]@1",
        };
        let parse = |text: &String| {
            Self::parse(ecosystem, text).ok_or_else(|| {
                let text = escrow_text::ellipsize(text, MAX_BYTES);
                Error::BadRequest(format!("{text:?} is not a package name. Write it like {examples}, with no flag, URL or path. Nothing was installed."))
            })
        };
        texts.iter().map(parse).collect()
    }

    pub(crate) fn parse(ecosystem: Ecosystem, text: &str) -> Option<Self> {
        let starts: &[char] =
            if ecosystem == Ecosystem::Python { &['=', '<', '>', '!', '~'] } else { &['@'] };
        let at = text.match_indices(starts).map(|(at, _)| at).find(|at| *at > 0);
        let (name, version) = text.split_at(at.unwrap_or(text.len()));
        let (name, extras) = match name.strip_suffix(']').and_then(|name| name.split_once('[')) {
            Some((name, extras)) if ecosystem != Ecosystem::Npm => {
                (name, extras.split(',').collect())
            }
            _ => (name, Vec::new()),
        };
        let range = version.strip_prefix('@').unwrap_or(version);
        let is_archive =
            |word: &str| ARCHIVES.iter().any(|ending| word.to_ascii_lowercase().ends_with(ending));
        let is_valid = text.len() <= MAX_BYTES
            && is_name(ecosystem, name)
            && extras.iter().all(|extra| is_word(extra, b"._-"))
            && (version.is_empty()
                || is_made_of(range, b".,*+-^~<>=!") && !range.starts_with(['.', '-']))
            && !is_archive(version)
            && (name.starts_with('@') || !is_archive(name));
        let extras = extras.into_iter().map(str::to_owned).collect();
        is_valid.then(|| Self { name: name.to_owned(), extras, version: version.to_owned() })
    }

    /// The name as lock files have it.
    pub(crate) fn locked_name(&self, ecosystem: Ecosystem) -> String {
        if ecosystem == Ecosystem::Python { python_name(&self.name) } else { self.name.clone() }
    }

    /// The manager's arguments for it.
    pub(crate) fn arguments(&self, ecosystem: Ecosystem) -> Vec<String> {
        let Self { name, extras, version } = self;
        if ecosystem != Ecosystem::Cargo {
            return vec![self.with_version(version)];
        }
        let features = extras.iter().map(|feature| format!("--features={name}{version}/{feature}"));
        std::iter::once(format!("{name}{version}")).chain(features).collect()
    }

    /// The line for a requirements file, pinned to `installed` if it named no version.
    pub(crate) fn requirement(&self, installed: Option<&str>) -> String {
        match installed.filter(|_| self.version.is_empty()) {
            Some(version) => self.with_version(&format!("=={version}")),
            None => self.with_version(&self.version),
        }
    }

    fn with_version(&self, version: &str) -> String {
        let extras = if self.extras.is_empty() {
            String::new()
        } else {
            format!("[{}]", self.extras.join(","))
        };
        format!("{}{extras}{version}", self.name)
    }
}
