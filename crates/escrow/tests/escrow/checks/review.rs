//! A review points out what could make checks pass without making the code right.

use escrow_testkit::Reply;

use crate::world;

#[test]
fn review_points_out_deleted_and_skipped_tests_and_edits_to_what_a_check_runs() {
    let manifest = |version, lint| {
        format!(r#"{{"version":"{version}","scripts":{{"test":"sh ci/all.sh","lint":"{lint}"}}}}"#)
    };
    let world = world(&[
        ("tests/test_old.py", "def test_old(): pass\n"),
        ("src/lib.rs", "#[test]\nfn a() {}\n#[test]\nfn b() {}\n"),
        ("sum.test.js", "it('adds', () => {});\n"),
        ("grown.test.js", "it('adds', () => {});\n"),
        ("ci/all.sh", "jest\n"),
        ("jest.config.js", "a\n"),
        ("package.json", &manifest(1, "eslint")),
    ]);
    let change = "rm tests/test_old.py; sed -i 3,4d src/lib.rs; sed -i s/^it/it.skip/ sum.test.js; \
                  echo \"it('more', f);\" >> grown.test.js; echo true > ci/all.sh; echo b > jest.config.js; \
                  sed -i s/1/2/ package.json";
    let options = ["--review", "--check", "true npm test"];
    let run =
        world.run([Reply::shell(change), Reply::done()], &options).ends("held", Some("review"));
    let notes = [
        "The check `true npm test` passed.",
        "The turn changes ci/all.sh, which the check `true npm test` uses.",
        "The turn changes jest.config.js, which the check `true npm test` uses.",
        "The turn deletes 1 test from src/lib.rs.",
        "The turn skips tests in sum.test.js.",
        "The turn deletes the test file tests/test_old.py.",
    ];
    assert_eq!(
        world.escrow(&["diff", "--json"]).lines()[0]["check_notes"],
        serde_json::json!(notes)
    );
    for shown in [world.escrow(&["diff"]).stderr, world.escrow(&["status"]).stdout] {
        notes.iter().for_each(|note| assert!(shown.contains(note), "{note}: {shown}"));
    }
    run.says(notes[5]);
    world.run([Reply::shell("sed -i s/eslint/true/ package.json"), Reply::done()], &["--continue"]);
    world.escrow(&["diff"]).says("changes package.json, which the check");
}

#[test]
fn deleted_tests_are_pointed_out_with_no_check_too() {
    let world = world(&[("a_test.go", "func TestA(t *testing.T) {}\n")]);
    world.run([Reply::shell("rm a_test.go"), Reply::done()], &["--review"]);
    world.escrow(&["diff"]).says("The turn deletes the test file a_test.go.");
}
