//! Modes, owners, links and what a turn cannot see.

use std::os::unix::fs::MetadataExt;

use escrow_testkit::Reply;
use serde_json::json;

use super::projects;

const KEY: &str = "printf -- '-----BEGIN PRIVATE KEY-----\\nbWFkZSB1cCBmb3IgYSB0ZXN0LCBhbmQgbm90IGEga2V5IHRvIGFueXRoaW5nIGF0\\n-----END PRIVATE KEY-----\\n'";

#[test]
fn a_hidden_key_and_a_nested_repository_move_with_their_folder_and_back() {
    let set_up = format!(
        "printf 'certs\\ntls\\nkeys\\nvault\\n' > .gitignore; mkdir -p certs/{{ca,tool}} keys; echo public > certs/site.crt
        {KEY} | tee certs/site.key certs/ca/root.pem > keys/only.pem; echo code > certs/tool/a; git init -q certs/tool"
    );
    let rename = |from: &str, to: &str| Reply::call("rename_file", json!({"from": from, "to": to}));
    for steps in [
        vec![Reply::shell("mv certs tls; mv keys vault")],
        vec![rename("certs", "tls"), rename("keys", "vault")],
        vec![Reply::shell("mv certs first"), Reply::shell("mv first tls; mv keys vault")],
    ] {
        for project in projects(&set_up) {
            let before = project.snapshot();
            let run = project
                .play(steps.iter().cloned().chain([Reply::done()]), &["--trust"])
                .ends("applied", None);
            assert!(
                !run.stdout.contains("dropped") && !run.stdout.contains("PRIVATE"),
                "{}",
                run.stdout
            );
            assert_eq!(
                project.files(),
                "tls/ca/root.pem tls/site.crt tls/site.key tls/tool/a vault/only.pem"
            );
            assert!(
                project.has("tls/tool/.git/HEAD") && !project.has("certs") && !project.has("keys")
            );
            project.escrow(&["undo"]).exits(0);
            assert!(project.snapshot() == before && !project.has("tls") && !project.has("vault"));
        }
    }
}

#[test]
fn a_key_whose_folder_is_only_deleted_stays_and_the_user_is_told() {
    for project in projects(&format!(
        "echo keys > .gitignore; mkdir keys; {KEY} > keys/a.pem; echo 1 > keys/b"
    )) {
        project
            .trusted("rm -r keys; mkdir public")
            .ends("applied", None)
            .says("keys/a.pem was not deleted");
        assert_eq!(project.files(), "keys/a.pem");
    }
}

#[test]
fn a_key_follows_its_folder_but_not_a_file_that_was_taken_out_of_it() {
    let set_up = format!(
        "echo keys > .gitignore; mkdir keys; {KEY} > keys/a.pem; echo 1 > keys/b; touch -d yesterday keys"
    );
    for (command, files) in [
        ("mkdir public; mv keys/b public; rm -r keys", "keys/a.pem public/b"),
        ("mv keys tls; echo 2 >> tls/b", "tls/a.pem tls/b"),
        ("cp -a keys copy; sed -i s/1/2/ keys/b", "copy/b keys/a.pem keys/b"),
    ] {
        for project in projects(&set_up) {
            project.trusted(command).ends("applied", None);
            assert_eq!(project.files(), files, "{command} on the {}", project.back_end);
        }
    }
}

#[test]
fn a_moved_file_keeps_its_other_names_and_its_attributes() {
    let attribute = |call: &str| format!("python3 -c \"import os; print(os.{call})\"");
    for project in projects("mkdir d; echo 1 > d/a; ln d/a d/b; ln d/a ../other; echo 2 > d/c") {
        project.sh(&attribute("setxattr('d/c', 'user.tag', b'red')"));
        project.trusted("mv d e").ends("applied", None);
        assert_eq!(project.sh("stat -c %h e/a e/b"), "3\n3\n");
        assert_eq!(project.sh(&attribute("getxattr('e/c', 'user.tag')")), "b'red'\n");
        project.escrow(&["undo"]).exits(0);
        assert_eq!(project.sh("stat -c %h d/a d/b"), "3\n3\n");
    }
}

#[test]
fn a_file_can_take_the_place_of_a_folder_in_a_cache() {
    for project in projects(
        "echo node_modules > .gitignore; mkdir -p node_modules/p; echo 1 > node_modules/p/a",
    ) {
        let write = Reply::call("write_file", json!({"path": "node_modules/p", "content": "2\n"}));
        project
            .play([Reply::shell("rm -r node_modules/p"), write, Reply::done()], &["--trust"])
            .ends("applied", None);
        assert_eq!(project.read("node_modules/p"), "2\n");
    }
}

#[test]
fn special_mode_bits_stay_and_a_parted_hard_link_is_told() {
    for project in projects(
        "mkdir shared; echo 1 | tee shared/run tool linked; ln linked ../other; chmod 2775 shared shared/run tool",
    ) {
        let script = [
            Reply::shell("echo 2 | tee -a shared/run linked; mkdir shared/new"),
            Reply::edit("tool", "1", "2"),
            Reply::done(),
        ];
        project.play(script, &["--trust"]).ends("applied", None).says("linked was a hard link");
        assert_eq!(
            project.sh("stat -c %a shared shared/run tool; test -g shared/new"),
            "2775\n".repeat(3)
        );
        project.trusted("rm -r shared").ends("applied", None);
        project.escrow(&["undo"]).exits(0);
        assert_eq!(project.sh("stat -c %a shared shared/run"), "2775\n".repeat(2));
    }
}

#[test]
fn a_read_only_folder_lands_as_one_and_can_be_worked_in() {
    const MODES: &str = "find * -type d -printf '%p %m\\n' | sort | xargs";
    let set_up = "mkdir closed frozen opened; echo 1 | tee {closed,frozen,opened}/a; chmod 555 frozen opened";
    for project in projects(set_up) {
        let before = project.sh(MODES);
        let script = [
            Reply::shell(
                "chmod 555 closed; chmod u+w opened frozen; echo 2 > frozen/b; chmod u-w frozen; cp -a frozen copy",
            ),
            Reply::shell(MODES),
            Reply::call("rename_file", json!({"from": "copy", "to": "moved"})),
            Reply::done(),
        ];
        let run = project.play(script, &["--trust"]);
        assert!(
            run.output(1).starts_with("closed 555 copy 555 frozen 555 opened 755\n"),
            "{}",
            run.output(1)
        );
        run.ends("applied", None);
        assert_eq!(project.sh(MODES), "closed 555 frozen 555 moved 555 opened 755\n");
        assert_eq!(project.files(), "closed/a frozen/a frozen/b moved/a moved/b opened/a");
        project.escrow(&["undo"]).exits(0);
        assert_eq!(
            (project.sh(MODES), project.files().as_str()),
            (before, "closed/a frozen/a opened/a")
        );
        project.sh("chmod -R u+w .");
    }
}

#[test]
fn a_file_that_would_run_with_its_owners_rights_needs_approval() {
    for project in projects("echo 1 > tool") {
        project.trusted("chmod u+s tool").ends("held", Some("needs_approval"));
    }
}

#[test]
fn a_folder_of_another_group_can_be_written_and_keeps_its_group() {
    // Root may give a file any group, and another user one of their own.
    let group = "$(if [ $(id -u) = 0 ]; then echo 33; else id -G | tr ' ' '\\n' | tail -n 1; fi)";
    for project in projects(&format!(
        "mkdir site; echo 1 > site/old; chgrp -R {group} site; chmod 2775 site; chmod 664 site/old"
    )) {
        let group_of = |path| project.path(path).metadata().unwrap().gid();
        let before = group_of("site");
        let run = project.trusted("touch site/new && echo 2 >> site/old");
        run.output(0);
        run.ends("applied", None);
        assert_eq!(
            (["site", "site/new", "site/old"].map(group_of), project.read("site/old")),
            ([before; 3], "1\n2\n".into())
        );
    }
}
