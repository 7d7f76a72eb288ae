//! A scripted model server on loopback, and throwaway projects to run the real binary in.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a broken fixture should fail its test"
)]

mod browser;
mod dice;
pub mod measure;
mod postgres;
mod process;
mod reply;
mod server;
pub mod services;
mod terminal;
mod wire;
mod world;

pub use dice::Dice;
pub use postgres::Postgres;
pub use process::{bare_command, require, require_user_namespaces, tool_command};
pub use reply::{End, Reply, base64, png};
pub use server::{Request, Server};
pub use terminal::Terminal;
pub use world::{Run, World, wait_until};
