//! A throwaway project and home, and runs of the real binary in them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::process::{bare_command, reset_inherited_state};
use crate::reply::Reply;
use crate::request::Request;
use crate::server::Server;

/// A project folder, a user's home and Escrow's home, all removed on drop.
pub struct World {
    binary: PathBuf,
    folder: TempDir,
}

impl World {
    /// Creates an empty project in which `binary` will run.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        reset_inherited_state();
        let world = Self {
            binary: binary.into(),
            folder: tempfile::Builder::new().prefix("escrow-").tempdir().unwrap(),
        };
        for folder in [world.project(), world.home(), world.escrow_home()] {
            fs::create_dir(folder).unwrap();
        }
        world
    }

    /// Adds files to the project.
    pub fn with(self, files: &[(&str, &str)]) -> Self {
        for (path, content) in files {
            self.write(path, content);
        }
        self
    }

    /// Returns the folder that holds the project and both homes.
    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    /// Returns the project's folder.
    pub fn project(&self) -> PathBuf {
        self.root().join("project")
    }

    /// Returns the user's home.
    pub fn home(&self) -> PathBuf {
        self.root().join("home")
    }

    /// Returns the folder that `ESCROW_HOME` names.
    pub fn escrow_home(&self) -> PathBuf {
        self.root().join("escrow")
    }

    /// Returns the full path of a project file.
    pub fn path(&self, path: &str) -> PathBuf {
        self.project().join(path)
    }

    /// Writes a project file as the user.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Returns an action for [`Reply::after`] that writes a project file as the user.
    pub fn user_writes(&self, path: &str, content: &str) -> impl Fn() + Send + Sync + use<> {
        let (path, content) = (self.path(path), content.to_owned());
        move || fs::write(&path, &content).unwrap()
    }

    /// Returns a project file's text.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// Returns whether the project has an entry at `path`. A dangling symlink counts.
    pub fn has(&self, path: &str) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    /// Writes the user's `config.toml`.
    pub fn configure(&self, toml: impl AsRef<[u8]>) {
        fs::write(self.escrow_home().join("config.toml"), toml).unwrap();
    }

    /// Returns every regular file under `folder`, with its bytes.
    pub fn files_under(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
        let mut files = BTreeMap::new();
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.file_type().unwrap() {
                kind if kind.is_dir() => files.extend(Self::files_under(&entry.path())),
                kind if kind.is_file() => {
                    drop(files.insert(entry.path(), fs::read(entry.path()).unwrap()))
                }
                _ => {}
            }
        }
        files
    }

    /// Returns every file of the project, with its bytes.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        Self::files_under(&self.project())
    }

    /// Returns a command that runs `program` in the project, with only the variables that Escrow needs.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = bare_command(program);
        command.current_dir(self.project());
        command.env("HOME", self.home()).env("ESCROW_HOME", self.escrow_home());
        // No test may tell the real OSV what it installs. A stand-in that a test configures overrides this.
        command.env("ESCROW_OSV_URL", "off");
        command
    }

    /// Returns a command for the binary, with no arguments yet.
    pub fn command(&self) -> Command {
        self.program(&self.binary)
    }

    /// Runs the binary to its end.
    pub fn escrow(&self, arguments: &[&str]) -> Run {
        Run::of(self.command().args(arguments).output().unwrap())
    }

    /// Returns an `escrow run` command whose model is `server`. The caller adds options and a prompt.
    pub fn turn(&self, server: &Server) -> Command {
        let mut command = self.command();
        command
            .arg("run")
            .env("ESCROW_MODEL", "compatible/scripted")
            .env("ESCROW_BASE_URL", server.url());
        command
    }

    /// Runs one `escrow run --json` turn with a model that plays `script`.
    pub fn run(&self, script: impl IntoIterator<Item = Reply>, options: &[&str]) -> Run {
        self.prompt("Do the task.", script, options)
    }

    /// Works like [`World::run`], with a prompt that the caller chooses.
    pub fn prompt(
        &self,
        prompt: &str,
        script: impl IntoIterator<Item = Reply>,
        options: &[&str],
    ) -> Run {
        let server = Server::start(script);
        let output = self.turn(&server).arg("--json").args(options).arg(prompt).output().unwrap();
        Run { requests: server.requests(), ..Run::of(output) }
    }

    /// Runs git in the project, as a made-up user, and returns what it printed.
    pub fn git(&self, arguments: &[&str]) -> String {
        let identity = [
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.invalid",
            "-c",
            "init.defaultBranch=main",
        ];
        let run = Run::of(self.program("git").args(identity).args(arguments).output().unwrap());
        assert_eq!(run.code, 0, "git {arguments:?}: {}", run.stderr);
        run.stdout
    }

    /// Commits everything, making the repository first if there is none.
    pub fn commit(&self, message: &str) {
        self.git(&["init", "-q"]);
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", message]);
    }
}

/// What one finished process did.
#[derive(Debug)]
pub struct Run {
    /// The exit status, or -1 after a signal.
    pub code: i32,
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
    /// The requests that the scripted model received.
    pub requests: Vec<Request>,
}

impl Run {
    /// Wraps a process's output.
    pub fn of(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let code = output.status.code().unwrap_or(-1);
        Self {
            code,
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            requests: Vec::new(),
        }
    }

    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts the turn's outcome and reason, and the exit status that goes with them.
    #[track_caller]
    pub fn ends(self, outcome: &str, reason: Option<&str>) -> Self {
        let end = self.end();
        assert_eq!(
            (end["outcome"].as_str(), end["reason"].as_str()),
            (Some(outcome), reason),
            "{}{}",
            self.stdout,
            self.stderr
        );
        self.exits(match outcome {
            "held" => 3,
            "failed" => 1,
            _ => 0,
        })
    }

    /// Asserts that either output stream has `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Parses each line of standard output as JSON.
    #[track_caller]
    pub fn lines(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}")))
            .collect()
    }

    /// Returns the events of one type.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        self.lines().into_iter().filter(|event| event["type"] == kind).collect()
    }

    /// Returns the last event, which must be `turn_end`.
    #[track_caller]
    pub fn end(&self) -> Value {
        let last =
            self.lines().pop().unwrap_or_else(|| panic!("no events; stderr: {}", self.stderr));
        assert_eq!(last["type"], "turn_end");
        last
    }

    /// Returns, for each tool call, whether it worked and what its output was.
    pub fn results(&self) -> Vec<(bool, String)> {
        let result =
            |event: &Value| (event["ok"] == true, event["output"].as_str().unwrap().to_owned());
        self.events("tool_result").iter().map(result).collect()
    }

    /// Returns the output of the tool call at `index`, which must have worked.
    #[track_caller]
    pub fn output(&self, index: usize) -> String {
        let (ok, output) = self.results().swap_remove(index);
        assert!(ok, "call {index} failed: {output}");
        output
    }

    /// Returns the output of the tool call at `index`, which must have failed.
    #[track_caller]
    pub fn error(&self, index: usize) -> String {
        let (ok, output) = self.results().swap_remove(index);
        assert!(!ok, "call {index} worked: {output}");
        output
    }
}

/// Polls until `ready` returns true. The time limit only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut ready: impl FnMut() -> bool) {
    let start = Instant::now();
    while !ready() {
        assert!(start.elapsed() < Duration::from_secs(120), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
