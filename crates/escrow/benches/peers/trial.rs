//! The tasks that every agent is given. Each checks that the agent really did the work.

use std::sync::atomic::{AtomicUsize, Ordering};

use escrow_testkit::measure::{Measured, median, observe_under};
use escrow_testkit::{Reply, Request, Run, Server, World};

use crate::agents::Agent;
use crate::isolation::ONE_RUN;

const STEPS: usize = 20;
const LINE: &str = "one line of text";

/// One agent with a git repository and a home of its own.
pub(crate) struct Trial {
    agent: &'static Agent,
    world: World,
    files_written: usize,
}

/// One finished turn.
pub(crate) struct Turn {
    pub(crate) cost: Measured,
    /// The requests that offered tools. Others, such as one for a title, are not steps.
    pub(crate) requests: Vec<Request>,
}

impl Trial {
    pub(crate) fn new(agent: &'static Agent, files: usize) -> Self {
        let world = World::new(agent.program);
        for number in 0..files {
            world.write(&format!("src/{}/{number}.txt", number / 100), format!("file {number}\n"));
        }
        world.git(&["init", "-q"]);
        // After a large commit, git would go on packing in the background during the measurements.
        world.git(&["config", "gc.auto", "0"]);
        world.commit("start");
        Self { agent, world, files_written: 0 }
    }

    /// Returns the version that the agent reports.
    pub(crate) fn version(&self) -> String {
        let run = Run::of(self.world.command().arg("--version").output().unwrap()).exits(0);
        // Some releases of pi print it on standard error.
        let said = if run.stdout.trim().is_empty() { run.stderr } else { run.stdout };
        said.split_whitespace().next_back().unwrap_or_default().to_owned()
    }

    /// Runs a turn that writes one new file.
    pub(crate) fn one_edit(&mut self) -> Turn {
        self.write_files(1)
    }

    /// Returns the milliseconds that a step takes when it writes a new file.
    pub(crate) fn write_step(&mut self) -> f64 {
        self.write_files(STEPS).median_step()
    }

    /// Returns the milliseconds that a step takes when it runs a shell builtin.
    pub(crate) fn shell_step(&self) -> f64 {
        // No two commands are the same, because agents stop a model that repeats itself.
        let calls = (0..STEPS).map(|step| (self.agent.shell)(&format!("printf 'ran-%s.' {step}")));
        let turn = self.turn(calls.collect());
        for (step, request) in turn.requests[1..].iter().enumerate() {
            let (name, output) = (self.agent.name, format!("ran-{step}."));
            assert!(request.text.contains(&output), "{name} ran no command: {}", request.text);
        }
        turn.median_step()
    }

    fn write_files(&mut self, count: usize) -> Turn {
        let first = self.files_written;
        self.files_written += count;
        let paths: Vec<_> = (first..first + count).map(|it| format!("new-{it}.txt")).collect();
        let turn = self.turn(paths.iter().map(|path| (self.agent.write)(path, LINE)).collect());
        for path in &paths {
            assert_eq!(self.world.read(path).trim_end(), LINE, "{}", self.agent.name);
        }
        turn
    }

    /// Runs a turn in which the model makes one of `calls` in each step, and then says that it is done.
    fn turn(&self, calls: Vec<Reply>) -> Turn {
        let (expected, next) = (calls.len() + 1, AtomicUsize::new(0));
        let server = Server::answering(move |_, request| match offers_tools(request) {
            true => {
                calls.get(next.fetch_add(1, Ordering::Relaxed)).cloned().unwrap_or(Reply::done())
            }
            false if request.method == "POST" => Reply::text("A title"),
            false => Reply::http(404, "text/plain", ""),
        })
        .lenient();
        let mut command = self.world.command();
        (self.agent.configure)(&mut command, &self.world, &server);
        let (cost, run) = observe_under(ONE_RUN, &command);
        let requests: Vec<_> = server.requests().into_iter().filter(offers_tools).collect();
        assert_eq!((run.code, requests.len()), (0, expected), "{}: {run:?}", self.agent.name);
        Turn { cost, requests }
    }
}

impl Turn {
    fn median_step(&self) -> f64 {
        median(self.requests.windows(2).map(|pair| (pair[1].at - pair[0].at).as_secs_f64() * 1e3))
    }
}

fn offers_tools(request: &Request) -> bool {
    request.text.contains(r#""tools":[{"#)
}
