//! The audit head in a commit's trailer: an anchor that outlives the data folder.

use escrow_git::Repository;
use escrow_store::{AuditHead, Store};
use serde::Serialize;

use crate::error::Result;
use crate::profile::Profile;

const KEY: &str = "Escrow-Audit:";
const STORE_ID_BYTES: usize = 16;

/// What a repository's commits say of the audit record.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Trailers {
    /// How many name a point that the record passes through.
    pub matched: usize,
    /// How many were written under another key, as on someone else's machine.
    pub foreign: usize,
    /// The commits that name this record at a point which it lacks, the earliest point first.
    pub missing: Vec<(String, AuditHead)>,
}

fn store_id(store: &Store) -> Result<String> {
    Ok(escrow_text::truncate(&store.audit_public_key()?, STORE_ID_BYTES).to_owned())
}

/// `message` with the trailer, and without any line that imitates one.
pub(crate) fn with_trailer(message: &str, store: &Store) -> Result<String> {
    let imitates = |line: &&str| line.trim_start().to_lowercase().starts_with(&KEY.to_lowercase());
    let message = message.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "");
    let message = message.lines().filter(|line| !imitates(line)).collect::<Vec<_>>().join("\n");
    let message = Some(message.trim()).filter(|text| !text.is_empty()).unwrap_or("Update");
    let is_trailer = |line: &str| line.split_once(": ").is_some_and(|(key, _)| !key.contains(' '));
    // Git reads trailers in the last paragraph only.
    let has_trailers =
        message.rsplit_once("\n\n").is_some_and(|(_, last)| last.lines().all(is_trailer));
    let gap = if has_trailers { "\n" } else { "\n\n" };
    Ok(format!("{message}{gap}{KEY} {} {}\n", store_id(store)?, store.audit_head()?))
}

/// Checks the trailers in every branch of the repository around `folder`, if there is one.
pub fn verify_trailers(profile: &Profile, folder: &std::path::Path) -> Result<Trailers> {
    let mut found = Trailers::default();
    let top = folder.canonicalize().map(|folder| Repository::of(&folder).top);
    let Some(top) = top.ok().filter(|top| top.join(".git").exists()) else { return Ok(found) };
    let grep = format!("--grep={KEY}");
    let log = profile.git(&top)?.run(&["log", "--all", "-z", "-F", &grep, "--format=%H%n%B"])?;
    let own = store_id(profile.store())?;
    for (commit, message) in log.split('\0').filter_map(|entry| entry.split_once('\n')) {
        for value in message.lines().filter_map(|line| line.strip_prefix(KEY)) {
            let Some((store, head)) = value.trim().split_once(' ') else { continue };
            match head.parse() {
                _ if store != own => found.foreign += 1,
                Ok(head) if profile.store().audit_contains(head)? => found.matched += 1,
                Ok(head) => found.missing.push((commit.to_owned(), head)),
                Err(_) => {}
            }
        }
    }
    found.missing.sort_by_key(|(_, head)| head.seq);
    Ok(found)
}
