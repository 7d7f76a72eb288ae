//! Listing the project's symlinks.

use std::fs;
use std::time::Duration;

use escrow_stage::Project;

use crate::support::*;

fn links(project: &Project) -> Vec<String> {
    project.symlinks().unwrap().iter().map(ToString::to_string).collect()
}

/// What a new process finds, starting from the saved index.
fn links_after_reopening(fixture: &Fixture) -> Vec<String> {
    links(&Project::open(&fixture.root, &fixture.home.path().join("data")).unwrap())
}

/// The index trusts a folder's time only once it is more than 20 ms old.
fn let_the_index_settle(fixture: &Fixture) {
    std::thread::sleep(Duration::from_millis(30));
    fixture.project.symlinks().unwrap();
}

#[test]
fn links_in_source_and_local_files_are_listed_and_those_in_caches_are_not() {
    let fixture = Fixture::new(&[(".gitignore", "dist\nnode_modules\n"), ("config/e.json", "{}")]);
    fixture.sh("git init -q
         mkdir -p .vscode dist/deep node_modules/.bin app/.next/server target/debug
         touch target/CACHEDIR.TAG
         ln -s ../config/e.json .vscode/settings.json
         ln -s config folder
         for place in dist/deep node_modules/.bin app/.next/server target target/debug .git
         do ln -s nowhere $place/link; done");
    assert_eq!(links(&fixture.project), [".vscode/settings.json", "dist/deep/link", "folder"]);
}

#[test]
fn a_folder_that_only_looks_like_a_cache_is_searched() {
    let fixture = Fixture::new(&[("tagged/CACHEDIR.TAG", ""), ("env/pyvenv.cfg", "")]);
    fixture.sh("git init -q
         for place in node_modules/own node_modules/other tagged/a/b env/bin env/notes .tool/node_modules
         do mkdir -p $place; ln -s nowhere $place/link; done
         git add node_modules/own tagged");
    assert_eq!(
        links(&fixture.project),
        [".tool/node_modules/link", "env/notes/link", "node_modules/own/link", "tagged/a/b/link"]
    );
}

#[test]
fn each_change_since_the_last_call_is_seen_at_once() {
    let fixture = Fixture::new(&[("a/b/file", ""), ("../outside/inner/file", "")]);
    let steps: [(&str, &[&str]); 6] = [
        ("ln -s file a/b/new", &["a/b/new"]),
        ("ln -s nowhere a/b/next; mv a/b/next a/b/file", &["a/b/file", "a/b/new"]),
        ("rm a/b/file; touch -d 2001-01-01 a/b", &["a/b/new"]),
        ("mv a c; ln -s c a", &["a", "c/b/new"]),
        (
            "ln -s file ../outside/inner/link; mv ../outside c",
            &["a", "c/b/new", "c/outside/inner/link"],
        ),
        ("rm -r a c", &[]),
    ];
    for (number, (script, expected)) in steps.into_iter().enumerate() {
        let_the_index_settle(&fixture);
        fixture.sh(script);
        let found = match number % 2 {
            0 => links(&fixture.project),
            _ => links_after_reopening(&fixture),
        };
        assert_eq!(found, expected, "after {script}");
    }
}

#[test]
fn an_index_that_recorded_no_links_is_rebuilt() {
    let fixture = Fixture::new(&[("a/file", "")]);
    fixture.sh("ln -s file a/link");
    let_the_index_settle(&fixture);
    let index = fixture.home.path().join("data/cache/index");
    let saved = fs::read_to_string(&index).unwrap();
    let older = saved.replace(r#""links":["link"],"#, "");
    assert_ne!(older, saved);
    fs::write(&index, older).unwrap();
    assert_eq!(links_after_reopening(&fixture), ["a/link"]);
}
