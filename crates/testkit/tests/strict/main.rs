//! The scripted server refuses what the vendors refuse, and takes what they take.

#![allow(clippy::unwrap_used, reason = "a broken fixture should fail its test")]

mod client;
mod local;
mod reasoning;
mod rules;
mod server;
