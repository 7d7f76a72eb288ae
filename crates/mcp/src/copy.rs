//! The copy of the project in which a local server works. What a call changes there goes to the stage.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use escrow_stage::{Error, Follow, Follower, GitAccess, Kind, Project, RelPath, Stage};
use serde_json::Value;

use crate::error::McpError;

/// How many conversations can run one server at a time.
const SLOTS: usize = 16;
/// File times move in steps, so two writes this close can look like one.
const CLOCK_STEP: Duration = Duration::from_millis(20);
const LISTED: usize = 30;
/// The largest file that is taken from a server's copy.
pub(crate) const FILE_BYTES: u64 = 64 << 20;

/// What became of one change that a server made in its copy.
pub enum CopyChange<'a> {
    /// The file was staged.
    Written { path: &'a RelPath, before: Option<&'a [u8]>, after: &'a [u8] },
    /// Its deletion was staged.
    Deleted(&'a RelPath),
    /// The change could not be staged. The text says why.
    Dropped(&'a str),
}

pub struct ProjectCopy {
    follower: Follower,
    /// The copy, read as a project is: by descriptor, so that the server's links lead nowhere.
    files: Project,
    root: PathBuf,
}

/// How the copy's files stood before a call.
pub struct CopySnapshot {
    at: SystemTime,
    changed: BTreeMap<RelPath, SystemTime>,
}

impl ProjectCopy {
    /// Starts from the project as it has landed, so that no staged code runs as the server.
    pub fn open(
        project: &Project,
        name: &str,
        state: &Path,
        git: GitAccess,
    ) -> Result<Self, McpError> {
        let mut tries = (0..SLOTS).map(|slot| project.follower(&format!("mcp-{name}-{slot}"), git));
        let free = tries.find(|opened| !matches!(opened, Err(Error::MirrorInUse(_))));
        let mut follower =
            free.ok_or_else(|| McpError::Broken(format!("it is running {SLOTS} times already")))??;
        follower.refresh(Follow::Landed)?;
        let files = Project::open(follower.path(), &state.join("view"))?;
        Ok(Self { follower, files, root: project.root().to_owned() })
    }

    pub fn path(&self) -> &Path {
        self.follower.path()
    }

    /// Shows the server what the turn has staged.
    pub fn follow(&mut self, stage: &Stage) -> Result<(), McpError> {
        self.follower.refresh(Follow::Turn(stage.turn_id()))?;
        Ok(())
    }

    /// Points each path into the project at the copy.
    pub fn inward(&self, value: &mut Value) {
        let (root, copy) = (self.root.to_string_lossy(), self.path().to_string_lossy());
        each_text(value, &mut |text| {
            let (scheme, path) =
                text.strip_prefix("file://").map_or(("", text.as_str()), |path| ("file://", path));
            if let Some(rest) = path.strip_prefix(&*root)
                && (rest.is_empty() || rest.starts_with('/'))
            {
                *text = format!("{scheme}{copy}{rest}");
            }
        });
    }

    /// Spells the copy's path as the project's.
    pub fn outward(&self, value: &mut Value) {
        each_text(value, &mut |text| *text = self.respelt(text));
    }

    fn respelt(&self, text: &str) -> String {
        text.replace(&*self.path().to_string_lossy(), &self.root.to_string_lossy())
    }

    pub fn mark(&self) -> Result<CopySnapshot, McpError> {
        let at = SystemTime::now() - CLOCK_STEP;
        let view = self.files.stage("view")?;
        let files = view.walk(&self.files.path("")?)?.filter(|entry| entry.kind == Kind::File);
        let changed = files.filter_map(|entry| {
            let time = changed_at(&self.path().join(entry.path.as_path()))?;
            Some((entry.path, time))
        });
        Ok(CopySnapshot { at, changed: changed.collect() })
    }

    /// Stages what has changed since `before`, and says what that was.
    pub fn take_in(
        &mut self,
        stage: &Stage,
        before: &CopySnapshot,
        mut report: impl FnMut(CopyChange<'_>),
    ) -> Result<String, McpError> {
        let now = self.mark()?.changed;
        let written = now.iter().filter_map(|(path, time)| {
            let is_certain = before.changed.get(path) != Some(time);
            (is_certain || *time >= before.at).then_some((path, is_certain))
        });
        // A file can also leave the listing by being ignored.
        let is_gone = |path: &&RelPath| {
            !now.contains_key(*path) && changed_at(&self.path().join(path.as_path())).is_none()
        };
        let deleted = before.changed.keys().filter(is_gone).map(|path| (path, true));
        let mut notes = Vec::new();
        for (path, is_certain) in deleted.chain(written) {
            match self.stage(
                stage,
                path,
                now.contains_key(path),
                before.at + CLOCK_STEP,
                &mut report,
            ) {
                Ok(Some(kind)) => notes.push(format!("Staged: {kind} {path}.")),
                Err(why) if is_certain => {
                    let note = format!("The server's change to {path} was dropped: {why}.");
                    report(CopyChange::Dropped(&note));
                    notes.push(note);
                }
                _ => {}
            }
        }
        // Only what the copy has seen on the stage leaves it again when the turn is discarded.
        if !notes.is_empty() {
            self.follow(stage)?;
        }
        let mut text: String = notes.iter().take(LISTED).map(|note| format!("\n{note}")).collect();
        if notes.len() > LISTED {
            let _ = write!(text, "\nAnd {} more.", notes.len() - LISTED);
        }
        Ok(text)
    }

    fn stage(
        &self,
        stage: &Stage,
        path: &RelPath,
        exists: bool,
        since: SystemTime,
        report: &mut impl FnMut(CopyChange<'_>),
    ) -> Result<Option<&'static str>, McpError> {
        if stage.project().is_env_file(path) || stage.project().is_masked(path) {
            return Err(McpError::Broken(
                "a server cannot change an env file or a file of credentials".into(),
            ));
        }
        let real = self.root.join(path.as_path());
        if !stage.is_staged(path) && changed_at(&real).is_some_and(|time| time >= since) {
            return Err(McpError::Broken("the user changed that file meanwhile".into()));
        }
        let old = match stage.read(path, FILE_BYTES) {
            Err(Error::NotFound { .. }) => None,
            read => Some(read?),
        };
        if !exists {
            stage.remove(path)?;
            report(CopyChange::Deleted(path));
            return Ok(Some("deleted"));
        }
        let new = String::from_utf8(self.files.read(path.as_path(), FILE_BYTES)?)
            .map_or_else(|binary| binary.into_bytes(), |text| self.respelt(&text).into_bytes());
        if old.as_ref() == Some(&new) {
            return Ok(None);
        }
        stage.write(path, &new)?;
        report(CopyChange::Written { path, before: old.as_deref(), after: &new });
        Ok(Some(if old.is_some() { "modified" } else { "added" }))
    }
}

fn changed_at(path: &Path) -> Option<SystemTime> {
    let meta = path.symlink_metadata().ok()?;
    let since = Duration::new(meta.ctime().try_into().ok()?, meta.ctime_nsec().try_into().ok()?);
    UNIX_EPOCH.checked_add(since)
}

fn each_text(value: &mut Value, change: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, change)),
        Value::Object(fields) => fields.values_mut().for_each(|item| each_text(item, change)),
        _ => {}
    }
}
