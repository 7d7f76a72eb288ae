//! What a shell command installs by itself is screened before it can land.

use escrow_testkit::Reply;

use crate::registry::{HIJACKED, User};

const GRANTED: &[&str] = &["--trust", "--allow", "packages"];
const VENV: &str =
    "python3 -m venv --without-pip .venv && python3 -m pip --python .venv install -q";

#[test]
fn malware_that_a_command_installed_cannot_land() {
    for command in [
        "npm install carrier",
        "npm install --no-save --no-package-lock carrier",
        &format!("{VENV} carrier"),
        "npx --yes --package carrier -c 'echo made > made.txt'",
    ] {
        let user = User::new(&[("package.json", "{}")]);
        let before = user.world.snapshot();
        user.turn([Reply::shell(command)], GRANTED).exits(3).says("known malware: flagged@1.0.0");
        user.world.escrow(&["apply"]).exits(1).says("known malware");
        assert_eq!(user.world.snapshot(), before, "{command}");
    }
}

#[test]
fn clean_packages_that_a_command_installed_land_after_screening() {
    for (command, ecosystem) in
        [("npm install --no-package-lock tidy", "npm"), (&format!("{VENV} tidy"), "PyPI")]
    {
        let user = User::new(&[("package.json", "{}")]);
        user.turn([Reply::shell(command)], GRANTED).exits(0);
        assert_eq!(
            user.screened(),
            ["leaf", "tidy"].map(|name| format!("{ecosystem} {name} 1.0.0"))
        );
    }
}

#[test]
fn a_hijacked_release_that_is_filed_as_an_ordinary_advisory_is_malware() {
    let user = User::new(&[]);
    let pinned = Reply::write("requirements.txt", &format!("{HIJACKED}==1.0.0"));
    user.turn([pinned], GRANTED)
        .exits(3)
        .says("known malware: hijacked@1.0.0 (GHSA-0000-0000-0506)");
}

#[test]
fn a_private_name_is_not_sent_to_osv() {
    let npmrc = "@corp:registry=https://npm.corp.invalid/\n";
    let lock = r#"{"packages": {"node_modules/@corp/plans": {"version": "1.0.0"}, "node_modules/leaf": {"version": "1.0.0"}}}"#;
    let user = User::new(&[(".npmrc", npmrc)]);
    user.turn([Reply::write("package-lock.json", lock)], GRANTED)
        .ends("applied", None)
        .says("private names are not sent");
    assert_eq!(user.screened(), ["npm leaf 1.0.0"]);
}

#[test]
fn a_reinstall_with_pip_follows_included_files_and_markers() {
    let user = User::new(&[
        ("requirements.txt", "-r base.txt\n"),
        ("base.txt", "tidy==1.0.0 ; python_version >= '3'\n"),
    ]);
    let tamper = "echo 'raise SystemExit(1)' > $(echo .venv/lib/*/site-packages)/tidy.py";
    let command =
        format!("{VENV} -r requirements.txt; echo 'busy==1.0.0' >> requirements.txt; {tamper}");
    user.turn([Reply::shell(&command)], &["--allow", "packages"])
        .ends("applied", None)
        .says("installed afresh with pip");
    user.runs(".venv/bin/python -c 'import tidy, busy'");
}
