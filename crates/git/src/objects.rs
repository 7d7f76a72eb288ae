//! Moves objects from a private git folder to the real repository, as if they were fetched from a
//! stranger: git recomputes each id, checks each object, and makes sure that none is missing.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use escrow_stage::{GitEdit, GitItem};

use crate::command::{Git, text};
use crate::error::{At, Error, Result};
use crate::index_file::{self, INTENDED, SUBMODULE};
use crate::layout::Layout;
use crate::plain;
use crate::state::is_id;
use crate::work_tree::WorkTree;

/// Git's own default for `transfer.unpackLimit`.
const UNPACK_LIMIT: usize = 100;

pub(crate) struct Object {
    pub(crate) id: String,
    pub(crate) kind: String,
    pub(crate) size: u64,
}

/// The objects that one side of `edit` names, each with the kind that it must have, if any.
pub(crate) fn named<'a>(
    edit: &GitEdit,
    value: Option<&'a str>,
) -> Vec<(&'a str, Option<&'static str>)> {
    match &edit.item {
        GitItem::Ref(name) if name.starts_with("refs/tags/") => {
            value.map(|id| (id, None)).into_iter().collect()
        }
        GitItem::Head | GitItem::Ref(_) | GitItem::Stash => {
            let ids = value.unwrap_or_default().lines().filter_map(|line| line.split(' ').next());
            ids.filter(|id| is_id(id)).map(|id| (id, Some("commit"))).collect()
        }
        GitItem::Index(_) => {
            let lines = index_file::lines(value)
                .filter(|it| it.mode != SUBMODULE && !it.marks.contains(&INTENDED));
            lines.map(|it| (it.id, Some("blob"))).collect()
        }
        GitItem::Setting(_) | GitItem::File(_) => Vec::new(),
    }
}

/// The objects that `edits` bring into use.
pub(crate) fn tips(edits: &[GitEdit]) -> BTreeSet<(&str, Option<&'static str>)> {
    let changing = edits.iter().filter(|edit| edit.from != edit.to);
    changing.flat_map(|edit| named(edit, edit.to.as_deref())).collect()
}

pub(crate) fn one_a_line<'a>(ids: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
    ids.into_iter().flat_map(|id| id.bytes().chain([b'\n'])).collect()
}

/// What `git` knows of each of `ids`. One that it lacks has the kind `missing`.
pub(crate) fn look_up<'a>(
    git: &Git,
    ids: impl IntoIterator<Item = &'a str>,
) -> Result<Vec<Object>> {
    let listed = text(&git.output(&["cat-file", "--batch-check", "--buffer"], &one_a_line(ids))?);
    let object = |line: &str| {
        let mut words = line.split(' ');
        let (id, kind) = (words.next()?.to_owned(), words.next()?.to_owned());
        Some(Object { id, kind, size: words.next().and_then(|it| it.parse().ok()).unwrap_or(0) })
    };
    Ok(listed.lines().filter_map(object).collect())
}

/// `git` on the real repository, with the objects in `folder` too. New ones go there.
pub(crate) fn with_objects(git: &Git, folder: &Path) -> Git {
    if folder.exists() { git.clone().with_env("GIT_OBJECT_DIRECTORY", folder) } else { git.clone() }
}

/// Makes `folder` an empty object folder that borrows from `others`, in that order.
fn borrow(folder: &Path, others: &[PathBuf]) -> Result<()> {
    plain::remove(folder)?;
    let lines = others.iter().map(|it| [it.as_os_str().as_encoded_bytes(), b"\n"].concat());
    plain::write(folder, "info/alternates", lines.collect::<Vec<_>>().concat())?;
    fs::create_dir(folder.join("pack")).at(folder)
}

/// All that `edits` need, as `source` sees it, and that the `real` repository lacks. Newer commits come first.
fn lacking(source: &Git, real: &Git, edits: &[GitEdit]) -> Result<Vec<String>> {
    let walk = "rev-list --objects --no-object-names --topo-order --missing=allow-promisor --stdin --not --all";
    let tips = one_a_line(tips(edits).into_iter().map(|(id, _)| id));
    let reached = text(&source.output(&walk.split(' ').collect::<Vec<_>>(), &tips)?);
    let found = if reached.is_empty() { Vec::new() } else { look_up(real, reached.lines())? };
    // Git knows the empty tree even where it is not stored, and `git fsck` then misses it.
    Ok(found
        .into_iter()
        .filter(|it| it.kind == "missing" || it.kind == "tree" && it.size == 0)
        .map(|it| it.id)
        .collect())
}

/// Packs `ids` as `source` has them, and has `target` take that in with `arguments`.
fn transfer(
    source: &Git,
    ids: &[String],
    target: &Git,
    arguments: &[&str],
    scratch: &Path,
) -> Result<()> {
    let files = || -> io::Result<_> {
        let (mut list, pack) = (tempfile::tempfile_in(scratch)?, tempfile::tempfile_in(scratch)?);
        list.write_all(&one_a_line(ids.iter().map(String::as_str)))?;
        list.rewind()?;
        Ok((list, pack.try_clone()?, pack))
    };
    let (list, written, mut pack) = files().at(scratch)?;
    source.stream(&["pack-objects", "-q", "--stdout"], list, written.into())?;
    pack.rewind().at(scratch)?;
    target.stream(arguments, pack, Stdio::null())
}

/// Puts the new objects that `edits` need into the checked folder, and returns them.
pub(crate) fn check(
    layout: &Layout,
    tree: &WorkTree,
    git: &Git,
    edits: &[GitEdit],
) -> Result<Vec<Object>> {
    let (real, checked) = (tree.common.join("objects"), layout.checked());
    borrow(&checked, std::slice::from_ref(&real))?;
    let (wanted, with_checked) = (tips(edits), with_objects(git, &checked));
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    // The real objects come first, so that none can be replaced by a forgery with its name.
    let (unchecked, both) = (layout.folder.join("unchecked"), layout.folder.join("both"));
    gather(layout, git, &unchecked, &real)?;
    borrow(&both, &[real, unchecked.clone()])?;
    let source = with_objects(git, &both);
    let new = lacking(&source, git, edits)?;
    if !new.is_empty() {
        transfer(
            &source,
            &new,
            &with_checked,
            &["index-pack", "--stdin", "--fsck-objects"],
            &layout.folder,
        )?;
    }
    plain::remove(&unchecked)?;
    // A forgery now has its true id, so whatever named it lacks an object.
    let new = if new.is_empty() { new } else { lacking(&with_checked, git, edits)? };
    let found = look_up(&with_checked, wanted.iter().map(|(id, _)| *id))?;
    let is_partial = git.config.iter().any(|it| it.key.ends_with(".promisor"));
    for ((id, kind), found) in wanted.iter().zip(found) {
        let is_promised = is_partial && *kind == Some("blob") && found.kind == "missing";
        if !is_promised && (found.kind == "missing" || kind.is_some_and(|kind| kind != found.kind))
        {
            return Err(Error::Refused(format!(
                "{id} is not a {}",
                kind.unwrap_or("known object")
            )));
        }
    }
    look_up(&with_checked, new.iter().map(String::as_str))
}

/// Links the private folder's objects into `folder`, and nothing else of it. Git indexes each pack anew.
fn gather(layout: &Layout, git: &Git, folder: &Path, real: &Path) -> Result<()> {
    borrow(folder, &[real.to_owned()])?;
    let objects = layout.private().join("objects");
    for name in plain::files_below(&layout.private(), "objects")? {
        let Some((fan, rest)) = name.strip_prefix("objects/").and_then(|it| it.split_once('/'))
        else {
            continue;
        };
        let is_pack = fan == "pack"
            && rest
                .strip_prefix("pack-")
                .and_then(|it| it.strip_suffix(".pack"))
                .is_some_and(is_id);
        let (from, to) = (objects.join(fan).join(rest), folder.join(fan).join(rest));
        if !(is_pack || fan.len() == 2 && is_id(&format!("{fan}{rest}")))
            || plain::open(&from)?.is_none()
        {
            continue;
        }
        fs::create_dir_all(folder.join(fan)).and_then(|()| fs::hard_link(&from, &to)).at(&from)?;
        if is_pack {
            let pack = File::open(&to).at(&to)?;
            fs::remove_file(&to).at(&to)?;
            with_objects(git, folder).stream(&["index-pack", "--stdin"], pack, Stdio::null())?;
        }
    }
    Ok(())
}

/// Brings what `edits` need from the checked folder into the real repository. Nothing names it there yet.
pub(crate) fn import(layout: &Layout, tree: &WorkTree, git: &Git, edits: &[GitEdit]) -> Result<()> {
    if tips(edits).is_empty() {
        return Ok(());
    }
    let source = with_objects(git, &layout.checked());
    let new = lacking(&source, git, edits)?;
    if !new.is_empty() {
        let take: &[&str] = if new.len() < UNPACK_LIMIT {
            &["unpack-objects", "-q"]
        } else {
            &["index-pack", "--stdin"]
        };
        transfer(&source, &new, git, take, &layout.folder)?;
    }
    import_lfs(layout, tree)
}

/// An LFS object is named by its SHA-256, and is taken only under that name.
fn import_lfs(layout: &Layout, tree: &WorkTree) -> Result<()> {
    for name in plain::files_below(&layout.private(), "lfs/objects")? {
        let id = name.rsplit('/').next().filter(|id| id.len() == 64 && is_id(id));
        let Some((id, (mut file, _))) = id.zip(plain::open(&layout.private().join(&name))?) else {
            continue;
        };
        let folder = tree.common.join("lfs/objects").join(&id[..2]).join(&id[2..4]);
        let mut take = || {
            fs::create_dir_all(&folder)?;
            let mut copy = tempfile::NamedTempFile::new_in(&folder)?;
            let (mut hash, mut buffer) =
                (ring::digest::Context::new(&ring::digest::SHA256), vec![0; 1 << 16]);
            while let length @ 1.. = file.read(&mut buffer)? {
                hash.update(&buffer[..length]);
                copy.write_all(&buffer[..length])?;
            }
            copy.as_file().sync_all()?;
            if hex::encode(hash.finish()) == id {
                copy.persist(folder.join(id)).map(drop).map_err(io::Error::from)
            } else {
                Ok(())
            }
        };
        if !folder.join(id).exists() {
            take().at(&folder)?;
        }
    }
    Ok(())
}
