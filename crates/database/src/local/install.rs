//! Fetches PGlite and makes an empty database with it, once for all apps.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use escrow_detect::requirements;
use escrow_policy::{Effect, Permit, Taint};
use escrow_project::{FolderInstall, OpenProject};
use escrow_store::{Actor, AuditRecord};
use tokio_util::sync::CancellationToken;

use super::server::{DATA, NODE, build_id, confined, write_sources};
use super::{LocalDatabase, lock_file, tree};
use crate::blocking;
use crate::error::{At, Error, Result};

const TOOL: &str = "database";
const INIT_TIME: Duration = Duration::from_secs(600);

impl LocalDatabase {
    /// Returns the effect of fetching PGlite, unless that has been done.
    pub(crate) fn download_effect(&self) -> Option<Effect> {
        (!done_marker(&self.0.project).exists()).then(download)
    }

    /// Fetches PGlite if it is missing and `permit` allows that.
    pub(crate) async fn install(&self, permit: &Permit) -> Result<()> {
        if permit.allows(&download()) { install(&self.0.project, permit).await } else { Ok(()) }
    }
}

/// Returns the folder that holds PGlite. If nobody has allowed the download yet, policy decides now.
pub(super) async fn installed(project: &OpenProject) -> Result<PathBuf> {
    if let Some(missing) = requirements::program(project.profile().env(), "node") {
        return Err(Error::MissingProgram(missing));
    }
    if !done_marker(project).exists() {
        let permit = project.authority(Taint::new())?.authorize(TOOL, vec![download()]).await;
        let permit = permit.map_err(|refusal| {
            Error::Denied(format!(
                "the local database needs PGlite from the npm registry, and {}",
                refusal.reason()
            ))
        })?;
        install(project, &permit).await?;
    }
    Ok(folder(project))
}

fn download() -> Effect {
    Effect::Download { packages: vec!["PGlite, for local databases".into()] }
}

fn all(project: &OpenProject) -> PathBuf {
    project.store().data_dir().join("pglite")
}

fn folder(project: &OpenProject) -> PathBuf {
    all(project).join(build_id())
}

fn done_marker(project: &OpenProject) -> PathBuf {
    folder(project).with_extension("done")
}

async fn install(project: &OpenProject, permit: &Permit) -> Result<()> {
    if let Some(missing) = requirements::program(project.profile().env(), "node") {
        return Err(Error::MissingProgram(missing));
    }
    let (all, folder, done) = (all(project), folder(project), done_marker(project));
    fs::create_dir_all(&all).at(&all)?;
    let lock = lock_file(&all.join("lock"))?;
    while !done.exists() && lock.try_lock().is_err() {
        tokio::time::sleep(super::POLL_INTERVAL).await;
    }
    if done.exists() {
        return Ok(());
    }
    let permit = &permit.only(|effect| *effect == download());
    let record = AuditRecord {
        detail: "PGlite, for local databases".into(),
        ..AuditRecord::new("app_install", Actor::Escrow)
    };
    project.authority(Taint::new())?.record(permit, record)?;
    tree::remove(&folder)?;
    fs::create_dir_all(&folder).at(&folder)?;
    write_sources(&folder)?;

    let failed = |why: String| {
        Error::Pglite(format!(
            "PGlite, which runs the local database, could not be installed. It needs the npm registry once.\n{why}"
        ))
    };
    let sandbox = &project.sandbox_for(&all.join("sandbox"));
    let fetch = FolderInstall {
        mirror: None,
        project,
        folder: &folder,
        sandbox,
        tool: TOOL,
        permit,
        output: &|_, _| (),
        warn: &|_| (),
    };
    fetch.run_pinned().await.map_err(|error| failed(error.to_string()))?;
    let mut init = confined(&[&NODE[..], &["host.js", DATA]].concat(), &folder);
    init.timeout = Some(INIT_TIME);
    let mut said = escrow_text::HeadTail::new(0, 1000);
    let exit = sandbox.run(init, &CancellationToken::new(), |_, bytes| said.push(bytes)).await?;
    if !exit.status.success() {
        return Err(failed(format!("{}\n[{}]", said.text().trim(), exit.status)));
    }
    blocking(move || tree::sync(&all)).await?;
    File::create(&done).at(&done).map(drop)
}
