//! Gets and renews a provider's short-lived tokens: those of the ChatGPT sign-in, and those that a key command prints.
//!
//! Every token is given to the profile's redactors as it arrives, and leaves this crate only for a model's client.

mod chatgpt;
mod key_command;
mod sources;

pub use chatgpt::{
    Account, CHATGPT, CHATGPT_USAGE_URL, Callback, ChatGpt, PlanModel, SignIn, SignedIn, SignedOut,
    finish_renewals,
};
pub use sources::TokenSources;
