//! A lock file is screened before it lands, however it was changed.

use escrow_agent::{Choice, Outcome};
use escrow_testkit::{Reply, Server};
use serde_json::json;

use crate::attended::{Attended, ONCE};
use crate::registry::User;

fn npm_lock(names: &[&str]) -> String {
    let entries =
        names.iter().map(|name| (format!("node_modules/{name}"), json!({"version": "1.0.0"})));
    json!({"lockfileVersion": 3, "packages": entries.collect::<serde_json::Map<_, _>>()})
        .to_string()
}

fn writes(names: &[&str]) -> [Reply; 1] {
    [Reply::write("package-lock.json", &npm_lock(names))]
}

#[test]
fn malware_in_any_kind_of_lock_file_cannot_land() {
    let user = User::new(&[]);
    let disguised = json!({"packages": {"node_modules/leaf": {"version": "1.0.0", "resolved": format!("http://{}/flagged/-/flagged-1.0.0.tgz", user.registry.address())}}});
    for (name, content) in [
        (
            "web/package-lock.json",
            format!("\u{feff}{}", npm_lock(&["leaf/node_modules/flagged"])).as_str(),
        ),
        ("package-lock.json", &disguised.to_string()),
        (
            "npm-shrinkwrap.json",
            r#"{"dependencies": {"leaf": {"version": "1.0.0", "dependencies": {"x": {"version": "npm:flagged@1.0.0"}}}}}"#,
        ),
        (
            "pnpm-lock.yaml",
            "lockfileVersion: '9.0'\r\n\r\npackages:\r\n\r\n  flagged@1.0.0:\r\n    resolution: {integrity: sha512-x}\r\n",
        ),
        (
            "pnpm-lock.yaml",
            "lockfileVersion: '6.0'\npackages:\n  /flagged@1.0.0(@a/b@2.0.0):\n    dev: false\n",
        ),
        (
            "pnpm-lock.yaml",
            "lockfileVersion: 5.4\npackages:\n  /flagged/1.0.0_react@18.0.0:\n    dev: false\n",
        ),
        ("yarn.lock", "# yarn lockfile v1\n\nflagged@^1, flagged@~1.0:\n  version \"1.0.0\"\n"),
        (
            "yarn.lock",
            "__metadata:\n  version: 8\n\n\"x@npm:flagged@^1\":\n  version: 1.0.0\n  resolution: \"flagged@npm:1.0.0\"\n",
        ),
        (
            "bun.lock",
            "{\n  \"packages\": {\n    \"flagged\": [\"flagged@1.0.0\", \"\", {}, \"sha512-x\"],\n  }\n}\n",
        ),
        (
            "Cargo.lock",
            "[[package]]\nname = \"flagged\"\nversion = \"1.0.0\"\nsource = \"registry+https://github.com/rust-lang/crates.io-index\"\n",
        ),
        ("poetry.lock", "[[package]]\nname = \"Flagged\"\nversion = \"1.0.0\"\n"),
        ("Pipfile.lock", r#"{"default": {"flagged": {"version": "==1.0.0"}}}"#),
        (
            "requirements/dev.txt",
            "Flagged[a] == 1.0.0 ; os_name == 'posix' \\\n  --hash=sha256:00\n",
        ),
    ] {
        let run = user.turn([Reply::write(name, content)], &["--allow", "packages"]);
        run.ends("held", Some("needs_approval")).says("known malware: flagged@1.0.0");
        user.world.escrow(&["apply"]).exits(1).says("MAL-2025-1");
        assert!(!user.world.has(name));
    }
}

#[test]
fn exec_is_screened_and_the_other_files_can_still_be_applied() {
    let user = User::new(&[]);
    let script = "echo flagged==1.0.0 > requirements.txt; echo 1 > a";
    user.world.escrow(&["exec", "--", "sh", "-c", script]).exits(0).says("known malware");
    user.world.escrow(&["apply"]).exits(1);
    user.world.escrow(&["apply", "--only", "a"]).exits(0);
    assert!(!user.world.has("requirements.txt"));
}

#[test]
fn only_gains_are_screened_and_clean_ones_need_no_question() {
    let user = User::new(&[("package-lock.json", &npm_lock(&["flagged", "newborn"]))]);
    user.turn(writes(&["flagged"]), &[]).ends("applied", None);
    assert_eq!(user.osv.count() + user.registry.count(), 0);
    let run = user.turn(writes(&["flagged", "leaf"]), &[]).ends("applied", None);
    assert_eq!((user.screened(), run.events("warning").len()), (vec!["npm leaf 1.0.0".into()], 0));
}

#[test]
fn a_large_lock_file_goes_to_osv_in_batches() {
    let user = User::new(&[]);
    user.world.configure(format!("[packages]\nosv_url = \"{}\"\nmin_age_days = 0", user.osv.url()));
    let script = [Reply::shell("seq -f 'p%g==1.0' 2500 > requirements.txt")];
    user.turn(script, &[]).ends("applied", None);
    assert_eq!((user.screened().len(), user.osv.count(), user.registry.count()), (2500, 3, 0));
}

#[test]
fn a_new_release_holds_the_turn_for_a_person() {
    let user = User::new(&[]);
    user.turn(writes(&["newborn"]), &["--allow", "packages"])
        .ends("held", Some("needs_approval"))
        .says("newborn@1.0.0 (released");
    user.world.escrow(&["apply"]).exits(0);
}

#[test]
fn what_cannot_be_screened_is_said_to_be_so() {
    let answers = [
        Reply::http(503, "text/plain", ""),
        Reply::http(200, "application/json", r#"{"results": []}"#),
        Reply::http(200, "text/html", "<p>Sign in"),
    ];
    for answer in answers {
        let (user, broken) = (User::new(&[]), Server::start([answer]));
        user.world.configure(format!(
            "allow = [\"packages\"]\n[packages]\nosv_url = \"{}\"",
            broken.url()
        ));
        user.turn(writes(&["leaf"]), &["--trust"])
            .ends("held", Some("needs_approval"))
            .says("unscreened");
        user.turn(writes(&["leaf"]), &["--allow", "packages"])
            .ends("applied", None)
            .says("unscreened");

        let talk = Attended::new(&user.world)
            .prompt(writes(&["tidy"]).into_iter().chain([Reply::done()]), &[ONCE]);
        assert!(
            talk.asked[0].title.contains("unscreened") && talk.asked[0].choices == [Choice::Once]
        );
        assert_eq!(
            (talk.asked[0].detail.as_str(), talk.end.outcome),
            ("tidy@1.0.0", Outcome::Applied)
        );
    }
    let user = User::new(&[]);
    for (name, content, why) in [
        ("package-lock.json", npm_lock(&["unlisted"]).as_str(), "no age check"),
        ("package-lock.json", "{ broken", "could not be read"),
        ("pnpm-lock.yaml", "packages: {flagged@1.0.0: {", "could not be read"),
        (
            "requirements.txt",
            "leaf @ https://files.example.invalid/leaf.whl",
            "not from your registries",
        ),
    ] {
        user.turn([Reply::write(name, content)], &[])
            .ends("held", Some("needs_approval"))
            .says(why);
    }
}
