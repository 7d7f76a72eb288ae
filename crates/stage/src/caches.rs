//! Recognising the folders in which only a tool writes.

use std::ffi::OsStr;
use std::path::PathBuf;

use crate::dir::Dir;
use crate::layers::Layers;
use crate::path::RelPath;

/// Names that only tools give to a folder.
const CACHE_NAMES: &[&str] = &[
    "node_modules",
    "__pycache__",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".turbo",
    ".vite",
    ".parcel-cache",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".tox",
    ".gradle",
    ".astro",
    ".angular",
    ".dart_tool",
    ".zig-cache",
    ".pnpm-store",
];

const CACHE_TAG: &str = "CACHEDIR.TAG";
const ENVIRONMENT_TAG: &str = "pyvenv.cfg";

/// The folders that Python's installers fill in a virtual environment, and the files beside them.
const ENVIRONMENT_FOLDERS: &[&str] = &["bin", "etc", "include", "lib", "lib64", "man", "share"];
const ENVIRONMENT_FILES: &[&str] = &[ENVIRONMENT_TAG, CACHE_TAG, ".gitignore", ".lock"];

/// Where builds put code that will be run.
const BUILD_FOLDERS: &[&str] = &["dist", "build", "out", "target"];

/// A cache that the turn wrote to. It is summarised in a review, and undo leaves it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cache {
    /// The folder.
    pub path: RelPath,
    /// The turn deleted it.
    pub removed: bool,
    pub(crate) upper: PathBuf,
}

impl Cache {
    /// How many files the turn wrote there, and their bytes. This scans the folder.
    pub fn size(&self) -> (u64, u64) {
        let folder = Dir::open_layer(&self.upper).and_then(|upper| upper.descend(&self.path));
        folder.ok().flatten().map_or((0, 0), |folder| folder.measure())
    }
}

fn is_one_of(name: &OsStr, names: &[&str]) -> bool {
    names.iter().any(|it| name == *it)
}

pub(crate) fn has_cache_name(name: &OsStr) -> bool {
    is_one_of(name, CACHE_NAMES) || name.as_encoded_bytes().ends_with(b".egg-info")
}

/// Whether searches and mirrors treat a folder of this name as a tool's, without looking into it.
pub(crate) fn is_never_source(name: &OsStr) -> bool {
    is_one_of(name, CACHE_NAMES) || name == ".venv"
}

/// Whether a file of this name declares its folder a cache or a virtual environment.
pub(crate) fn is_tag(name: &OsStr) -> bool {
    name == CACHE_TAG || name == ENVIRONMENT_TAG
}

/// Whether the folder has the file `tag`. One that the turn wrote counts only in a new or empty folder, or
/// a command could declare the user's own folders to be caches.
fn is_tagged(folder: &Layers, tag: &str) -> bool {
    let has_tag = |layer: &Dir| matches!(layer.stat(tag.as_ref()), Ok(Some(_)));
    let is_empty = |layer: &Dir| layer.list().is_ok_and(|names| names.is_empty());
    folder.lower.as_ref().is_some_and(has_tag)
        || folder.upper.as_ref().is_some_and(has_tag) && folder.lower.as_ref().is_none_or(is_empty)
}

pub(crate) fn is_virtual_environment(folder: &Layers) -> bool {
    is_tagged(folder, ENVIRONMENT_TAG)
}

/// Whether a package manager installs into the cache at `path` of `view`.
pub(crate) fn holds_packages(view: &Layers, path: &RelPath) -> bool {
    let is_environment = |path: &RelPath| {
        let folder = view.descend(path).unwrap_or_default();
        folder.find(ENVIRONMENT_TAG.as_ref()).is_ok_and(|found| found.entry().is_some())
    };
    path.names().any(|name| name == "node_modules")
        || is_environment(path)
        || is_environment(&path.parent())
}

/// Whether the folder at `path`, with these `layers`, looks like a cache. Git has the last word.
pub(crate) fn is_cache(path: &RelPath, parent: &Layers, layers: &Layers) -> bool {
    let name = path.file_name();
    // A new dot-folder may be some tool's configuration, whatever tag it was given.
    let may_be_tagged = layers.lower.is_some()
        || !name.as_encoded_bytes().starts_with(b".")
        || name.as_encoded_bytes().windows(3).any(|part| part == b"env");
    if has_cache_name(name) {
        true
    } else if is_virtual_environment(layers) {
        may_be_tagged && !has_other_files(layers)
    } else if is_virtual_environment(parent) && is_one_of(name, ENVIRONMENT_FOLDERS) {
        // At the project's root, `bin` and `lib` may be the user's as well.
        !path.parent().holds_project()
    } else {
        may_be_tagged && is_tagged(layers, CACHE_TAG)
            || path.parent().file_name() == "lib" && is_python_library(name, layers)
    }
}

/// A virtual environment that also holds something else is no cache, though its own parts are.
pub(crate) fn has_other_files(environment: &Layers) -> bool {
    let layers = [&environment.lower, &environment.upper].into_iter().flatten();
    let mut names = layers.flat_map(|layer| layer.list().unwrap_or_default());
    names.any(|(it, _)| !is_one_of(&it, ENVIRONMENT_FOLDERS) && !is_one_of(&it, ENVIRONMENT_FILES))
}

fn is_python_library(name: &OsStr, layers: &Layers) -> bool {
    name.as_encoded_bytes().starts_with(b"python") && is_tagged(layers, "site-packages")
}

/// The outermost build folder that `path` is, or lies in.
pub(crate) fn build_folder(path: &RelPath, is_folder: bool) -> Option<RelPath> {
    let folders = is_folder.then(|| path.clone()).into_iter().chain(path.ancestors());
    folders.filter(|folder| is_one_of(folder.file_name(), BUILD_FOLDERS)).last()
}

/// Whether a file of this name tells a build tool which of its outputs are up to date.
pub(crate) fn is_build_record(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    name.ends_with(".tsbuildinfo") || name.split(['.', '-', '_']).any(|word| word == "stamp")
}
