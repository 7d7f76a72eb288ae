//! What the stage's journal calls on to read and change git.

use std::path::Path;

use escrow_sandbox::HostEnv;
use escrow_stage::{Action, Error, GitChanges, GitDriver, GitEdit, GitItem, Project, Result, Side};

use crate::command::Git;
use crate::compare::compare;
use crate::fit::{Fitted, fit};
use crate::keep::keep;
use crate::layout::{CHANGES, Layout};
use crate::objects::{import, look_up, tips, with_objects};
use crate::record;
use crate::sign::sign;
use crate::state::State;
use crate::update::{Overtaken, update};
use crate::work_tree::WorkTree;

/// Does a project's git work, as the user with this environment.
pub struct Driver(pub HostEnv);

/// The edits for one repository.
struct Part<'a> {
    tree: WorkTree,
    git: Git,
    edits: &'a [GitEdit],
}

impl Driver {
    fn parts<'a>(
        &self,
        project: &Project,
        edits: &'a [GitEdit],
    ) -> impl DoubleEndedIterator<Item = Result<Part<'a>>> {
        edits.chunk_by(|a, b| a.repository == b.repository).map(move |edits| {
            let tree = WorkTree::at(project, &edits[0].repository)?;
            Ok(Part { git: tree.git(&self.0)?, tree, edits })
        })
    }
}

impl Part<'_> {
    fn fit(&self, layout: &Layout) -> Result<Fitted> {
        let git = with_objects(&self.git, &layout.checked());
        Ok(fit(&self.tree, &git, &State::of_real(&self.tree, &self.git)?, self.edits)?)
    }
}

impl GitDriver for Driver {
    fn changes(&self, project: &Project, folder: &Path) -> Result<GitChanges> {
        let mut all = GitChanges::default();
        for layout in Layout::all_filled(folder)? {
            let GitChanges { edits, commits, versions, obstacles, left_out } =
                record::changes(project, &self.0, &layout)?;
            all.edits.extend(edits);
            all.commits.extend(commits);
            all.versions.extend(versions);
            all.obstacles.extend(obstacles);
            all.left_out.extend(left_out);
        }
        Ok(all)
    }

    fn has_changes(&self, folder: &Path) -> Result<bool> {
        let has_any = |layout: &Layout| {
            let found = layout.load(CHANGES).transpose().unwrap_or_else(|| compare(layout));
            !found.is_ok_and(|it: GitChanges| it.is_empty())
        };
        Ok(Layout::all_filled(folder)?.iter().any(has_any))
    }

    fn conflicts(
        &self,
        project: &Project,
        folder: &Path,
        edits: &[GitEdit],
    ) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for part in self.parts(project, edits) {
            let part = part?;
            found.extend(
                part.fit(&Layout::new(folder, &part.tree.place))?
                    .conflicts
                    .into_iter()
                    .map(|it| it.1),
            );
        }
        found.dedup();
        found.truncate(20);
        Ok(found)
    }

    fn keep(&self, project: &Project, folder: &Path, side: Side, turn: &str) -> Result<()> {
        for layout in Layout::all_filled(folder)? {
            let mut changes = record::changes(project, &self.0, &layout)?;
            match WorkTree::at(project, &layout.place) {
                Ok(tree) => keep(
                    &layout,
                    &tree,
                    &with_objects(&tree.git(&self.0)?, &layout.checked()),
                    &mut changes,
                    side,
                    turn,
                )?,
                Err(_) => changes = GitChanges::default(),
            }
            layout.save(CHANGES, &changes)?;
        }
        Ok(())
    }

    fn plan(
        &self,
        project: &Project,
        folder: &Path,
        edits: &[GitEdit],
        action: Action,
    ) -> Result<GitChanges> {
        let mut planned = GitChanges::default();
        for part in self.parts(project, edits) {
            let part = part?;
            let layout = Layout::new(folder, &part.tree.place);
            let Fitted { mut edits, conflicts } = part.fit(&layout)?;
            if let Some((_, why)) = conflicts.into_iter().next() {
                return Err(Error::Repository(why));
            }
            if action == Action::Land {
                let mut commits = record::changes(project, &self.0, &layout)?.commits;
                if part.git.is_on("commit.gpgsign") {
                    sign(
                        &with_objects(&part.git, &layout.checked()),
                        &self.0,
                        &mut commits,
                        &mut edits,
                    )?;
                }
                planned.commits.extend(commits);
                import(&layout, &part.tree, &part.git, &edits)?;
            } else if let Some(lost) = look_up(&part.git, tips(&edits).into_iter().map(|it| it.0))?
                .iter()
                .find(|it| it.kind == "missing")
            {
                return Err(Error::Repository(format!(
                    "git has since removed the object {}",
                    lost.id
                )));
            }
            planned.edits.extend(edits);
        }
        Ok(planned)
    }

    fn apply(&self, project: &Project, edits: &[GitEdit], reason: &str) -> Result<()> {
        for part in self.parts(project, edits) {
            let Part { tree, git, edits } = part?;
            update(&tree, &git, edits, Overtaken::Refuse, reason)?;
        }
        Ok(())
    }

    fn revert(&self, project: &Project, edits: &[GitEdit], reason: &str) -> Result<()> {
        // A repository that has gone has nothing to take back.
        for Part { tree, git, edits } in
            self.parts(project, &GitEdit::reverse(edits)).rev().flatten()
        {
            update(&tree, &git, edits, Overtaken::Leave, reason)?;
        }
        Ok(())
    }

    fn finish(&self, project: &Project, edits: &[GitEdit]) {
        for Part { git, edits, .. } in self.parts(project, edits).flatten() {
            if edits.iter().any(|edit| matches!(edit.item, GitItem::Index(_))) {
                let _ = git.attempt(
                    &["update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh"],
                    &[],
                );
            }
        }
    }
}
