//! Repositories in the forms that people really have.

use super::*;

/// In the working tree at `folder`, status is right, and a commit lands and is undone.
fn works(before: &str, folder: &str) {
    for back_end in BACK_ENDS {
        let world = repository(before);
        let folder = world.project().join(folder);
        let (original, status) =
            (state_in(&world, &folder), sh_in(&world, &folder, "git status -sb"));
        let replies = vec![
            shell("git status -sb"),
            shell("git switch -c fix; echo x >> a.txt; git commit -m Fix a.txt"),
        ];
        let run = succeeded(turn_in(&world, &folder, back_end, replies, &[])).ends("applied", None);
        assert_eq!(run.output(0).rsplit_once('[').unwrap().0, status, "{back_end}");
        let changes = status.split_once('\n').unwrap().1;
        assert_eq!(
            sh_in(&world, &folder, "git log -1 --format=%s; git status -sb"),
            format!("Fix\n## fix\n{changes}")
        );
        world.escrow(&["-C", folder.to_str().unwrap(), "undo"]).exits(0);
        assert_eq!(state_in(&world, &folder), original, "{back_end}");
    }
}

const SUBMODULE: &str = "cp -a . ../library; git -c protocol.file.allow=always submodule -q add ../library lib; git commit -qm Library";

#[test]
fn a_linked_worktree() {
    works("git worktree add -q ../linked", "../linked");
}

#[test]
fn a_project_with_a_submodule_and_the_submodule_itself() {
    works(&format!("{SUBMODULE}; echo dirty >> lib/src/b.txt"), "");
    works(SUBMODULE, "lib");
}

#[test]
fn a_sparse_checkout_and_the_other_forms_of_the_index() {
    works("git sparse-checkout set docs", "");
    works(
        "git sparse-checkout set --sparse-index docs; git config advice.sparseIndexExpanded false",
        "",
    );
    works("git update-index --split-index", "");
    works("git update-index --index-version 4; git pack-refs --all", "");
}

#[test]
fn long_hashes_and_borrowed_objects() {
    works(
        "rm -rf .git; git init -qb main --object-format=sha256; git add -A; git commit -qm First",
        "",
    );
    works("git clone -q --shared . ../borrower", "../borrower");
    works(
        "git commit -q --allow-empty -m Second; git clone -q --depth 1 \"file://$PWD\" ../shallow",
        "../shallow",
    );
}

#[test]
fn references_that_are_not_plain_files_are_read_through_git() {
    works("mv .git/refs ../refs; ln -s ../../refs .git/refs", "");
}

#[test]
fn a_commit_in_a_submodule_lands_with_the_one_that_points_to_it() {
    for back_end in BACK_ENDS {
        let world = repository(SUBMODULE);
        let before = (state(&world), state_in(&world, &world.path("lib")));
        let script = "echo x >> lib/a.txt; git -C lib commit -am Inner; git commit -am Outer";
        turn(&world, back_end, &[script], &[]).ends("applied", None);
        assert_eq!(
            sh(&world, "git status -s; git -C lib log -1 --format=%s $(git rev-parse HEAD:lib)"),
            "Inner\n"
        );
        world.escrow(&["undo"]).exits(0);
        assert_eq!((state(&world), state_in(&world, &world.path("lib"))), before);
    }
}

#[test]
fn what_would_leave_the_repository_wrong_holds_the_turn() {
    let world = repository(SUBMODULE);
    let before = state(&world);
    turn(&world, "overlay", &["git sparse-checkout set docs"], &[]).ends("held", Some("conflict"));
    turn(&world, "mirror", &["git mv lib moved; git commit -m Move"], &[]).exits(3);
    world.escrow(&["apply", "--keep", "turn"]).exits(1).says("moved a submodule");
    assert_eq!(state(&world), before);
}

#[test]
fn git_work_in_a_nested_repository_lands_or_holds_the_turn_and_is_never_dropped() {
    let world =
        repository("git clone -q . inner; echo inner >> .gitignore; echo wip >> inner/a.txt");
    turn(&world, "overlay", &["mkdir t; touch t/x; rm t/*; rmdir t; git -C inner stash"], &[])
        .ends("applied", None);
    assert_eq!(sh(&world, "git -C inner stash list | wc -l; git -C inner stash pop -q"), "1\n");
    // This looks like the removal of the repository's folder, which then gets no private one.
    turn(&world, "overlay", &["rm -f t/inner; git -C inner stash"], &[])
        .ends("held", Some("conflict"));
    assert!(world.read("inner/a.txt").contains("wip"));
}

#[test]
fn removing_a_submodule_does_not_land_in_part() {
    let world = repository(SUBMODULE);
    let before = state(&world);
    turn_in(&world, &world.project(), "overlay", vec![shell("git submodule deinit -f lib")], &[])
        .exits(3);
    assert_eq!(state(&world), before);
}

#[test]
fn repositories_side_by_side_in_a_plain_folder_land_together() {
    for back_end in BACK_ENDS {
        let world = repository("git clone -q . one; git clone -q . two; rm -rf .git");
        let script =
            "for name in one two; do echo x >> $name/a.txt; git -C $name commit -am Both; done";
        turn(&world, back_end, &[script], &[]).ends("applied", None);
        let look =
            "for name in one two; do git -C $name log -1 --format=%s; git -C $name status -s; done";
        assert_eq!(sh(&world, look), "Both\nBoth\n");
        world.escrow(&["undo"]).exits(0);
        assert_eq!(sh(&world, look), "First\nFirst\n");
    }
}

#[test]
fn lfs_files_are_clean_and_new_ones_land_with_their_content() {
    for back_end in BACK_ENDS {
        let world = repository(
            "git lfs install >/dev/null; git lfs track '*.bin'; echo old > old.bin; git add -A; git commit -qm Large",
        );
        let scripts = [
            "touch old.bin; test -z \"$(git status -s)\"",
            "rm old.bin; git restore old.bin; grep old old.bin",
            "echo new > new.bin; git add new.bin; git commit -m New",
        ];
        turn(&world, back_end, &scripts, &[]).ends("applied", None);
        assert_eq!(
            sh(
                &world,
                "git status -s; git show HEAD:new.bin | head -c 7; rm new.bin; git restore new.bin; cat new.bin"
            ),
            "versionnew\n"
        );
    }
}

#[test]
fn the_first_commit_of_a_new_repository() {
    for back_end in BACK_ENDS {
        let world = repository("rm -rf .git; git init -qb main");
        turn(&world, back_end, &["git add -A; git commit -m Start"], &[]).ends("applied", None);
        assert_eq!(sh(&world, "git log --format=%s; git status -s"), "Start\n");
        world.escrow(&["undo"]).exits(0);
        assert_eq!(
            sh(&world, "git status -sb"),
            "## No commits yet on main\n?? .gitignore\n?? a.txt\n?? src/\n"
        );
    }
}
