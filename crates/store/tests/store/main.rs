//! The store, through its public API, on real files and in real processes.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test's helpers fail by panicking")]

mod audit;
mod conversations;
mod faults;
mod key_store;
mod opening;
mod privacy;
mod processes;
mod search;
mod support;
mod turns;
mod vault;
