//! Fits a turn's edits to what the user has done in the repository meanwhile.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;

use escrow_stage::{GitEdit, GitItem};

use crate::command::Git;
use crate::error::Result;
use crate::index_file;
use crate::objects::look_up;
use crate::plain;
use crate::state::{OPERATIONS, SYMBOLIC, State, is_id};
use crate::work_tree::WorkTree;

/// The edits as they can be made now, and those that cannot.
#[derive(Default)]
pub(crate) struct Fitted {
    /// In each, `from` is what the repository holds now.
    pub(crate) edits: Vec<GitEdit>,
    pub(crate) conflicts: Vec<(GitItem, String)>,
}

/// A branch or a tag as people name it, or the start of an id.
pub(crate) fn short(value: &str) -> &str {
    let name = value.trim_start_matches(SYMBOLIC);
    let spaces = ["refs/heads/", "refs/tags/", "refs/remotes/"];
    let shortened = spaces.iter().find_map(|space| name.strip_prefix(space));
    shortened.or(value.get(..12).filter(|_| is_id(value))).unwrap_or(name)
}

/// The branches that the repository's other working trees have checked out.
pub(crate) fn in_use_elsewhere(tree: &WorkTree) -> HashSet<String> {
    let heads =
        tree.others().into_iter().filter_map(|(_, own)| plain::read_text(&own, "HEAD").ok()?);
    heads.filter_map(|head| Some(head.trim().strip_prefix(SYMBOLIC)?.to_owned())).collect()
}

/// `git` must see the turn's new objects.
pub(crate) fn fit(tree: &WorkTree, git: &Git, now: &State, edits: &[GitEdit]) -> Result<Fitted> {
    let (entries, elsewhere) = (now.entries()?, in_use_elsewhere(tree));
    let to_of = |item: &GitItem| {
        edits.iter().find(|edit| edit.item == *item).map(|edit| edit.to.as_deref())
    };
    let head = to_of(&GitItem::Head).flatten().unwrap_or(&now.head);
    let final_commit = head.strip_prefix(SYMBOLIC).map_or(Some(head), |branch| {
        to_of(&GitItem::Ref(branch.into())).unwrap_or(now.refs.get(branch).map(String::as_str))
    });
    let moves_head = head != now.head || final_commit != now.commit();
    let holds = |newer: Option<&str>, older: Option<&str>| {
        let (Some(newer), Some(older)) = (newer, older) else { return false };
        git.attempt(&["merge-base", "--is-ancestor", older, newer], &[])
            .is_ok_and(|it| it.status.success())
    };
    let mut fitted = Fitted::default();
    for edit in edits {
        let current = match &edit.item {
            GitItem::Setting(key) => git.setting(key).map(str::to_owned),
            item => now.value(item, &entries),
        };
        let mut to = edit.to.clone();
        let conflict = match &edit.item {
            GitItem::Ref(name) if edit.from != edit.to && elsewhere.contains(name) => {
                Some(format!("{} is checked out in another working tree", short(name)))
            }
            GitItem::Head
                if head != now.head
                    && head.strip_prefix(SYMBOLIC).is_some_and(|it| elsewhere.contains(it)) =>
            {
                Some(format!("{} is checked out in another working tree", short(head)))
            }
            _ if current == edit.from || current == edit.to => None,
            GitItem::Head => Some(format!("HEAD is now at {}", short(&now.head))),
            // A later fetch, or the user's own setting, stands.
            GitItem::Ref(name) if name.starts_with("refs/remotes/") => continue,
            GitItem::Setting(_) => continue,
            GitItem::Ref(name) => {
                // The turn may have merged the user's new commits, or been rebased on them.
                let wanted = if edit.from == edit.to { final_commit } else { edit.to.as_deref() };
                let is_included = name.starts_with("refs/heads/")
                    && holds(wanted, current.as_deref())
                    && !holds(edit.from.as_deref(), current.as_deref())
                    && (edit.from != edit.to || now.branch() == Some(name));
                if edit.from == edit.to {
                    to.clone_from(&current);
                }
                (!is_included).then(|| match &current {
                    Some(id) => format!("{} has since moved to {}", short(name), short(id)),
                    None => format!("{} has since been deleted", short(name)),
                })
            }
            GitItem::Stash => {
                to = merge_stash(edit, current.as_deref());
                None
            }
            GitItem::Index(path) => {
                let mut asked = b"HEAD:".to_vec();
                asked.extend(path.as_path().as_os_str().as_bytes());
                let committed =
                    str::from_utf8(&asked).ok().map(|it| look_up(git, [it])).transpose()?;
                let committed =
                    committed.into_iter().flatten().find(|it| it.kind == "blob").map(|it| it.id);
                let is_committed =
                    index_file::lines(current.as_deref()).map(|it| it.id).eq(committed.as_deref());
                match (is_committed, moves_head) {
                    (true, true) => None,
                    (false, true) => Some(format!("you have since staged {path}")),
                    (_, false) => continue,
                }
            }
            GitItem::File(_) => {
                Some("a merge, a rebase or a sparse checkout has since changed".into())
            }
        };
        fitted.conflicts.extend(conflict.map(|why| (edit.item.clone(), why + &tree.suffix())));
        fitted.edits.push(GitEdit { from: current, to, ..edit.clone() });
    }
    // A commit under the user's merge or rebase would become part of it.
    let is_ended = |name: &String| to_of(&GitItem::File(name.clone())) == Some(None);
    let is_under_way =
        |mark: &str| now.files.keys().any(|name| name.starts_with(mark) && !is_ended(name));
    if let Some((_, operation)) =
        OPERATIONS.iter().find(|(mark, _)| moves_head && is_under_way(mark))
    {
        fitted.conflicts.push((
            GitItem::Head,
            format!("you are in the middle of a {operation}{}", tree.suffix()),
        ));
    }
    Ok(fitted)
}

/// The `current` entries, without those that `edit` drops, and then those that it adds.
fn merge_stash(edit: &GitEdit, current: Option<&str>) -> Option<String> {
    let [from, to, current] = [edit.from.as_deref(), edit.to.as_deref(), current]
        .map(|it| it.unwrap_or_default().split_inclusive('\n').collect::<Vec<_>>());
    let kept = current.iter().filter(|it| to.contains(it) || !from.contains(it));
    let added = to.iter().filter(|it| !from.contains(it) && !current.contains(it));
    Some(kept.chain(added).copied().collect::<String>()).filter(|it| !it.is_empty())
}
