//! Keeps the cost of a launcher out of the time that a command takes. The next one is started while
//! a command runs, and the last one takes its mounts down after it has reported.

use std::os::fd::OwnedFd;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::fork_server::ForkServer;
use super::launch::{Launched, Namespaces, Waiting, execute, released};
use crate::Error;
use crate::error::Step;
use crate::plan::{Groundwork, Opening, Plan};

/// One sandbox's launchers. Each serves one command.
#[derive(Default)]
pub(crate) struct Launchers {
    namespaces: Option<Namespaces>,
    fork_server: Mutex<ForkServer>,
    spare: Mutex<Option<(Option<Groundwork>, Waiting)>>,
    ending: Mutex<Option<OwnedFd>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Launchers {
    pub(crate) fn new(namespaces: Option<Namespaces>) -> Self {
        Self { namespaces, ..Self::default() }
    }

    pub(crate) async fn launch(
        &self,
        plan: &Plan,
        streams: [OwnedFd; 3],
    ) -> Result<Launched, Error> {
        // An upper layer belongs to one mount at a time.
        let ending = locked(&self.ending).take();
        if let Some(control) = ending {
            released(control).await;
        }
        let spare = locked(&self.spare).take_if(|(laid, _)| *laid == plan.groundwork);
        // It may have expired, or found the host changed. Then it has run nothing.
        if let Some((_, spare)) = spare
            && let Ok(launched) = spare.launch(plan, &streams).await
        {
            return Ok(launched);
        }
        let opening = Opening { groundwork: plan.groundwork.clone(), ahead: false };
        let fresh =
            Waiting::new(&opening, self.namespaces.as_ref(), |control| execute(&[], control))
                .step("start the sandbox's launcher")?;
        fresh.launch(plan, &streams).await
    }

    /// Starts a launcher for a later command with this groundwork.
    pub(crate) fn expect(&self, groundwork: Option<Groundwork>) {
        let opening = Opening { groundwork, ahead: true };
        let fork = |control| locked(&self.fork_server).fork(control);
        let spare = Waiting::new(&opening, self.namespaces.as_ref(), fork);
        *locked(&self.spare) = spare.ok().map(|spare| (opening.groundwork, spare));
    }

    /// Takes back a launcher whose command has ended.
    pub(crate) fn retire(&self, launched: Launched) {
        *locked(&self.ending) = launched.into_control();
    }
}
