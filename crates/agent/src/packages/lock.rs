//! What a change set adds to the project's lock files, however it was made.

use std::collections::BTreeSet;
use std::path::Path;

use escrow_sandbox::{HostEnv, Outbound};
use escrow_stage::Change;
use reqwest::Url;

use super::{Ecosystem, Package, npm_locks, python_locks};

const MAX_BYTES: u64 = 64 << 20;
const CRATES_IO: [&str; 2] =
    ["registry+https://github.com/rust-lang/crates.io-index", "sparse+https://index.crates.io/"];

/// The third-party releases in a lock file, or `None` if it is not in the expected form.
type Reader = fn(&str, &Outbound) -> Option<Vec<Package>>;

/// Releases that the project did not have before.
#[derive(Debug, Default)]
pub(crate) struct Gained {
    pub(crate) packages: BTreeSet<Package>,
    /// Lock files whose gains are unknown.
    pub(crate) unreadable: Vec<String>,
}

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

pub(crate) fn is_lock_file(path: impl AsRef<Path>) -> bool {
    reader(path.as_ref()).is_some()
}

pub(super) fn is_registry(url: &str, outbound: &Outbound) -> bool {
    Url::parse(url).is_ok_and(|url| outbound.is_registry(&url))
}

impl Gained {
    pub(crate) fn by<'a>(changes: impl IntoIterator<Item = &'a Change>, env: &HostEnv) -> Self {
        let (mut gained, mut outbound) = (Self::default(), None);
        for change in changes {
            let (Some(read), Some(after)) = (reader(change.path.as_path()), change.after) else {
                continue;
            };
            let outbound = outbound.get_or_insert_with(|| Outbound::read(env));
            let parse = |content: escrow_stage::Result<Option<Vec<u8>>>| {
                let bytes = content.ok()??;
                let document = escrow_text::decode(&bytes)?;
                if document.text().trim().is_empty() {
                    Some(Vec::new())
                } else {
                    read(&document.lf_text(), outbound)
                }
            };
            let is_readable = after.kind == escrow_stage::Kind::File && after.size <= MAX_BYTES;
            let Some(now) = is_readable.then(|| parse(change.after_content())).flatten() else {
                gained.unreadable.push(change.path.to_string());
                continue;
            };
            // What a file held under another name was never installed, nor screened.
            let was_lock =
                change.from.as_ref().is_none_or(|from| from.file_name() == change.path.file_name());
            let had = was_lock.then(|| parse(change.before_content())).flatten();
            let had: BTreeSet<Package> = had.into_iter().flatten().collect();
            gained.packages.extend(now.into_iter().filter(|package| !had.contains(package)));
        }
        gained
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.packages.is_empty() && self.unreadable.is_empty()
    }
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
