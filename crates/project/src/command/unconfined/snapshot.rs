//! Looks at the repository before and after an unconfined command, which no stage can watch.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::Metadata;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use escrow_git::Git;
use escrow_sandbox::open_without_links;
use escrow_store::ContentHash;

use crate::project::OpenProject;

const MAX_FILES: usize = 1_000_000;
/// Beyond these sizes, and for what git ignores, a file that was written counts as changed.
const HASHED_FILE_BYTES: u64 = 8 << 20;
const HASHED_BYTES: u64 = 512 << 20;
/// A file that changed this recently could change again and keep its times.
const UNSETTLED_SECONDS: i64 = 3;

/// The files and the git state at one moment.
pub(super) struct Snapshot {
    /// By absolute path.
    pub(super) files: BTreeMap<PathBuf, FileState>,
    /// The outermost files and folders that git ignores, by absolute path, sorted.
    ignored: Vec<PathBuf>,
    /// `None` outside a repository, and if git failed.
    pub(super) git: Option<GitState>,
    /// What could not be looked at.
    pub(super) gaps: Vec<String>,
    seconds: i64,
}

pub(super) struct FileState {
    stamp: Stamp,
    content: Option<ContentHash>,
}

#[derive(PartialEq)]
struct Stamp {
    mode: u32,
    size: u64,
    inode: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

#[derive(Default)]
pub(super) struct GitState {
    /// Each reference's object. `HEAD` has its branch instead, if it is on one.
    pub(super) references: BTreeMap<String, String>,
    pub(super) index: Option<ContentHash>,
}

impl FileState {
    pub(super) fn differs_from(&self, other: &Self) -> bool {
        match (self.content, other.content) {
            (Some(own), Some(others)) => own != others || self.stamp.mode != other.stamp.mode,
            _ => self.stamp != other.stamp,
        }
    }
}

impl Snapshot {
    /// This blocks. It reads again only the files that may have changed since `earlier`.
    pub(super) fn take(project: &OpenProject, earlier: Option<&Self>) -> Self {
        let seconds = UNIX_EPOCH.elapsed().map_or(0, |it| it.as_secs().cast_signed());
        let (files, ignored, gaps) = Default::default();
        let mut snapshot = Self { files, ignored, git: None, gaps, seconds };
        let (repository, home) = (project.repository(), project.profile().env().get("HOME"));
        // A repository at the home would have this read all of the user's files.
        let is_home = home.is_some_and(|home| Path::new(home).starts_with(&repository.top));
        let top = if is_home { project.root() } else { &repository.top };
        if project.is_in_git()
            && let Err(error) = project.profile().git(top).and_then(|git| snapshot.ask(&git, top))
        {
            snapshot.gaps.push(format!("git's references ({error})"));
        }
        let of_git = ["config", "hooks"].map(|name| repository.common.join(name));
        let mut walk = ignore::WalkBuilder::new(top);
        for path in of_git.iter().filter(|it| it.exists()) {
            walk.add(path);
        }
        let own = project.profile().home();
        let own = [&own.data, &own.config].map(|it| it.canonicalize().ok());
        walk.standard_filters(false).filter_entry(move |entry| {
            entry.file_name() != ".git" && !own.iter().flatten().any(|it| entry.path() == it)
        });
        snapshot.add_files(walk.build(), earlier);
        snapshot
    }

    /// Returns the outermost ignored file or folder that is `path` or holds it.
    pub(super) fn ignored_as<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let is_listed = |it: &&Path| self.ignored.binary_search_by(|x| x.as_path().cmp(it)).is_ok();
        path.ancestors().filter(is_listed).last()
    }

    fn ask(&mut self, git: &Git, top: &Path) -> crate::error::Result<()> {
        let listed = git.run(&["for-each-ref", "--format=%(refname) %(objectname)"])?;
        let pairs = listed.lines().filter_map(|line| line.split_once(' '));
        let mut references: BTreeMap<_, _> =
            pairs.map(|(name, object)| (name.to_owned(), object.to_owned())).collect();
        let head =
            git.run(&["symbolic-ref", "HEAD"]).or_else(|_| git.run(&["rev-parse", "HEAD"]))?;
        references.insert("HEAD".into(), head);
        // Dropping an older stash moves no reference.
        if references.contains_key("refs/stash") {
            let stashes = git.run(&["rev-list", "--walk-reflogs", "refs/stash"])?;
            let older = stashes.lines().enumerate().skip(1);
            references.extend(older.map(|(n, object)| (format!("stash@{{{n}}}"), object.into())));
        }
        let index = git.output(&["ls-files", "--stage", "-z"], &[])?;
        let ignored =
            ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let ignored = git.output(&ignored, &[])?;
        let names = ignored.split(|byte| *byte == 0).filter(|name| !name.is_empty());
        self.ignored = names.map(|name| top.join(OsStr::from_bytes(name))).collect();
        self.ignored.sort();
        let index = (!index.is_empty()).then(|| ContentHash::of(index));
        self.git = Some(GitState { references, index });
        Ok(())
    }

    fn add_files(&mut self, walk: ignore::Walk, earlier: Option<&Self>) {
        let (mut budget, mut unreadable) = (HASHED_BYTES, 0);
        for entry in walk {
            let Ok((found, path)) = entry.and_then(|it| Ok((it.metadata()?, it.into_path())))
            else {
                unreadable += 1;
                continue;
            };
            if self.files.len() == MAX_FILES {
                self.gaps.push(format!("the files beyond the first {MAX_FILES}"));
                break;
            } else if found.is_dir() {
                continue;
            }
            let stamp = Stamp::of(&found);
            let content = match earlier.map(|it| (it.files.get(&path), it.seconds)) {
                Some((Some(known), then))
                    if known.stamp == stamp && stamp.changed.0 < then - UNSETTLED_SECONDS =>
                {
                    known.content
                }
                Some((known, _)) => {
                    known.and_then(|it| it.content).and_then(|_| hash(&path, &found))
                }
                None if stamp.size > budget || self.ignored_as(&path).is_some() => None,
                None => hash(&path, &found).inspect(|_| budget -= stamp.size),
            };
            self.files.insert(path, FileState { stamp, content });
        }
        if unreadable > 0 {
            self.gaps.push(escrow_text::count(unreadable, "unreadable path"));
        }
    }
}

impl Stamp {
    fn of(found: &Metadata) -> Self {
        Self {
            mode: found.mode(),
            size: found.size(),
            inode: found.ino(),
            modified: (found.mtime(), found.mtime_nsec()),
            changed: (found.ctime(), found.ctime_nsec()),
        }
    }
}

fn hash(path: &Path, found: &Metadata) -> Option<ContentHash> {
    if found.is_symlink() {
        return Some(ContentHash::of(path.read_link().ok()?.as_os_str().as_bytes()));
    } else if !found.is_file() || found.len() > HASHED_FILE_BYTES {
        return None;
    }
    let mut bytes = Vec::new();
    open_without_links(path).ok()?.take(HASHED_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(ContentHash::of(bytes))
}
