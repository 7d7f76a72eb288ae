//! The variables that production gets.

use std::collections::BTreeMap;

use escrow_agent::OpenProject;
use escrow_database::env_files::{self, EnvValue};
use escrow_store::ContentHash;

use crate::error::Result;
use crate::leaks::is_local_url;
use crate::links::Links;

/// Vercel sets these itself.
const RESERVED: &[&str] = &["PORT", "NODE_ENV", "TZ", "VERCEL"];

pub(super) type Variables = BTreeMap<String, EnvValue>;

/// Those of the env files. `notes` learns of each one that makes sense only on this machine.
pub(super) fn in_env_files(project: &OpenProject, notes: &mut Vec<String>) -> Result<Variables> {
    let mut all = env_files::read(project, env_files::PRODUCTION)?;
    all.retain(|name, EnvValue { value, .. }| {
        let is_local = is_local_url(value);
        if is_local {
            notes.push(format!("{name} is left out, because it names this machine."));
        }
        !is_local
            && !value.is_empty()
            && !RESERVED.contains(&name.as_str())
            && !name.starts_with("VERCEL_")
    });
    Ok(all)
}

/// Takes out those whose value on Vercel stays. A value for development replaces only an earlier one like it.
pub(super) fn take_kept(all: &mut Variables, on_vercel: &[String], links: &Links) -> Variables {
    let is_kept = |name: &String, variable: &mut EnvValue| {
        let has_changed = |now| links.variables.get(name).is_some_and(|sent| *sent != now);
        on_vercel.contains(name) && development_hash(variable).is_some_and(|now| !has_changed(now))
    };
    all.extract_if(.., is_kept).collect()
}

/// Notes that Vercel may or may not have got these, so that they are sent again.
pub(super) fn mark_unconfirmed(sent: &Variables, links: &mut Links) {
    let for_development = sent.iter().filter(|(_, variable)| development_hash(variable).is_some());
    links.variables.extend(for_development.map(|(name, _)| (name.clone(), String::new())));
}

/// Notes that Vercel now has these.
pub(super) fn mark_sent(sent: &Variables, links: &mut Links) {
    for (name, variable) in sent {
        match development_hash(variable) {
            Some(hash) => links.variables.insert(name.clone(), hash),
            None => links.variables.remove(name),
        };
    }
}

pub(super) fn values(all: &Variables) -> Vec<(String, String)> {
    all.iter().map(|(name, it)| (name.clone(), it.value.clone())).collect()
}

/// `None` for one that is meant for production.
fn development_hash(variable: &EnvValue) -> Option<String> {
    let is_for_development = env_files::DEVELOPMENT.contains(&variable.source.as_str());
    is_for_development.then(|| ContentHash::of(&variable.value).to_string())
}
