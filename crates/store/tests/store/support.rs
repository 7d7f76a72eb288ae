//! Throwaway stores, and tests that run part of themselves in another process.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::{env, fs};

use escrow_store::*;
use tempfile::TempDir;

const CHILD_TASK: &str = "STORE_TEST_CHILD_TASK";
const CHILD_DIR: &str = "STORE_TEST_CHILD_DIR";

pub(crate) fn project() -> &'static Path {
    Path::new("/projects/shop")
}

pub(crate) fn other_project() -> &'static Path {
    Path::new("/projects/blog")
}

pub(crate) fn open(dir: impl AsRef<Path>) -> Store {
    Store::open(dir, KeyPlace::File).unwrap()
}

pub(crate) fn fresh() -> (TempDir, Store) {
    let dir = TempDir::new().unwrap();
    let store = open(&dir);
    (dir, store)
}

pub(crate) fn start(store: &Store, project: &Path) -> ConversationId {
    store.save(|batch| batch.create_conversation(project, "a title")).unwrap()
}

pub(crate) fn say(store: &Store, id: ConversationId, text: &str) {
    store.save(|batch| batch.append(id, None, text, Some(text))).unwrap();
}

pub(crate) fn texts(store: &Store, id: ConversationId) -> Vec<String> {
    store.entries(id).unwrap().into_iter().map(|entry| entry.value).collect()
}

pub(crate) fn record(conversation: ConversationId, detail: &str) -> AuditRecord {
    AuditRecord {
        project: Some(project().into()),
        conversation: Some(conversation),
        detail: detail.into(),
        ..AuditRecord::new("tool_call", Actor::Model("some/model".into()))
    }
}

pub(crate) fn step(store: &Store, id: ConversationId, text: &str) -> Result<()> {
    store.save(|batch| {
        batch.audit(record(id, text));
        batch.append(id, None, text, Some(text))
    })
}

pub(crate) fn picture(owner: ConversationId, path: &str) -> Media {
    let (mime, name) = ("image/png".into(), "logo".into());
    Media { owner, path: path.into(), mime, name, size: 3, hash: ContentHash::of("png") }
}

/// The database as any other program sees it.
pub(crate) fn raw(dir: impl AsRef<Path>) -> rusqlite::Connection {
    rusqlite::Connection::open(dir.as_ref().join("escrow.db")).unwrap()
}

pub(crate) fn files_in(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

pub(crate) fn folder_holds(dir: &Path, needle: &[u8]) -> bool {
    let holds = |bytes: Vec<u8>| bytes.windows(needle.len()).any(|window| window == needle);
    files_in(dir).into_iter().any(|path| holds(fs::read(path).unwrap()))
}

/// In a process made by [`child`], its task and data folder.
pub(crate) fn as_child() -> Option<(String, PathBuf)> {
    Some((env::var(CHILD_TASK).ok()?, env::var_os(CHILD_DIR)?.into()))
}

/// The calling test again, in a new process, behind `wrapper` if that is not empty.
pub(crate) fn child(wrapper: &[&str], task: &str, dir: &Path) -> Command {
    let mut words = wrapper.iter().map(PathBuf::from).chain([env::current_exe().unwrap()]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words).args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
    command.env(CHILD_TASK, task).env(CHILD_DIR, dir);
    command
}

/// Sends a line from a child to [`Running::hear`].
pub(crate) fn tell(line: impl std::fmt::Display) {
    println!("\ntold: {line}");
}

/// A process that is killed when this is dropped.
pub(crate) struct Running(pub(crate) Child, pub(crate) BufReader<ChildStdout>);

impl Running {
    pub(crate) fn spawn(command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        Self(process, output)
    }

    pub(crate) fn hear(&mut self) -> Option<String> {
        let mut lines = (&mut self.1).lines().map(Result::unwrap);
        lines.find_map(|line| line.strip_prefix("told: ").map(str::to_owned))
    }

    /// Lets a child go on from [`wait_for_parent`].
    pub(crate) fn release(&mut self) {
        self.0.stdin = None;
    }

    pub(crate) fn kill(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }

    /// The last thing that the child told, once it has succeeded.
    pub(crate) fn finish(mut self) -> String {
        let last = std::iter::from_fn(|| self.hear()).last();
        assert!(self.0.wait().unwrap().success());
        last.unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}

pub(crate) fn wait_for_parent() {
    std::io::stdin().read_line(&mut String::new()).unwrap();
}
