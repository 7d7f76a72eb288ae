//! What a turn does for its conversation's jobs: starts them, shows them the stage, and keeps their
//! access within what policy allows now.

use std::path::PathBuf;
use std::sync::Arc;

use escrow_sandbox::{Backend, Workspace};
use escrow_stage::{Follow, Follower, GitAccess};
use escrow_store::{Actor, Approver, AuditRecord};

use super::job::{Job, Start};
use crate::locked;
use crate::policy::{Effect, Grant, Permit, Taint};
use crate::tools::Failure;
use crate::work::{Launch, Work};

const MOST_RUNNING: usize = 8;
/// How many conversations of one project can have jobs at once. Each needs a copy.
const MOST_MIRRORS: usize = 16;

/// What may have changed on the stage since the jobs last saw it in this turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Changed {
    Nothing,
    Sources,
    /// Dependencies and build output too, which take longer to look through.
    Anything,
}

impl Work {
    /// Starts `script` as a job, of whose unread output about `limit` bytes are kept.
    pub(crate) async fn start_job(
        &self,
        launch: Launch,
        script: &str,
        permit: Permit,
        limit: usize,
    ) -> Result<Arc<Job>, Failure> {
        let (jobs, sandbox) = (&self.session.jobs, &self.session.sandbox);
        if jobs.all().iter().filter(|job| job.is_running()).count() >= MOST_RUNNING {
            return Err(Failure(format!(
                "{MOST_RUNNING} jobs are running, which is the limit. Stop one first."
            )));
        }
        let backend = sandbox.backend().await?;
        let path = self.job_mirror(backend)?;
        let title = self.session.redact(script);
        let detail = format!("{title}\nback end: {backend}");
        self.ledger.audit(AuditRecord {
            detail,
            approver: Some(permit.approver()),
            ..AuditRecord::new("job", Actor::Escrow)
        });
        let process =
            sandbox.spawn(self.command(launch, Workspace::Mirror { path }, &permit)).await?;

        let given = self.sources_known_to(&permit);
        let mut table = locked(&jobs.0);
        table.last_id += 1;
        let start = Start {
            id: table.last_id,
            title,
            permit,
            given,
            redactor: self.session.redactor(),
            limit,
        };
        let job = Arc::new(Job::new(process, start));
        table.jobs.insert(job.id, Arc::clone(&job));
        Ok(job)
    }

    /// Drops a job that is over, once its last connections are on record.
    pub(crate) fn forget_job(&self, job: &Job) {
        self.note_connections(&job.new_connections(), &job.permit);
        locked(&self.session.jobs.0).jobs.remove(&job.id);
    }

    /// To be called around each action that could reach a job, by its files or by its ports.
    pub(crate) async fn tend_jobs(&self, changed: Changed) {
        let jobs = &self.session.jobs;
        self.note_job_connections();
        for job in jobs.all().iter().filter(|job| job.is_running()) {
            self.review_access(job).await;
        }
        let any_running = jobs.all().iter().any(|job| job.is_running());
        let mut table = locked(&jobs.0);
        table.mirror.take_if(|_| !any_running);
        let Some((mirror, shown)) = &mut table.mirror else { return };
        let turn = self.turn.to_string();
        let followed = match changed {
            Changed::Nothing if *shown == self.turn => return,
            Changed::Sources if *shown == self.turn => mirror.poll(Follow::Turn(&turn)),
            _ => mirror.refresh(Follow::Turn(&turn)),
        };
        match followed {
            Ok(_) => *shown = self.turn,
            Err(error) => {
                self.link.warn(format!("Background jobs do not see the latest changes: {error}"))
            }
        }
    }

    /// Jobs outlast a turn, unless the user stopped it.
    pub(crate) fn leave_jobs(&self) {
        if self.link.is_interrupted() {
            self.session.jobs.stop(None, "the turn was interrupted");
        }
        self.note_job_connections();
    }

    fn note_job_connections(&self) {
        for job in self.session.jobs.all() {
            self.note_connections(&job.new_connections(), &job.permit);
        }
    }

    /// A job runs whatever the model writes next. So after new untrusted text, its grants count only
    /// if a new command would get them too.
    async fn review_access(&self, job: &Job) {
        let taint = self.session.state().taint.clone();
        if taint.is_subset(&locked(&job.allowed_given)) {
            return;
        }
        let access =
            |grant: &Grant| Effect::Access { grant: grant.clone(), command: job.title.clone() };
        match self.authority.authorize("shell", job.permit.access().map(access).collect(), ()).await
        {
            Ok(permitted) => {
                *locked(&job.allowed_given) = self.sources_known_to(&permitted.into_parts().1)
            }
            Err(refusal) => {
                let why = format!("its access had to be allowed again, and was not ({refusal})");
                job.stop(&why);
                self.link.warn(format!("Background job {} was stopped because {why}", job.id));
            }
        }
    }

    /// A person's yes to a host is given knowing that its answer will be read.
    fn sources_known_to(&self, permit: &Permit) -> Taint {
        let mut known = self.session.state().taint.clone();
        if permit.approver() == Approver::Person {
            let access =
                |grant: &Grant| Effect::Access { grant: grant.clone(), command: String::new() };
            known.extend(permit.access().filter_map(|grant| access(grant).brings()));
        }
        known
    }

    /// The path of the jobs' mirror, which shows the stage as it is now.
    fn job_mirror(&self, backend: Backend) -> Result<PathBuf, Failure> {
        let mut table = locked(&self.session.jobs.0);
        // A first job finds none of the edits that earlier ones made to the sources.
        if table.jobs.values().all(|job| !job.is_running()) {
            table.mirror = None;
        }
        if let Some((mirror, _)) = &table.mirror {
            return Ok(mirror.path().to_owned());
        }
        let mut mirror = self.free_mirror(backend)?;
        mirror.refresh(Follow::Turn(&self.turn.to_string()))?;
        Ok(table.mirror.insert((mirror, self.turn)).0.path().to_owned())
    }

    fn free_mirror(&self, backend: Backend) -> Result<Follower, Failure> {
        let git =
            if backend == Backend::External { GitAccess::Unconfined } else { GitAccess::Confined };
        for slot in 0..MOST_MIRRORS {
            match self.workspace.project().follower(&format!("jobs-{slot}"), git) {
                Err(escrow_stage::Error::MirrorInUse(_)) => {}
                opened => return Ok(opened?),
            }
        }
        Err(Failure(format!(
            "{MOST_MIRRORS} conversations in this project have jobs, which is the limit."
        )))
    }
}
