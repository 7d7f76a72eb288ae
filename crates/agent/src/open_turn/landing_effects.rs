//! The effects that are approved with a landing: SQL before the files, and pushes and deployments after them.

use escrow_store::{Actor, AuditRecord};

use super::OpenTurn;
use crate::extension::Settling;
use crate::outcome::{Details, Pending};
use crate::policy::{Effect, Permit};

impl Details {
    /// The turn goes on, so what followed from its changes may no longer.
    fn forget_derived(&mut self) {
        let derived = std::mem::take(&mut self.derived);
        self.pending.retain(|pending| !derived.contains(pending));
    }
}

impl OpenTurn {
    /// Queues what the extensions say follows from the changes in the details.
    pub(super) fn derive_landing_effects(&self) {
        let mut details = self.details();
        // What may have committed must stay as it was sent.
        if details.committing.is_some() && !details.pending_sql().is_empty() {
            return;
        }
        details.forget_derived();
        if details.changes.is_empty() {
            return;
        }
        let ran: Vec<_> = details.committed_sql.iter().cloned().map(Pending::Sql).collect();
        let turn = Settling {
            project: &self.project,
            stage: &self.stage,
            changes: &details.changes,
            pending: &[ran, details.pending.clone()].concat(),
        };
        let extensions = self.project.engine().extensions();
        let derived: Vec<Pending> = extensions.iter().flat_map(|it| it.due(&turn)).collect();
        details.pending.extend(derived.iter().cloned());
        details.derived = derived;
    }

    pub(super) fn landing_effects(&self) -> Vec<Effect> {
        let details = self.details();
        let batches = details.pending_sql();
        let sql = (!batches.is_empty()).then_some(Effect::Sql { batches });
        sql.into_iter().chain(details.pending.iter().filter_map(after_landing)).collect()
    }

    /// Carries out the pushes and deployments that `permit` covers. A failure changes nothing that has landed.
    pub(super) async fn run_after_landing(&self, permit: &Permit) {
        let allowed = |pending: &mut Pending| {
            after_landing(pending).is_some_and(|effect| permit.effects().contains(&effect))
        };
        let landing_effects: Vec<Pending> =
            self.details().pending.extract_if(.., allowed).collect();
        for pending in landing_effects {
            let mut outcome = None;
            for extension in self.project.engine().extensions() {
                outcome =
                    extension.after_landing(&self.project, &pending, permit, &self.channel).await;
                if outcome.is_some() {
                    break;
                }
            }
            let said = match outcome.unwrap_or(Err("this program cannot do that".into())) {
                Ok(said) => said,
                Err(why) => format!("The turn has landed, but Escrow could not {pending}\n{why}"),
            };
            let said = self.session.redact(&said);
            self.recorder.audit(AuditRecord {
                approver: Some(permit.approver()),
                detail: said.clone(),
                ..AuditRecord::new("after_landing", Actor::Escrow)
            });
            self.channel.warn(said);
        }
    }
}

fn after_landing(pending: &Pending) -> Option<Effect> {
    match pending.clone() {
        Pending::Push { remote, branch } => Some(Effect::Push { remote, branch }),
        Pending::Deploy { target, detail } => Some(Effect::Deploy { target, detail }),
        _ => None,
    }
}
