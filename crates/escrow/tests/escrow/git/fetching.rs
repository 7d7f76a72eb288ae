//! `git_fetch`.

use escrow_testkit::Reply;
use serde_json::json;

use super::*;

/// The user has a commit of their own, and the remote has a new one, with a tag.
fn behind() -> World {
    repository(
        "git clone -q . ../remote; git remote add origin ../remote; git fetch -q; echo mine > mine; git add mine; git commit -qm Mine
        cd ../remote; echo theirs > theirs; git add theirs; git commit -qm Theirs; git tag v2",
    )
}

#[test]
fn a_rebase_on_the_remote_takes_one_grant_and_is_undone_whole() {
    for back_end in BACK_ENDS {
        let world = behind();
        let (before, grant) =
            (state(&world), format!("read:{}", world.root().join("remote").display()));
        let replies = || vec![Reply::call("git_fetch", json!({})), shell("git rebase origin/main")];
        let refused =
            turn_in(&world, &world.project(), back_end, replies(), &[]).ends("unchanged", None);
        assert!(refused.error(0).contains(&grant), "{}", refused.error(0));

        let run = succeeded(turn_in(
            &world,
            &world.project(),
            back_end,
            replies(),
            &["--allow", &grant, "--review"],
        ));
        assert!(run.output(0).contains("origin/main") && run.output(0).contains("v2 is new"));
        assert_eq!(run.end()["commits"].as_array().unwrap().len(), 1);
        assert_eq!(state(&world), before);
        world.escrow(&["apply"]).exits(0);
        assert_eq!(
            sh(&world, "git log --format='%s %D'"),
            "Mine HEAD -> main\nTheirs tag: v2, origin/main\nFirst \n"
        );
        world.escrow(&["undo"]).exits(0);
        assert_eq!(state(&world), before);
    }
}

#[test]
fn only_a_remote_that_the_user_configured_is_fetched() {
    let world = repository("git remote add origin git@example.invalid:a/b.git");
    let fetch = |remote: &str| Reply::call("git_fetch", json!({"remote": remote}));
    let replies = vec![
        shell("git remote add planted ../elsewhere"),
        fetch("planted"),
        fetch("--upload-pack=x"),
        fetch("origin"),
    ];
    let run = turn_in(&world, &world.project(), "overlay", replies, &[]).ends("unchanged", None);
    assert!(run.error(1).contains("its remotes: origin") && run.error(2).contains("no remote"));
    assert!(run.error(3).contains("net:example.invalid:22"), "{}", run.error(3));
}

#[test]
fn a_partial_clone_gets_the_files_of_the_new_commits() {
    let world = repository(
        r#"git config uploadpack.allowFilter true; git clone -q --filter=blob:none "file://$PWD" ../partial
        echo new > a.txt; git commit -qam Theirs"#,
    );
    let (partial, grant) =
        (world.root().join("partial"), format!("read:{}", world.project().display()));
    let replies = vec![
        Reply::call("git_fetch", json!({})),
        shell("git commit --allow-empty -m Mine; git rebase origin/main"),
    ];
    succeeded(turn_in(&world, &partial, "overlay", replies, &["--allow", &grant]))
        .ends("applied", None);
    assert_eq!(
        sh_in(&world, &partial, "git status -s; cat a.txt; git log --format=%s"),
        "new\nMine\nTheirs\nFirst\n"
    );
}
