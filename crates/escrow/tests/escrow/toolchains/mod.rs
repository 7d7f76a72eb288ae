//! After any landing, undo or redo, the user's own incremental build gives what a clean one would.
//!
//! Those that need `tsc`, `vite` and `pytest` on the `PATH` run only on request:
//! `cargo test -p escrow --test escrow -- --ignored toolchains::`

mod tools;
mod user;

use std::sync::Arc;

use escrow_testkit::{Reply, Run};

use self::tools::Tool;
use self::user::{Git, MAIN, OTHER, Setting, User};

type Story = (&'static str, fn(&Arc<User>));

/// Each starts from what the last one left, and the first from a project that was never built.
const STORIES: [Story; 11] = [
    ("the first build", edit_and_build),
    ("edit, build and take the edit back", take_the_edit_back),
    ("edit, build and edit again", edit_again),
    ("the user edits after the turn built", user_edits_meanwhile),
    ("the user builds while the turn is held", user_builds_while_held),
    ("the user builds before landing what was set aside", user_builds_before_set_aside),
    ("the user builds while the turn takes its edit back", user_builds_during_an_experiment),
    ("a later build", edit_and_build),
    ("the user builds after the turn edited", user_builds_the_old_text),
    ("the user edits and builds after the turn built", user_builds_meanwhile),
    ("the user edits and builds before an undo", user_builds_before_undo),
];

#[test]
fn make_with_ignored_objects() {
    play(&tools::MAKE, every(Git::Ignores), &STORIES);
}

#[test]
fn make_with_an_ignored_build_folder() {
    play(&tools::MAKE_IN_A_FOLDER, every(Git::Ignores), &STORIES);
}

#[test]
fn make_with_objects_that_git_shows() {
    play(&tools::MAKE, crossed(Git::Shows, false), &STORIES);
}

#[test]
fn make_with_no_git() {
    play(&tools::MAKE, crossed(Git::Absent, true), &STORIES);
}

#[test]
fn make_with_ignored_text_products() {
    play(&tools::MAKE_OF_TEXT, crossed(Git::Ignores, false), &STORIES);
}

#[test]
fn make_with_text_products_and_no_git() {
    play(&tools::MAKE_OF_TEXT, crossed(Git::Absent, false), &STORIES);
}

#[test]
fn cargo() {
    play(&tools::CARGO, crossed(Git::Ignores, true), &STORIES);
}

#[test]
#[ignore = "needs TypeScript"]
fn tsc_incremental() {
    play(&tools::TSC, crossed(Git::Ignores, false), &STORIES);
}

#[test]
#[ignore = "needs Vite"]
fn vite() {
    play(&tools::VITE, crossed(Git::Ignores, true), &STORIES[..3]);
}

#[test]
#[ignore = "needs pytest"]
fn pytest() {
    play(&tools::PYTEST, crossed(Git::Ignores, false), &STORIES[..3]);
}

/// Each back end once: the overlay as `tainted` says, and the mirror the other way.
fn crossed(git: Git, tainted: bool) -> [Setting; 2] {
    [("overlay", tainted), ("mirror", !tainted)].map(|(back_end, tainted)| Setting {
        back_end,
        tainted,
        git,
    })
}

fn every(git: Git) -> impl Iterator<Item = Setting> {
    [false, true].into_iter().flat_map(move |tainted| crossed(git, tainted))
}

fn play(tool: &'static Tool, settings: impl IntoIterator<Item = Setting>, stories: &[Story]) {
    let mut complaints = Vec::new();
    for setting in settings {
        let user = Arc::new(User::new(tool, setting));
        for (name, story) in stories {
            eprintln!("{setting:?}: {name}");
            story(&user);
            let found = std::mem::take(&mut *user.complaints.lock().unwrap());
            complaints.extend(found.iter().map(|text| format!("{setting:?}: {name}: {text}")));
        }
        user.cleans();
        user.builds("a clean build");
        complaints.append(&mut user.complaints.lock().unwrap());
    }
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}

fn edit_and_build(user: &Arc<User>) {
    let (old, new) = (user.word(MAIN), user.new_word());
    let run = user.turn(&[], [edit(user, &old, &new), build(user), Reply::done()]);
    land(user, &run, &new);
    user.has_nothing_to_build("landed");
    undo_and_redo(user, &run, &old);
}

fn take_the_edit_back(user: &Arc<User>) {
    let (old, new) = (user.word(MAIN), user.new_word());
    let script = [edit(user, &old, &new), build(user), edit(user, &new, &old), Reply::done()];
    let run = user.turn(&[], script);
    assert!(run.output(2).contains(&new), "{run:?}");
    land(user, &run, &old);
    user.builds("landed");
    if run.end()["outcome"] == "applied" {
        undo_and_redo(user, &run, &old);
    }
}

fn edit_again(user: &Arc<User>) {
    let (old, built, new) = (user.word(MAIN), user.new_word(), user.new_word());
    let script = [edit(user, &old, &built), build(user), edit(user, &built, &new), Reply::done()];
    check(user, &user.turn(&[], script), &old, &new);
}

fn user_edits_meanwhile(user: &Arc<User>) {
    let (old, new) = (user.word(MAIN), user.new_word());
    let script = [edit(user, &old, &new), build(user), done_after(user, |user| user.edits(OTHER))];
    check(user, &user.turn(&[], script), &old, &new);
}

fn user_builds_the_old_text(user: &Arc<User>) {
    let (old, new) = (user.word(MAIN), user.new_word());
    let script = [edit(user, &old, &new), done_after(user, edit_and_build_as_the_user)];
    check(user, &user.turn(&[], script), &old, &new);
}

fn user_builds_meanwhile(user: &Arc<User>) {
    let (old, new) = (user.word(MAIN), user.new_word());
    let done = done_after(user, edit_and_build_as_the_user);
    check(user, &user.turn(&[], [edit(user, &old, &new), build(user), done]), &old, &new);
}

fn user_builds_while_held(user: &Arc<User>) {
    let (old, new) = (user.word(MAIN), user.new_word());
    let run = user.turn(&["--review"], [edit(user, &old, &new), build(user), Reply::done()]);
    edit_and_build_as_the_user(user);
    check(user, &run.ends("held", Some("review")), &old, &new);
}

fn user_builds_before_set_aside(user: &Arc<User>) {
    let (old, new) = (user.word(MAIN), user.new_word());
    let run = user.turn(&[], [edit(user, &old, &new), build(user), Reply::done()]);
    user.builds("only the turn landed");
    edit_and_build_as_the_user(user);
    check(user, &run, &old, &new);
}

fn user_builds_during_an_experiment(user: &Arc<User>) {
    let (old, new) = (user.word(MAIN), user.new_word());
    let done = done_after(user, edit_and_build_as_the_user);
    let run = user.turn(&[], [edit(user, &old, &new), build(user), edit(user, &new, &old), done]);
    user.builds("only the turn landed");
    land(user, &run, &old);
    user.builds("landed");
}

fn user_builds_before_undo(user: &Arc<User>) {
    let (old, new) = (user.word(MAIN), user.new_word());
    let run = user.turn(&[], [edit(user, &old, &new), build(user), Reply::done()]);
    land(user, &run, &new);
    edit_and_build_as_the_user(user);
    undo_and_redo(user, &run, &old);
}

fn edit_and_build_as_the_user(user: &User) {
    user.edits(OTHER);
    user.builds("the user edited");
}

fn edit(user: &User, old: &str, new: &str) -> Reply {
    Reply::edit(user.tool.files[MAIN].0, old, new)
}

fn build(user: &User) -> Reply {
    Reply::shell(user.tool.build)
}

fn done_after(user: &Arc<User>, action: fn(&User)) -> Reply {
    let user = Arc::clone(user);
    Reply::done().after(move || action(&user))
}

fn check(user: &User, run: &Run, old: &str, new: &str) {
    land(user, run, new);
    user.builds("landed");
    undo_and_redo(user, run, old);
}

fn id(run: &Run) -> String {
    run.end()["turn"].as_str().unwrap().to_owned()
}

/// Lands all of the turn. Where the user has built too, the turn's products win, as the harder case.
fn land(user: &User, run: &Run, word: &str) {
    let turn = id(run);
    if run.end()["outcome"] == "held" {
        assert!(run.end()["reason"] == "review" || user.setting.git != Git::Ignores, "{run:?}");
        user.escrow(&["apply", "--keep", "turn", &turn]).exits(0);
    }
    if user.escrow(&["status", "--set-aside", "--json"]).exits(0).stdout.contains(&turn) {
        user.escrow(&["apply", "--set-aside", "--keep", "turn", &turn]).exits(0);
    }
    assert_eq!(user.word(MAIN), word);
}

fn undo_and_redo(user: &User, run: &Run, old: &str) {
    let (turn, new) = (id(run), user.word(MAIN));
    for (verb, before, after) in [("undo", &*new, old), ("redo", old, &*new)] {
        let run = user.escrow(&[verb, &turn]);
        let is_refused = run.code != 0;
        // Products that git does not ignore are source, and the user's build may have changed them.
        if is_refused && (user.setting.git == Git::Ignores || !run.stderr.contains("since")) {
            user.complains(format!("{verb}: {}", run.stderr));
        }
        assert_eq!(user.word(MAIN), if is_refused { before } else { after });
        user.builds(verb);
        if is_refused {
            return;
        }
    }
}
