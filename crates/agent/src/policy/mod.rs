//! Whether an effect may happen. Only this module can build a [`Permit`].

mod authority;
mod decide;
mod effect;
mod grant;
pub(crate) mod protected;
mod taint;

pub use authority::Permit;
pub(crate) use authority::{Authority, Permitted, Refusal};
pub use decide::{Approval, Basis, Decision, PolicyContext, Rule, Subject, decide};
pub use effect::Effect;
pub use grant::{BadGrant, Grant};
pub use protected::is_protected;
pub use taint::{Taint, TaintSource};
