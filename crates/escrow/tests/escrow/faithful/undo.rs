//! Undo covers local files, and stores them once.

use escrow_testkit::{Reply, World};

use super::{Ending, projects};

const CHECKPOINT: &str =
    "echo out > .gitignore; mkdir out; echo weights > out/checkpoint; echo 1 > a";

#[test]
fn an_ignored_folder_that_was_moved_or_deleted_comes_back() {
    for (script, change) in
        [("mv out results", "renamed results/checkpoint"), ("rm -r out", "deleted out/checkpoint")]
    {
        for project in projects(CHECKPOINT) {
            for run in [super::Project::trusted, super::Project::tainted] {
                assert_eq!(run(&project, script).ends("applied", None).changes(), [change]);
                assert!(!project.has("out"));
                project.escrow(&["undo"]).exits(0);
                assert_eq!(
                    (project.files().as_str(), project.read("out/checkpoint").as_str()),
                    ("a out/checkpoint", "weights\n")
                );
            }
        }
    }
}

#[test]
fn what_was_moved_out_of_a_cache_goes_back_there() {
    for project in projects(
        "echo node_modules > .gitignore; mkdir -p node_modules/p; echo patched > node_modules/p/a",
    ) {
        project.trusted("mv node_modules vendor").ends("applied", None);
        assert_eq!(project.files(), "vendor/p/a");
        project.escrow(&["undo"]).exits(0);
        assert_eq!(project.files(), "node_modules/p/a");
    }
}

#[test]
fn a_local_file_that_has_changed_since_stays_and_the_rest_is_undone() {
    for project in projects("echo .coverage > .gitignore; echo 1 > a; echo first > .coverage") {
        project.trusted("echo 2 > a; echo turn > .coverage").ends("applied", None);
        project.write(".coverage", "later\n");
        project.escrow(&["undo"]).exits(0).says(".coverage was left as it is");
        assert_eq!(project.sh("cat a .coverage"), "1\nlater\n");
        project.escrow(&["redo"]).exits(0);
        assert_eq!(project.sh("cat a .coverage"), "2\nlater\n");
    }
}

#[test]
fn a_build_folder_that_the_user_has_deleted_since_does_not_come_back_in_part() {
    for project in projects(CHECKPOINT) {
        project.trusted("echo 2 > a; echo more >> out/checkpoint").ends("applied", None);
        project.sh("rm -r out");
        project.escrow(&["undo"]).exits(0).says("out/checkpoint was left");
        assert_eq!((project.files().as_str(), project.read("a").as_str()), ("a", "1\n"));
    }
}

#[test]
fn a_move_is_not_undone_by_half_when_its_old_place_is_taken() {
    for project in projects(CHECKPOINT) {
        project.trusted("mv out/checkpoint saved").ends("applied", None);
        project.write("out/checkpoint", "newer\n");
        project.escrow(&["undo"]).exits(0).says("saved was left as it is");
        assert_eq!(project.sh("cat saved out/checkpoint"), "weights\nnewer\n");
    }
}

#[test]
fn chosen_paths_are_undone_and_redone_and_the_turn_stands_until_the_last() {
    for project in projects("echo 1 > a; echo 1 > b; echo moved > c") {
        project.trusted("echo 2 | tee a b; mkdir new; mv c new/c").ends("applied", None);
        let state = || project.escrow(&["log", "--json"]).lines()[0]["state"].clone();
        project.escrow(&["undo", "--only", "nothing"]).exits(1).says("no such change");
        project.escrow(&["undo", "--only", "a", "--only", "new/c"]).exits(0);
        assert_eq!(
            (project.sh("cat a b c; ls | xargs").as_str(), state()),
            ("1\n2\nmoved\na b c\n", "applied".into())
        );
        project.escrow(&["redo"]).exits(0);
        assert_eq!(project.sh("cat a b new/c"), "2\n2\nmoved\n");
        // A conflict in one file does not keep the others from being undone.
        project.write("b", "mine\n");
        project.escrow(&["undo"]).exits(1);
        project.escrow(&["undo", "--only", "a", "--only", "c"]).exits(0);
        project.write("b", "2\n");
        project.escrow(&["undo", "--only", "b"]).exits(0);
        assert_eq!((project.git(&["status", "--short"]).as_str(), state()), ("", "undone".into()));
    }
}

#[test]
fn a_large_file_is_stored_once_and_its_holes_stay() {
    const MIB: usize = 1 << 20;
    let set_up = "echo '*.db' > .gitignore; head -c 8M /dev/urandom > app.db; truncate -s 64M sparse.db; cp app.db ../first";
    for project in projects(set_up) {
        let write = |at: usize| {
            format!(
                "for f in *.db; do echo row | dd of=$f bs=1M seek={at} conv=notrunc status=none; done"
            )
        };
        for at in 1..4 {
            project
                .play([Reply::shell(&write(at)), Reply::done()], &["--trust"])
                .ends("applied", None);
        }
        let stored = World::files_under(&project.escrow_home().join("data/projects"));
        let history = stored.iter().filter(|(path, _)| !path.to_str().unwrap().contains("/cache/"));
        let bytes: usize = history.map(|(_, bytes)| bytes.len()).sum();
        assert!((8 * MIB..10 * MIB).contains(&bytes), "{bytes}");
        let blocks = || project.sh("stat -c %b sparse.db").trim().parse::<usize>().unwrap() * 512;
        // An overlay fills in up to 1 MiB after each piece of data as it copies a file up.
        assert!(blocks() < 4 * MIB);
        project.escrow(&["gc"]).exits(0);
        for _ in 1..4 {
            project.escrow(&["undo"]).exits(0);
        }
        project.sh("cmp app.db ../first; cmp sparse.db <(head -c 64M /dev/zero)");
        assert!(blocks() < MIB);
        project.escrow(&["gc", "--days", "0"]).exits(0);
        assert!(
            World::files_under(&project.escrow_home().join("data/projects"))
                .values()
                .all(|it| it.len() < MIB / 8)
        );
    }
}

#[test]
fn a_file_that_was_moved_and_edited_lands_and_is_undone_whole() {
    for project in projects("mkdir d; seq 20 > d/a; echo 1 > z") {
        let script = [Reply::shell("mv d e; sed -i s/^3$/three/ e/a; echo 2 > z"), Reply::done()];
        project.play(script, &["--trust", "--review"]).ends("held", Some("review"));
        project.escrow(&["apply", "--only", "d"]).exits(0);
        assert_eq!(project.files(), "e/a z");
        project.escrow(&["apply"]).exits(0);
        project.escrow(&["undo", "--only", "e"]).exits(0);
        assert_eq!((project.files().as_str(), project.read("z").as_str()), ("d/a z", "2\n"));
    }
}

#[test]
fn a_local_file_whose_folder_is_now_a_file_stays_out_and_the_rest_is_undone() {
    for project in projects("echo out > .gitignore; mkdir out; echo 1 | tee a out/b out/c") {
        project.trusted("echo 2 > a; rm out/b").ends("applied", None);
        project.sh("rm -r out; echo mine > out");
        project.escrow(&["undo"]).exits(0).says("out/b was left as it is");
        assert_eq!(project.sh("cat a out"), "1\nmine\n");
    }
}

#[test]
fn a_local_folder_that_holds_newer_files_stays_and_the_rest_is_undone() {
    for project in projects("echo out > .gitignore; echo 1 | tee a out") {
        project.trusted("echo 2 > a; rm out; mkdir out; echo 2 > out/b").ends("applied", None);
        project.sh("echo mine > out/c");
        project.escrow(&["undo"]).exits(0).says("out was left as it is");
        assert_eq!(project.sh("cat a out/*"), "1\nmine\n");
    }
}
