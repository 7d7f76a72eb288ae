//! Git, run as the user but with nothing that the project could make it execute.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use escrow_sandbox::HostEnv;

use crate::error::{Error, Result};
use crate::repository::Repository;

/// What git takes from the environment: where the user's configuration is, and who they are.
const PASSED: &str = "HOME XDG_CONFIG_HOME TZ EMAIL SUDO_UID GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM \
    GIT_CONFIG_NOSYSTEM GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL";

/// Every setting with a fixed name that makes a local command start a program.
const DISARMED: &[(&str, &str)] = &[
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", ""),
    ("commit.gpgSign", "false"),
    ("tag.gpgSign", "false"),
    ("log.showSignature", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("submodule.recurse", "false"),
    ("diff.ignoreSubmodules", "dirty"),
    ("safe.bareRepository", "explicit"),
];

/// Runs git in one folder with hooks, filters, drivers, fsmonitor, signing and the network turned off.
///
/// Files that need a filter (LFS, git-crypt) pass through unfiltered, so do not add them this way.
/// A user with no identity commits as Escrow. Every call blocks.
#[derive(Clone, Debug)]
pub struct Git {
    pub(crate) folder: PathBuf,
    env: Vec<(OsString, OsString)>,
    pub(crate) settings: Vec<(String, &'static str)>,
    /// The user's configuration, weakest first.
    pub(crate) config: Vec<Setting>,
}

/// One value of git's configuration.
#[derive(Clone, Debug)]
pub(crate) struct Setting {
    /// Its section and its name are in lower case.
    pub(crate) key: String,
    pub(crate) value: String,
    /// It comes from the user's or the system's configuration, and so not with a project.
    pub(crate) is_personal: bool,
    /// The file that holds it.
    pub(crate) file: PathBuf,
}

impl Git {
    /// Git for `folder`, which must exist but need not be a repository yet.
    pub fn new(folder: &Path, env: &HostEnv) -> Result<Self> {
        // An activated virtual environment puts files that a turn wrote on the path.
        let project = Repository::of(folder).top;
        let is_home = env.get("HOME").is_some_and(|home| Path::new(home).starts_with(&project));
        let project = if is_home { folder } else { &project };
        let path =
            std::env::split_paths(env.get("PATH").unwrap_or("/usr/bin:/bin")).filter(|bin| {
                bin.is_absolute() && bin.canonicalize().is_ok_and(|bin| !bin.starts_with(project))
            });
        let path = std::env::join_paths(path).ok().filter(|path| !path.is_empty());
        let passed = PASSED.split(' ').filter_map(|name| Some((name, env.get(name)?)));
        let fixed = [
            ("LC_ALL", "C"),
            ("GIT_ALLOW_PROTOCOL", "none"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_EDITOR", "false"),
            ("GIT_PAGER", "cat"),
        ];
        let mut git = Self {
            folder: folder.to_owned(),
            env: passed.chain(fixed).map(|(name, value)| (name.into(), value.into())).collect(),
            settings: DISARMED.iter().map(|(key, value)| ((*key).to_owned(), *value)).collect(),
            config: Vec::new(),
        }
        .with_env("PATH", path.unwrap_or("/usr/bin:/bin".into()));

        let listed =
            git.output(&["config", "-z", "--show-scope", "--show-origin", "--list"], &[])?;
        let fields: Vec<&[u8]> = listed.split(|byte| *byte == 0).collect();
        // An older git would silently ignore the settings above.
        if !fields.as_chunks().0.iter().any(|[scope, _, _]| *scope == b"command") {
            return Err(Error::TooOld);
        }
        for [scope, origin, entry] in fields.as_chunks().0 {
            let Some(file) = origin.strip_prefix(b"file:") else { continue };
            let mut halves = entry.splitn(2, |byte| *byte == b'\n');
            let key = str::from_utf8(halves.next().unwrap_or_default());
            git.config.push(Setting {
                key: key.map_err(|_| Error::UnreadableKey)?.to_owned(),
                value: String::from_utf8_lossy(halves.next().unwrap_or(b"true")).into_owned(),
                is_personal: matches!(*scope, b"system" | b"global"),
                file: folder.join(OsStr::from_bytes(file)),
            });
        }
        let keys: Vec<&str> = git.config.iter().map(|setting| &*setting.key).collect();
        git.settings.extend(keys.iter().filter_map(|key| Some(((*key).to_owned(), disarm(key)?))));
        if !keys.contains(&"user.name") {
            git.settings.push(("user.name".into(), "Escrow"));
        }
        if !keys.contains(&"user.email") && env.get("EMAIL").is_none() {
            git.settings.push(("user.email".into(), "escrow@localhost"));
        }
        Ok(git)
    }

    /// The value that the user's configuration gives `key`, whose section and name are in lower case.
    pub fn setting(&self, key: &str) -> Option<&str> {
        self.config.iter().rfind(|setting| setting.key == key).map(|setting| &*setting.value)
    }

    pub(crate) fn is_on(&self, key: &str) -> bool {
        let is_true = |value| gix_config::Boolean::try_from(value).is_ok_and(|it| it.0);
        self.setting(key).is_some_and(is_true)
    }

    /// The same, with one more setting.
    pub(crate) fn with_setting(mut self, key: &str, value: &'static str) -> Self {
        self.settings.push((key.to_owned(), value));
        self
    }

    /// Runs git from the file `input` to the file `output`, for what may not fit in memory.
    pub(crate) fn stream(&self, arguments: &[&str], input: File, output: Stdio) -> Result<()> {
        let ran = self.command().args(arguments).stdin(input).stdout(output).output();
        answer(arguments, ran.map_err(Error::NotRun)?).map(drop)
    }

    /// Those of `paths`, each ended by a NUL, that go through a filter, with its name.
    pub fn filters(&self, paths: &[u8]) -> Result<Vec<(PathBuf, String)>> {
        let attributes = self.output(&["check-attr", "-z", "--stdin", "filter"], paths)?;
        let fields: Vec<&[u8]> = attributes.split(|byte| *byte == 0).collect();
        let filter = |[path, _, name]: &[&[u8]; 3]| {
            let is_set = !matches!(*name, b"unspecified" | b"unset");
            is_set.then(|| (OsStr::from_bytes(path).into(), String::from_utf8_lossy(name).into()))
        };
        Ok(fields.as_chunks().0.iter().filter_map(filter).collect())
    }

    /// The same, with one more variable, which may replace one of the defaults.
    pub fn with_env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().to_owned()));
        self
    }

    /// The process, ready for arguments.
    pub fn command(&self) -> Command {
        let mut command = Command::new("git");
        command.current_dir(&self.folder).env_clear().envs(self.env.iter().cloned());
        command.env("GIT_CONFIG_COUNT", self.settings.len().to_string());
        for (index, (key, value)) in self.settings.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{index}"), key);
            command.env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        command.stdin(Stdio::null());
        command
    }

    /// What git prints, as text without the last newline. A failure carries git's own message.
    pub fn run(&self, arguments: &[&str]) -> Result<String> {
        Ok(text(&self.output(arguments, &[])?))
    }

    /// What git prints, given `input`.
    pub fn output(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        answer(arguments, self.attempt(arguments, input)?)
    }

    /// For commands whose exit status is an answer.
    pub(crate) fn attempt(&self, arguments: &[&str], input: &[u8]) -> Result<std::process::Output> {
        let mut command = self.command();
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(Error::NotRun)?;
        let stdin = child.stdin.take();
        std::thread::scope(|scope| {
            // If git stops reading, its exit status says why.
            scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
            child.wait_with_output().map_err(Error::NotRun)
        })
    }
}

fn answer(arguments: &[&str], output: std::process::Output) -> Result<Vec<u8>> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    let (name, said) = (arguments.first().unwrap_or(&""), text(&output.stderr));
    let is_cause = |line: &&str| line.starts_with("fatal:") || line.starts_with("error:");
    let cause = said.lines().find(is_cause).unwrap_or(&said).trim_end_matches('.');
    Err(Error::Failed { command: (*name).to_owned(), cause: cause.to_owned() })
}

/// A harmless value for a setting that names a program of the user's choice, which may be a project's script.
fn disarm(key: &str) -> Option<&'static str> {
    match (key.split_once('.')?.0, key.rsplit_once('.')?.1) {
        ("filter", "clean" | "smudge" | "process") => Some(""),
        ("filter", "required") | ("merge", "driver") | ("diff", "command" | "external") => {
            Some("false")
        }
        ("diff", "textconv") => Some("cat"),
        ("hook", "command") => Some("true"),
        _ => None,
    }
}

pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned()
}
