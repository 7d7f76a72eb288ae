//! Bringing a mirror up to date with a view, touching only what differs.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io::{self, Read};

use super::Mirror;
use super::clock::Clock;
use super::manifest::{Copied, Listing, Mark};
use super::relocate::{MAX_RELOCATED, Relocation, is_launcher};
use crate::build_output::{is_never_source, is_tag};
use crate::dir::{Dir, Stat, Type};
use crate::error::{At, Error, Result};
use crate::layers::{Found, Layers, Listed};
use crate::path::{RelPath, is_git};
use crate::project::Project;
use crate::secrets::{is_env_file, is_private_key};

/// Where a file is made before it is renamed into the mirror, so that no watcher sees it half done.
const INCOMING: &str = "incoming";

/// What becomes of the writes that processes made in the mirror.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    /// They go: the mirror equals the view, file times included.
    Exact,
    /// New files and build output stay, and sources are put back.
    Restore,
    /// Each stays until the view changes at that path.
    Follow,
    /// As `Follow`, passing over build output whose top folder is unchanged.
    Poll,
}

/// What a refresh did.
#[derive(Debug, Default)]
pub(super) struct Refreshed {
    /// The files and symlinks written or removed, outside build output.
    pub(super) changed: Vec<RelPath>,
    /// The size of the view.
    pub(super) bytes: u64,
}

/// What kind of place a folder is, given those above it.
#[derive(Clone, Copy, Default)]
struct Zone {
    build: bool,
    /// Installed packages and caches. As under the overlay, their keys are no secrets of the user's.
    installed: bool,
    /// A Python virtual environment.
    environment: bool,
}

/// What the mirror should have for a file or a symlink.
enum Content {
    AsItIs,
    Bytes(Vec<u8>),
    Link(OsString),
}

/// A file or a symlink of the view.
struct Source<'a> {
    path: &'a RelPath,
    folder: &'a Dir,
    stat: Stat,
    masked: bool,
}

struct Refresh<'a> {
    project: &'a Project,
    mode: Mode,
    root: Dir,
    scratch: Dir,
    inward: Relocation,
    outward: Relocation,
    clock: Clock,
    /// The folder of the mirror that was last used.
    open: (RelPath, Dir),
    /// Nothing has been built in the mirror yet.
    fresh: bool,
    /// The manifest needs saving.
    dirty: bool,
    result: Refreshed,
}

impl Mirror {
    pub(super) fn refresh(&mut self, view: &Layers, mode: Mode) -> Result<Refreshed> {
        let root = self.root()?;
        let mut refresh = Refresh {
            project: &self.project,
            mode,
            scratch: Dir::open(&self.home).at(&self.home)?,
            inward: self.inward(),
            outward: self.outward(),
            clock: Clock::new(&self.home),
            open: (RelPath::root(), root.clone()),
            root,
            fresh: self.listing.is_empty(),
            dirty: self.listing.is_empty(),
            result: Refreshed::default(),
        };
        let top = RelPath::root();
        let entries = view.list().at(self.project.root())?;
        let done = refresh.folder(&top, view, entries, &mut self.listing, Zone::default());
        if refresh.dirty {
            refresh.clock.tick()?;
            self.save()?;
        }
        done.map(|()| refresh.result)
    }
}

/// What the user cannot read, or has just removed, is left out rather than failing the refresh.
fn if_readable<T>(result: Result<T>) -> Result<Option<T>> {
    use io::ErrorKind::{NotFound, PermissionDenied};
    match result {
        Err(Error::Io { source, .. }) if matches!(source.kind(), NotFound | PermissionDenied) => {
            Ok(None)
        }
        Err(Error::NotFound(_) | Error::TooLarge { .. }) => Ok(None),
        result => result.map(Some),
    }
}

impl Refresh<'_> {
    /// The mirror's folder at `path`, made if need be.
    fn target(&mut self, path: &RelPath) -> Result<Dir> {
        if self.open.0 != *path {
            let enter = |dir: Dir, name| match dir.stat(name)? {
                Some(stat) if stat.kind == Type::Folder => {
                    dir.unlock(name, &stat).and_then(|()| dir.enter(name))
                }
                _ => dir.unlink(name).and_then(|()| dir.make(name, None)),
            };
            self.open = (path.clone(), path.names().try_fold(self.root.clone(), enter).at(path)?);
        }
        Ok(self.open.1.clone())
    }

    fn verifies(&self, zone: Zone) -> bool {
        self.mode == Mode::Exact || self.mode == Mode::Restore && !zone.build
    }

    fn folder(
        &mut self,
        path: &RelPath,
        view: &Layers,
        entries: Vec<Listed>,
        listing: &mut Listing,
        zone: Zone,
    ) -> Result<()> {
        let is_cache = !path.is_root() && entries.iter().any(|it| is_tag(&it.name));
        let environment = zone.environment || entries.iter().any(|it| it.name == "pyvenv.cfg");
        let zone = Zone { environment, build: zone.build || is_cache, ..zone };
        let mut present = HashSet::with_capacity(entries.len());
        for Listed { name, staged, .. } in entries {
            let child = path.join(&name);
            let layer = if staged { &view.upper } else { &view.lower };
            let Some(folder) = layer else { continue };
            let Some(stat) = if_readable(folder.stat(&name).at(&child))?.flatten() else {
                continue;
            };
            let guarded = !staged && !zone.installed && stat.kind == Type::File;
            let copied = match stat.kind {
                _ if !staged && is_git(&name) || !child.is_within_limits() => false,
                Type::Whiteout | Type::Special => false,
                Type::File if guarded && is_private_key(folder, &name) => false,
                // A running bundler must have its cache to itself.
                Type::Folder if self.mode != Mode::Exact && is_bundler_cache(&child) => false,
                Type::Folder => {
                    let installed = zone.installed || is_cache || name == "node_modules";
                    let build = zone.build || is_never_source(&name);
                    self.subfolder(
                        &child,
                        view,
                        &stat,
                        listing,
                        Zone { installed, build, ..zone },
                    )?;
                    true
                }
                Type::File | Type::Link => {
                    let masked = guarded && is_env_file(&child);
                    self.leaf(&Source { path: &child, folder, stat, masked }, listing, zone)?
                }
            };
            present.extend(copied.then_some(name));
        }
        for (name, copied) in listing.extract_if(.., |name, _| !present.contains(name)) {
            self.dirty = true;
            self.retire(&path.join(name), &copied, zone)?;
        }
        if self.mode == Mode::Exact {
            let target = self.target(path)?;
            for (name, _) in target.list().at(path)? {
                if !present.contains(&name) && (!path.is_root() || name != ".git") {
                    target.remove_tree(&name).at(path)?;
                }
            }
        }
        Ok(())
    }

    fn subfolder(
        &mut self,
        path: &RelPath,
        parent: &Layers,
        stat: &Stat,
        listing: &mut Listing,
        zone: Zone,
    ) -> Result<()> {
        let (name, wanted) = (path.file_name(), stat.mode | 0o700);
        let view = if_readable(parent.child(name).at(path))?.unwrap_or_default();
        let stats = [&view.upper, &view.lower].map(|dir| dir.as_ref()?.own_stat().ok());
        let known = match listing.get(name) {
            Some(Copied::Folder { source, mode, .. }) => Some((*source, *mode)),
            _ => None,
        };
        let mark = Mark::of(stats);
        let idle = self.mode == Mode::Poll && known == Some((mark, wanted));
        if idle && zone.build {
            return Ok(());
        }
        let entries = if_readable(view.list().at(path))?.unwrap_or_default();
        if idle && entries.iter().any(|it| is_tag(&it.name)) {
            return Ok(());
        }
        let is_new = known.is_none_or(|(_, mode)| mode != wanted);
        if is_new || self.verifies(zone) {
            self.target(path)?.set_mode(wanted).at(path)?;
        }
        self.dirty |= is_new;
        let mut inside = match listing.remove(name) {
            Some(Copied::Folder { listing, .. }) => listing,
            _ => Listing::new(),
        };
        let done = self.folder(path, &view, entries, &mut inside, zone);
        let sure = done.is_ok() && stats.iter().flatten().all(Stat::is_settled);
        let source = if sure { mark } else { Mark::UNSURE };
        listing.insert(name.into(), Copied::Folder { source, mode: wanted, listing: inside });
        done
    }

    /// Says whether the mirror has the file.
    fn leaf(&mut self, source: &Source<'_>, listing: &mut Listing, zone: Zone) -> Result<bool> {
        let Source { path, stat, .. } = *source;
        let (name, mark) = (path.file_name(), Mark::of((stat, source.masked)));
        self.result.bytes += stat.size;
        let unchanged = match listing.get(name) {
            Some(Copied::Leaf { source, copy }) if *source == mark => Some(*copy),
            _ => None,
        };
        if unchanged.is_some() && !self.verifies(zone) {
            return Ok(true);
        }
        let target = self.target(&path.parent())?;
        let existing = target.stat(name).at(path)?;
        if unchanged.is_some() && unchanged == existing.map(Mark::of) {
            return Ok(true);
        }
        let mark = if self.clock.vouches_for(&stat)? { mark } else { Mark::UNSURE };
        let Some(content) = if_readable(self.content(source, zone))? else { return Ok(false) };
        self.dirty = true;
        match existing.filter(|it| self.holds(&target, it, source, &content).unwrap_or(false)) {
            Some(it) if self.mode == Mode::Exact && it.modified != stat.modified => {
                target.set_modified(name, stat.modified).at(path)?;
            }
            Some(_) => {}
            None if if_readable(self.make(source, &content, zone).at(path))?.is_none() => {
                return Ok(false);
            }
            None => {
                if existing.is_some_and(|it| it.kind == Type::Folder) {
                    target.remove_tree(name).at(path)?;
                }
                self.scratch.rename(INCOMING.as_ref(), &target, name).at(path)?;
                self.result.changed.extend((!zone.build).then(|| path.clone()));
            }
        }
        let copy = target.stat(name).at(path)?.map_or(Mark::UNSURE, Mark::of);
        listing.insert(name.into(), Copied::Leaf { source: mark, copy });
        Ok(true)
    }

    fn content(&self, source: &Source<'_>, zone: Zone) -> Result<Content> {
        let Source { path, folder, stat, masked } = *source;
        let bytes = if stat.kind == Type::Link {
            let target = folder.link_target(path.file_name()).at(path)?;
            return Ok(Content::Link(self.inward.link(target)));
        } else if masked {
            self.project.masked_file(&Found::Project(folder.clone(), stat), path)?
        } else if stat.size <= MAX_RELOCATED && is_launcher(path, zone.environment) {
            self.inward.text(&folder.read(path.file_name(), u64::MAX).at(path)?)
        } else {
            None
        };
        Ok(bytes.map_or(Content::AsItIs, Content::Bytes))
    }

    /// Whether the mirror's file, which is `copy`, is right as it is.
    fn holds(
        &self,
        target: &Dir,
        copy: &Stat,
        source: &Source<'_>,
        content: &Content,
    ) -> io::Result<bool> {
        let (name, stat) = (source.path.file_name(), &source.stat);
        Ok(match content {
            _ if (copy.kind, copy.mode) != (stat.kind, stat.mode) => false,
            Content::Link(wanted) => target.link_target(name)? == *wanted,
            Content::Bytes(bytes) => target.read(name, bytes.len() as u64 + 1)? == *bytes,
            Content::AsItIs if copy.size == stat.size => is_same(source.folder, target, name)?,
            // A command wrote it here, with the mirror's path in it.
            Content::AsItIs if copy.size <= MAX_RELOCATED => {
                match self.outward.text(&target.read(name, MAX_RELOCATED)?) {
                    Some(moved) => moved == source.folder.read(name, moved.len() as u64 + 1)?,
                    None => false,
                }
            }
            Content::AsItIs => false,
        })
    }

    fn make(&self, source: &Source<'_>, content: &Content, zone: Zone) -> io::Result<()> {
        let (incoming, stat) = (OsStr::new(INCOMING), &source.stat);
        self.scratch.unlink(incoming)?;
        match content {
            Content::Link(target) => return self.scratch.link(incoming, target),
            Content::Bytes(bytes) => self.scratch.write(incoming, bytes, Some(stat.mode))?,
            Content::AsItIs => {
                let (mut original, _) = source.folder.open_file(source.path.file_name())?;
                // This clones where the file system can.
                io::copy(&mut original, &mut self.scratch.create(incoming, Some(stat.mode))?)?;
            }
        }
        // A follower has built from what it had, so even an older source must look new there.
        if self.mode == Mode::Exact || self.fresh || zone.build {
            self.scratch.set_modified(incoming, stat.modified)?;
        }
        Ok(())
    }

    /// Removes what the view no longer has, and leaves what processes have put beside it.
    fn retire(&mut self, path: &RelPath, copied: &Copied, zone: Zone) -> Result<()> {
        let name = path.file_name();
        let parent = if_readable(self.root.descend(&path.parent()).at(path))?.flatten();
        let Some(parent) = parent.filter(|_| self.mode != Mode::Exact) else { return Ok(()) };
        match (copied, parent.stat(name).at(path)?) {
            (Copied::Folder { listing, .. }, Some(_)) => {
                let is_cache = listing.keys().any(|name| is_tag(name));
                let zone = Zone { build: zone.build || is_cache || is_never_source(name), ..zone };
                listing
                    .iter()
                    .try_for_each(|(name, it)| self.retire(&path.join(name), it, zone))?;
                parent.remove_empty(name).at(path)?;
            }
            (Copied::Leaf { copy, .. }, Some(stat))
                if stat.kind != Type::Folder && (!zone.build || *copy == Mark::of(stat)) =>
            {
                parent.unlink(name).at(path)?;
                self.result.changed.extend((!zone.build).then(|| path.clone()));
            }
            _ => {}
        }
        Ok(())
    }
}

fn is_bundler_cache(path: &RelPath) -> bool {
    ["node_modules/.vite", "node_modules/.cache"].iter().any(|it| path.as_path().ends_with(it))
}

fn is_same(first: &Dir, second: &Dir, name: &OsStr) -> io::Result<bool> {
    const CHUNK: u64 = 256 << 10;
    let ((first, stat), (second, _)) = (first.open_file(name)?, second.open_file(name)?);
    let mut chunks = [(); 2].map(|()| Vec::with_capacity(stat.size.min(CHUNK) as usize + 1));
    loop {
        for (file, chunk) in [&first, &second].into_iter().zip(&mut chunks) {
            chunk.clear();
            file.take(CHUNK).read_to_end(chunk)?;
        }
        if chunks[0] != chunks[1] || (chunks[0].len() as u64) < CHUNK {
            return Ok(chunks[0] == chunks[1]);
        }
    }
}
