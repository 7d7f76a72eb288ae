//! Background jobs: long-lived commands in a mirror that follows the stage. What they write never lands.

mod job;
mod sync;

use std::collections::BTreeMap;
use std::sync::Arc;

use escrow_project::Failure;
use escrow_stage::Follower;
use escrow_store::TurnId;
use parking_lot::Mutex;
use serde::Serialize;

pub(crate) use self::job::Job;
pub(crate) use self::sync::StageChange;

/// A background job that is running, for a front end to show.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RunningJob {
    /// Its number in the conversation.
    pub id: u32,
    /// Its command, without secrets.
    pub command: String,
    /// The ports on which it listens, inside the sandbox.
    pub ports: Vec<u16>,
}

/// The way to a job's servers, which listen only inside the sandbox.
pub struct JobServers {
    /// Connects to its ports.
    pub handle: escrow_sandbox::Handle,
    /// Fires when the job is over.
    pub ended: tokio_util::sync::CancellationToken,
}

/// One conversation's jobs. Dropping this ends them.
#[derive(Default)]
pub(crate) struct Jobs {
    table: Mutex<Table>,
    /// The mirror that the running jobs share, and the turn that it last showed.
    mirror: Arc<Mutex<Option<(Follower, TurnId)>>>,
}

#[derive(Default)]
struct Table {
    /// A job stays here until the model has stopped it or read its end.
    jobs: BTreeMap<u32, Arc<Job>>,
    last_id: u32,
}

impl Jobs {
    pub(crate) fn exist(&self) -> bool {
        !self.table.lock().jobs.is_empty()
    }

    pub(crate) fn get(&self, id: u32) -> Result<Arc<Job>, Failure> {
        let jobs = &self.table.lock().jobs;
        jobs.get(&id).cloned().ok_or_else(|| {
            let ids: Vec<String> = jobs.keys().map(ToString::to_string).collect();
            Failure(match ids.is_empty() {
                true => "There is no background job. Jobs end when Escrow exits.".into(),
                false => format!("There is no job {id}. The jobs are: {}.", ids.join(", ")),
            })
        })
    }

    pub(crate) fn servers(&self, id: u32) -> Option<JobServers> {
        let job = self.get(id).ok().filter(|job| job.is_running())?;
        Some(JobServers { handle: job.handle.clone(), ended: job.drained.child_token() })
    }

    pub(crate) fn running(&self) -> Vec<RunningJob> {
        let running = self.all().into_iter().filter(|job| job.is_running());
        running
            .map(|job| RunningJob { id: job.id, command: job.title.clone(), ports: job.ports() })
            .collect()
    }

    /// Ends the job with this number, or else all. The model hears `why` with its next result.
    pub(crate) fn stop(&self, id: Option<u32>, why: &str) {
        self.all()
            .iter()
            .filter(|job| id.is_none_or(|id| id == job.id))
            .for_each(|job| job.stop(why));
    }

    /// Tells of the jobs that have ended since the model last heard, each on a new line.
    pub(crate) fn news(&self) -> String {
        let line = |job: &Arc<Job>| {
            Some(format!(
                "\n[Job {} is over: {}. read_job gives its last output.]",
                job.id,
                job.take_news()?
            ))
        };
        self.all().iter().filter_map(line).collect()
    }

    fn count_running(&self) -> usize {
        self.all().iter().filter(|job| job.is_running()).count()
    }

    fn all(&self) -> Vec<Arc<Job>> {
        self.table.lock().jobs.values().cloned().collect()
    }
}

impl Drop for Jobs {
    fn drop(&mut self) {
        // Before the mirror is free for another conversation.
        self.stop(None, "Escrow exited");
    }
}
