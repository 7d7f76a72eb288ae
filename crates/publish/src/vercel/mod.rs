//! Publishing to Vercel: the link, and carrying out a plan that was approved.

mod bundle;
mod migrations;
mod plan;
mod source;
mod variables;

use std::fs::{self, File};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use escrow_policy::Effect;
use escrow_sandbox::HostRule;
use escrow_services::Service;
use escrow_services::vercel::{Deployment, Project, Release, Vercel};

use self::plan::PreparedPlan;
use crate::Publisher;
use crate::accounts::StoredLogin;
use crate::error::{At, Error, Result};
use crate::links::{Links, ServiceLink};
use crate::types::{Live, Published, ServiceProject, ServiceTarget};

const FIRST_POLL: Duration = Duration::from_millis(250);
const SLOWEST_POLL: Duration = Duration::from_secs(5);
/// Vercel gives a build 45 minutes.
const BUILD_TIME: Duration = Duration::from_secs(50 * 60);
const LOG_BYTES: usize = 32 << 10;

/// Hears each step of a publish, as a sentence.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

impl Publisher {
    /// Carries out the plan of this digest, and no other. The trial build may reach `hosts`.
    ///
    /// It can be run again after any failure. Dropping it stops it, but not a build that Vercel has begun.
    pub async fn publish(
        &self,
        digest: &str,
        hosts: &[HostRule],
        progress: Progress<'_>,
    ) -> Result<Published> {
        let _lock = self.lock_publishing()?;
        let prepared = self.prepare().await?;
        let PreparedPlan { plan, vercel, project, source, variables, secrets, .. } = &prepared;
        if plan.digest != digest {
            return Err(Error::Conflict(
                "the commit, the variables or the migrations are no longer those that were approved. Nothing was published; look at the new plan".into(),
            ));
        }
        let target = format!("the Vercel project {}", project.name);
        self.permit(vec![Effect::Deploy { target, detail: plan.record() }])?;
        self.record("publish", &plan.record())?;
        let failed = |message: String, log: &str| {
            let log = secrets.redact(log);
            let log = log[log.ceil_char_boundary(log.len().saturating_sub(LOG_BYTES))..].to_owned();
            Published::Failed { message: secrets.redact(&message), log }
        };
        if let Some(log) = self.try_build(&prepared, hosts, progress).await? {
            return Ok(failed("The app does not build, so nothing was published".into(), &log));
        }

        let unfinished = |done: &str, error: Error| {
            Error::context(
                secrets.redact(&format!("{error}\n{done}. Publish again to go on")),
                error,
            )
        };
        if !variables.is_empty() {
            progress("Setting the variables");
            Links::update(&self.project, |links| variables::mark_unconfirmed(variables, links))?;
            let set = vercel.set_variables(&project.id, &variables::values(variables)).await;
            set.map_err(|error| unfinished("Nothing was deployed", error.into()))?;
            Links::update(&self.project, |links| variables::mark_sent(variables, links))?;
        }
        if let Some(migrator) = prepared.database.as_ref().filter(|_| !plan.migrations.is_empty()) {
            progress("Running the migrations");
            let migrated = migrations::run(&self.project, migrator, &plan.migrations).await;
            migrated.map_err(|error| {
                unfinished("The variables were set, and nothing was deployed", error)
            })?;
        }
        let kept =
            if plan.migrations.is_empty() { "" } else { "; the migrations have run, and stay" };
        progress("Sending the files");
        let release = Release {
            project,
            files: &source.files,
            commit: &plan.commit,
            framework: source.framework(),
        };
        let uploading = |done: usize, all: usize| {
            if done.is_multiple_of(25) || done == all {
                progress(&format!("Sent {done} of {all} new files"));
            }
        };
        let deployed = async {
            wait_until_live(vercel, vercel.deploy(release, &uploading).await?, progress).await
        };
        let deployment = deployed.await.map_err(|error| {
            unfinished(
                &format!("Vercel's dashboard shows whether a deployment had begun{kept}"),
                error,
            )
        })?;

        if deployment.ready_state != "READY" || !deployment.alias_error.is_null() {
            let why =
                deployment.error_message.as_deref().or(deployment.alias_error["message"].as_str());
            let why = why.unwrap_or(&deployment.ready_state).trim_end_matches('.');
            let log = vercel.build_log(&deployment.id).await;
            let log = log.unwrap_or_else(|error| format!("The log could not be read: {error}"));
            self.record("publish_failed", &deployment.id)?;
            return Ok(failed(
                format!(
                    "The deployment failed on Vercel ({why}). The earlier one stays live{kept}"
                ),
                &log,
            ));
        }
        // A domain of the user's own comes first; the longer names are behind Vercel's sign-in.
        let names = deployment.alias.iter().flatten();
        let host = names
            .min_by_key(|name| (name.ends_with(".vercel.app"), name.len()))
            .unwrap_or(&deployment.url);
        let live = Live {
            url: format!("https://{host}"),
            commit: plan.commit.clone(),
            time: SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .map_or(0, |it| it.as_millis() as i64),
        };
        self.record("published", &format!("{} at {}", live.commit, live.url))?;
        Links::update(&self.project, |links| links.live = Some(live.clone()))?;
        Ok(Published::Live(live))
    }

    pub(crate) async fn vercel_choices(
        &self,
        login: &StoredLogin,
        target: &ServiceTarget,
    ) -> Result<Vec<ServiceProject>> {
        let all = self.vercel(login, target)?.projects().await?;
        Ok(all.into_iter().map(|it| ServiceProject { id: it.id, name: it.name }).collect())
    }

    pub(crate) async fn link_vercel(
        &self,
        login: &StoredLogin,
        target: &ServiceTarget,
    ) -> Result<()> {
        self.adopt_vercel(login, self.vercel(login, target)?.project(target.name.trim()).await?)
    }

    pub(crate) async fn create_vercel(
        &self,
        login: &StoredLogin,
        target: &ServiceTarget,
    ) -> Result<()> {
        self.adopt_vercel(login, self.vercel(login, target)?.create(&target.name).await?)
    }

    fn vercel(&self, login: &StoredLogin, target: &ServiceTarget) -> Result<Vercel> {
        Ok(Vercel { api: self.api(Service::Vercel, &login.address)?, team: target.owner.clone() })
    }

    fn adopt_vercel(&self, login: &StoredLogin, project: Project) -> Result<()> {
        let team = Some(project.account_id).filter(|id| id.starts_with("team_"));
        let linked =
            ServiceLink { team, ..ServiceLink::new(&login.address, &project.id, &project.name) };
        self.update_links(&format!("Vercel: {}", project.id), |links| {
            if links.vercel.replace(linked).is_none_or(|old| old.id != project.id) {
                links.live = None;
                links.variables.clear();
                links.migrations.clear();
            }
        })
    }

    fn lock_publishing(&self) -> Result<File> {
        let path = self.project.data().join("publish.lock");
        let lock =
            fs::create_dir_all(self.project.data()).and_then(|()| File::create(&path)).at(&path)?;
        lock.try_lock().map_err(|_| {
            Error::Busy("this project is being published already; wait for that to end".into())
        })?;
        Ok(lock)
    }
}

/// Waits until the deployment is live, or never will be.
async fn wait_until_live(
    vercel: &Vercel,
    mut deployment: Deployment,
    progress: Progress<'_>,
) -> Result<Deployment> {
    let (started, mut pause, mut told) = (Instant::now(), FIRST_POLL, "");
    let mut ready_since = None;
    while started.elapsed() < BUILD_TIME {
        let has_names = !matches!(
            deployment.alias_assigned,
            serde_json::Value::Null | serde_json::Value::Bool(false)
        );
        let state = match deployment.ready_state.as_str() {
            "QUEUED" | "INITIALIZING" => "Waiting for Vercel to start the build",
            "BUILDING" => "Building on Vercel",
            "READY" if !has_names && deployment.alias_error.is_null() => {
                // After a rollback, or by a setting, Vercel waits for a person to promote it.
                if ready_since.get_or_insert_with(Instant::now).elapsed() > SLOWEST_POLL * 24 {
                    return Err(Error::DeploymentStalled(format!(
                        "it is built at https://{}, but Vercel has not made it production; promote it there",
                        deployment.url
                    )));
                }
                "Giving it its address"
            }
            _ => return Ok(deployment),
        };
        if std::mem::replace(&mut told, state) != state {
            progress(state);
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(SLOWEST_POLL);
        deployment = vercel.deployment(&deployment.id).await?;
    }
    Err(Error::DeploymentStalled("Vercel's build has not ended after 50 minutes".into()))
}
