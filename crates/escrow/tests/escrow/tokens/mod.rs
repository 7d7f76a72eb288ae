//! Short-lived tokens: the ChatGPT sign-in against a stand-in for OpenAI, and key commands.

mod key_command;
mod renewal;
mod sign_in;

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStdout, Command, Stdio};

use escrow_testkit::services::{ChatGpt, StandIn, visit};
use escrow_testkit::{Run, World};
use serde_json::Value;

/// A user whose configuration leads to a stand-in.
struct User {
    world: World,
    openai: StandIn<ChatGpt>,
}

impl User {
    fn new() -> Self {
        let (world, openai) = (crate::world(&[]), ChatGpt::start());
        world.configure(openai.config());
        Self { world, openai }
    }

    fn signed_in() -> Self {
        let user = Self::new();
        user.sign_in(&[]).exits(0);
        user
    }

    fn begin(&self, options: &[&str]) -> Waiting {
        let mut command = self.world.command();
        Waiting::start(command.args(["auth", "login", "chatgpt", "--json"]).args(options))
    }

    fn sign_in(&self, options: &[&str]) -> Run {
        let waiting = self.begin(options);
        assert!(visit(&self.openai.redirect_from(&waiting.url)).contains("go back to Escrow"));
        waiting.end()
    }

    /// An `escrow run` on the plan.
    fn turn(&self) -> Command {
        let mut command = self.world.command();
        command.args(["run", "--json", "--retries", "0", "-m", "chatgpt/plan-large", "Hello"]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run(&self) -> Run {
        Run::of(self.turn().output().unwrap())
    }

    fn is_signed_in(&self) -> bool {
        let providers = self.world.escrow(&["auth", "--json"]).exits(0).lines();
        providers.iter().find(|it| it["name"] == "chatgpt").unwrap()["stored"] == true
    }

    fn requests_to(&self, part: &str) -> usize {
        self.openai.requests().iter().filter(|request| request.path.contains(part)).count()
    }
}

/// A sign-in that has printed its address.
struct Waiting {
    child: Child,
    output: BufReader<ChildStdout>,
    url: String,
}

impl Waiting {
    fn start(command: &mut Command) -> Self {
        let pipes = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = pipes.spawn().unwrap();
        let (mut output, mut line) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        output.read_line(&mut line).unwrap();
        let Ok(first) = serde_json::from_str::<Value>(&line) else {
            panic!("no address: {:?}", child.wait_with_output());
        };
        Self { child, output, url: first["open"].as_str().unwrap().to_owned() }
    }

    fn end(mut self) -> Run {
        let mut stdout = String::new();
        self.output.read_to_string(&mut stdout).unwrap();
        Run { stdout, ..Run::of(self.child.wait_with_output().unwrap()) }
    }
}

fn interrupt(child: &Child) {
    let id = rustix::process::Pid::from_child(child);
    rustix::process::kill_process(id, rustix::process::Signal::INT).unwrap();
}

fn audit(world: &World) -> String {
    world.escrow(&["audit", "show", "--all", "--json"]).exits(0).stdout
}

/// Asserts that no secret is in what `run` printed or sent, nor in anything that is stored.
#[track_caller]
fn assert_unseen(world: &World, run: &Run, secrets: &[String]) {
    let session = run.events("turn_start")[0]["session"].as_str().unwrap().to_owned();
    let transcript = world.escrow(&["sessions", "show", &session, "--json"]).exits(0).stdout;
    let mut texts = vec![run.stdout.clone(), run.stderr.clone(), transcript, audit(world)];
    texts.extend(run.requests.iter().map(|request| request.text.clone()));
    let files = World::files_under(&world.escrow_home().join("data"));
    texts.extend(files.values().map(|bytes| String::from_utf8_lossy(bytes).into_owned()));
    assert!(!secrets.is_empty());
    for secret in secrets {
        assert_eq!(texts.iter().position(|text| text.contains(secret)), None, "{secret}");
    }
}
