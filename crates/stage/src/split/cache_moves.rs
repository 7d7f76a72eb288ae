//! Moves of which one half lies in a cache, where no file has an entry in the base index.

use std::collections::{HashMap, HashSet};

use crate::carry::Carried;
use crate::dir::{Dir, Stat, Time, Type, visit_below};
use crate::error::{At, Result};
use crate::linux::is_opaque;
use crate::moves::Content;
use crate::node::{Edit, Node};
use crate::path::RelPath;
use crate::split::Split;

impl Split<'_> {
    /// A cache that was only moved holds nothing new, so the project's own folder is renamed.
    pub(super) fn carry_moved_caches(&mut self) -> Result<()> {
        let (gone, come): (Vec<_>, Vec<_>) = self.survey.caches.iter().partition(|it| it.removed);
        for from in gone.into_iter().map(|it| &it.path) {
            let Some(old) = self.root.descend(from).at(from)? else { continue };
            let is_copy = |to: &&RelPath| {
                !self.is_carried(to)
                    && matches!(self.root.find(to), Ok(None))
                    && self
                        .view
                        .descend(to)
                        .ok()
                        .and_then(|it| it.upper)
                        .is_some_and(|new| is_same_tree(&old, &new).unwrap_or(false))
            };
            if let Some(to) = come.iter().map(|it| &it.path).find(is_copy) {
                self.caches.retain(|step| step.path != *from && step.path != *to);
                self.carried.push(Carried { from: from.clone(), to: to.clone() });
            }
        }
        Ok(())
    }

    pub(crate) fn is_carried(&self, cache: &RelPath) -> bool {
        self.carried.iter().any(|it| it.from == *cache || it.to == *cache)
    }

    /// A file that was moved into a cache which is set aside stays where it was.
    pub(super) fn keep_moves_into_caches(&mut self) -> Result<()> {
        let paired: HashSet<_> = self.moves.iter().map(|it| it.from).collect();
        let gone = self.survey.edits.iter().enumerate().filter(|(index, edit)| {
            edit.from.is_leaf()
                && !edit.to.exists()
                && self.parts[*index].is_none()
                && !paired.contains(index)
        });
        let mut sought = Sought::new(gone.map(|(index, edit)| (index, &edit.from)));
        for cache in self.survey.caches.iter().filter(|it| self.reasons.contains_key(&it.path)) {
            if let Some(folder) = self.view.descend(&cache.path)?.upper {
                for (index, ..) in
                    sought.find_below(&folder, &cache.path, |_| true).at(&cache.path)?
                {
                    self.parts[index] = Some(cache.path.clone());
                }
            }
        }
        Ok(())
    }

    /// The deletions inside caches whose files land elsewhere. They become edits, so that both
    /// halves of the move land, and undo puts the file back.
    pub(crate) fn moves_out_of_caches(&self) -> Result<Vec<Edit>> {
        let paired: HashSet<_> = self.moves.iter().map(|it| it.to).collect();
        let come = self.survey.edits.iter().enumerate();
        let come =
            come.filter(|(index, _)| self.parts[*index].is_none() && !paired.contains(index));
        let mut sought = Sought::new(come.map(|(index, edit)| (index, &edit.to)));
        let mut edits = Vec::new();
        if sought.is_empty() {
            return Ok(edits);
        }
        for cache in self.survey.caches.iter().filter(|it| !self.is_carried(&it.path)) {
            let mut deleted = Vec::from_iter(cache.removed.then(|| cache.path.clone()));
            if let Some(folder) = self.view.descend(&cache.path)?.upper {
                let mut note = |dir: &Dir, path: &RelPath, stat: &Stat| {
                    let hides = stat.kind == Type::Whiteout
                        || dir.child(path.file_name())?.is_some_and(|it| is_opaque(&it));
                    deleted.extend(hides.then(|| path.clone()));
                    Ok(!hides)
                };
                match is_opaque(&folder) {
                    true => deleted.push(cache.path.clone()),
                    false => visit_below(&folder, &cache.path, &mut note).at(&cache.path)?,
                }
            }
            for top in deleted {
                let Some(parent) = self.root.descend(&top.parent()).at(&top)? else { continue };
                let is_gone = |path: &RelPath| {
                    self.bases.get(path).is_none()
                        && self.view.at(path).is_ok_and(|it| it.entry().is_none())
                };
                let found = sought.find_at(&parent, &top, is_gone).at(&top)?;
                edits.extend(found.into_iter().map(|(_, path, node)| Edit {
                    local: true,
                    ..Edit::new(&path, node, Node::Absent)
                }));
            }
        }
        Ok(edits)
    }
}

/// Contents are read last, since the stamps tell most trees apart.
fn is_same_tree(old: &Dir, new: &Dir) -> std::io::Result<bool> {
    let listed = stamps(old)?;
    if listed != stamps(new)? {
        return Ok(false);
    }
    for (path, _) in listed.iter().filter(|(_, stamp)| stamp.is_some()) {
        if Node::at(old, path)? != Node::at(new, path)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The size, mode and time of each file below `folder`, and the names of all else.
type Stamps = Vec<(RelPath, Option<(u64, u32, Time)>)>;

fn stamps(folder: &Dir) -> std::io::Result<Stamps> {
    let mut found = Vec::new();
    visit_below(folder, &RelPath::root(), &mut |_, path, stat| {
        let stamp = (stat.kind != Type::Folder).then_some((stat.size, stat.mode, stat.modified));
        found.push((path.clone(), stamp));
        Ok(true)
    })?;
    Ok(found)
}

/// Contents that may be one half of a move, of which the other half lies in a cache.
struct Sought {
    sizes: HashSet<u64>,
    contents: HashMap<Content, Vec<usize>>,
}

type Matches = std::io::Result<Vec<(usize, RelPath, Node)>>;

impl Sought {
    fn new<'n>(nodes: impl Iterator<Item = (usize, &'n Node)>) -> Self {
        let mut sought = Self { sizes: HashSet::new(), contents: HashMap::new() };
        for (index, node) in nodes {
            if let (Some(content), Some(metadata)) = (Content::of(node), node.metadata()) {
                sought.sizes.insert(metadata.size);
                sought.contents.entry(content).or_default().push(index);
            }
        }
        sought
    }

    fn is_empty(&self) -> bool {
        self.contents.is_empty()
    }

    /// Looks at `path` itself, which lies in `parent`, or at all below it.
    fn find_at(
        &mut self,
        parent: &Dir,
        path: &RelPath,
        counts: impl Fn(&RelPath) -> bool,
    ) -> Matches {
        Ok(match parent.stat(path.file_name())? {
            Some(stat) if stat.kind == Type::Folder => {
                self.find_below(&parent.enter(path.file_name())?, path, counts)?
            }
            Some(stat) => Vec::from_iter(self.take(parent, path, &stat, &counts)),
            None => Vec::new(),
        })
    }

    fn find_below(
        &mut self,
        folder: &Dir,
        path: &RelPath,
        counts: impl Fn(&RelPath) -> bool,
    ) -> Matches {
        let mut found = Vec::new();
        if !self.is_empty() {
            visit_below(folder, path, &mut |dir, path, stat| {
                found.extend(self.take(dir, path, stat, &counts));
                Ok(!path.is_in_git())
            })?;
        }
        Ok(found)
    }

    fn take(
        &mut self,
        dir: &Dir,
        path: &RelPath,
        stat: &Stat,
        counts: impl Fn(&RelPath) -> bool,
    ) -> Option<(usize, RelPath, Node)> {
        (stat.kind != Type::Folder && self.sizes.contains(&stat.size) && counts(path))
            .then_some(())?;
        let node = Node::of(dir, path.file_name(), stat).ok()?;
        Some((self.contents.get_mut(&Content::of(&node)?)?.pop()?, path.clone(), node))
    }
}
