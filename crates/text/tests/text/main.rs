//! The crate's behaviour, through its public surface.
#![allow(clippy::unwrap_used, clippy::panic)]

mod display;
mod encoding;
mod support;
