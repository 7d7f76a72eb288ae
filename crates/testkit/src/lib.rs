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

mod reply;
mod request;
mod server;
mod server_options;
pub mod services;
mod strict;
mod terminal;
mod wire;
mod world;

pub use dice::Dice;
pub use picture::png_of;
pub use postgres::Postgres;
pub use process::{bare_command, require, require_user_namespaces, tool_command};
pub use reply::{End, Reply, base64, png};
pub use request::Request;
pub use server::Server;
pub use strict::prompt::{count_tokens, extends};
pub use strict::{Refusal, Vendor};
pub use terminal::Terminal;
pub use world::{Run, World, wait_until};
