//! No release enters a lock file unscreened without someone being told, and known malware never does.

use escrow_stage::{ChangeSet, RelPath, Selection};
use escrow_store::{Actor, AuditRecord};
use escrow_text::visible_line;

use super::OpenTurn;
use crate::locked;
use crate::outcome::{Cause, Reason};
use crate::packages::{Findings, Gained, Package};
use crate::policy::Effect;
use crate::tools::Failure;

const NAMED: usize = 8;

/// What one sitting of a turn remembers about packages.
#[derive(Default)]
pub(super) struct Installs {
    /// Screened, and passed or approved.
    pub(super) cleared: std::collections::BTreeSet<Package>,
    /// What the landing set aside because the turn was tainted.
    pub(super) distrusted: Vec<RelPath>,
}

/// Who has the say over what screening finds.
#[derive(Clone, Copy)]
pub(crate) enum Decider {
    /// Policy, asked in the name of this tool.
    Policy(&'static str),
    /// A person who is applying the turn, and so is not asked again.
    Applier,
}

/// The first few, for a message.
pub(super) fn some_of<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    let rest = if items.len() > NAMED {
        format!(" and {} more", items.len() - NAMED)
    } else {
        String::new()
    };
    format!("{}{rest}", visible_line(&items[..items.len().min(NAMED)].join(", ")))
}

impl OpenTurn {
    /// What the selected changes add to lock files.
    pub(super) fn gained(&self, changes: &ChangeSet, selection: &Selection) -> Gained {
        let covers = |path: &RelPath| match selection {
            Selection::All => true,
            Selection::Paths(paths) => paths.iter().any(|chosen| path.starts_with(chosen)),
            Selection::Hunks(files) => files.iter().any(|(chosen, _)| path.starts_with(chosen)),
        };
        let selected = changes
            .changes()
            .iter()
            .filter(|change| covers(&change.path) || change.from.as_ref().is_some_and(covers));
        Gained::by(selected, self.project.engine().env())
    }

    /// Holds a turn whose lock files do not pass. If it waits anyway, its reviewer is told what was found.
    pub(super) async fn screen_before_landing(&self, changes: &ChangeSet) {
        let gained = self.gained(changes, &Selection::All);
        if self.channel.is_interrupted() {
            return;
        }
        if !self.will_wait() {
            if let Err(failure) = self.clear(gained, Decider::Policy("landing")).await {
                self.hold(Cause::new(Reason::NeedsApproval, failure.0));
            }
            return;
        }
        let told = async {
            let findings = self.screen(gained).await?.1;
            self.tell(&findings);
            Ok::<_, Failure>(())
        };
        told.await.unwrap_or_else(|failure| self.channel.warn(failure.0));
    }

    /// Screens `gained`, and returns only if all of it may be used. Says whether all of it was screened.
    pub(super) async fn clear(&self, gained: Gained, decider: Decider) -> Result<bool, Failure> {
        let (gained, findings) = self.screen(gained).await?;
        let is_news =
            !findings.young.iter().all(|release| self.details().young_shown.contains(release));
        self.tell(&findings);
        let young = (!findings.young.is_empty()).then(|| self.too_young(&findings));
        match decider {
            Decider::Applier if is_news => {
                return Err(Failure(format!(
                    "{} Apply again to take them all the same.",
                    young.unwrap_or_default()
                )));
            }
            Decider::Applier => {}
            Decider::Policy(tool) => {
                let days = self.project.config().packages.days();
                if let Some(why) = young {
                    let effect = Effect::Young { packages: findings.young.clone(), days };
                    let permitted = self.authority.authorize(tool, vec![effect], ()).await;
                    drop(permitted.map_err(|_| {
                        Failure(format!(
                            "{why} Choose older versions; these need the user's approval."
                        ))
                    })?);
                }
                if !findings.unscreened.is_empty() {
                    let effect = Effect::Unscreened {
                        packages: findings.unscreened.iter().cloned().collect(),
                        why: some_of(&findings.causes),
                    };
                    drop(self.authority.authorize(tool, vec![effect], ()).await?);
                }
            }
        }
        locked(&self.installs).cleared.extend(gained.packages);
        Ok(findings.unscreened.is_empty())
    }

    /// Looks up whatever has not been cleared yet. Malware is an error.
    async fn screen(&self, mut gained: Gained) -> Result<(Gained, Findings), Failure> {
        {
            let installs = locked(&self.installs);
            gained.packages.retain(|package| !installs.cleared.contains(package));
        }
        if gained.is_empty() {
            return Ok((gained, Findings::default()));
        }
        let screening = self.project.config().packages.screen(&gained, self.project.engine().env());
        let findings = self.channel.stop().run_until_cancelled(screening).await;
        let findings = findings.ok_or_else(|| {
            Failure("It was interrupted while packages were being screened.".into())
        })?;
        let detail = format!(
            "{} releases: {} malware, {} too new, {} unscreened\n{}",
            gained.packages.len(),
            findings.malware.len(),
            findings.young.len(),
            findings.unscreened.len(),
            some_of(findings.malware.iter().chain(&findings.young).chain(&findings.causes))
        );
        let listed: Vec<String> = gained.packages.iter().map(ToString::to_string).collect();
        self.recorder.audit(AuditRecord {
            detail,
            ..AuditRecord::new("screening", Actor::Escrow).hashing("packages", listed.join("\n"))
        });
        if !findings.malware.is_empty() {
            return Err(Failure(format!(
                "Refused as known malware: {}. No lock file that names it can land.",
                some_of(&findings.malware)
            )));
        }
        Ok((gained, findings))
    }

    fn tell(&self, findings: &Findings) {
        if !findings.young.is_empty() {
            self.channel.warn(self.too_young(findings));
            self.amend(|details| details.young_shown.extend(findings.young.iter().cloned()));
        }
        if !findings.unscreened.is_empty() {
            let (which, why) = (some_of(&findings.unscreened), some_of(&findings.causes));
            self.channel.warn(
                self.session.redact(&format!("These packages are unscreened ({why}): {which}.")),
            );
        }
    }

    fn too_young(&self, findings: &Findings) -> String {
        let days = self.project.config().packages.days();
        format!("Under the minimum release age of {days} days: {}.", some_of(&findings.young))
    }
}
