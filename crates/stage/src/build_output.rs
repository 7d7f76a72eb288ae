//! Telling a folder of build output from source.

use std::ffi::OsStr;
use std::path::PathBuf;

use crate::dir::Dir;
use crate::ignores::Ignores;
use crate::layers::Layers;
use crate::ledger::Ledger;
use crate::path::RelPath;

/// Names that only tools give to a folder.
const NEVER_SOURCE: &[&str] = &[
    "node_modules",
    "__pycache__",
    ".venv",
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

/// Names that mean build output unless the folder is among sources.
const USUALLY_BUILT: &[&str] = &["target", "dist"];

/// Names that mean build output only if git ignores the folder.
const BUILT_IF_IGNORED: &[&str] =
    &["build", "_build", "out", "obj", "coverage", "htmlcov", ".output", ".cache"];

/// Files by which a folder declares itself a cache or a virtual environment.
const TAGS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// A folder of build output that the turn wrote to. It is summarised, never versioned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildOutput {
    /// The folder.
    pub path: RelPath,
    /// The turn deleted it.
    pub removed: bool,
    pub(crate) upper: PathBuf,
}

impl BuildOutput {
    /// How many files the turn wrote there, and their bytes. This scans the folder.
    pub fn size(&self) -> (u64, u64) {
        let folder = Dir::open(&self.upper).and_then(|upper| upper.descend(&self.path));
        folder.ok().flatten().map_or((0, 0), |folder| folder.measure())
    }
}

fn is_one_of(name: &OsStr, names: &[&str]) -> bool {
    names.iter().any(|it| name == *it)
}

pub(crate) fn is_never_source(name: &OsStr) -> bool {
    is_one_of(name, NEVER_SOURCE)
}

pub(crate) fn is_tag(name: &OsStr) -> bool {
    is_one_of(name, &TAGS)
}

fn is_tagged(folder: &Dir) -> bool {
    TAGS.iter().any(|tag| matches!(folder.stat(tag.as_ref()), Ok(Some(_))))
}

/// Whether the folder at `path` is of a well-known kind, and was ignored or absent before the turn.
///
/// Build output escapes review, so a command must not be able to declare any folder to be some.
/// Hence nothing counts below a dot-folder, where tools keep their configuration; a tag that the
/// turn wrote counts only in a new, visible folder; and only the project's own ignore rules apply.
pub(crate) fn is_build_output(
    root: &Dir,
    path: &RelPath,
    staged: Option<&Dir>,
    lower: Option<&Dir>,
    ledger: &Ledger,
) -> bool {
    let is_dotted = |name: &OsStr| name.as_encoded_bytes().starts_with(b".");
    let (name, parent) = (path.file_name(), path.parent());
    if parent.names().any(is_dotted) {
        return false;
    }
    let certain = is_never_source(name) || name.as_encoded_bytes().ends_with(b".egg-info");
    let usual = is_one_of(name, USUALLY_BUILT);
    let ignored = || {
        let project = Layers { lower: Some(root.clone()), ..Layers::default() };
        let rules = Ignores::inside(&project, &parent);
        path.ancestors().chain([path.clone()]).any(|folder| rules.ignores_folder(&folder))
    };
    let plain = match lower {
        // Outside a repository nobody writes ignore rules.
        Some(lower) => {
            is_tagged(lower) || certain && matches!(root.stat(".git".as_ref()), Ok(None))
        }
        // A folder that is in the ledger was made as source.
        None if ledger.get(path).is_some() => certain,
        None => {
            certain
                || usual && !parent.names().any(|name| name == "src")
                || !is_dotted(name) && staged.is_some_and(is_tagged)
        }
    };
    plain || (certain || usual || is_one_of(name, BUILT_IF_IGNORED)) && ignored()
}
