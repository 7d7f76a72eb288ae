//! Ordinary git work needs no question, lands with the files, and is undone with them.

use escrow_testkit::Reply;
use serde_json::json;

use super::*;

/// The turn does what the same commands do in a plain copy, and undo and redo go there and back.
fn is_faithful(before: &str, scripts: &[&str]) {
    for back_end in BACK_ENDS {
        let world = repository(&format!("{before}\ncp -a . ../plain"));
        let (plain, original) = (world.root().join("plain"), state(&world));
        scripts.iter().for_each(|script| {
            drop(sh_in(&world, &plain, &format!("export EDITOR=true; {script}")))
        });
        turn(&world, back_end, scripts, &[]).ends("applied", None);
        assert_eq!(state(&world), state_in(&world, &plain), "{back_end}");
        world.escrow(&["undo"]).exits(0);
        assert_eq!(state(&world), original, "{back_end}");
        world.escrow(&["redo"]).exits(0);
        assert_eq!(state(&world), state_in(&world, &plain), "{back_end}");
    }
}

#[test]
fn branches_commits_tags_and_the_stash_land_and_are_undone() {
    is_faithful(
        "git branch old; echo wip >> a.txt; git stash -q; echo more >> a.txt; git stash -q",
        &[
            "git switch -c fix/one --track main; echo new > c.txt; git add c.txt; git commit -m Add; git commit --amend -m 'Add c'",
            "git tag light; git tag -a v1 -m One; git branch -D old; git branch old/kept; git notes add -m note",
            "git stash drop 'stash@{1}'; echo x > d.txt; git stash -u; echo y > e.txt; git add -N e.txt",
        ],
    );
}

#[test]
fn git_mv_moves_files_and_folders() {
    is_faithful(
        "echo changed >> src/b.txt",
        &["git mv src lib; git mv a.txt lib", "mkdir x; git -C lib mv ../lib ../x"],
    );
}

#[test]
fn a_rebase_goes_through_a_conflict_over_several_commands() {
    is_faithful(
        "git switch -qc topic; sed -i s/two/topic/ a.txt; git commit -qam Topic; git switch -q main; sed -i s/two/main/ a.txt; git commit -qam Main",
        &[
            "git switch topic; ! git rebase main",
            "printf 'one\\nboth\\nthree\\n' > a.txt; git add a.txt",
            "git rebase --continue; git switch -; git merge --no-ff topic",
        ],
    );
}

#[test]
fn a_merge_that_the_user_began_can_be_finished_and_undo_reopens_it() {
    is_faithful(
        "git switch -qc topic; sed -i s/two/topic/ a.txt; git commit -qam Topic; git switch -q main; sed -i s/two/main/ a.txt; git commit -qam Main; ! git merge topic",
        &["echo both > a.txt; git commit -a --no-edit"],
    );
}

#[test]
fn a_bisect_that_is_reset_changes_nothing_and_one_that_is_not_holds_the_turn() {
    for back_end in BACK_ENDS {
        let world = repository(
            "for n in 1 2 3 4 5 6; do echo $n > n; git add n; git commit -qm \"Step $n\"; done",
        );
        let (before, search) = (
            state(&world),
            "git bisect start HEAD HEAD~5; git bisect run sh -c 'test $(cat n) -lt 4'",
        );
        let run =
            turn(&world, back_end, &[search, "git bisect reset"], &[]).ends("unchanged", None);
        assert!(run.output(0).contains("Step 4"), "{}", run.output(0));
        let run = turn(&world, back_end, &[search], &[]).ends("held", Some("conflict"));
        assert!(run.end()["message"].as_str().unwrap().contains("middle of a bisect"));
        world.escrow(&["apply"]).exits(1);
        assert_eq!(state(&world), before);
        turn(&world, back_end, &["git bisect reset; git tag found"], &["--continue"]);
        world.escrow(&["apply"]).exits(0);
        assert_eq!(sh(&world, "git tag; git status -sb"), "found\n## main\n");
    }
}

#[test]
fn a_held_turn_moves_nothing_and_its_review_shows_the_commits() {
    for back_end in BACK_ENDS {
        let world = repository("");
        let before = state(&world);
        let script = "git switch -c side; echo x > x; git add x; git commit -m 'On the side'; git switch main";
        let end =
            turn(&world, back_end, &[script], &["--review"]).ends("held", Some("review")).end();
        assert_eq!(state(&world), before);
        world.escrow(&["diff"]).exits(0).says("On the side (x)").says("branch side: new");
        world.escrow(&["status"]).exits(0).says("branch side: new");
        world.escrow(&["apply"]).exits(0).says("On the side");
        let to = sh(&world, "git rev-parse side");
        assert_eq!(
            end["refs"],
            json!([{"name": "refs/heads/side", "from": null, "to": to.trim()}])
        );
    }
}

#[test]
fn git_is_found_however_it_is_started_and_gives_the_real_path() {
    for back_end in BACK_ENDS {
        let world = repository(
            "printf '#!/bin/sh\\nenv -i /usr/bin/git log --format=%%s\\n' > log; chmod +x log",
        );
        let scripts = ["grep -r three .", "./log", "git rev-parse --show-toplevel"];
        let run = turn(&world, back_end, &scripts, &[]).ends("unchanged", None);
        assert!(run.output(1).starts_with("First\n"), "{}", run.output(1));
        assert!(run.output(2).starts_with(&format!("{}\n", world.project().display())));
    }
}

#[test]
fn status_does_not_read_the_files_again() {
    for back_end in BACK_ENDS {
        // Git passes each file that it reads through the filter.
        let world = repository(
            "echo '*.txt filter=note' > .gitattributes; touch -d 2020-01-01 a.txt src/b.txt; git add -A; git commit -qm Filter; git config filter.note.clean 'echo read %f >&2; cat'",
        );
        let run = turn(&world, back_end, &["git status -s", "touch a.txt; git status -s"], &[]);
        assert!(!run.output(0).contains("read"), "{back_end}: {}", run.output(0));
        assert!(run.output(1).contains("read a.txt") && !run.output(1).contains("b.txt"));
    }
}

#[test]
fn hooks_run_confined_wherever_the_project_keeps_them() {
    let hook = r#"printf '#!/bin/sh\necho "hook in $ESCROW_CONFINED"; ! git diff --cached | grep -q TODO\n' > "$1"; chmod +x "$1""#;
    let places = [
        "set -- .git/hooks/pre-commit",
        "mkdir .husky; git config core.hooksPath .husky; set -- .husky/pre-commit",
        "ln -s ../../check .git/hooks/pre-commit; set -- check",
        "mkdir ~/hooks; git config --global core.hooksPath '~/hooks'; set -- ~/hooks/pre-commit",
    ];
    for (back_end, place) in BACK_ENDS.into_iter().flat_map(|it| places.map(|place| (it, place))) {
        let world = repository(&format!("{place}; {hook}"));
        let commit = || Reply::call("git_commit", json!({"message": "Change"}));
        let replies = vec![Reply::write("c", "TODO\n"), commit(), shell("echo done > c"), commit()];
        let run = turn_in(&world, &world.project(), back_end, replies, &[]).ends("applied", None);
        assert!(run.error(1).contains(&format!("hook in {back_end}")), "{place}");
        assert_eq!(sh(&world, "git log --format=%s; git show HEAD:c"), "Change\nFirst\ndone\n");
    }
}

#[test]
fn commits_are_signed_as_they_land_and_a_failure_to_sign_holds_the_turn() {
    let world = repository(
        r#"ssh-keygen -qt ed25519 -N '' -f ~/key; echo "test@example.invalid $(cat ~/key.pub)" > ~/signers
        git config --global gpg.format ssh; git config --global gpg.ssh.allowedSignersFile ~/signers
        git config --global user.signingKey ~/missing; git config --global commit.gpgSign true"#,
    );
    let (before, script) = (
        state(&world),
        "for n in 1 2; do echo $n > a.txt; git commit -am \"Step $n\"; done; git tag -am V v1",
    );
    turn(&world, "overlay", &[script], &[]).ends("held", Some("conflict"));
    assert_eq!(state(&world), before);
    sh(&world, "git config --global user.signingKey ~/key");
    let applied = world.escrow(&["apply", "--json"]).exits(0).lines().remove(0);
    assert_eq!(
        sh(&world, "git log --format='%G? %at %s' v1; git status -s"),
        "G 1700000000 Step 2\nG 1700000000 Step 1\nN 1700000000 First\n"
    );
    assert_eq!(applied["commits"][1]["id"], sh(&world, "git rev-parse HEAD").trim());
    world.escrow(&["undo"]).exits(0);
    assert_eq!(state(&world), before);
}
