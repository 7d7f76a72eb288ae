//! One release of a package, and the rules for its name.

use std::fmt;

/// A family of registries that share one set of names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ecosystem {
    Npm,
    Python,
    Cargo,
}

/// One release that a lock file names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Package {
    /// The kind of registry that has it.
    pub ecosystem: Ecosystem,
    /// Its name, in the spelling that advisories use.
    pub name: String,
    /// Its exact version.
    pub version: String,
    /// Where it comes from, unless that is one of the user's registries.
    pub elsewhere: Option<String>,
}

impl Ecosystem {
    pub(crate) fn osv_name(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Python => "PyPI",
            Self::Cargo => "crates.io",
        }
    }
}

impl Package {
    pub(crate) fn new(ecosystem: Ecosystem, name: &str, version: &str) -> Self {
        let name = if ecosystem == Ecosystem::Python { python_name(name) } else { name.to_owned() };
        // The name goes into a URL, and anything but an exact version would match no advisory.
        let is_plain = is_name(ecosystem, &name)
            && version.starts_with(|first: char| first.is_ascii_digit())
            && version.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".+-!_".contains(&byte));
        Self {
            ecosystem,
            name,
            version: version.to_owned(),
            elsewhere: (!is_plain).then(|| version.to_owned()),
        }
    }

    /// Returns a one-line form that [`Package::from_key`] reads back.
    pub fn key(&self) -> String {
        format!("{} {} {}", self.ecosystem.osv_name(), self.name, self.version)
    }

    /// Reads the form that [`Package::key`] writes.
    pub fn from_key(key: &str) -> Option<Self> {
        let [kind, name, version] = key.split(' ').collect::<Vec<_>>()[..] else { return None };
        let all = [Ecosystem::Npm, Ecosystem::Python, Ecosystem::Cargo];
        Some(Self::new(all.into_iter().find(|it| it.osv_name() == kind)?, name, version))
    }

    pub(crate) fn at(self, source: &str) -> Self {
        Self { elsewhere: Some(source.to_owned()), ..self }
    }
}

impl fmt::Display for Package {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.name)?;
        if !self.version.is_empty() {
            write!(out, "@{}", self.version)?;
        }
        match self.elsewhere.as_ref().filter(|source| **source != self.version) {
            Some(source) => write!(out, " from {source}"),
            None => Ok(()),
        }
    }
}

/// The one spelling of a Python project's name, as PEP 503 has it.
pub(crate) fn python_name(name: &str) -> String {
    name.split(['-', '_', '.'])
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("-")
        .to_ascii_lowercase()
}

pub(crate) fn is_name(ecosystem: Ecosystem, name: &str) -> bool {
    match (ecosystem, name.strip_prefix('@').and_then(|scoped| scoped.split_once('/'))) {
        (Ecosystem::Npm, Some((scope, name))) => {
            is_word(scope, b"._-") && is_made_of(name, b"._-") && !name.starts_with('.')
        }
        (Ecosystem::Cargo, _) => is_word(name, b"_-"),
        _ => is_word(name, b"._-"),
    }
}

pub(crate) fn is_made_of(text: &str, marks: &[u8]) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || marks.contains(&byte))
}

pub(crate) fn is_word(text: &str, marks: &[u8]) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric()) && is_made_of(text, marks)
}
