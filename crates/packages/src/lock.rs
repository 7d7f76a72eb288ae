//! Which files are lock files, and reading the releases that one names.

use std::path::Path;

use escrow_sandbox::Outbound;

use crate::{Ecosystem, Package, npm_locks, python_locks};

pub(crate) const MAX_BYTES: u64 = 64 << 20;
const CRATES_IO: [&str; 2] =
    ["registry+https://github.com/rust-lang/crates.io-index", "sparse+https://index.crates.io/"];

/// The third-party releases in a lock file, or `None` if it is not in the expected form.
pub(crate) type Reader = fn(&str, &Outbound) -> Option<Vec<Package>>;

fn reader(path: &Path) -> Option<Reader> {
    let name = path.file_name()?.to_str()?;
    let lists_requirements = name.contains("requirements")
        || name.starts_with("constraints")
        || path.parent()?.ends_with("requirements");
    Some(match name {
        "package-lock.json" | "npm-shrinkwrap.json" => npm_locks::npm,
        "pnpm-lock.yaml" => npm_locks::pnpm,
        "yarn.lock" => npm_locks::yarn,
        "bun.lock" => npm_locks::bun,
        "bun.lockb" => |_, _| None,
        "Cargo.lock" => cargo,
        "uv.lock" | "poetry.lock" | "pdm.lock" | "pylock.toml" => python_locks::in_toml,
        "Pipfile.lock" => python_locks::pipenv,
        _ if lists_requirements && name.ends_with(".txt") => python_locks::requirements,
        _ => return None,
    })
}

/// Whether the file at `path` names exact releases.
pub fn is_lock_file(path: impl AsRef<Path>) -> bool {
    reader(path.as_ref()).is_some()
}

fn cargo(text: &str, _: &Outbound) -> Option<Vec<Package>> {
    let lock: toml::Table = text.parse().ok()?;
    let mut packages = Vec::new();
    for entry in lock.get("package").map_or(Some(&Vec::new()), toml::Value::as_array)? {
        let field = |key: &str| entry.get(key)?.as_str();
        // The workspace's own crates have no source.
        let Some(source) = field("source") else { continue };
        let package = Package::new(Ecosystem::Cargo, field("name")?, field("version")?);
        packages.push(if CRATES_IO.contains(&source) { package } else { package.at(source) });
    }
    Some(packages)
}

/// Returns the releases in the lock file at `path`, or `None` if `bytes` cannot be read as one.
pub(crate) fn releases(path: &Path, bytes: &[u8], outbound: &Outbound) -> Option<Vec<Package>> {
    parse(reader(path)?, bytes, outbound)
}

pub(crate) fn parse(read: Reader, bytes: &[u8], outbound: &Outbound) -> Option<Vec<Package>> {
    let document = escrow_text::decode(bytes)?;
    if document.text().trim().is_empty() {
        return Some(Vec::new());
    }
    read(&document.lf_text(), outbound)
}
