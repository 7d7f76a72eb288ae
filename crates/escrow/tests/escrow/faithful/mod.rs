//! What lands is what the commands would have done, and whatever does not land is kept.

mod conflicts;
mod files;
mod kinds;
mod set_aside;
mod undo;

use escrow_testkit::{Reply, Run, Server, World};

/// A repository on one back end.
struct Project {
    world: World,
    back_end: &'static str,
}

/// The same repository on each back end. `set_up` runs first, and all that git then sees is committed.
fn projects(set_up: &str) -> impl Iterator<Item = Project> {
    ["overlay", "mirror"].into_iter().map(move |back_end| {
        let project = Project { world: crate::world(&[]), back_end };
        project.sh(&format!("git init -q; {set_up}"));
        project.world.commit("Start");
        project
    })
}

impl std::ops::Deref for Project {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Project {
    /// Runs a script as the user, and gives its output.
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        Run::of(self.program("bash").args(["-ec", script]).output().unwrap()).exits(0).stdout
    }

    /// An action for [`Reply::after`] that runs a script as the user.
    fn user(&self, script: &str) -> impl Fn() + Send + Sync + use<> {
        let mut command = self.program("bash");
        command.args(["-ec", script]).stdout(std::process::Stdio::null());
        let command = std::sync::Mutex::new(command);
        move || assert!(command.lock().unwrap().status().unwrap().success())
    }

    /// A turn whose script ends with its own final reply.
    fn play(&self, script: impl IntoIterator<Item = Reply>, options: &[&str]) -> Run {
        let server = Server::start(script);
        let mut command = self.turn(&server);
        command
            .env("ESCROW_SANDBOX", self.back_end)
            .arg("--json")
            .args(options)
            .arg("Do the task.");
        let run = Run::of(command.output().unwrap());
        Run { requests: server.requests(), ..run }
    }

    fn trusted(&self, command: &str) -> Run {
        self.play([Reply::shell(command), Reply::done()], &["--trust"])
    }

    /// The project is not trusted, which taints the turn.
    fn tainted(&self, command: &str) -> Run {
        self.play([Reply::shell(command), Reply::done()], &[])
    }

    /// Its files and symlinks, git's aside.
    fn files(&self) -> String {
        self.sh("find . -name .git -prune -o ! -type d ! -name .gitignore -printf '%P\\n' | LC_ALL=C sort | xargs")
            .trim()
            .into()
    }
}

trait Ending {
    /// Such as `added a.txt`.
    fn changes(&self) -> Vec<String>;
    fn set_aside(&self) -> Vec<String>;
}

impl Ending for Run {
    fn changes(&self) -> Vec<String> {
        let describe = |it: &serde_json::Value| {
            format!("{} {}", it["kind"].as_str().unwrap(), it["path"].as_str().unwrap())
        };
        self.end()["changes"].as_array().unwrap().iter().map(describe).collect()
    }

    fn set_aside(&self) -> Vec<String> {
        let paths = self.end()["set_aside"].as_array().unwrap().clone();
        paths.iter().map(|it| it["path"].as_str().unwrap().to_owned()).collect()
    }
}
