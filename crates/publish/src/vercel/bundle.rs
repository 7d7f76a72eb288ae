//! A trial build, confined, to see what browsers would be sent.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use escrow_detect::RunConfig;
use escrow_policy::{Effect, Grant};
use escrow_project::FolderInstall;
use escrow_sandbox::{Command, HostRule, Sandbox};
use tokio_util::sync::CancellationToken;

use super::Progress;
use super::plan::PreparedPlan;
use crate::error::{At, Error, Result};
use crate::git::GitEntry;
use crate::leaks::SecretScanner;
use crate::publisher::TOOL;
use crate::{Publisher, blocking};

const STEP_TIME: Duration = Duration::from_secs(900);
const KEPT_OUTPUT_BYTES: usize = 1 << 20;
const MAX_FILE_BYTES: u64 = 256 << 20;
/// What builds leave for a server or for themselves. Of it, browsers get only the pages.
const NOT_SENT: &[&str] = &[
    ".next/cache",
    ".next/server",
    ".next/standalone",
    ".nuxt",
    ".output/server",
    ".svelte-kit/generated",
    ".svelte-kit/output/server",
    ".vercel/output/functions",
    "dist-server",
];

/// The copy holds secrets once it is built, so it goes however the publish ends.
struct BuildFolder(PathBuf);

impl Drop for BuildFolder {
    fn drop(&mut self) {
        let _ = escrow_stage::remove_data(&self.0);
    }
}

impl Publisher {
    /// Builds the commit with production's variables. Gives the log if that fails, and an error for a secret.
    pub(super) async fn try_build(
        &self,
        prepared: &PreparedPlan,
        hosts: &[HostRule],
        progress: Progress<'_>,
    ) -> Result<Option<String>> {
        let folder = BuildFolder(self.project.data().join("trial-build"));
        let root = folder.0.join("app");
        escrow_stage::remove_data(&folder.0)?;
        write_files(&root, &prepared.source.files).at(&root)?;
        let run_config =
            RunConfig::detect(&escrow_stage::Project::open(&root, &folder.0.join("masks"))?);
        let (package, settings) =
            (prepared.source.manifest("package.json"), prepared.source.manifest("vercel.json"));
        let usual = run_config.build.filter(|_| package.has_script("build"));
        let own = package.has_script("vercel-build").then(|| "npm run vercel-build".to_owned());
        let build = settings.text("buildCommand").map(str::to_owned).or(own).or(usual);
        let Some(build) = build.filter(|script| !script.is_empty()) else { return Ok(None) };
        let command = |script: &str| {
            let mut command =
                Command::shell(script, escrow_sandbox::ProjectView::Mirror { path: root.clone() });
            let quiet = [
                ("CI", "1"),
                ("NO_COLOR", "1"),
                ("npm_config_update_notifier", "false"),
                ("npm_config_prefer_offline", "true"),
            ];
            command.env.extend(quiet.map(|(name, value)| (name.into(), value.into())));
            command.timeout = Some(STEP_TIME);
            command
        };

        // The step that has the registries has no secret, and the other way round.
        if let Some(script) = &run_config.install {
            progress("Installing packages for a trial build");
            let effect = Effect::Install {
                manager: script.clone(),
                packages: vec!["what the commit lists".into()],
            };
            let (project, permit) = (&self.project, &self.permit(vec![effect])?);
            let (sandbox, output) = (&project.sandbox(), &|_, _: &[u8]| ());
            let install = FolderInstall {
                mirror: None,
                project,
                folder: &root,
                sandbox,
                tool: TOOL,
                permit,
                output,
                warn: progress,
            };
            if let Err(failure) = install.run_script(script).await {
                return Ok(Some(failure.to_string()));
            }
        }
        progress("Building it here, to look for secrets in what browsers get");
        let mut build = command(&format!("PATH=\"$PWD/node_modules/.bin:$PATH\"\n{build}"));
        let access = |host: &HostRule| Effect::Access {
            grant: Grant::Net(host.clone()),
            command: "the trial build".into(),
        };
        self.permit(hosts.iter().map(access).collect())?
            .open(&mut build, self.project.profile().env());
        build.env.extend(
            [&prepared.variables, &prepared.local_values]
                .into_iter()
                .flat_map(super::variables::values),
        );
        build
            .env
            .extend([("VERCEL".into(), "1".into()), ("VERCEL_ENV".into(), "production".into())]);
        if let Some(log) = run(&self.project.sandbox_apart(), build).await? {
            return Ok(Some(log));
        }
        let secrets = prepared.secrets.clone();
        blocking(move || scan_for_secrets(&root, &secrets)).await.map(|()| None)
    }
}

/// Symlinks come last, so that nothing is written through one.
fn write_files(root: &Path, files: &[escrow_services::vercel::File]) -> io::Result<()> {
    for file in files {
        let path = root.join(&file.path);
        fs::create_dir_all(path.parent().unwrap_or(root))?;
        if file.mode != GitEntry::SYMLINK {
            File::options()
                .write(true)
                .create_new(true)
                .mode(file.mode & 0o755)
                .open(path)?
                .write_all(&file.bytes)?;
        }
    }
    let mut links = files.iter().filter(|file| file.mode == GitEntry::SYMLINK);
    links
        .try_for_each(|link| symlink(&*String::from_utf8_lossy(&link.bytes), root.join(&link.path)))
}

/// Gives its output if it fails.
async fn run(sandbox: &Sandbox, command: Command) -> Result<Option<String>> {
    let (mut output, never) = (Vec::new(), CancellationToken::new());
    let keep = |_, bytes: &[u8]| {
        output.extend_from_slice(bytes);
        if output.len() > 2 * KEPT_OUTPUT_BYTES {
            output.drain(..KEPT_OUTPUT_BYTES);
        }
    };
    let exit = sandbox.run(command, &never, keep).await?;
    let hints: String = exit.hints.iter().map(|hint| format!("\n{hint}")).collect();
    Ok((!exit.status.success()).then(|| {
        format!("{}\n{}{hints}", String::from_utf8_lossy(&output).trim_end(), exit.status)
    }))
}

/// Every file counts as sent unless it is known not to be, since a build may put its output anywhere.
fn scan_for_secrets(root: &Path, secrets: &SecretScanner) -> Result<()> {
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder).at(&folder)? {
            let path = entry.at(&folder)?.path();
            let (name, about) =
                (path.strip_prefix(root).unwrap_or(&path), path.symlink_metadata().at(&path)?);
            let is_page = name.extension().is_some_and(|it| it == "html" || it == "rsc");
            if about.is_dir() && name != Path::new("node_modules") {
                folders.push(path);
            } else if about.is_file()
                && (is_page || !NOT_SENT.iter().any(|it| name.starts_with(it)))
            {
                if about.len() > MAX_FILE_BYTES {
                    return Err(Error::Unsupported(format!(
                        "the build's {} is over 256 MiB, too large to check. Nothing was published",
                        name.display()
                    )));
                }
                secrets.check(&name.to_string_lossy(), &fs::read(&path).at(&path)?).map_err(|found| {
                    Error::SecretFound(format!("the build's {found}, and every visitor could read it. Nothing was published; use that variable only in code that runs on the server"))
                })?;
            }
        }
    }
    Ok(())
}
