//! The crate's behaviour, through its public surface.
#![allow(clippy::unwrap_used, clippy::panic)]

mod display;
mod edit;
mod elision;
mod encoding;
mod env;
mod media;
mod patch;
mod redact;
mod support;
mod tags;
