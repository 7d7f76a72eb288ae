//! Decides what a turn may do with the releases that screening has looked up. Known malware never lands.

use escrow_events::{Cause, Reason};
use escrow_packages::{Findings, Gained, Package};
use escrow_policy::Effect;
use escrow_stage::{ChangeSet, RelPath, Selection};

use super::client::look_up;
use crate::failure::Failure;
use crate::fetched::{fetched, mark_screened, remove_fetched};
use crate::open_turn::OpenTurn;
use crate::summary::some_of;

/// Who decides about what screening finds.
#[derive(Clone, Copy)]
pub enum Decider {
    /// Policy, asked in the name of this tool.
    Policy(&'static str),
    /// A person who is applying the turn, and so is not asked again.
    Applier,
}

/// Returns what the selected changes lock or install, and what the turn's commands fetched.
pub(super) fn gained(open_turn: &OpenTurn, changes: &ChangeSet, selection: &Selection) -> Gained {
    let covers = |path: &RelPath| match selection {
        Selection::All => true,
        Selection::Paths(paths) => paths.iter().any(|chosen| path.starts_with(chosen)),
        Selection::Hunks(files) => files.iter().any(|(chosen, _)| path.starts_with(chosen)),
    };
    let (stage, env) = (&open_turn.stage, open_turn.project.profile().env());
    let selected = changes
        .changes()
        .iter()
        .filter(|it| covers(&it.path) || it.from.as_ref().is_some_and(covers));
    let mut gained = Gained::by(selected, stage, env);
    let caches = changes.caches().iter().map(|cache| &cache.path);
    gained.add_installed(caches.chain(changes.set_aside().iter().map(|it| &it.path)), stage, env);
    gained.add_fetched(fetched(open_turn));
    gained
}

/// Holds a turn whose packages do not pass. If it waits anyway, its reviewer is told what was found.
/// Returns whether nothing stands against its packages.
pub(crate) async fn screen_before_landing(open_turn: &OpenTurn, changes: &ChangeSet) -> bool {
    let gained = gained(open_turn, changes, &Selection::All);
    if open_turn.channel.is_interrupted() {
        return gained.is_empty();
    }
    if !open_turn.will_wait() {
        let cleared = clear(open_turn, gained, Decider::Policy("landing")).await;
        let hold = |failure: Failure| open_turn.hold(Cause::new(Reason::NeedsApproval, failure.0));
        return cleared.map_err(hold).is_ok();
    }
    let findings = screen(open_turn, gained).await.map(|(_, findings)| findings);
    let findings = findings.map_err(|failure| open_turn.channel.warn(failure.0));
    findings.inspect(|findings| tell(open_turn, findings)).is_ok_and(|it| it.young.is_empty())
}

/// Screens `gained`, and returns only if all of it may be used. Says whether all of it was screened.
pub(super) async fn clear(
    open_turn: &OpenTurn,
    gained: Gained,
    decider: Decider,
) -> Result<bool, Failure> {
    let (gained, findings) = screen(open_turn, gained).await?;
    let is_news = !findings.young.iter().all(|it| open_turn.details().young_shown.contains(it));
    tell(open_turn, &findings);
    let days = open_turn.project.config().packages.days();
    match decider {
        Decider::Applier if is_news => {
            let why = too_young(&findings, days);
            return Err(Failure(format!("{why} Apply again to take them all the same.")));
        }
        Decider::Applier => {}
        Decider::Policy(tool) => {
            if !findings.young.is_empty() {
                let effect = Effect::Young { packages: findings.young.clone(), days };
                open_turn.authority.authorize(tool, vec![effect]).await.map_err(|_| {
                    let why = too_young(&findings, days);
                    Failure(format!("{why} Choose older versions; these need the user's approval."))
                })?;
            }
            if let Some(effect) = unscreened_effect(&findings) {
                open_turn.authority.authorize(tool, vec![effect]).await?;
            }
        }
    }
    let mut installs = open_turn.installs.lock();
    installs.cleared.extend(gained.packages);
    if findings.unscreened.is_empty()
        && fetched(open_turn).iter().all(|it| installs.cleared.contains(it))
    {
        mark_screened(open_turn);
    }
    Ok(findings.unscreened.is_empty())
}

/// Looks up whatever has not been cleared yet. Malware is an error.
async fn screen(open_turn: &OpenTurn, mut gained: Gained) -> Result<(Gained, Findings), Failure> {
    {
        let installs = open_turn.installs.lock();
        gained.packages.retain(|package| !installs.cleared.contains(package));
    }
    if gained.is_empty() {
        return Ok((gained, Findings::default()));
    }
    let screening = look_up(&open_turn.project, &open_turn.authority, &gained);
    let found = open_turn.channel.stop().run_until_cancelled(screening).await;
    let (findings, record) = found
        .ok_or_else(|| Failure("It was interrupted while packages were being screened.".into()))?;
    open_turn.recorder.audit(record);
    if findings.malware.is_empty() {
        return Ok((gained, findings));
    }
    let is_malware = |package: &Package| {
        findings.malware.iter().any(|it| it.starts_with(&format!("{package} (")))
    };
    let mut consequence = "Nothing that locks or installs it can land.";
    if fetched(open_turn).iter().any(is_malware) {
        remove_fetched(open_turn).await;
        consequence = "A command has run it on the stage, so this turn can only be discarded.";
    }
    Err(Failure(format!("Refused as known malware: {}. {consequence}", some_of(&findings.malware))))
}

fn tell(open_turn: &OpenTurn, findings: &Findings) {
    if !findings.young.is_empty() {
        open_turn.channel.warn(too_young(findings, open_turn.project.config().packages.days()));
        open_turn.amend(|details| details.young_shown.extend(findings.young.iter().cloned()));
    }
    if !findings.unscreened.is_empty() {
        open_turn.channel.warn(open_turn.session.redact(&unscreened_warning(findings)));
    }
}

pub(super) fn too_young(findings: &Findings, days: u16) -> String {
    format!("Under the minimum release age of {days} days: {}.", some_of(&findings.young))
}

pub(super) fn unscreened_warning(findings: &Findings) -> String {
    let (which, why) = (some_of(&findings.unscreened), some_of(&findings.causes));
    format!("These packages are unscreened ({why}): {which}.")
}

pub(super) fn unscreened_effect(findings: &Findings) -> Option<Effect> {
    let packages: Vec<String> = findings.unscreened.iter().cloned().collect();
    (!packages.is_empty()).then(|| Effect::Unscreened { packages, why: some_of(&findings.causes) })
}
