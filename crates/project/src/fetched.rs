//! Packages that commands fetch into their private home in order to run them, as `npx` and `uvx` do.
//!
//! They never land, but their code runs on the stage. So they are screened before the turn can land.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use escrow_packages::{HOME_PLACES, Package, in_home};
use escrow_sandbox::Outbound;

use crate::open_turn::OpenTurn;
use crate::project::OpenProject;

/// In the project's private folder: the releases in the home that have been screened, one on each line.
const SCREENED: &str = "screened-in-home";

/// Notes each release in the home that no turn has screened yet.
pub(crate) async fn note_fetched(open_turn: &OpenTurn) {
    let (screened, outbound) =
        (screened(&open_turn.project), Outbound::read(open_turn.project.profile().env()));
    let present =
        folders(open_turn).await.into_iter().flat_map(|folder| in_home(&folder, &outbound));
    let new: Vec<String> =
        present.map(|it| it.key()).filter(|key| !screened.contains(key)).collect();
    if !new.is_empty() {
        open_turn.amend(|details| details.fetched.extend(new));
    }
}

/// Returns the releases that the turn's commands have fetched.
pub(crate) fn fetched(open_turn: &OpenTurn) -> Vec<Package> {
    open_turn.details().fetched.iter().filter_map(|key| Package::from_key(key)).collect()
}

/// Spares later turns from screening the same releases. If the list cannot be written, they screen them again.
pub(crate) fn mark_screened(open_turn: &OpenTurn) {
    let passed = std::mem::take(&mut open_turn.details().fetched);
    if !passed.is_empty() {
        let all: Vec<String> = screened(&open_turn.project).union(&passed).cloned().collect();
        drop(crate::files::replace_file(
            &open_turn.project.data().join(SCREENED),
            all.join("\n").as_bytes(),
        ));
    }
}

/// Empties the places that hold fetched packages, so that no later command runs malware from there.
pub(crate) async fn remove_fetched(open_turn: &OpenTurn) {
    for folder in folders(open_turn).await {
        if let Err(error) = escrow_stage::remove_data(&folder) {
            open_turn
                .channel
                .warn(format!("A cache that may hold malware was not removed: {error}"));
        }
    }
}

fn is_private(open_turn: &OpenTurn, real: &Path) -> bool {
    open_turn
        .project
        .data()
        .join("sandbox")
        .canonicalize()
        .is_ok_and(|state| real.starts_with(state))
}

async fn folders(open_turn: &OpenTurn) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for place in HOME_PLACES {
        folders.extend(open_turn.session.sandbox.private_folders(place).await);
    }
    // A command can replace a folder of its home with a link to one of the user's.
    folders.retain(|folder| folder.canonicalize().is_ok_and(|real| is_private(open_turn, &real)));
    folders
}

fn screened(project: &OpenProject) -> BTreeSet<String> {
    let text = std::fs::read_to_string(project.data().join(SCREENED)).unwrap_or_default();
    text.lines().map(str::to_owned).collect()
}
