//! Lending the stage to a command as an overlay mount.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::changes::ChangeKind;
use crate::dir::{Stat, Type, make_private, remove_tree};
use crate::disk;
use crate::error::{At, Result, optional};
use crate::layers::{Found, Layers};
use crate::ledger::Ledger;
use crate::normalise::Normaliser;
use crate::path::RelPath;
use crate::recorder::Recorder;
use crate::stage::{Busy, Stage, State};

/// The folders to mount, with `userxattr`, for one command. While it lives, nothing else may write
/// to the stage. If it is dropped unfinished, the stage's next use does the finishing.
#[derive(Debug)]
#[must_use = "call `finish` once the command's processes have all ended"]
pub struct CommandGuard {
    session: Session,
    lowers: Vec<PathBuf>,
    upper: PathBuf,
    work: PathBuf,
}

/// What one command did to the view.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CommandChanges {
    /// The files and symlinks that it added, modified or deleted, outside build output.
    pub files: Vec<(RelPath, ChangeKind)>,
    /// The folders of build output that the turn first wrote to in this command.
    pub build_output: Vec<RelPath>,
    /// What it made that a stage does not keep, and was removed: `.git`, pipes and sockets.
    pub refused: Vec<RelPath>,
    /// The files into which it copied a secret's placeholder. They cannot land like that.
    pub placeholders: Vec<RelPath>,
}

/// The touched paths at one moment.
#[derive(Debug, Default)]
pub(crate) struct Snapshot {
    /// Each with its file or symlink, if it has one.
    leaves: BTreeMap<RelPath, Option<Stat>>,
    builds: Vec<RelPath>,
    folder_modes: HashMap<RelPath, u32>,
}

impl Snapshot {
    pub(crate) fn take(view: &Layers, ledger: &Ledger) -> Result<Self> {
        let builds = ledger.builds().keys().cloned().collect();
        let mut snapshot = Self { builds, ..Self::default() };
        let mut cursor = view.cursor();
        for path in ledger.entries().keys() {
            let stat = cursor.at(path)?.entry().map(|(_, stat)| *stat);
            snapshot.leaves.insert(path.clone(), stat.filter(|stat| stat.kind != Type::Folder));
        }
        for path in ledger.entries().keys().chain(ledger.builds().keys()) {
            for folder in path.ancestors() {
                if snapshot.folder_modes.contains_key(&folder) {
                    break;
                }
                let mode = view.at(&folder)?.entry().map_or(0, |(_, stat)| stat.mode | 0o700);
                snapshot.folder_modes.insert(folder, mode);
            }
        }
        Ok(snapshot)
    }

    /// What has changed since this was taken.
    pub(crate) fn compare(&self, view: &Layers, ledger: &Ledger) -> Result<CommandChanges> {
        let mut paths: Vec<_> = self.leaves.keys().chain(ledger.entries().keys()).collect();
        paths.sort();
        paths.dedup();
        let mut changes = CommandChanges::default();
        let mut cursor = view.cursor();
        for path in paths {
            let found = cursor.at(path)?;
            let now = found.entry().map(|(_, stat)| *stat).filter(|stat| stat.kind != Type::Folder);
            let was_leaf = match self.leaves.get(path) {
                Some(before) if *before == now => continue,
                Some(before) => before.is_some(),
                None => ledger.get(path).is_some_and(|it| it.base.exists() && !it.base.is_folder()),
            };
            let kind = match (was_leaf, now.is_some() && !matches!(found, Found::Project(..))) {
                (true, true) => ChangeKind::Modified,
                (true, false) => ChangeKind::Deleted,
                (false, true) => ChangeKind::Added,
                (false, false) => continue,
            };
            changes.files.push((path.clone(), kind));
        }
        let builds = ledger.builds().keys().filter(|path| self.builds.binary_search(path).is_err());
        changes.build_output = builds.cloned().collect();
        Ok(changes)
    }
}

impl Stage {
    /// Prepares the stage to be mounted over the project for one command.
    pub fn begin_command(&self) -> Result<CommandGuard> {
        let session = self.begin_session()?;
        let (upper, work) = (self.turn().upper(), self.turn().stage().join("work"));
        // The kernel keeps all that it needs in a folder of the same name.
        remove_tree(&work.join("work")).and_then(|()| make_private(&work)).at(&work)?;
        // The mount's root takes its mode from the upper layer.
        let mode = self.project().dir()?.own_stat().at(self.project().root())?.mode;
        self.upper()?.set_mode(mode | 0o700).at(&upper)?;
        let mask = self.mask_layer(&mut self.state())?;
        let lowers = mask.into_iter().chain([self.project().root().to_owned()]).collect();
        Ok(CommandGuard { session, lowers, upper, work })
    }

    pub(crate) fn begin_session(&self) -> Result<Session> {
        let mut state = self.writable()?;
        self.make_room(&state, 0)?;
        Recorder::new(self, &mut state, None)?.prune(&RelPath::root())?;
        let before = Snapshot::take(&self.view()?, &state.ledger)?;
        disk::create(&self.turn().command_marker(), &[])?;
        Ok(Session { busy: self.occupy(&mut state), before })
    }

    /// Normalises the upper layer if a command has had it, and gives what was refused.
    pub(crate) fn settle_command(
        &self,
        state: &mut State,
        before: Option<&Snapshot>,
    ) -> Result<Vec<RelPath>> {
        let marker = self.turn().command_marker();
        let Some(began) = optional(fs::metadata(&marker)).at(&marker)? else {
            return Ok(Vec::new());
        };
        let upper = self.turn().upper();
        fs::set_permissions(&upper, std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .at(&upper)?;
        let mut recorder = Recorder::new(self, state, Some((began.mtime(), began.mtime_nsec())))?;
        let is_new_mode = |path: &RelPath, mode| {
            before.is_some_and(|before| before.folder_modes.get(path) != Some(&mode))
        };
        let (root, top) = (recorder.root.clone(), RelPath::root());
        let mut normaliser =
            Normaliser { recorder: &mut recorder, is_new_mode: &is_new_mode, refused: Vec::new() };
        normaliser.folder(&top, &self.upper()?, Some(&root), false)?;
        let refused = normaliser.refused;
        recorder.prune(&top)?;
        fs::remove_file(&marker).at(&marker)?;
        Ok(refused)
    }
}

impl CommandGuard {
    /// The lower layers, topmost first. The last is the project.
    pub fn lower_layers(&self) -> &[PathBuf] {
        &self.lowers
    }

    /// The upper layer.
    pub fn upper(&self) -> &Path {
        &self.upper
    }

    /// An empty work folder beside the upper layer.
    pub fn work(&self) -> &Path {
        &self.work
    }

    /// Takes in what the command did. The overlay must no longer be mounted.
    pub fn finish(self) -> Result<CommandChanges> {
        self.session.finish()
    }
}

/// The time during which a command, under either back end, has the stage.
#[derive(Debug)]
pub(crate) struct Session {
    pub(crate) busy: Busy,
    before: Snapshot,
}

impl Session {
    pub(crate) fn finish(mut self) -> Result<CommandChanges> {
        let stage = &self.busy.stage;
        let mut state = stage.state();
        let refused = stage.settle_command(&mut state, Some(&self.before))?;
        let view = stage.view()?;
        let mut changes = CommandChanges { refused, ..self.before.compare(&view, &state.ledger)? };
        let has_masked = stage.project().has_masked();
        for (path, kind) in changes.files.iter().filter(|_| has_masked) {
            if *kind != ChangeKind::Deleted
                && stage.strands_placeholder(&view, &state.ledger, path)?
            {
                changes.placeholders.push(path.clone());
            }
        }
        drop(state);
        self.busy.settled = true;
        Ok(changes)
    }
}
