//! Readies a stage's private git folders for one command.
//!
//! A folder starts as a skeleton, so that a command which runs no git pays next to nothing. Every
//! implementation of git reads `config` before all else, and a script that does without git reads
//! `packed-refs`. Escrow holds a lease on both, so the first reader waits until the folder is filled.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use escrow_sandbox::{GitFolder, HostEnv};
use escrow_stage::{Lease, MirrorGuard, Project, RelPath, Stage};

use crate::compare::compare;
use crate::error::{At, Result};
use crate::fill::{Viewer, fill, stamp};
use crate::layout::{ALTERNATES, CHANGES, Layout, PLACE, STAMP};
use crate::plain;
use crate::work_tree::WorkTree;

/// These are symlinks, which a search through the tree passes over instead of waiting.
const GATED: [&str; 2] = ["config", "packed-refs"];
/// As many as git follows.
const MAX_ALTERNATES: usize = 5;

/// The private git folders, while one command has them.
pub struct PrivateGit<'a> {
    viewer: (&'a Project, &'a HostEnv),
    all: Vec<Private>,
}

struct Private {
    layout: Layout,
    tree: WorkTree,
    /// One for each gated file, until the folder is filled.
    leases: Vec<Lease>,
}

impl<'a> PrivateGit<'a> {
    /// For the command `argv`, which is about to run on `stage`, or in its `mirror`.
    pub fn prepare(
        stage: &'a Stage,
        env: &'a HostEnv,
        mirror: Option<&MirrorGuard>,
        argv: &[String],
    ) -> Result<Self> {
        let (project, top) = (stage.project(), stage.project().repository_top());
        let is_there = |place: &RelPath| {
            stage.names_in(place).is_ok_and(|it| it.iter().any(|name| name == ".git"))
        };
        let places = project.working_trees().into_iter().filter(|it| *it == top || is_there(it));
        let trees = places.filter_map(|it| WorkTree::at(project, &it).ok());
        // A folder with a mount in it can be neither moved nor removed.
        let is_in_the_way = |tree: &WorkTree| {
            mirror.is_none()
                && tree.place != top
                && tree.own.starts_with(&tree.top)
                && may_move(argv, &tree.place)
        };
        let trees = trees.filter(|tree| !is_in_the_way(tree));
        let viewer = Viewer { project, env, mirror };
        let all = trees.map(|tree| {
            Private::prepare(Layout::new(&stage.git_folder(), &tree.place), tree, viewer)
        });
        Ok(Self { viewer: (project, env), all: all.collect::<Result<_>>()? })
    }

    /// What the sandbox must show.
    pub fn folders(&self) -> Vec<GitFolder> {
        let folder = |Private { layout, tree, .. }: &Private| GitFolder {
            real: tree.own.clone(),
            private: layout.private(),
            shown: borrowed(layout, tree)
                .into_iter()
                .chain(alternates(tree))
                .chain([(layout.gate(), layout.gate())])
                .collect(),
        };
        self.all.iter().map(folder).collect()
    }

    /// Each private folder, with the top of its working tree.
    pub fn places(&self) -> Vec<(RelPath, PathBuf)> {
        self.all.iter().map(|it| (it.tree.place.clone(), it.layout.private())).collect()
    }

    /// Whether any folder is still a skeleton.
    pub fn is_waiting(&self) -> bool {
        self.all.iter().any(|it| !it.leases.is_empty())
    }

    /// Fills each folder that a process waits for. Call it whenever [`Lease::SIGNAL`] arrives.
    pub fn fill_wanted(&mut self, mirror: Option<&MirrorGuard>) -> Result<()> {
        self.fill_where(mirror, |it| it.leases.iter().any(Lease::is_wanted))
    }

    /// Fills each folder that is still a skeleton.
    pub fn fill_all(&mut self, mirror: Option<&MirrorGuard>) -> Result<()> {
        self.fill_where(mirror, |it| !it.leases.is_empty())
    }

    /// Fills the folder of the repository that the project is part of.
    pub fn fill_main(&mut self, mirror: Option<&MirrorGuard>) -> Result<()> {
        self.fill_where(mirror, |it| !it.leases.is_empty() && it.tree.suffix().is_empty())
    }

    fn fill_where(
        &mut self,
        mirror: Option<&MirrorGuard>,
        wanted: fn(&Private) -> bool,
    ) -> Result<()> {
        let viewer = Viewer { project: self.viewer.0, env: self.viewer.1, mirror };
        self.all.iter_mut().filter(|it| wanted(it)).try_for_each(|it| it.fill(viewer))
    }

    /// Once the command has ended: whether it has removed or replaced a filled folder.
    pub fn was_wiped(&self) -> bool {
        self.all.iter().any(|it| it.layout.is_filled() && it.layout.is_wiped())
    }
}

impl Private {
    fn prepare(layout: Layout, tree: WorkTree, viewer: Viewer<'_>) -> Result<Self> {
        let mut made = Self { layout, tree, leases: Vec::new() };
        let (layout, tree) = (&made.layout, &made.tree);
        if layout.is_filled() && !layout.is_wiped() {
            plain::remove(&layout.folder.join(CHANGES))?;
            // Until the turn changes something in git, it sees what the user does there.
            let is_behind = plain::read_text(&layout.base(), STAMP)? != Some(stamp(tree, viewer));
            if is_behind && compare(layout).is_ok_and(|it| it.is_empty()) {
                fill_again(layout, tree, viewer)?;
            }
            return Ok(made);
        }
        if layout.is_filled() || layout.is_wiped() {
            make_skeleton(layout, tree)?;
        }
        let gates = GATED.map(|name| layout.gate().join(name));
        let leases = gates.iter().map(|gate| Ok(Lease::take(File::create(gate).at(gate)?)));
        match leases.collect::<Result<Option<Vec<_>>>>()? {
            Some(leases) => made.leases = leases,
            None => made.fill(viewer)?,
        }
        Ok(made)
    }

    fn fill(&mut self, viewer: Viewer<'_>) -> Result<()> {
        let leases = std::mem::take(&mut self.leases);
        let filled = fill(&self.layout, &self.tree, viewer);
        // Whoever waits has found the gated file already, and so reads that one.
        for (lease, name) in leases.iter().zip(GATED) {
            let content = match &filled {
                Ok(()) => plain::read(&self.layout.base(), name)?.unwrap_or_default(),
                // Git must stop, rather than see a repository that is empty.
                Err(_) => b"[Escrow could not copy this repository".into(),
            };
            lease.file().write_all(&content).at(name)?;
        }
        filled
    }
}

/// Whether the command seems to move or remove the folder at `place`, or one above it.
fn may_move(argv: &[String], place: &RelPath) -> bool {
    argv.iter().flat_map(|script| script.split(['\n', ';', '&', '|', '('])).any(|command| {
        let words = command.split_whitespace().map(|word| word.trim_matches(['"', '\'', ')']));
        let after = words.skip_while(|word| !["mv", "rm"].contains(word)).skip(1);
        after
            .filter_map(|word| Path::new(word).file_name())
            .any(|name| place.as_path().iter().any(|it| it == name))
    })
}

/// Objects stay, since the model may have noted their ids. So do the folders that submodules lie on.
fn fill_again(layout: &Layout, tree: &WorkTree, viewer: Viewer<'_>) -> Result<()> {
    let private = layout.private();
    plain::remove(&layout.base())?;
    for entry in fs::read_dir(&private).at(&private)? {
        let entry = entry.at(&private)?;
        if !["objects", "lfs", "modules"].iter().any(|kept| entry.file_name() == *kept) {
            plain::remove(&entry.path())?;
        }
    }
    fill(layout, tree, viewer)
}

fn make_skeleton(layout: &Layout, tree: &WorkTree) -> Result<()> {
    let private = layout.private();
    plain::remove(&layout.folder)?;
    plain::write(
        &private,
        ALTERNATES,
        layout.borrowed().join("objects").as_os_str().as_encoded_bytes(),
    )?;
    let make = || {
        [private.join("refs"), layout.gate(), layout.borrowed()]
            .iter()
            .try_for_each(fs::create_dir)?;
        borrowed(layout, tree).iter().try_for_each(|(at, real)| symlink(real, at))?;
        GATED.iter().try_for_each(|name| symlink(layout.gate().join(name), private.join(name)))
    };
    make().at(&private)?;
    layout.save(PLACE, &tree.place)?;
    // A repository with another kind of references has a stand-in here, which serves as well.
    plain::copy(Some(tree.own.join("HEAD")), &private.join("HEAD"))
}

/// Whether `folder` holds git's objects. Any download can name any folder as its own.
fn holds_objects(folder: &Path) -> bool {
    ["pack", "info"].iter().any(|name| plain::is_folder(&folder.join(name)))
}

/// Where commands find the real objects, and where those are. LFS looks beside git's alternates.
fn borrowed(layout: &Layout, tree: &WorkTree) -> Vec<(PathBuf, PathBuf)> {
    let (objects, lfs) = (tree.common.join("objects"), tree.common.join("lfs"));
    let objects =
        objects.canonicalize().ok().filter(|it| plain::is_folder(&objects) || holds_objects(it));
    let all = [("objects", objects), ("lfs", plain::is_folder(&lfs).then_some(lfs))];
    all.into_iter().filter_map(|(name, real)| Some((layout.borrowed().join(name), real?))).collect()
}

/// The object folders that the real repository borrows in its turn.
fn alternates(tree: &WorkTree) -> Vec<(PathBuf, PathBuf)> {
    let (mut level, mut all) = (vec![tree.common.join("objects")], Vec::new());
    for _ in 0..MAX_ALTERNATES {
        let named = level.iter().filter_map(|it| plain::read_text(it, "info/alternates").ok()?);
        let named = named.flat_map(|text| text.lines().map(PathBuf::from).collect::<Vec<_>>());
        level = named.filter(|it| it.is_absolute() && holds_objects(it)).take(16).collect();
        all.extend(level.iter().map(|it| (it.clone(), it.clone())));
    }
    all
}
