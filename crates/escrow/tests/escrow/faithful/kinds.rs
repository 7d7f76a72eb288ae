//! Source, local files and caches are told apart by what git knew before the turn.

use escrow_testkit::{Reply, Run};

use super::{Ending, projects};

#[test]
fn a_tracked_file_is_source_whatever_its_folder_is_called() {
    let set_up = "mkdir -p static/bootstrap/dist src/build node_modules/kept; printf 'dist\\nbuild\\nnode_modules\\n' > .gitignore
        for f in static/bootstrap/dist/b.js src/a.js src/build/b.js node_modules/kept/c.js; do echo old $f > $f; git add -f $f; done";
    for project in projects(set_up) {
        let script =
            "mv static public; sed -i s/old/new/ src/*.js src/build/*.js node_modules/kept/c.js";
        let run = project.tainted(script).ends("applied", None);
        assert_eq!(run.set_aside(), [""; 0]);
        assert_eq!(
            project.files(),
            "node_modules/kept/c.js public/bootstrap/dist/b.js src/a.js src/build/b.js"
        );
        assert_eq!(project.sh("grep -rl ^new src node_modules | wc -l"), "3\n");
        project.escrow(&["undo"]).exits(0);
        assert_eq!(project.git(&["status", "--short"]), "");
    }
}

#[test]
fn every_ignore_rule_counts_and_none_that_the_turn_wrote() {
    let set_up = "mkdir -p app ~/.config/git; echo personal > ~/.config/git/ignore; echo app/above > .gitignore
        echo excluded >> .git/info/exclude; echo own > app/.gitignore";
    for project in projects(set_up) {
        let script = "echo new > .gitignore; for f in personal above excluded own new; do echo $f > $f; done";
        let run = project.play([Reply::shell(script), Reply::done()], &["--trust", "-C", "app"]);
        let changes = run.ends("applied", None).end()["changes"].as_array().unwrap().clone();
        let local: Vec<_> =
            changes.iter().filter(|it| it["local"] == true).map(|it| &it["path"]).collect();
        assert_eq!(local, ["above", "excluded", "own", "personal"]);
    }
}

#[test]
fn a_review_shows_source_lists_local_files_with_deletions_first_and_sums_up_caches() {
    for project in projects(
        "printf 'out\\nnode_modules\\n' > .gitignore; mkdir out; echo 1 > out/z; echo 1 > a",
    ) {
        let script = "echo source text > a; echo built text > out/a; rm out/z; mkdir node_modules; touch node_modules/{1,2}";
        project
            .play([Reply::shell(script), Reply::done()], &["--trust", "--review"])
            .ends("held", Some("review"));
        let Run { stdout, stderr, .. } = project.escrow(&["diff"]).exits(0);
        assert!(stdout.contains("+source text") && !stdout.contains("out/"), "{stdout}");
        assert_eq!(
            stderr,
            "Ignored by git:\n  deleted out/z\n  added out/a\nCache node_modules: 2 files written.\n"
        );
    }
}

#[test]
fn only_caches_leave_a_turn_unchanged_and_a_virtual_environment_is_one_only_in_its_own_parts() {
    let set_up = "printf '.venv\\ntarget\\n' > .gitignore; mkdir -p .venv/{lib,notes}; touch .venv/pyvenv.cfg; echo mine > .venv/notes/a";
    for project in projects(set_up) {
        let script =
            "mkdir -p __pycache__ target; touch __pycache__/a target/CACHEDIR.TAG .venv/lib/x";
        project.trusted(script).ends("unchanged", None);
        assert!(
            project.has("__pycache__/a")
                && project.has("target/CACHEDIR.TAG")
                && project.has(".venv/lib/x")
        );
        project.trusted("rm -r .venv").ends("applied", None);
        assert!(!project.has(".venv"));
        project.escrow(&["undo"]).exits(0);
        assert_eq!(project.read(".venv/notes/a"), "mine\n");
    }
}

#[test]
fn a_command_cannot_hide_a_folder_from_review_by_tagging_it() {
    for project in projects("mkdir data; echo mine > data/a") {
        let run =
            project.trusted("touch data/CACHEDIR.TAG; echo turn > data/a").ends("applied", None);
        assert_eq!(run.changes(), ["added data/CACHEDIR.TAG", "modified data/a"]);
    }
}
