//! A user who builds a project outside Escrow, and has turns work on it.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use escrow_testkit::{Reply, Run, Server, World};

use super::tools::Tool;

/// The file that turns edit, and the one that the user does.
pub(super) const MAIN: usize = 0;
pub(super) const OTHER: usize = 1;

/// How git sees what the build writes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Git {
    Ignores,
    Shows,
    Absent,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Setting {
    pub(super) back_end: &'static str,
    pub(super) tainted: bool,
    pub(super) git: Git,
}

pub(super) struct User {
    pub(super) tool: &'static Tool,
    pub(super) setting: Setting,
    world: World,
    words: AtomicUsize,
    /// Every wrong build, so that one run shows them all.
    pub(super) complaints: Mutex<Vec<String>>,
}

impl User {
    pub(super) fn new(tool: &'static Tool, setting: Setting) -> Self {
        let (words, complaints) = Default::default();
        let user = Self { tool, setting, world: crate::world(tool.files), words, complaints };
        user.edits(MAIN);
        user.edits(OTHER);
        if setting.git == Git::Ignores {
            user.world.write(".gitignore", tool.products.join("\n"));
        }
        if setting.git != Git::Absent {
            user.world.commit("Start");
        }
        user
    }

    /// Python tells a file's versions within one second by size alone, so no two words are as long.
    pub(super) fn new_word(&self) -> String {
        let number = self.words.fetch_add(1, Ordering::Relaxed);
        format!("[[{number}{}]]", "-".repeat(number))
    }

    pub(super) fn word(&self, file: usize) -> String {
        let text = self.world.read(self.tool.files[file].0);
        text[text.find("[[").unwrap()..text.find("]]").unwrap() + 2].to_owned()
    }

    pub(super) fn edits(&self, file: usize) {
        let (path, text) = self.tool.files[file];
        self.world.write(path, text.replace("WORD", &self.new_word()));
    }

    pub(super) fn cleans(&self) {
        self.runs(&format!("rm -rf {}", self.tool.products.join(" ")));
    }

    /// Builds, and expects the words that the sources now have, as any clean build gives.
    pub(super) fn builds(&self, when: &str) -> String {
        let run = self.runs(self.tool.build);
        let output = run.stdout + &run.stderr;
        let expected = format!("=> {} {}\n", self.word(MAIN), self.word(OTHER));
        if run.code != 0 || !output.contains(&expected) {
            self.complains(format!("{when}: expected {expected}{output}"));
            self.cleans();
            self.runs(self.tool.build).exits(0).says(&expected);
        }
        output
    }

    pub(super) fn has_nothing_to_build(&self, when: &str) {
        let output = self.builds(when);
        if self.tool.at_work.is_some_and(|sign| output.contains(sign)) {
            self.complains(format!("{when}: built needlessly\n{output}"));
        }
    }

    pub(super) fn complains(&self, text: String) {
        self.complaints.lock().unwrap().push(text);
    }

    /// A turn whose every call works. In a project that is not trusted, its first taints it.
    pub(super) fn turn(&self, options: &[&str], script: impl IntoIterator<Item = Reply>) -> Run {
        let read = Reply::read(self.tool.files[MAIN].0);
        let server = Server::start([read].into_iter().chain(script));
        let mut command = self.world.turn(&server);
        command.arg("--json").args(options).args((!self.setting.tainted).then_some("--trust"));
        let run = self.finish(command.arg("Go."));
        assert!(run.results().iter().all(|(ok, _)| *ok), "{:?}: {run:?}", self.setting);
        assert_eq!(!run.events("taint").is_empty(), self.setting.tainted, "{run:?}");
        run
    }

    pub(super) fn escrow(&self, arguments: &[&str]) -> Run {
        self.finish(self.world.command().args(arguments))
    }

    fn runs(&self, script: &str) -> Run {
        self.finish(self.world.program("sh").args(["-c", script]))
    }

    /// Runs a command with this machine's toolchains.
    fn finish(&self, command: &mut Command) -> Run {
        let home = PathBuf::from(std::env::var_os("HOME").unwrap());
        for (name, usual) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")] {
            command.env(name, std::env::var_os(name).unwrap_or(home.join(usual).into()));
        }
        command.envs(std::env::vars().filter(|(name, _)| name == "RUSTUP_TOOLCHAIN"));
        Run::of(command.env("ESCROW_SANDBOX", self.setting.back_end).output().unwrap())
    }
}
