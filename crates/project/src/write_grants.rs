//! The part of the stage that lies outside the project: what `write:` grants add to it, and which
//! changes there need a yes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use escrow_policy::{Effect, Grant};
use escrow_stage::{Change, ChangeSet, GitEdit, GitItem, RelPath, Result};

use crate::open_turn::OpenTurn;

/// Puts the folder of each `write:` grant that is in force on the stage. Returns what the model must be
/// told of those that taint has suspended.
pub fn extend_stage(open_turn: &OpenTurn) -> Vec<String> {
    let mut notes = Vec::new();
    let profile = open_turn.project.profile();
    let mut private = profile.env().credential_paths();
    private.extend(
        [&profile.home().data, &profile.home().config]
            .iter()
            .filter_map(|it| it.canonicalize().ok()),
    );
    for granted in granted_folders(open_turn) {
        let effect = Effect::OutsideChange {
            folder: granted.clone(),
            paths: Vec::new(),
            patch: String::new(),
        };
        if !open_turn.authority.is_allowed("landing", &effect) {
            let suspended = open_turn.authority.suspension("landing", Grant::Write(granted));
            notes.extend(suspended);
            continue;
        }
        let extended =
            granted.canonicalize().map_err(|error| error.to_string()).and_then(|folder| {
                let overlaps = |it: &&PathBuf| {
                    it.exists() && (it.starts_with(&folder) || folder.starts_with(it))
                };
                match private.iter().find(overlaps) {
                    Some(found) => {
                        Err(format!("{} is private; name a narrower folder", found.display()))
                    }
                    None => open_turn
                        .project
                        .files()
                        .extend_stage(&folder)
                        .map_err(|error| error.to_string()),
                }
            });
        if let Err(why) = extended {
            open_turn.channel.warn(format!("write:{} has no effect: {why}.", granted.display()));
        }
    }
    notes
}

fn granted_folders(open_turn: &OpenTurn) -> Vec<PathBuf> {
    let grants = open_turn.authority.named_grants().unwrap_or_default().into_iter();
    grants
        .filter_map(|grant| if let Grant::Write(folder) = grant { Some(folder) } else { None })
        .collect()
}

/// One effect for each granted folder in which source changes, and one for all other source outside the project.
pub(crate) fn outside_changes(open_turn: &OpenTurn, changes: &ChangeSet) -> Result<Vec<Effect>> {
    let is_outside =
        |it: &&Change| it.from.iter().chain([&it.path]).any(RelPath::is_beyond_project);
    if !changes.source().any(|it| is_outside(&it)) {
        return Ok(Vec::new());
    }
    let (project, granted) = (open_turn.project.files(), granted_folders(open_turn));
    let checkout = Checkout::of(open_turn, changes);
    let mut groups = BTreeMap::<Option<&PathBuf>, Vec<(PathBuf, &Change)>>::new();
    for change in changes.source().filter(is_outside) {
        if checkout.explains(change)? {
            continue;
        }
        for path in change.from.iter().chain([&change.path]).filter(|it| it.is_beyond_project()) {
            let path = project.absolute(path);
            let grant =
                granted.iter().find(|it| it.canonicalize().is_ok_and(|it| path.starts_with(it)));
            groups.entry(grant).or_default().push((path, change));
        }
    }
    let effect = |(grant, mut group): (Option<&PathBuf>, Vec<(PathBuf, &Change)>)| {
        let mut shared = group[0].0.ancestors().skip(1);
        let shared =
            shared.find(|it| it.exists() && group.iter().all(|(path, _)| path.starts_with(it)));
        let folder = grant.cloned().or(shared.map(Path::to_owned)).unwrap_or_default();
        group.dedup_by(|a, b| a.1.path == b.1.path);
        let mut patch = Vec::new();
        group.iter().try_for_each(|(_, change)| change.write_patch(&mut patch))?;
        let paths = group.iter().map(|(_, change)| change.path.to_string()).collect();
        Ok(Effect::OutsideChange {
            folder,
            paths,
            patch: String::from_utf8_lossy(&patch).into_owned(),
        })
    };
    groups.into_iter().map(effect).collect()
}

/// The files that only follow `HEAD` to a commit of the user's, as in a switch or a rebase.
struct Checkout<'a>(HashMap<RelPath, &'a GitEdit>);

impl<'a> Checkout<'a> {
    fn of(open_turn: &OpenTurn, changes: &'a ChangeSet) -> Self {
        let (project, git) = (open_turn.project.files(), changes.git());
        let head = git.edits.iter().find(|edit| edit.item == GitItem::Head);
        let branch = head.and_then(|it| it.to.as_deref()?.strip_prefix("ref: "));
        let moves_head =
            git.edits.iter().filter(|edit| edit.from != edit.to).any(|edit| match &edit.item {
                GitItem::Ref(name) => Some(name.as_str()) == branch,
                item => *item == GitItem::Head,
            });
        let written: HashSet<_> = git.versions.iter().map(|it| &it.path).collect();
        let committed: HashSet<_> = git.commits.iter().flat_map(|it| &it.files).collect();
        let followed = git.edits.iter().filter(|_| moves_head).filter_map(|edit| {
            let GitItem::Index(path) = &edit.item else { return None };
            let is_the_turns =
                written.contains(path) || edit.to.is_none() && committed.contains(path);
            Some((project.path_in(&edit.repository, path).ok().filter(|_| !is_the_turns)?, edit))
        });
        Self(followed.collect())
    }

    fn explains(&self, change: &Change) -> Result<bool> {
        let has = |path, content: Option<&[u8]>| {
            self.0.get(path).is_some_and(|edit| escrow_git::stages(edit, content))
        };
        Ok(self.0.contains_key(&change.path)
            && change.from.iter().all(|from| has(from, None))
            && has(&change.path, change.after_content()?.as_deref()))
    }
}
