//! Which package manager a project uses, and its commands for each step of an install.

use std::path::{Path, PathBuf};

use escrow_sandbox::{HostEnv, Outbound};
use escrow_stage::{RelPath, Stage};

use crate::error::Error;
use crate::spec::Spec;
use crate::{Ecosystem, PackageRules};

/// The largest manifest or lock file that is read.
pub(crate) const FILE_BYTES: u64 = 64 << 20;

/// The files that `add_dependency` adds to.
pub(crate) const MANIFESTS: &[(&str, Ecosystem)] = &[
    ("package.json", Ecosystem::Npm),
    ("Cargo.toml", Ecosystem::Cargo),
    ("pyproject.toml", Ecosystem::Python),
    ("requirements.txt", Ecosystem::Python),
];

/// The first that exists says which manager is in use. Those with none are not supported.
const LOCKS: &[(&str, Ecosystem, Option<Manager>)] = &[
    ("pnpm-lock.yaml", Ecosystem::Npm, Some(Manager::Pnpm)),
    ("yarn.lock", Ecosystem::Npm, Some(Manager::Yarn)),
    ("npm-shrinkwrap.json", Ecosystem::Npm, Some(Manager::Npm)),
    ("package-lock.json", Ecosystem::Npm, Some(Manager::Npm)),
    ("bun.lock", Ecosystem::Npm, None),
    ("bun.lockb", Ecosystem::Npm, None),
    ("Cargo.lock", Ecosystem::Cargo, Some(Manager::Cargo)),
    ("uv.lock", Ecosystem::Python, Some(Manager::Uv)),
    ("poetry.lock", Ecosystem::Python, None),
    ("pdm.lock", Ecosystem::Python, None),
    ("Pipfile.lock", Ecosystem::Python, None),
];

/// Every variable that [`age_settings`] can set.
const AGE_VARIABLES: [&str; 3] =
    ["npm_config_before", "npm_config_minimum_release_age", "pnpm_config_minimum_release_age"];

const PIP_FETCH_FILES: &str = r#"pins=$(mktemp); trap 'rm -f "$pins"' EXIT; printf '%s\n' "$1" >"$pins"; shift; $venv/bin/python -m pip install --disable-pip-version-check --no-cache-dir --only-binary :all: --constraint "$pins" "$@""#;

/// A package manager that Escrow can drive step by step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manager {
    Npm,
    Pnpm,
    Yarn,
    /// Yarn 2 and later.
    Berry,
    Pip,
    Uv,
    Cargo,
}

/// A step of an install. Only the last runs a package's code, and it has no network.
pub(crate) enum Step<'a> {
    /// Records the packages in the manifest and the lock file, keeping to old releases if there is an age.
    Resolve { specs: &'a [Spec], dev: bool, age: Option<&'a PackageRules> },
    /// Has pip report what these arguments, which name requirements files, would install.
    ResolveFiles { arguments: &'a [String], age: &'a PackageRules },
    /// Has pip install requirements files. The arguments name them, and the pins hold pip to what was screened.
    FetchFiles { arguments: &'a [String], pins: &'a [String] },
    /// Installs what is locked. For pip, that is these pins.
    Fetch(&'a [String]),
    /// Installs what is locked, reusing nothing that a turn may have written.
    Refetch,
    /// Runs these packages' scripts, or with no names all.
    Scripts(&'a [String]),
}

/// A folder whose packages one manager looks after.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackageRoot {
    /// The manager.
    pub manager: Manager,
    /// Where the manifest is.
    pub folder: PathBuf,
    /// Where the lock file is, if there is one: here, or at the top of a workspace.
    pub locked_in: Option<PathBuf>,
    /// A virtual environment's name.
    environment: &'static str,
}

impl Manager {
    /// The name of its program.
    pub fn name(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::Yarn | Self::Berry => "yarn",
            Self::Pip => "pip",
            Self::Uv => "uv",
            Self::Cargo => "cargo",
        }
    }

    pub(crate) fn ecosystem(self) -> Ecosystem {
        match self {
            Self::Npm | Self::Pnpm | Self::Yarn | Self::Berry => Ecosystem::Npm,
            Self::Pip | Self::Uv => Ecosystem::Python,
            Self::Cargo => Ecosystem::Cargo,
        }
    }
}

fn exists(stage: &Stage, path: &Path) -> bool {
    RelPath::new(path).is_ok_and(|path| matches!(stage.metadata(&path), Ok(Some(_))))
}

/// Settings for a command without the registries. uv rebuilds a project whose `src` folder has a new
/// birth time, as it has on a stage, and would fetch the build back end to do so.
pub fn offline_settings(stage: &Stage) -> Option<(String, String)> {
    let is_synced = ["uv.lock", ".venv/pyvenv.cfg"].iter().all(|it| exists(stage, it.as_ref()));
    is_synced.then(|| ("UV_NO_SYNC".into(), "1".into()))
}

/// Settings that keep npm and pnpm to releases which will pass screening, in any command with the registries.
pub fn age_settings(rules: &PackageRules, stage: &Stage, env: &HostEnv) -> Vec<(String, String)> {
    let Some(cutoff) = rules.cutoff() else { return Vec::new() };
    let ([npm, pnpm, newer_pnpm], minutes) =
        (AGE_VARIABLES, (u32::from(rules.days()) * 1440).to_string());
    let is_locked = exists(stage, "pnpm-lock.yaml".as_ref());
    let uses_pnpm = is_locked || exists(stage, "pnpm-workspace.yaml".as_ref());
    let settings = [
        // npm refuses to have both.
        Outbound::read(env).npm("min-release-age").is_none().then(|| (npm, format!("{cutoff}Z"))),
        // npm warns of a setting that it does not know.
        uses_pnpm.then(|| (pnpm, minutes.clone())),
        // From version 11, pnpm would also refuse what the project has locked already.
        (!is_locked).then_some((newer_pnpm, minutes)),
    ];
    settings.into_iter().flatten().map(|(name, value)| (name.to_owned(), value)).collect()
}

impl PackageRoot {
    /// The manager for `ecosystem` in `folder`, as the staged files have it.
    pub fn find(
        stage: &Stage,
        folder: &Path,
        ecosystem: Ecosystem,
        env: &HostEnv,
    ) -> Result<Self, Error> {
        let has = |name: &str| exists(stage, &folder.join(name));
        let above = |name: &str| folder.ancestors().any(|folder| exists(stage, &folder.join(name)));
        let mentions = |file: PathBuf, text: &str| {
            let content = RelPath::new(file)
                .and_then(|path| stage.peek(&path, FILE_BYTES))
                .unwrap_or_default();
            String::from_utf8_lossy(&content).replace(' ', "").contains(text)
        };
        let declares = |manager: &str| {
            let field = format!("\"packageManager\":\"{manager}");
            folder.ancestors().any(|folder| mentions(folder.join("package.json"), &field))
        };
        let lock = folder.ancestors().find_map(|folder| {
            let found = LOCKS
                .iter()
                .find(|(name, of, _)| *of == ecosystem && exists(stage, &folder.join(name)));
            found.map(|(name, _, manager)| (folder, name, manager))
        });
        let has_uv = || {
            std::env::split_paths(env.get("PATH").unwrap_or_default())
                .any(|bin| bin.join("uv").is_file())
        };
        let manager = match (lock, ecosystem) {
            (Some((_, name, None)), _) => {
                return Err(Error::UnsupportedManager(name));
            }
            (Some((top, name, Some(Manager::Yarn))), _)
                if mentions(top.join(name), "__metadata:") =>
            {
                Manager::Berry
            }
            (Some((_, _, Some(manager))), _) => *manager,
            (None, Ecosystem::Npm) if above("pnpm-workspace.yaml") || declares("pnpm@") => {
                Manager::Pnpm
            }
            (None, Ecosystem::Npm) if declares("yarn@") => Manager::Yarn,
            (None, Ecosystem::Npm) => Manager::Npm,
            (None, Ecosystem::Python) if !has("requirements.txt") && has_uv() => Manager::Uv,
            (None, Ecosystem::Python) => Manager::Pip,
            (None, Ecosystem::Cargo) => Manager::Cargo,
        };
        let is_berry = manager == Manager::Yarn
            && (above(".yarnrc.yml") || declares("yarn@") && !declares("yarn@1."));
        Ok(Self {
            manager: if is_berry { Manager::Berry } else { manager },
            folder: folder.to_owned(),
            locked_in: lock.map(|(folder, ..)| folder.to_owned()),
            environment: if !has(".venv") && has("venv/pyvenv.cfg") { "venv" } else { ".venv" },
        })
    }

    /// The root at `folder`, whose packages `manager` has installed.
    pub(crate) fn installed_by(manager: Manager, folder: &Path) -> Self {
        Self { manager, folder: folder.to_owned(), locked_in: None, environment: ".venv" }
    }

    /// Every file that resolving may write.
    pub fn records(&self) -> Vec<RelPath> {
        let ecosystem = self.manager.ecosystem();
        let manifests = MANIFESTS.iter().filter(|(_, of)| *of == ecosystem).map(|(name, _)| *name);
        let locks = LOCKS.iter().filter(|(_, of, _)| *of == ecosystem).map(|(name, ..)| *name);
        let names: Vec<&str> =
            manifests.chain(locks).chain(["requirements-dev.txt", "pnpm-workspace.yaml"]).collect();
        let paths =
            self.folder.ancestors().flat_map(|folder| names.iter().map(|name| folder.join(name)));
        paths.filter_map(|path| RelPath::new(path).ok()).collect()
    }

    /// A virtual environment's programs, which are not on a command's `PATH`.
    pub(crate) fn programs(&self) -> Option<PathBuf> {
        let folder = match self.manager {
            Manager::Pip => &self.folder,
            Manager::Uv => self.locked_in.as_ref().unwrap_or(&self.folder),
            _ => return None,
        };
        Some(folder.join(self.environment).join("bin"))
    }

    /// Whether packages have been installed here before, with their scripts.
    pub(crate) fn is_installed(&self, stage: &Stage) -> bool {
        exists(stage, &self.locked_in.as_ref().unwrap_or(&self.folder).join("node_modules"))
    }

    /// The command for a step, if this manager has one. Names reach the script as arguments, never as its text.
    pub(crate) fn command(&self, step: &Step<'_>) -> Option<Vec<String>> {
        let (script, words) = match *step {
            Step::Resolve { specs, dev, age } => {
                let words = specs.iter().flat_map(|spec| spec.arguments(self.manager.ecosystem()));
                (
                    format!(
                        "{}{}",
                        age.and_then(|rules| self.age(rules)).unwrap_or_default(),
                        self.resolve(dev)
                    ),
                    words.collect(),
                )
            }
            Step::Fetch(pins) => (self.fetch().to_owned(), pins.to_vec()),
            Step::Refetch => (self.refetch().to_owned(), Vec::new()),
            Step::ResolveFiles { arguments, age } => {
                (self.age(age).unwrap_or_default() + &self.resolve(false), arguments.to_vec())
            }
            Step::FetchFiles { arguments, pins } => {
                let words = std::iter::once(pins.join("\n")).chain(arguments.iter().cloned());
                (PIP_FETCH_FILES.to_owned(), words.collect())
            }
            Step::Scripts(names) => (self.scripts()?.to_owned(), names.to_vec()),
        };
        let script = format!(
            "set -e; cd \"./$0\"; unset {}; export COREPACK_ENABLE_AUTO_PIN=0; venv={}; {script}",
            AGE_VARIABLES.join(" "),
            self.environment
        );
        let start =
            ["/bin/sh".into(), "-c".into(), script, self.folder.to_string_lossy().into_owned()];
        Some(start.into_iter().chain(words).collect())
    }

    /// Has the resolver pass over releases that are too new, where it can without saying so in the lock file.
    pub(crate) fn age(&self, rules: &PackageRules) -> Option<String> {
        let (cutoff, minutes) = (rules.cutoff()?, u32::from(rules.days()) * 1440);
        Some(match self.manager {
            Manager::Npm => format!("export npm_config_before={cutoff}Z; "),
            Manager::Pnpm => format!(
                "export npm_config_minimum_release_age={minutes} pnpm_config_minimum_release_age={minutes}; "
            ),
            Manager::Berry => format!("export YARN_NPM_MINIMAL_AGE_GATE={minutes}; "),
            Manager::Pip => format!("export PIP_UPLOADED_PRIOR_TO={cutoff}Z; "),
            Manager::Yarn | Manager::Uv | Manager::Cargo => return None,
        })
    }

    fn resolve(&self, dev: bool) -> String {
        let flag = |flag| if dev { flag } else { "" };
        match self.manager {
            Manager::Npm => format!(r#"npm install --package-lock --package-lock-only --ignore-scripts --no-audit --no-fund {} "$@""#, flag("--save-dev")),
            // Without `enable-modules-dir=false`, pnpm installs the package in spite of `--lockfile-only`.
            Manager::Pnpm => format!(
                r#"pnpm add --lockfile-only --config.lockfile=true --config.enable-modules-dir=false --ignore-scripts --ignore-workspace-root-check {} "$@""#,
                flag("--save-dev")
            ),
            // It cannot write only the lock file, so it installs somewhere else.
            Manager::Yarn => format!(
                r#"aside=$(mktemp -d); trap 'rm -rf "$aside"' EXIT; yarn add --ignore-scripts --non-interactive -W --modules-folder "$aside" {} "$@""#,
                flag("--dev")
            ),
            Manager::Berry => format!(r#"yarn add --mode=update-lockfile {} "$@""#, flag("--dev")),
            Manager::Pip => r#"[ -e $venv/bin/python ] || python3 -m venv $venv >&2; $venv/bin/python -m pip install --quiet --disable-pip-version-check --dry-run --report - --only-binary :all: "$@""#.into(),
            Manager::Uv => format!(r#"uv add --no-sync --no-build {} "$@""#, flag("--dev")),
            Manager::Cargo => format!(r#"cargo add {} "$@"; cargo update --workspace"#, flag("--dev")),
        }
    }

    fn fetch(&self) -> &'static str {
        match self.manager {
            Manager::Npm => "npm install --package-lock --ignore-scripts --no-audit --no-fund",
            Manager::Pnpm => {
                "pnpm install --frozen-lockfile --ignore-scripts --config.lockfile=true --config.confirm-modules-purge=false"
            }
            Manager::Yarn => "yarn install --frozen-lockfile --ignore-scripts --non-interactive",
            Manager::Berry => "yarn install --immutable --mode=skip-build",
            Manager::Pip => {
                r#"[ $# = 0 ] || $venv/bin/python -m pip install --disable-pip-version-check --no-deps --only-binary :all: "$@""#
            }
            Manager::Uv => "uv sync --frozen --inexact --no-build --no-install-workspace",
            Manager::Cargo => "cargo fetch --locked",
        }
    }

    fn refetch(&self) -> &'static str {
        match self.manager {
            Manager::Npm => "npm ci --ignore-scripts --no-audit --no-fund",
            _ => self.fetch(),
        }
    }

    fn scripts(&self) -> Option<&'static str> {
        match self.manager {
            Manager::Npm => Some(r#"npm rebuild --offline "$@""#),
            Manager::Pnpm => Some("pnpm rebuild --pending --recursive"),
            Manager::Yarn => {
                Some("yarn install --force --offline --frozen-lockfile --non-interactive")
            }
            Manager::Berry => Some("yarn install --immutable"),
            // Wheels have no scripts, and cargo runs its own when it builds.
            Manager::Pip | Manager::Uv | Manager::Cargo => None,
        }
    }
}
