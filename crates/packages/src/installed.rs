//! Which releases are installed, according to the records that package managers leave beside them.

use std::path::{Path, PathBuf};

use escrow_sandbox::Outbound;

use crate::files::{Files, Folder};
use crate::lock::{self, Reader};
use crate::manager::Manager;
use crate::npm_locks;
use crate::package::{Ecosystem, Package};

/// The file in `node_modules` in which each manager lists what it installed.
const RECORDS: [(&str, Reader, Manager); 3] = [
    (".pnpm/lock.yaml", npm_locks::pnpm, Manager::Pnpm),
    (".yarn-integrity", npm_locks::yarn_integrity, Manager::Yarn),
    (".package-lock.json", npm_locks::npm, Manager::Npm),
];

/// The places in a home where `npx`, `pnpm dlx`, `uvx`, `pipx` and `pip install --user` put packages.
pub const HOME_PLACES: [&str; 6] =
    [".npm/_npx", ".cache/pnpm", ".cache/uv", ".cache/pipx", ".local/share/pipx", ".local/lib"];

/// Returns the releases in the `node_modules` folder at `modules`.
pub(crate) fn in_node_modules(
    files: &dyn Files,
    modules: &Path,
    outbound: &Outbound,
) -> Vec<Package> {
    let listed = RECORDS.iter().filter_map(|(name, read, _)| {
        lock::parse(*read, &files.read(&modules.join(name))?, outbound)
    });
    listed.flatten().collect()
}

/// Returns the manager that installed the packages of the folder `project`, if any did.
pub(crate) fn manager_of(files: &dyn Files, project: &Path) -> Option<Manager> {
    let has = |name: &str| files.read(&project.join(name)).is_some();
    if has(".pnp.cjs") || has("node_modules/.yarn-state.yml") {
        return Some(Manager::Berry);
    }
    let found = RECORDS.iter().find(|(name, ..)| has(&format!("node_modules/{name}")));
    // Bun leaves no record, and npm can run the scripts of what it installed.
    let is_filled = || !files.names_in(&project.join("node_modules")).is_empty();
    found.map(|(.., manager)| *manager).or_else(|| is_filled().then_some(Manager::Npm))
}

/// Returns the releases in the virtual environment at `environment`.
pub(crate) fn in_environment(files: &dyn Files, environment: &Path) -> Vec<Package> {
    let lib = environment.join("lib");
    let sites = files.names_in(&lib).into_iter().map(|name| lib.join(name).join("site-packages"));
    sites.flat_map(|site| in_site_packages(files, &site)).collect()
}

pub(crate) fn in_site_packages(files: &dyn Files, site: &Path) -> Vec<Package> {
    let release = |folder: String| {
        let (name, version) = folder.strip_suffix(".dist-info")?.rsplit_once('-')?;
        let package = Package::new(Ecosystem::Python, name, version);
        // Only what was installed from a path or an address has this file.
        let Some(origin) = files.read(&site.join(&folder).join("direct_url.json")) else {
            return Some(package);
        };
        let origin: serde_json::Value = serde_json::from_slice(&origin).unwrap_or_default();
        let url = origin["url"].as_str().unwrap_or("an unknown place");
        (!url.starts_with("file:")).then(|| package.at(url))
    };
    files.names_in(site).into_iter().filter_map(release).collect()
}

/// Returns the releases that commands have put in `folder`, which stands for one of the [`HOME_PLACES`].
pub fn in_home(folder: &Path, outbound: &Outbound) -> Vec<Package> {
    let files = Folder(folder);
    let below = |folders: Vec<PathBuf>| -> Vec<PathBuf> {
        let children = |folder: PathBuf| {
            files.names_in(&folder).into_iter().map(move |name| folder.join(name))
        };
        folders.into_iter().flat_map(children).collect()
    };
    let top = below(vec![PathBuf::new()]);
    let named = |start: &str| {
        below(top.iter().filter(|it| it.to_string_lossy().starts_with(start)).cloned().collect())
    };
    let mut found = Vec::new();
    // npx has a project for each command, and pnpm one level more.
    for project in top.iter().chain(&below(named("dlx"))) {
        found.extend(in_node_modules(&files, &project.join("node_modules"), outbound));
    }
    for environment in top.iter().chain(&named("venvs")) {
        found.extend(in_environment(&files, environment));
    }
    // uv unpacks every wheel that it fetches into its archive.
    for site in named("archive-v").into_iter().chain(top.iter().map(|it| it.join("site-packages")))
    {
        found.extend(in_site_packages(&files, &site));
    }
    found.retain(|package| package.elsewhere.is_none());
    found
}
