//! The user works in git while a turn runs or waits, or after it has landed.

use super::*;

const WORK: &str = "echo turn > turn.txt; git add turn.txt; git commit -m Turn";
const COMMIT: &str = "echo user > user.txt; git add user.txt; git commit -qm User";

/// A turn that has committed and waits, after which the user has run `script`.
fn held(script: &str) -> World {
    let world = repository("git branch other");
    turn(&world, "overlay", &[WORK], &["--review"]).ends("held", Some("review"));
    sh(&world, script);
    world
}

/// Each branch with its subjects. The name of one that Escrow made is cut short.
fn branches(world: &World) -> String {
    sh(
        world,
        r#"for branch in $(git branch --format='%(refname:short)'); do echo ${branch%%/*} $(git log --format=%s $branch); done"#,
    )
}

#[test]
fn a_commit_of_the_users_holds_the_turn_and_either_side_can_be_kept() {
    for (side, expected) in [
        ("mine", "escrow Turn First\nmain User First\nother First\n"),
        ("turn", "escrow User First\nmain Turn First\nother First\n"),
    ] {
        let world = held(COMMIT);
        let before = state(&world);
        world.escrow(&["apply"]).exits(1).says("main has since moved");
        assert_eq!(state(&world), before);
        world.escrow(&["apply", "--keep", side]).exits(0);
        assert_eq!(branches(&world), expected);
        assert_eq!(
            sh(&world, "git status -s"),
            if side == "mine" { "?? turn.txt\n" } else { "?? user.txt\n" }
        );
        world.escrow(&["undo"]).exits(0);
        assert_eq!(state(&world), before);
    }
}

#[test]
fn the_model_can_rebase_on_the_users_commit() {
    let world = held(COMMIT);
    let merge = format!(
        "git add user.txt; git commit -m Theirs; git rebase --autostash {}",
        sh(&world, "git rev-parse HEAD")
    );
    turn(&world, "mirror", &[&merge], &["--continue"]);
    world.escrow(&["apply"]).exits(0);
    assert_eq!(
        sh(&world, "git status -s; git log --no-merges --format=%s | sort"),
        "First\nTurn\nUser\n"
    );
}

#[test]
fn a_switch_of_branch_never_gets_the_turns_commit() {
    let world = held("git switch -q other");
    world.escrow(&["apply"]).exits(1).says("HEAD is now at other");
    assert_eq!(branches(&world), "main First\nother First\n");
    sh(&world, "git switch -q main");
    world.escrow(&["apply"]).exits(0);
    assert_eq!(branches(&world), "main Turn First\nother First\n");
}

#[test]
fn what_the_user_stages_stashes_or_tags_meanwhile_stays() {
    let world = repository("");
    turn(&world, "overlay", &[WORK, "echo x >> src/b.txt; git stash -m turn"], &["--review"]);
    sh(&world, "git tag mine; echo y >> a.txt; git stash -qm user; echo z > z; git add z");
    world.escrow(&["apply"]).exits(0);
    let look = "git status -s; git tag; git stash list --format=%gs";
    assert_eq!(sh(&world, look), "A  z\nmine\nOn main: turn\nOn main: user\n");
    world.escrow(&["undo"]).exits(0);
    assert_eq!(sh(&world, look), "A  z\nmine\nOn main: user\n");
}

#[test]
fn a_turn_that_has_only_looked_sees_the_users_commit_and_builds_on_it() {
    for back_end in BACK_ENDS {
        let world = repository("");
        let (project, home) = (world.project(), world.home());
        let commit = move || {
            let mut user = std::process::Command::new("sh");
            assert!(
                user.current_dir(&project)
                    .env("HOME", &home)
                    .args(["-c", COMMIT])
                    .status()
                    .unwrap()
                    .success()
            );
        };
        let replies = vec![shell("git status"), shell(WORK).after(commit)];
        succeeded(turn_in(&world, &world.project(), back_end, replies, &[])).ends("applied", None);
        assert_eq!(branches(&world), "main Turn User First\n");
    }
}

#[test]
fn undo_stops_at_a_later_commit_and_can_take_back_the_files_alone() {
    let world = repository("");
    turn(&world, "overlay", &[WORK], &[]).ends("applied", None);
    sh(&world, COMMIT);
    let before = state(&world);
    world.escrow(&["undo"]).exits(1).says("main has since moved").says("--only .");
    assert_eq!(state(&world), before);
    world.escrow(&["undo", "--only", "."]).exits(0);
    assert_eq!(
        sh(&world, "git status -s; git log --format=%s"),
        " D turn.txt\nUser\nTurn\nFirst\n"
    );
}

#[test]
fn a_locked_index_or_a_branch_in_another_worktree_holds_the_turn() {
    let world = held("touch .git/index.lock");
    world.escrow(&["apply"]).exits(1).says("index.lock");
    assert!(world.has(".git/index.lock") && !world.has("turn.txt"));
    sh(&world, "rm .git/index.lock");
    turn(&world, "overlay", &["git branch -f other"], &["--continue"]);
    sh(&world, "git worktree add -q ../linked other");
    world.escrow(&["apply"]).exits(1).says("other is checked out in another working tree");
}
