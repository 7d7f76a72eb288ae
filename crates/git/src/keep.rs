//! Settles a conflict in git in favour of one side. The other side's commits get a branch, so none is lost.

use escrow_stage::{GitChanges, GitEdit, GitItem, Side};

use crate::command::Git;
use crate::compare::{compare, index_edits, moves_submodule};
use crate::error::{Error, Result};
use crate::fit::{fit, in_use_elsewhere, short};
use crate::layout::Layout;
use crate::state::{SYMBOLIC, State, is_id};
use crate::work_tree::WorkTree;

/// Rewrites `changes` so that they land in the repository as it is now.
pub(crate) fn keep(
    layout: &Layout,
    tree: &WorkTree,
    git: &Git,
    changes: &mut GitChanges,
    side: Side,
    turn: &str,
) -> Result<()> {
    let now = State::of_real(tree, git)?;
    let fitted = fit(tree, git, &now, &changes.edits)?;
    if fitted.conflicts.is_empty() && changes.obstacles.is_empty() {
        return Ok(());
    }
    // Without its git work, such a turn's files would lose something, or break the repository.
    let loses_stash = changes.edits.is_empty()
        && compare(layout).is_ok_and(|all| {
            all.edits.iter().any(|it| it.item == GitItem::Stash && it.to.is_some())
        });
    if loses_stash || moves_submodule(&changes.edits) {
        let why = changes.obstacles.join("; ");
        return Err(Error::Refused(format!(
            "{why}, so its files cannot land alone. Have the model take that back, or discard the turn"
        )));
    }
    let conflicts = |item: &GitItem| fitted.conflicts.iter().any(|(it, _)| it == item);
    let elsewhere = in_use_elsewhere(tree);
    let is_elsewhere = |edit: &GitEdit| match &edit.item {
        GitItem::Ref(name) => edit.from != edit.to && elsewhere.contains(name),
        _ => edit
            .to
            .as_ref()
            .and_then(|it| it.strip_prefix(SYMBOLIC))
            .is_some_and(|it| elsewhere.contains(it)),
    };
    let is_possible = std::mem::take(&mut changes.obstacles).is_empty()
        && !changes.edits.iter().any(is_elsewhere);
    let side = if is_possible { side } else { Side::Mine };
    let prefix = format!("refs/heads/escrow/{}", escrow_text::truncate(turn, 13));
    let save = |name: &str, id: Option<&String>| {
        let is_branch = name == "HEAD" || name.starts_with("refs/heads/");
        let prefix = if is_branch { prefix.clone() } else { prefix.replacen("heads", "tags", 1) };
        let item = GitItem::Ref(format!("{prefix}/{}", short(name).replace("HEAD", "detached")));
        let id = id.filter(|id| is_id(id))?;
        Some(GitEdit { repository: layout.place.clone(), item, from: None, to: Some(id.clone()) })
    };
    let mut kept = Vec::new();
    for edit in std::mem::take(&mut changes.edits) {
        let name = match &edit.item {
            GitItem::Ref(name) => name.as_str(),
            _ => "HEAD",
        };
        let current = now.value(&edit.item, &[]);
        match (&edit.item, side) {
            (GitItem::Ref(_), _) if edit.from == edit.to => {}
            (GitItem::Ref(_), Side::Mine)
                if conflicts(&edit.item) || now.branch() == Some(name) =>
            {
                kept.extend(save(name, edit.to.as_ref()));
            }
            (GitItem::Head, Side::Mine) => {
                kept.extend(save(name, edit.to.as_ref().filter(|_| edit.from != edit.to)))
            }
            (GitItem::Index(_), _) | (GitItem::File(_), Side::Mine) => {}
            (GitItem::Head | GitItem::Ref(_), Side::Turn) if conflicts(&edit.item) => {
                kept.extend(save(name, current.as_ref()));
                kept.push(GitEdit { from: current, ..edit });
            }
            (GitItem::File(_), Side::Turn) => {}
            _ => kept.push(edit),
        }
    }
    if side == Side::Turn && kept.iter().any(|edit| edit.item == GitItem::Head) {
        let (_, turns) = layout.states()?;
        kept.extend(index_edits(&layout.place, &now, &turns, git.is_on("core.sparsecheckout"))?);
        let ended = now.files.iter().filter(|(name, _)| !turns.files.contains_key(*name));
        kept.extend(ended.map(|(name, content)| GitEdit {
            repository: layout.place.clone(),
            item: GitItem::File(name.clone()),
            from: Some(content.clone()),
            to: None,
        }));
    }
    changes.edits = kept;
    Ok(())
}
