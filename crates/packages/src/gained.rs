//! Works out which releases a change brings in, whether by a lock file or by installing them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use escrow_sandbox::{HostEnv, Outbound};
use escrow_stage::{Change, ChangeKind, Kind, RelPath, Stage};
use url::Url;

use crate::files::{Files, Folder};
use crate::installed;
use crate::lock::{self, MAX_BYTES, is_lock_file};
use crate::package::Package;

/// Releases that have to be screened.
#[derive(Clone, Debug, Default)]
pub struct Gained {
    /// All of them.
    pub packages: BTreeSet<Package>,
    /// Those that are checked for malware only, because the project has chosen them already or they never land.
    pub malware_only: BTreeSet<Package>,
    /// Those that come from a private registry or a repository.
    pub private: BTreeSet<Package>,
    /// Files that name packages which Escrow cannot list.
    pub unreadable: Vec<String>,
}

impl Gained {
    /// Returns what `changes` add to lock files, and to folders that `pip install --target` fills.
    pub fn by<'a>(
        changes: impl IntoIterator<Item = &'a Change>,
        stage: &Stage,
        env: &HostEnv,
    ) -> Self {
        let (mut gained, mut outbound, mut sites) = (Self::default(), None, BTreeSet::new());
        for change in changes {
            let path = change.path.as_path();
            if change.kind == ChangeKind::Added && path.ends_with("METADATA") {
                sites.extend(path.ancestors().nth(2));
            }
            let Some(after) = change.after.filter(|_| is_lock_file(path)) else { continue };
            let outbound = outbound.get_or_insert_with(|| Outbound::read(env));
            let parse = |content: escrow_stage::Result<Option<Vec<u8>>>| {
                lock::releases(path, &content.ok()??, outbound)
            };
            let is_readable = after.kind == Kind::File && after.size <= MAX_BYTES;
            let Some(now) = is_readable.then(|| parse(change.after_content())).flatten() else {
                gained.unreadable.push(change.path.to_string());
                continue;
            };
            // What a file held under another name was never installed, nor screened.
            let was_lock =
                change.from.as_ref().is_none_or(|from| from.file_name() == change.path.file_name());
            let had = was_lock.then(|| parse(change.before_content())).flatten();
            gained.add(now, had.unwrap_or_default());
        }
        for site in sites {
            let had = installed::in_site_packages(&Folder(stage.project().root()), site);
            gained.add(installed::in_site_packages(stage, site), had);
        }
        gained
    }

    /// Adds what the turn has installed in the dependency folders that hold the caches `paths`.
    pub fn add_installed<'a>(
        &mut self,
        paths: impl IntoIterator<Item = &'a RelPath>,
        stage: &Stage,
        env: &HostEnv,
    ) {
        let project = Folder(stage.project().root());
        let is_dependencies = |folder: &&Path| {
            folder.ends_with("node_modules")
                || Files::read(stage, &folder.join("pyvenv.cfg")).is_some()
        };
        let folders = paths
            .into_iter()
            .filter_map(|it| it.as_path().ancestors().filter(is_dependencies).last());
        for folder in folders.collect::<BTreeSet<_>>() {
            let outbound = Outbound::read(env);
            let had = in_folder(&project, folder, &outbound);
            let locked =
                folder.ancestors().skip(1).flat_map(|up| locked_in(&project, up, &outbound));
            let now = in_folder(stage, folder, &outbound);
            if now != had {
                self.add_unless_chosen(now, had, locked.collect());
            }
        }
    }

    /// Returns what the lock files in `projects` name. They are folders below `top`.
    pub(crate) fn locked(top: &Path, projects: &[PathBuf], outbound: &Outbound) -> Self {
        let mut gained = Self::default();
        for project in projects {
            gained.add(locked_in(&Folder(top), project, outbound), Vec::new());
        }
        gained.malware_only.clone_from(&gained.packages);
        gained
    }

    /// Returns what is installed or locked in `projects` now, apart from the `earlier` releases.
    pub(crate) fn since(
        earlier: &Self,
        top: &Path,
        projects: &[PathBuf],
        outbound: &Outbound,
    ) -> Self {
        let (mut gained, files) = (Self::default(), Folder(top));
        let had = || earlier.packages.iter().cloned().collect();
        for project in projects {
            gained.add(locked_in(&files, project, outbound), had());
            for name in files.names_in(project) {
                gained.add(in_folder(&files, &project.join(name), outbound), had());
            }
        }
        gained
    }

    /// Adds releases that a command fetched in order to run them, as `npx` does.
    pub fn add_fetched(&mut self, packages: Vec<Package>) {
        self.add_unless_chosen(packages.clone(), Vec::new(), packages.into_iter().collect());
    }

    /// Whether there is nothing to screen.
    pub fn is_empty(&self) -> bool {
        self.packages.is_empty() && self.unreadable.is_empty()
    }

    /// Adds the releases of one complete listing, `now`, apart from those that it `had` before.
    pub(crate) fn add(&mut self, now: Vec<Package>, had: Vec<Package>) {
        let (mirror, had) = (mirror_host(&now), BTreeSet::from_iter(had));
        for package in now.into_iter().filter(|package| !had.contains(package)) {
            if package.elsewhere.is_some() && (mirror.is_none() || host_of(&package) != mirror) {
                self.private.insert(package.clone());
            }
            self.packages.insert(package);
        }
    }

    fn add_unless_chosen(
        &mut self,
        now: Vec<Package>,
        had: Vec<Package>,
        chosen: BTreeSet<Package>,
    ) {
        let is_chosen = |it: &&Package| chosen.contains(it) && !self.packages.contains(it);
        self.malware_only.extend(now.iter().filter(is_chosen).cloned().collect::<Vec<_>>());
        self.add(now, had);
    }
}

fn in_folder(files: &dyn Files, folder: &Path, outbound: &Outbound) -> Vec<Package> {
    if folder.ends_with("node_modules") {
        return installed::in_node_modules(files, folder, outbound);
    }
    installed::in_environment(files, folder)
}

fn locked_in(files: &dyn Files, folder: &Path, outbound: &Outbound) -> Vec<Package> {
    let locks = files.names_in(folder).into_iter().map(|name| folder.join(name));
    let read = |path: PathBuf| lock::releases(&path, &files.read(&path)?, outbound);
    locks.filter(|path| is_lock_file(path)).filter_map(read).flatten().collect()
}

/// A host that serves most of a listing stands in for the public registry, so its names are not private.
fn mirror_host(packages: &[Package]) -> Option<String> {
    let mut counts = BTreeMap::<String, usize>::new();
    packages.iter().filter_map(host_of).for_each(|host| *counts.entry(host).or_default() += 1);
    counts.into_iter().find(|(_, count)| 2 * count > packages.len()).map(|(host, _)| host)
}

fn host_of(package: &Package) -> Option<String> {
    let source = package.elsewhere.as_deref().filter(|source| !source.contains(".git"))?;
    let url = Url::parse(source.trim_start_matches("sparse+")).ok()?;
    url.scheme().starts_with("http").then(|| url.authority().to_owned())
}
