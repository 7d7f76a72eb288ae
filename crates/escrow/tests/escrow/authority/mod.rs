//! Every effect passes through one authority, which also writes who decided.

pub(crate) mod entry_points;
mod installs;
mod outside_turns;
mod records;
mod table;

use escrow_testkit::World;
use serde_json::{Value, json};

/// Returns the audit entries of one kind whose detail has `text` in it.
fn entries(world: &World, kind: &str, text: &str) -> Vec<Value> {
    let mut all = world.escrow(&["audit", "export"]).exits(0).lines();
    all.retain(|it| it["kind"] == kind && it["detail"].as_str().unwrap().contains(text));
    all
}

/// Returns who decided each of those entries.
fn approvers(world: &World, kind: &str, text: &str) -> Vec<Value> {
    entries(world, kind, text).into_iter().map(|mut entry| entry["approver"].take()).collect()
}

#[track_caller]
fn assert_no_person_on_record(world: &World, since: usize) {
    for entry in &world.escrow(&["audit", "export"]).exits(0).lines()[since..] {
        assert_ne!(entry["approver"], person(), "{entry}");
    }
}

fn record_length(world: &World) -> usize {
    world.escrow(&["audit", "export"]).exits(0).lines().len()
}

fn person() -> Value {
    json!({"type": "person"})
}

fn rule(name: &str) -> Value {
    json!({"type": "rule", "name": name})
}

fn flag(name: &str) -> Value {
    json!({"type": "flag", "name": name})
}

fn add_to_configuration(world: &World, before: &str, after: &str) {
    let present = std::fs::read_to_string(world.escrow_home().join("config.toml"));
    world.configure(format!("{before}\n{}\n{after}\n", present.unwrap_or_default()));
}
