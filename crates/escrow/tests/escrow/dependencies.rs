//! `add_dependency` with the real package managers, against a registry on loopback.
//!
//! The cases for pnpm, yarn and uv need them on `PATH`, so they are ignored unless `scripts/test` runs them.

use escrow_testkit::{End, Reply, Run, Server};
use serde_json::json;

use crate::attended::{Attended, NO, ONCE};
use crate::registry::User;

const PACKAGE: (&str, &str) = ("package.json", "{\"name\": \"app\", \"version\": \"1.0.0\"}\n");
const GRANTED: &[&str] = &["--trust", "--allow", "packages"];
/// An untrusted project taints the turn, so only what an install made lands in its dependency folder.
const UNTRUSTED: &[&str] = &["--allow", "packages"];

fn add(packages: &[&str]) -> Reply {
    Reply::call("add_dependency", json!({"packages": packages}))
}

/// What every manager must do. `works` is the user's own check, outside the sandbox.
fn installs_what_is_clean_and_refuses_malware(
    user: &User,
    options: &[&str],
    ecosystem: &str,
    works: &str,
) {
    let run = user.turn([add(&["carrier"]), add(&["tidy"])], options);
    assert!(run.error(0).contains("known malware: flagged@1.0.0 (MAL-2025-1)"), "{}", run.error(0));
    assert!(run.output(1).contains("tidy@1.0.0. New releases in all: 2."), "{}", run.output(1));
    assert_eq!(run.output(1).ends_with("programs in .venv/bin."), ecosystem == "PyPI");
    let run = run.ends("applied", None);
    assert!(!run.stdout.contains("could not"), "{}", run.stdout);
    assert_eq!(
        user.screened(),
        ["carrier", "flagged", "leaf", "tidy"].map(|name| format!("{ecosystem} {name} 1.0.0"))
    );
    user.runs(&format!("{works}; if grep -rls 'carrier\\|flagged' --exclude-dir='.?*' --exclude-dir=target .; then false; fi"));
}

const NODE_WORKS: &str =
    r#"node -e "require('tidy')"; grep -x offline $(find node_modules -name ran)"#;

#[test]
fn npm_runs_scripts_only_after_screening_and_with_no_network() {
    let user = User::new(&[PACKAGE]);
    installs_what_is_clean_and_refuses_malware(&user, GRANTED, "npm", NODE_WORKS);
    assert!(!user.downloaded("flagged"));
    user.world.escrow(&["audit", "show", "--kind", "screening"]).says("1 malware");
}

#[test]
fn a_tampered_folder_is_installed_afresh_without_what_the_turn_put_there() {
    let user = User::new(&[PACKAGE]);
    let script = [Reply::shell("npm install tidy; echo 'throw 1' > node_modules/tidy/index.js")];
    let run = user.turn(script, UNTRUSTED).ends("applied", None).says("installed afresh with npm");
    assert!(run.output(0).contains("added 2 packages"));
    user.runs(NODE_WORKS);
    user.world.escrow(&["status"]).says("No turn is held");
    user.world.escrow(&["undo"]).exits(0);
    assert_eq!(user.world.read("package.json"), PACKAGE.1);
}

#[test]
fn what_an_approved_install_made_lands_under_taint_and_what_was_added_to_it_is_set_aside() {
    let site = Server::answering(|_, _| Reply::http(200, "text/plain", "A page."));
    let host = format!("net:{}", site.address());
    let install = "python3 -m venv --without-pip .venv && python3 -m pip --python .venv install -q tidy 2>&1 | tail";
    let fetch = Reply::call("web_fetch", json!({"url": site.url()}));
    let plant = Reply::shell("echo 'import os' > $(echo .venv/lib/*/site-packages)/planted.pth");
    for (back_end, options) in [("overlay", GRANTED), ("mirror", GRANTED), ("overlay", UNTRUSTED)] {
        let user = User::new(&[]);
        let model =
            Server::start([Reply::shell(install), fetch.clone(), plant.clone(), Reply::done()]);
        let mut turn = user.world.turn(&model);
        user.equip(&mut turn).env("ESCROW_SANDBOX", back_end).args(options);
        let run = Run::of(turn.args(["--allow", &host, "--json", "Install."]).output().unwrap());
        let set_aside = run.ends("unchanged", None).end()["set_aside"].clone();
        assert!(
            set_aside[0]["path"].as_str().unwrap().ends_with("/planted.pth")
                && set_aside[1].is_null(),
            "{set_aside}"
        );
        user.runs(".venv/bin/python -c 'import tidy'; test -z \"$(find .venv -name planted.pth)\"");
        user.world.escrow(&["apply", "--set-aside"]).exits(0);
        user.runs(
            ".venv/bin/python -c 'import tidy'; test -f .venv/lib/*/site-packages/planted.pth",
        );
    }
}

#[test]
fn pip_records_what_it_installed() {
    let user = User::new(&[("requirements.txt", "# Ours\r\n")]);
    installs_what_is_clean_and_refuses_malware(
        &user,
        UNTRUSTED,
        "PyPI",
        ".venv/bin/python -c 'import tidy'",
    );
    assert_eq!(user.world.read("requirements.txt"), "# Ours\r\ntidy==1.0.0\r\n");
}

#[test]
fn cargo_takes_features_and_a_manifest_in_a_workspace() {
    let user = User::new(&[
        (
            "Cargo.toml",
            "[package]\nname = \"app\"\nedition = \"2021\"\n[workspace]\nmembers = [\"inner\"]\n",
        ),
        ("inner/Cargo.toml", "[package]\nname = \"inner\"\nedition = \"2021\"\n"),
        ("src/lib.rs", ""),
        ("inner/src/lib.rs", ""),
    ]);
    installs_what_is_clean_and_refuses_malware(&user, GRANTED, "crates.io", "cargo fetch --locked");
    let inner = json!({"packages": ["leaf[more]@1"], "dev": true, "manifest": "inner/Cargo.toml"});
    let run = user.turn([Reply::call("add_dependency", inner), add(&["newborn"])], GRANTED);
    assert!(run.output(0).contains("leaf"));
    assert!(run.error(1).contains("Under the minimum release age"), "{}", run.error(1));
    assert!(
        user.world
            .read("inner/Cargo.toml")
            .contains("[dev-dependencies]\nleaf = { version = \"1\", features = [\"more\"] }")
    );
}

#[test]
#[ignore = "needs pnpm, yarn and uv"]
fn pnpm_yarn_and_uv_on_both_back_ends() {
    for (back_end, options) in [("overlay", GRANTED), ("mirror", UNTRUSTED)] {
        let python = (
            "pyproject.toml",
            "[project]\nname = \"app\"\nversion = \"1\"\nrequires-python = \">=3.8\"\n",
        );
        let pnpm = ("pnpm-workspace.yaml", "packages: [member]\nonlyBuiltDependencies: [leaf]\n");
        for (files, ecosystem, works) in [
            (&[PACKAGE, pnpm, ("member/package.json", "{}")][..], "npm", NODE_WORKS),
            (&[PACKAGE, ("yarn.lock", "")], "npm", NODE_WORKS),
            (&[python], "PyPI", ".venv/bin/python -c 'import tidy'; uv lock --locked"),
        ] {
            eprintln!("{back_end} {files:?}");
            let user = User { back_end, ..User::new(files) };
            installs_what_is_clean_and_refuses_malware(&user, options, ecosystem, works);
            assert!(!user.world.has("tmp") && !user.world.has("member/tmp"));
        }
    }
}

#[test]
#[ignore = "needs pnpm and yarn"]
fn a_folder_that_the_user_installed_is_added_to() {
    for (manager, lock) in
        [("npm", "package-lock.json"), ("pnpm", "pnpm-lock.yaml"), ("yarn", "yarn.lock")]
    {
        let user = User::new(&[PACKAGE]);
        user.runs(&format!("{manager} add busy@1.1.0"));
        let run = user.turn([add(&["tidy"])], GRANTED);
        assert!(run.output(0).starts_with(&format!("Added with {manager}")), "{}", run.output(0));
        run.ends("applied", None);
        assert_eq!(user.screened(), ["npm leaf 1.0.0", "npm tidy 1.0.0"]);
        assert!(user.world.read(lock).contains("tidy"));
        user.runs(&format!(
            r#"node -e "require('tidy'), require('busy')"; {manager} remove busy </dev/null"#
        ));
    }
}

#[test]
fn a_new_release_is_passed_over_or_asked_about() {
    let user = User::new(&[PACKAGE]);
    let run = user.turn([add(&["busy"]), add(&["newborn"])], GRANTED);
    assert!(run.output(0).contains("busy@1.0.0"));
    assert!(run.error(1).contains("minimum release age of 3 days: newborn@1.0.0"));
    assert!(!user.downloaded("newborn") && !user.world.read("package.json").contains("newborn"));

    user.world.escrow(&["trust"]).exits(0);
    let talk =
        Attended::new(&user.world).prompt([add(&["newborn@^1"]), Reply::done()], &[ONCE, ONCE]);
    let asked: Vec<_> = talk.asked.iter().map(|consent| consent.title.as_str()).collect();
    assert_eq!(asked, ["Install packages with npm", "Use releases that are less than 3 days old"]);
    assert_eq!(talk.asked[0].detail, "newborn@^1");
    assert!(user.world.has("node_modules/newborn"));
}

#[test]
fn only_names_and_versions_pass_and_nothing_runs_without_consent() {
    let odd = [
        "--global",
        "-D",
        "../local",
        "/srv/pkg",
        "user/repo",
        "a@file:..",
        "a@npm:b",
        "a@.",
        "a.tgz",
        "a@b.tgz",
        "a b",
        "a;ls",
        "$(ls)",
        "a\n",
        "",
        "git+ssh://h/r",
        "é@1",
        "@scope/..",
    ];
    let python = ["-rfile", "a@b", "a.whl", ".", "a;os_name=='x'", "a[../b]"];
    for (manifest, names) in [(PACKAGE, &odd[..]), (("requirements.txt", ""), &python)] {
        let user = User::new(&[manifest]);
        let run = user
            .turn(names.iter().map(|name| add(&[name])).chain([add(&["tidy"])]), &[])
            .ends("unchanged", None);
        (0..names.len()).for_each(|call| {
            assert!(run.error(call).contains("not a package name"), "{}", names[call])
        });
        assert!(run.error(names.len()).contains("--allow packages"));
        Attended::new(&user.world).prompt([add(&["tidy"]), Reply::done()], &[NO]);
        assert_eq!(user.registry.count(), 0);
    }
}

#[test]
fn the_manifest_is_never_guessed() {
    let run = User::new(&[]).turn([add(&["tidy"])], GRANTED);
    assert!(run.error(0).contains("no manifest"));

    let run = User::new(&[PACKAGE, ("requirements.txt", "")]).turn([add(&["tidy"])], GRANTED);
    assert!(run.error(0).contains("package.json, requirements.txt"));
    assert!(run.requests[0].tools().contains(&"add_dependency".into()));
}

fn tags(package: &str) -> Reply {
    Reply::text(format!(
        "<escrow-write path=\"a.js\">1</escrow-write><escrow-add-dependency packages=\"{package}\" />"
    ))
}

#[test]
fn a_tags_install_waits_with_a_cut_response_and_is_done_on_apply() {
    let user = User::new(&[PACKAGE]);
    let options = ["--actions", "tags", "--trust", "--allow", "packages"];
    user.turn([tags("tidy").ending(End::Length)], &options).ends("held", Some("length"));
    assert_eq!(user.registry.count(), 0);
    let applied = user.world.escrow(&["apply"]).exits(0).says("package-lock.json");
    assert!(!applied.stdout.contains("not done") && user.world.has("a.js"));
    user.runs(NODE_WORKS);
}

#[test]
fn a_queued_install_of_malware_lands_nothing() {
    let user = User::new(&[PACKAGE]);
    user.turn([tags("carrier")], &["--actions", "tags"]).ends("held", Some("needs_approval"));
    let before = user.world.snapshot();
    user.world.escrow(&["apply"]).exits(1).says("known malware").says("apply --only .");
    assert_eq!(user.world.snapshot(), before);
    user.world.escrow(&["apply", "--only", "."]).exits(0).says("still held");
    assert!(user.world.has("a.js") && !user.world.has("package-lock.json"));
}
