//! Adds packages to a manifest on a stage, and installs them.

use std::path::Path;

use escrow_policy::Effect;
use escrow_sandbox::HostEnv;
use escrow_stage::{RelPath, Stage};

use crate::error::Error;
use crate::gained::Gained;
use crate::installer::{InstallHost, Installer, SCRIPT_FAILED};
use crate::manager::{FILE_BYTES, MANIFESTS, Manager, PackageRoot, Step};
use crate::package::Package;
use crate::spec::Spec;

/// Packages to add, and where.
pub struct Addition {
    root: PackageRoot,
    specs: Vec<Spec>,
    dev: bool,
}

/// How to choose among the manifests at the root.
#[derive(Clone, Copy)]
pub enum Manifest<'a> {
    /// The manifest at this path.
    Named(&'a str),
    /// The only manifest. Guessing among several is unsafe, because a name may belong to a stranger elsewhere.
    Only,
    /// The first manifest, because an action tag has no way to name one.
    First,
}

impl Addition {
    pub fn new(
        stage: &Stage,
        env: &HostEnv,
        packages: &[String],
        dev: bool,
        manifest: Manifest<'_>,
    ) -> Result<Self, Error> {
        let named = if let Manifest::Named(path) = manifest {
            Some(stage.project().path(path)?)
        } else {
            None
        };
        let folder = named.as_ref().map_or(RelPath::root(), RelPath::parent);
        let mut found: Vec<_> = MANIFESTS
            .iter()
            .filter(|(name, _)| {
                let path = RelPath::new(folder.as_path().join(name));
                named.as_ref().is_none_or(|named| named.file_name() == *name)
                    && path.is_ok_and(|path| matches!(stage.metadata(&path), Ok(Some(_))))
            })
            .collect();
        found.dedup_by_key(|(_, ecosystem)| *ecosystem);
        let ecosystem = match (found.as_slice(), manifest) {
            ([(_, only)], _) | ([(_, only), ..], Manifest::First) => *only,
            ([], _) => {
                let names = MANIFESTS.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
                return Err(Error::BadRequest(format!(
                    "There is no manifest there ({names}). Create one first, or give its path as manifest."
                )));
            }
            _ => {
                return Err(Error::BadRequest(format!(
                    "Say which manifest is meant: {}.",
                    found.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
                )));
            }
        };
        let specs = Spec::list(ecosystem, packages)?;
        Ok(Self { root: PackageRoot::find(stage, folder.as_path(), ecosystem, env)?, specs, dev })
    }

    pub fn effect(&self) -> Effect {
        let mut manager = self.root.manager.name().to_owned();
        if self.root.folder != Path::new("") {
            manager += &format!(" in {}", self.root.folder.display());
        }
        manager += if self.dev { ", for development" } else { "" };
        Effect::Install {
            manager,
            packages: self.specs.iter().map(|spec| spec.requirement(None)).collect(),
        }
    }

    /// Returns every manifest and lock file that the install may write.
    pub fn records(&self) -> Vec<RelPath> {
        self.root.records()
    }

    /// Adds the packages to the requirements file, because pip keeps no record of its own.
    fn record_requirements(
        &self,
        stage: &Stage,
        host: &dyn InstallHost,
        installed: &[Package],
    ) -> Result<(), Error> {
        if self.root.manager != Manager::Pip {
            return Ok(());
        }
        let ecosystem = self.root.manager.ecosystem();
        let path = RelPath::new(self.root.folder.join(if self.dev {
            "requirements-dev.txt"
        } else {
            "requirements.txt"
        }))?;
        let before = if stage.metadata(&path)?.is_some() {
            stage.read(&path, FILE_BYTES)?
        } else {
            Vec::new()
        };
        let document = escrow_text::decode(&before)
            .ok_or_else(|| Error::BadRequest(format!("{path} is not text.")))?;
        if document.text().contains("--hash") {
            return Err(Error::BadRequest(format!(
                "{path} has hashes, so it is generated. Change its source and compile it again."
            )));
        }
        let mut lines: Vec<String> = document.text().lines().map(str::to_owned).collect();
        for spec in &self.specs {
            let name = spec.locked_name(ecosystem);
            let version = installed
                .iter()
                .find(|package| package.name == name)
                .map(|package| package.version.as_str());
            let names_it = |line: &&mut String| {
                let start =
                    line.trim_start().split([' ', '[', ';', '=', '<', '>', '!', '~']).next();
                start
                    .and_then(|start| Spec::parse(ecosystem, start))
                    .is_some_and(|old| old.locked_name(ecosystem) == name)
            };
            match lines.iter_mut().find(names_it) {
                Some(_) if spec.requirement(version).eq_ignore_ascii_case(&name) => {}
                Some(line) => {
                    let remarks = line.find([';', '#']).map(|at| format!(" {}", &line[at..]));
                    *line = spec.requirement(version) + &remarks.unwrap_or_default();
                }
                None => lines.push(spec.requirement(version)),
            }
        }
        let ending = if document.text().contains("\r\n") { "\r\n" } else { "\n" };
        let after = document.encode(&(lines.join(ending) + ending));
        let after = after.map_err(|error| Error::Failed(format!("{path}: {error}")))?;
        stage.write(&path, &after)?;
        host.wrote(&path);
        Ok(())
    }
}

impl Installer<'_> {
    /// Installs, and returns a report for the model. After a failure the manifest and the lock file are as they were.
    pub async fn add(&self, stage: &Stage, addition: &Addition) -> Result<String, Error> {
        let root = &addition.root;
        let saved = Saved::of(stage, root.records())?;
        let was_installed = root.is_installed(stage);
        let fetched = async {
            let gained = self.resolve(stage, addition, &saved).await?;
            let packages: Vec<Package> = gained.packages.iter().cloned().collect();
            let is_screened = self.host.screen(gained).await?;
            // pip has no lock file, so it is told exactly what was screened.
            let pinned = packages.iter().filter(|_| root.manager == Manager::Pip);
            let pins: Vec<_> = pinned.map(|it| format!("{}=={}", it.name, it.version)).collect();
            self.step(root, Step::Fetch(&pins)).await?;
            addition.record_requirements(stage, self.host, &packages)?;
            Ok::<_, Error>((packages, is_screened))
        };
        let (packages, is_screened) = match fetched.await {
            Ok(fetched) => fetched,
            Err(failure) => {
                saved.restore(stage, self.host)?;
                return Err(Error::Failed(format!("{failure}\nNothing was added.")));
            }
        };
        let ecosystem = root.manager.ecosystem();
        let asked = addition.specs.iter().map(|spec| {
            let found = packages.iter().find(|package| package.name == spec.locked_name(ecosystem));
            found.map_or(spec.requirement(None), ToString::to_string)
        });
        let mut text = format!(
            "Added with {}: {}. New releases in all: {}{}.",
            root.manager.name(),
            asked.collect::<Vec<_>>().join(", "),
            packages.len(),
            if is_screened { "" } else { " (unscreened)" }
        );
        if let Some(programs) = root.programs() {
            text += &format!(" To use them, run the programs in {}.", programs.display());
        }
        let plain = packages.iter().filter(|package| was_installed && package.elsewhere.is_none());
        let names: Vec<String> = plain.map(|package| package.name.clone()).collect();
        if !(was_installed && names.is_empty())
            && let Err(failure) = self.step(root, Step::Scripts(&names)).await
        {
            self.host.warn(SCRIPT_FAILED);
            text += &format!(
                "\nBut an install script failed. If it needs a host, run it with shell and network.\n{failure}"
            );
        }
        Ok(text)
    }

    async fn resolve(
        &self,
        stage: &Stage,
        addition: &Addition,
        saved: &Saved,
    ) -> Result<Gained, Error> {
        let (root, specs, dev) = (&addition.root, addition.specs.as_slice(), addition.dev);
        let report =
            match self.step(root, Step::Resolve { specs, dev, age: Some(self.rules) }).await {
                // Perhaps only a new release will do. Screening then names it, and a person decides.
                Err(_) if root.age(self.rules).is_some() && !self.host.is_interrupted() => {
                    saved.restore(stage, self.host)?;
                    self.step(root, Step::Resolve { specs, dev, age: None }).await?
                }
                resolved => resolved?,
            };
        if root.manager == Manager::Pip {
            return self.reported(&report);
        }
        let (changes, records) = (stage.changes()?, root.records());
        let resolved = changes.changes().iter().filter(|change| records.contains(&change.path));
        Ok(Gained::by(resolved, stage, self.env))
    }
}

/// Files as they were before an install.
struct Saved(Vec<(RelPath, Option<Vec<u8>>)>);

impl Saved {
    fn content(stage: &Stage, path: &RelPath) -> escrow_stage::Result<Option<Vec<u8>>> {
        stage.metadata(path)?.map(|_| stage.peek(path, FILE_BYTES)).transpose()
    }

    fn of(stage: &Stage, paths: Vec<RelPath>) -> escrow_stage::Result<Self> {
        let saved = paths.into_iter().map(|path| Ok((path.clone(), Self::content(stage, &path)?)));
        saved.collect::<Result<_, _>>().map(Self)
    }

    fn restore(&self, stage: &Stage, host: &dyn InstallHost) -> escrow_stage::Result<()> {
        for (path, before) in self.0.iter().filter(|(path, _)| stage.is_staged(path)) {
            match before {
                _ if Self::content(stage, path)? == *before => continue,
                Some(bytes) => stage.write(path, bytes)?,
                None => stage.remove(path)?,
            }
            host.wrote(path);
        }
        Ok(())
    }
}
