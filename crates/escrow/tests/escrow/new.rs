//! `escrow new`, and a turn in the app that it makes.

use escrow_testkit::Reply;

use crate::world;

#[test]
fn a_new_app_is_a_trusted_repository_that_commits_each_turn() {
    let world = world(&[]);
    world.escrow(&["new", "."]).exits(0);
    assert!(world.has("package-lock.json"));
    assert_eq!(world.escrow(&["trust", "--status", "--json"]).lines()[0]["trusted"], true);

    world.run([Reply::write("notes.md", "A note.\n"), Reply::done()], &[]).ends("applied", None);
    assert_eq!(world.git(&["rev-list", "--count", "HEAD"]).trim(), "2");
    assert_eq!(world.git(&["status", "--porcelain"]).trim(), "");
}

#[test]
fn a_used_folder_and_an_unknown_template_are_refused() {
    let world = world(&[("mine.txt", "mine")]);
    world.escrow(&["new", "."]).exits(2).says("not an empty folder");
    world
        .escrow(&["new", "shop", "--template", "vue"])
        .exits(2)
        .says("use one of vite, fullstack, html");
    assert!(!world.has("shop") && world.snapshot().len() == 1);
}
