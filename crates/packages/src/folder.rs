//! Runs a project's own install command in a private folder, such as a preview's mirror.

use std::path::{Path, PathBuf};

use escrow_sandbox::{Command, Outbound, ProjectView};

use crate::error::Error;
use crate::files::{Files, Folder};
use crate::gained::Gained;
use crate::installed::manager_of;
use crate::installer::{InstallCommand, Installer, SCRIPT_FAILED};
use crate::manager::{PackageRoot, Step};

const SCRIPTS_OFF: &str = "export npm_config_ignore_scripts=true pnpm_config_ignore_scripts=true \
    YARN_ENABLE_SCRIPTS=false";
/// Yarn 1 reads none of those, and later versions stop at a setting that they do not know.
const YARN_1_SCRIPTS_OFF: &str =
    "case $(yarn --version 2>/dev/null) in [2-9].*) ;; *) export YARN_IGNORE_SCRIPTS=true ;; esac";
const WHEELS_ONLY: &str = "export PIP_ONLY_BINARY=:all: UV_NO_BUILD=1";
const ONLINE: &str = "export npm_config_prefer_offline=true";
/// Without these, a package manager that has no network tries again for minutes.
const OFFLINE: &str = "export npm_config_offline=true YARN_ENABLE_NETWORK=0 PIP_NO_INDEX=1 \
    UV_OFFLINE=1 CARGO_NET_OFFLINE=true";
const SCRIPTS_SKIPPED: &str =
    "No install script was run, because not every package has passed screening.";
const NEEDS_BUILD: &str = "A package must be built from source, which runs its code before it can be screened. Start Escrow with the grant `packages` to allow that";
/// The manifests of the ecosystems whose releases Escrow cannot look up.
const UNSUPPORTED: [&str; 4] = ["go.mod", "Gemfile", "composer.json", "bun.lockb"];
const PYTHON: [&str; 3] = ["requirements.txt", "pyproject.toml", "Pipfile"];
/// How deep below the top an install command may reach, as `cd apps/web && npm install` does.
const DEPTH: usize = 2;

impl Installer<'_> {
    /// Runs the install command `script` in `top`. No package's code runs until it has been screened.
    pub async fn install_folder(&self, top: &Path, script: &str) -> Result<(), Error> {
        let (files, outbound) = (Folder(top), Outbound::read(self.env));
        let projects = projects_in(&files);
        let named = |names: &[&str]| -> Vec<String> {
            let paths = projects.iter().flat_map(|it| names.iter().map(|name| it.join(name)));
            let present = paths.filter(|path| top.join(path).is_file());
            present.map(|path| path.display().to_string()).collect()
        };
        let uses_yarn = script.contains("yarn") || !named(&["yarn.lock"]).is_empty();
        let script =
            &if uses_yarn { format!("{YARN_1_SCRIPTS_OFF}\n{script}") } else { script.to_owned() };
        let locked = Gained::locked(top, &projects, &outbound);
        let mut passed =
            self.host.screen(Gained { unreadable: named(&UNSUPPORTED), ..locked.clone() }).await?;

        if let Err(failure) = self.fetch(script, WHEELS_ONLY).await {
            // Building a Python package from source runs its code before Escrow can know its version.
            let unreadable = named(&PYTHON);
            let may_help =
                !unreadable.is_empty() && self.permit.reaches_registries() && wants_build(&failure);
            if !may_help {
                return Err(failure);
            }
            if !self.host.screen(Gained { unreadable, ..Gained::default() }).await? {
                return Err(Error::Failed(format!("{failure}\n{NEEDS_BUILD}")));
            }
            self.fetch(script, ":").await?;
        }
        passed &= self.host.screen(Gained::since(&locked, top, &projects, &outbound)).await?;

        for project in &projects {
            let Some(manager) = manager_of(&files, project) else { continue };
            if !passed {
                self.host.warn(SCRIPTS_SKIPPED);
                break;
            }
            let root = PackageRoot::installed_by(manager, project);
            if self.step(&root, Step::Scripts(&[])).await.is_err() {
                self.host.warn(SCRIPT_FAILED);
            }
        }
        Ok(())
    }

    /// Installs a `package-lock.json` of Escrow's own, which pins each release by its hash. No script runs.
    pub async fn install_pinned(&self, top: &Path) -> Result<(), Error> {
        self.host.screen(Gained::locked(top, &[PathBuf::new()], &Outbound::read(self.env))).await?;
        self.fetch("npm ci --ignore-scripts --no-audit --no-fund", ":").await
    }

    async fn fetch(&self, script: &str, settings: &str) -> Result<(), Error> {
        let network = if self.permit.reaches_registries() { ONLINE } else { OFFLINE };
        let run = async |age: &str| {
            let script = format!("{SCRIPTS_OFF}; {settings}; {network}; {age}\n{script}");
            let argv = Command::shell(&script, ProjectView::None).argv;
            self.run(InstallCommand { argv, permit: self.permit, prints_report: false })
                .await
                .map(drop)
        };
        // npm refuses to have both settings.
        let has_own_age = Outbound::read(self.env).npm("min-release-age").is_some();
        let Some(cutoff) = self.rules.cutoff().filter(|_| !has_own_age) else {
            return run(":").await;
        };
        match run(&format!("export npm_config_before={cutoff}Z")).await {
            // Only a new release will do. Screening then names it, and a person decides.
            Err(failure) if failure.to_string().contains("with a date before") => run(":").await,
            fetched => fetched,
        }
    }
}

/// Whether pip or uv failed because a release has no wheel.
fn wants_build(failure: &Error) -> bool {
    let said = failure.to_string();
    ["No matching distribution", "no-build", "usable wheels", "Building source distributions"]
        .iter()
        .any(|phrase| said.contains(phrase))
}

/// Returns the top, and the folders near it that have a manifest of their own.
fn projects_in(files: &Folder<'_>) -> Vec<PathBuf> {
    let (mut projects, mut level) = (vec![PathBuf::new()], vec![PathBuf::new()]);
    for _ in 0..DEPTH {
        let children = |folder: &PathBuf| -> Vec<PathBuf> {
            let names = files.names_in(folder).into_iter();
            let names = names.filter(|name| !name.starts_with('.') && name != "node_modules");
            names.map(|name| folder.join(name)).filter(|it| files.0.join(it).is_dir()).collect()
        };
        level = level.iter().flat_map(children).collect();
        let has_manifest = |folder: &&PathBuf| {
            PYTHON.iter().chain(&["package.json"]).any(|it| files.0.join(folder).join(it).is_file())
        };
        projects.extend(level.iter().filter(has_manifest).cloned());
    }
    projects
}
