//! What a turn does for its conversation's jobs: starts them, shows them the stage, and keeps their
//! access within what policy allows now.

use std::path::PathBuf;
use std::sync::Arc;

use escrow_sandbox::ProjectView;
use escrow_stage::{Follow, Follower, GitAccess, Project};
use escrow_store::{Actor, Approver, AuditRecord};

use super::job::{Job, Start};
use crate::locked;
use crate::open_turn::{Launch, OpenTurn, git_access};
use crate::policy::{Effect, Grant, Permit, Taint};
use crate::tools::Failure;

const MOST_RUNNING: usize = 8;
/// How many conversations of one project can have jobs at once. Each needs a copy.
const MOST_MIRRORS: usize = 16;

/// What may have changed on the stage since the jobs last saw it in this turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Changed {
    Nothing,
    Sources,
    /// Caches too, which take longer to look through.
    Anything,
}

impl OpenTurn {
    /// Starts `script` as a job, of whose unread output about `limit` bytes are kept.
    pub(crate) async fn start_job(
        &self,
        launch: Launch,
        script: &str,
        permit: Permit,
        limit: usize,
    ) -> Result<Arc<Job>, Failure> {
        let (jobs, sandbox) = (&self.session.jobs, &self.session.sandbox);
        if jobs.count_running() >= MOST_RUNNING {
            return Err(Failure(format!(
                "{MOST_RUNNING} jobs are running, which is the limit. Stop one first."
            )));
        }
        let backend = sandbox.backend().await?;
        if jobs.count_running() == 0 {
            // Opened afresh, it puts back the sources that earlier jobs changed.
            *locked(&jobs.mirror) = None;
        }
        let path = self.follow(Changed::Nothing).await?;
        let title = self.session.redact(script);
        let detail = format!("{title}\nback end: {backend}");
        self.recorder.audit(AuditRecord {
            detail,
            approver: Some(permit.approver()),
            ..AuditRecord::new("job", Actor::Escrow)
        });
        let process =
            sandbox.spawn(self.command(launch, ProjectView::Mirror { path }, &permit)).await?;

        let given = self.sources_known_to(&permit);
        let mut table = locked(&jobs.table);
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
        locked(&self.session.jobs.table).jobs.remove(&job.id);
    }

    /// To be called around each action that could reach a job, by its files or by its ports.
    pub(crate) async fn sync_jobs(&self, changed: Changed) {
        let jobs = &self.session.jobs;
        self.note_job_connections();
        for job in jobs.all().iter().filter(|job| job.is_running()) {
            self.review_access(job).await;
        }
        if jobs.count_running() == 0 {
            *locked(&jobs.mirror) = None;
        } else if let Err(error) = self.follow(changed).await {
            self.channel.warn(format!("Background jobs do not see the latest changes: {error}"));
        }
    }

    /// Jobs outlast a turn, unless the user stopped it.
    pub(crate) fn leave_jobs(&self) {
        if self.channel.is_interrupted() {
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
                self.channel.warn(format!("Background job {} was stopped because {why}", job.id));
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

    /// Brings the jobs' mirror up to date, and gives its path.
    async fn follow(&self, changed: Changed) -> Result<PathBuf, Failure> {
        let git = git_access(self.session.sandbox.backend().await?);
        self.ready_mirrors().await;
        let (session, project, turn) =
            (Arc::clone(&self.session), self.project.files().clone(), self.id);
        // The first copy of a large project takes a while.
        let follow = move || {
            let mut slot = locked(&session.jobs.mirror);
            let (mirror, shown, changed) = match &mut *slot {
                Some((mirror, shown)) if *shown == turn => (mirror, shown, changed),
                Some((mirror, shown)) => (mirror, shown, Changed::Anything),
                None => {
                    let (mirror, shown) = slot.insert((free_mirror(&project, git)?, turn));
                    (mirror, shown, Changed::Anything)
                }
            };
            match changed {
                Changed::Nothing => {}
                Changed::Sources => drop(mirror.poll(Follow::Turn(&turn.to_string()))?),
                Changed::Anything => drop(mirror.refresh(Follow::Turn(&turn.to_string()))?),
            }
            *shown = turn;
            Ok(mirror.path().to_owned())
        };
        let path = tokio::task::spawn_blocking(follow).await?;
        self.learn_project_secrets();
        path
    }
}

fn free_mirror(project: &Project, git: GitAccess) -> Result<Follower, Failure> {
    for slot in 0..MOST_MIRRORS {
        match project.follower(&format!("jobs-{slot}"), git) {
            Err(escrow_stage::Error::MirrorInUse(_)) => {}
            opened => return Ok(opened?),
        }
    }
    Err(Failure(format!(
        "{MOST_MIRRORS} conversations in this project have jobs, which is the limit."
    )))
}
