//! A scripted model server on loopback, and throwaway projects to run the real binary in.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a broken fixture should fail its test"
)]

mod browser;
mod cache;
mod dice;
pub mod measure;
mod picture;
mod postgres;
mod probes;
mod process;
mod prompt;
mod reply;
mod server;
pub mod services;
mod settings;
mod strict;
mod terminal;
mod wire;
mod world;

pub use dice::Dice;
pub use picture::png_of;
pub use postgres::Postgres;
pub use process::{bare_command, require, require_user_namespaces, tool_command};
pub use prompt::{count_tokens, extends};
pub use reply::{End, Reply, base64, png};
pub use server::{Request, Server};
pub use strict::{Refusal, Vendor};
pub use terminal::Terminal;
pub use world::{Run, World, wait_until};
