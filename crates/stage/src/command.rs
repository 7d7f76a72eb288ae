//! Lending the stage to a command as an overlay mount.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::bases::BaseIndex;
use crate::caches::build_folder;
use crate::changes::ChangeKind;
use crate::dir::{Stat, Time, Type, make_private, remove_tree};
use crate::disk;
use crate::error::{At, Error, Result, optional};
use crate::folder_index::FolderIndex;
use crate::layers::{Found, Layers};
use crate::moves::Detector;
use crate::normalise::Normaliser;
use crate::path::RelPath;
use crate::read_only::set_writable;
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
    /// The files and symlinks that it added, modified or deleted, outside caches. Source comes first.
    pub files: Vec<(RelPath, ChangeKind)>,
    /// The caches that the turn first wrote to in this command.
    pub caches: Vec<RelPath>,
    /// What it made that a stage does not keep, and was removed: `.git`, pipes and sockets.
    pub refused: Vec<RelPath>,
    /// The files into which it copied a secret's placeholder. They cannot land like that.
    pub placeholders: Vec<RelPath>,
}

/// The touched paths at one moment.
#[derive(Debug, Default)]
pub(crate) struct Snapshot {
    /// Each with its file or symlink, if it has one.
    pub(crate) leaves: BTreeMap<RelPath, Option<Stat>>,
    /// Those that are folders, each with its time.
    pub(crate) folders: HashMap<RelPath, Time>,
    /// Those that were moved, each with its path in the project.
    pub(crate) moved: HashMap<RelPath, RelPath>,
    caches: Vec<RelPath>,
    folder_modes: HashMap<RelPath, u32>,
    project: FolderIndex,
}

impl Snapshot {
    pub(crate) fn take(view: &Layers, bases: &BaseIndex, project: FolderIndex) -> Result<Self> {
        let caches = bases.caches().keys().cloned().collect();
        let mut snapshot = Self { caches, project, ..Self::default() };
        let mut cursor = view.cursor();
        for (path, entry) in bases.entries() {
            let stat = cursor.at(path)?.entry().map(|(_, stat)| *stat);
            let folder = stat.filter(|stat| stat.kind == Type::Folder);
            snapshot.folders.extend(folder.map(|it| (path.clone(), it.modified)));
            snapshot.moved.extend(entry.moved_from.clone().map(|from| (path.clone(), from)));
            snapshot.leaves.insert(path.clone(), stat.filter(|stat| stat.kind != Type::Folder));
        }
        for path in bases.entries().keys().chain(bases.caches().keys()) {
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
    pub(crate) fn compare(&self, view: &Layers, bases: &BaseIndex) -> Result<CommandChanges> {
        let mut paths: Vec<_> = self.leaves.keys().chain(bases.entries().keys()).collect();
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
                None => bases.get(path).is_some_and(|it| it.base.exists() && !it.base.is_folder()),
            };
            let kind = match (was_leaf, now.is_some() && !matches!(found, Found::Project(..))) {
                (true, true) => ChangeKind::Modified,
                (true, false) => ChangeKind::Deleted,
                (false, true) => ChangeKind::Added,
                (false, false) => continue,
            };
            changes.files.push((path.clone(), kind));
        }
        let caches = bases.caches().keys().filter(|path| self.caches.binary_search(path).is_err());
        changes.caches = caches.cloned().collect();
        Ok(changes)
    }
}

impl Stage {
    /// Prepares the stage to be mounted over the project for one command. Gives
    /// [`Error::ForeignOwner`] for a project whose commands need a mirror instead.
    pub fn begin_command(&self) -> Result<CommandGuard> {
        let secrets = self.project().secret_files()?;
        let was_noted = self.project().memory().has_foreign_owner.get().is_some();
        if was_noted || self.project().folder_index().has_foreign_owner() {
            return Err(Error::ForeignOwner);
        }
        let session = self.begin_session()?;
        let (upper, work) = (self.turn().upper(), self.turn().stage().join("work"));
        // The kernel keeps all that it needs in a folder of the same name.
        remove_tree(&work.join("work")).and_then(|()| make_private(&work)).at(&work)?;
        // The mount's root takes its mode from the upper layer.
        let mode = self.project().dir()?.own_stat().at(self.project().root())?.mode;
        self.upper()?.set_mode(mode | 0o700).at(&upper)?;
        let mask = self.mask_layer(&mut self.state(), secrets)?;
        let lowers = mask.into_iter().chain([self.project().root().to_owned()]).collect();
        Ok(CommandGuard { session, lowers, upper, work })
    }

    /// The project's folder index must be up to date.
    pub(crate) fn begin_session(&self) -> Result<Session> {
        let mut state = self.writable()?;
        self.make_room(&state, 0)?;
        let (mut recorder, view) = (Recorder::new(self, &mut state, None)?, self.view()?);
        recorder.prune(&RelPath::root())?;
        let (paths, mut cursor) =
            (Vec::from_iter(recorder.bases.entries().keys().cloned()), view.cursor());
        paths.iter().try_for_each(|path| recorder.catch_up(path, &cursor.at(path)?))?;
        let before = Snapshot::take(&view, &state.bases, self.project().folder_index())?;
        disk::create(&self.turn().command_marker(), &[])?;
        let read_only = state.bases.entries().iter().filter(|(_, entry)| entry.read_only);
        set_writable(&self.upper()?, read_only.map(|(path, _)| path), false)?;
        Ok(Session { busy: self.occupy(&mut state), before })
    }

    /// Normalises the upper layer if a command has had it.
    pub(crate) fn settle_command(
        &self,
        state: &mut State,
        before: Option<&Snapshot>,
    ) -> Result<Settled> {
        let marker = self.turn().command_marker();
        let Some(began) = optional(fs::metadata(&marker)).at(&marker)? else {
            return Ok(Settled::default());
        };
        let settled = self.normalise(state, (began.mtime(), began.mtime_nsec()), before)?;
        fs::remove_file(&marker).at(&marker)?;
        Ok(settled)
    }

    fn normalise(
        &self,
        state: &mut State,
        began: Time,
        before: Option<&Snapshot>,
    ) -> Result<Settled> {
        let upper = self.turn().upper();
        fs::set_permissions(&upper, std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .at(&upper)?;
        let mut recorder = Recorder::new(self, state, Some(began))?;
        recorder.folders = before.map(|before| &before.project);
        let is_new_mode = |path: &RelPath, mode| {
            before.is_some_and(|before| before.folder_modes.get(path) != Some(&mode))
        };
        let (root, top) = (recorder.root.clone(), RelPath::root());
        let (refused, touched) = Default::default();
        let mut normaliser =
            Normaliser { recorder: &mut recorder, is_new_mode: &is_new_mode, refused, touched };
        normaliser.folder(&top, &self.upper()?, Some(&root), false)?;
        let Normaliser { refused, touched, .. } = normaliser;
        recorder.prune(&top)?;
        Ok(Settled { began, refused, touched })
    }

    /// Version 1 recorded every build folder whole. Those that are not caches get a base for each file.
    pub(crate) fn migrate(&self, state: &mut State) -> Result<()> {
        if !state.bases.is_first_version {
            return Ok(());
        }
        let (view, mut first) = (self.view()?, None::<Time>);
        for (path, since) in state.bases.caches().clone() {
            let mut recorder = Recorder::new(self, state, Some(since))?;
            let [parent, layers] = [path.parent(), path.clone()].map(|folder| Layers {
                lower: recorder.root.descend(&folder).ok().flatten(),
                ..view.descend(&folder).unwrap_or_default()
            });
            if recorder.classifier.is_cache(&path, &parent, &layers) {
                continue;
            } else if view.at(&path)?.entry().is_none() {
                recorder.expand_deleted_cache(&path)?;
            }
            recorder.bases.forget_cache(&path);
            first = first.into_iter().chain([since]).min();
        }
        first.map(|since| self.normalise(state, since, None)).transpose()?;
        state.bases.rewrite(&self.turn().bases())
    }
}

/// What normalising found.
#[derive(Default)]
pub(crate) struct Settled {
    began: Time,
    refused: Vec<RelPath>,
    touched: Vec<RelPath>,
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
        let Settled { began, mut refused, touched } =
            stage.settle_command(&mut state, Some(&self.before))?;
        let (view, root, bases) = (stage.view()?, stage.project().dir()?, &mut state.bases);
        let mut changes = self.before.compare(&view, bases)?;
        changes.files.retain(|(path, _)| touched.binary_search(path).is_err());
        Detector { before: &self.before, view: &view, root: &root, bases }.run(&changes.files)?;
        bases.flush(&stage.turn().bases())?;
        // A repository that was only moved follows at the landing.
        refused.retain(|path| {
            let origin = bases.get(&path.parent()).and_then(|it| it.moved_from.as_ref());
            !origin.is_some_and(|it| matches!(root.find(&it.join(path.file_name())), Ok(Some(_))))
        });
        changes.refused = refused;
        let is_local = |path: &RelPath| bases.get(path).is_some_and(|entry| entry.local);
        changes.files.sort_by_key(|(path, _)| is_local(path));
        let has_masked = stage.project().has_masked();
        for (path, kind) in changes.files.iter().filter(|_| has_masked) {
            // A build folder with a placeholder is set aside, and holds nothing up.
            if *kind != ChangeKind::Deleted
                && !(is_local(path) && build_folder(path, false).is_some())
                && stage.strands_placeholder(&view, bases, path)?
            {
                changes.placeholders.push(path.clone());
            }
        }
        state.last_command = Some(began);
        drop(state);
        self.busy.settled = true;
        Ok(changes)
    }
}
