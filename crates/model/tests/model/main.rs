//! Tests of the model crate through its public surface.
#![allow(clippy::unwrap_used, clippy::panic, reason = "test helpers fail by panicking")]

mod catalog;
mod client;
mod cuts;
mod endpoints;
mod gate;
mod images;
mod llama;
mod properties;
mod requests;
mod server;
mod streams;
