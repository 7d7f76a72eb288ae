//! Decides whether an effect may happen.
//!
//! Code that wants the network, an install, SQL, a push or a deployment describes it as an [`Effect`] and passes
//! that to an [`Authority`]. The authority calls the pure function [`decide`], asks a person if it must, writes
//! the audit entry, and returns a [`Permit`]. No other crate can build a permit.

mod advice;
mod authority;
mod consent;
mod decide;
mod effect;
mod grant;
mod mode;
mod permit;
mod protected;
mod refusal;
mod rules;
mod sql;
mod taint;

pub use authority::{Asker, AuditLog, Authority, Confirmation, GrantStore, StoredApproval};
pub use consent::{Answer, Choice, Consent};
pub use decide::{Approval, Basis, Decision, PolicyContext, Subject, decide};
pub use effect::Effect;
pub use grant::{BadGrant, Grant};
pub use mode::Mode;
pub use permit::Permit;
pub use protected::{changes_install, is_protected, may_run_at_install};
pub use refusal::Refusal;
pub use rules::{ConsentRules, Rule};
pub use sql::SqlBatch;
pub use taint::{Taint, TaintSource};
