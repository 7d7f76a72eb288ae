//! Escrow dies in the middle of changing git.

use super::*;

/// Runs Escrow with a git that kills it after its call number `calls`. Says whether it came to that.
pub(crate) fn dies_after(world: &World, calls: usize, arguments: &[&str]) -> bool {
    let folder = world.root().join("killer");
    let script = format!(
        "#!/bin/bash\n/usr/bin/git \"$@\"; status=$?; echo >> {0}/calls\n(( $(wc -l < {0}/calls) == {calls} )) && kill -9 $PPID\nexit $status\n",
        folder.display()
    );
    let mut write = world.program("sh");
    let install = r#"rm -rf "$1"; mkdir "$1"; printf %s "$2" > "$1/git"; chmod +x "$1/git""#;
    assert!(write.args(["-c", install, "sh"]).arg(&folder).arg(script).status().unwrap().success());
    let mut command = world.command();
    let ended = command
        .env("PATH", format!("{}:/usr/bin:/bin", folder.display()))
        .args(arguments)
        .output()
        .unwrap();
    assert!(matches!(ended.status.code(), None | Some(0)), "{ended:?}");
    ended.status.code().is_none()
}

const WORK: &str = "git branch -D old; git stash pop; git switch -c fix --track main; git commit -am Fix; echo x > x; git stash -u; echo y > y; git add y";

fn held() -> World {
    let world = repository("git branch old; echo wip >> a.txt; git stash -q");
    turn(&world, "overlay", &[WORK], &["--review"]).ends("held", Some("review"));
    world
}

#[test]
fn a_crash_at_any_call_of_git_leaves_all_or_nothing() {
    let world = held();
    let before = state(&world);
    world.escrow(&["apply"]).exits(0);
    let (after, mut completed) = (state(&world), 0);
    for calls in 1.. {
        let world = held();
        if !dies_after(&world, calls, &["apply"]) {
            break;
        }
        world.escrow(&["status"]).exits(0);
        if state(&world) == before {
            world.escrow(&["apply"]).exits(0);
        } else {
            completed += 1;
        }
        assert_eq!(state(&world), after, "killed after {calls} calls");
        dies_after(&world, calls / 2 + 1, &["undo"]);
        world.escrow(&["status"]).exits(0);
        if state(&world) == after {
            world.escrow(&["undo"]).exits(0);
        }
        assert_eq!(state(&world), before, "killed in the undo, in round {calls}");
    }
    assert!(completed > 3, "only {completed} crashes came after the commit point");
}

#[test]
fn a_commit_made_after_a_crash_stands_and_the_turn_is_held_again() {
    let has_begun = |world: &World| world.has(".git/index.lock");
    let world = (1..60)
        .map(|calls| (held(), calls))
        .find(|(world, calls)| dies_after(world, *calls, &["apply"]) && has_begun(world));
    let world = world.unwrap().0;
    sh(&world, "rm .git/index.lock; git switch -qc fix; git commit -q --allow-empty -m User");
    world.escrow(&["status"]).exits(0).says("the turn is held");
    assert!(state(&world).contains("refs/heads/old"));
    assert_eq!(
        sh(&world, "git log --format=%s; git status -sb; git stash list | wc -l"),
        "User\nFirst\n## fix\n1\n"
    );
}
