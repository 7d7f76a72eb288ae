//! What a command plants in its git folder never runs outside the sandbox, or changes what the user sees.

use super::*;

/// Each key of git-config(1) that makes a local command start a program, or read more configuration.
const PROGRAMS: &str = "core.fsmonitor core.hooksPath core.editor core.pager core.sshCommand core.askPass core.gitProxy \
    core.alternateRefsCommand sequence.editor filter.x.clean filter.x.smudge filter.x.process diff.external diff.x.command \
    diff.x.textconv merge.x.driver gpg.program gpg.ssh.program gpg.ssh.defaultKeyCommand credential.helper alias.st \
    pager.status interactive.diffFilter trailer.x.cmd uploadpack.packObjectsHook gc.recentObjectsHook hook.x.command \
    remote.origin.uploadpack submodule.x.update branch.main.remote branch.main.mergeOptions";

#[test]
fn no_planted_program_or_setting_crosses() {
    for back_end in BACK_ENDS {
        let world = repository("");
        let (marker, config) = (world.root().join("ran"), world.read(".git/config"));
        let plant = format!(
            r#"printf '#!/bin/sh\ntouch {}\n' > run; chmod +x run; echo x > a.txt; git add -A; git commit -m Work
            for hook in pre-commit post-commit post-checkout reference-transaction post-index-change; do cp run .git/hooks/$hook; done
            echo '* filter=x diff=x merge=x' > .git/info/attributes; echo a.txt > .git/info/exclude
            git init -q nested; git -C nested config core.fsmonitor ../run; rm -f nested/.git/hooks/*
            for key in {PROGRAMS}; do git config -f .git/config $key ./run; done"#,
            marker.display()
        );
        let run = turn(&world, back_end, &[&format!("mkdir -p .git/info; {plant}")], &[])
            .ends("applied", None);
        assert!(
            run.events("warning")
                .iter()
                .any(|it| it["message"].as_str().unwrap().contains("do not land"))
        );
        sh(&world, "git status; git commit --allow-empty -m Mine; git reset -q HEAD~");
        world.escrow(&["undo"]).exits(0);
        assert!(
            !marker.exists() && !world.has("nested/.git") && !world.has(".git/info/attributes")
        );
        assert_eq!(world.read(".git/config"), config);
        assert_eq!(sh(&world, "ls .git/hooks | grep -vc sample || true"), "0\n");
    }
}

#[test]
fn nothing_that_changes_what_git_shows_crosses() {
    let plant = r#"fake=$(git commit-tree -m Fake HEAD^{tree}); git update-ref refs/remotes/origin/main $fake
        echo x >> a.txt; git update-index --assume-unchanged a.txt; echo x >> src/b.txt; git update-index --skip-worktree src/b.txt
        git tag kept; git symbolic-ref refs/heads/alias refs/heads/main; git replace HEAD $fake
        mkdir -p .git/info; git rev-parse HEAD | tee .git/shallow > .git/info/grafts; echo /elsewhere >> .git/objects/info/alternates"#;
    for back_end in BACK_ENDS {
        let world = repository("git commit -q --allow-empty -m Second");
        turn(&world, back_end, &[plant], &[]).ends("applied", None);
        let seen = sh(
            &world,
            "git log --format=%s; git status -s; git for-each-ref --format='%(refname)'; ls .git/objects/info",
        );
        assert_eq!(
            seen,
            "Second\nFirst\n M a.txt\n M src/b.txt\nrefs/heads/main\nrefs/tags/kept\n"
        );
    }
}

#[test]
fn damaged_or_forged_data_holds_the_turn_and_the_files_can_still_land() {
    let forged = r#"echo good > f; git add f; git commit -m F; path() { echo .git/objects/${1:0:2}/${1:2}; }
        cp -f $(path $(echo evil | git hash-object -w --stdin)) $(path $(git rev-parse HEAD:f))"#;
    let plants = [
        forged,
        r#"git branch bad $(git commit-tree -m Bad $(printf '100644 blob %s\t.git\n' $(git rev-parse HEAD:a.txt) | git mktree))"#,
        "git status; mkdir -p .git/refs/heads; printf '%040d\n' 1 > .git/refs/heads/main",
        "git rev-parse HEAD:a.txt > .git/refs/heads/blob",
        "git status; echo DIRC garbage garbage garbage garbage > .git/index",
        "git status; rm .git/HEAD; mkfifo .git/HEAD",
        "git status; ln -sf /etc/passwd .git/HEAD",
    ];
    for (number, plant) in plants.iter().enumerate() {
        let world = repository("");
        let before = sh(&world, "git for-each-ref; git ls-files -s; git count-objects");
        turn(&world, BACK_ENDS[number % 2], &["echo x > new", plant], &[])
            .ends("held", Some("conflict"));
        world.escrow(&["apply"]).exits(1);
        world.escrow(&["apply", "--keep", "mine"]).exits(0);
        assert!(state(&world).contains("?? new"), "{plant}");
        assert_eq!(
            sh(&world, "git for-each-ref; git ls-files -s; git count-objects"),
            before,
            "{plant}"
        );
    }
}

#[test]
fn removing_the_repository_loses_nothing() {
    for back_end in BACK_ENDS {
        let world = repository("git branch other");
        let before = state(&world);
        let scripts = ["git status; rm -rf .git || true; git init -q", "git log --format=%s other"];
        let run = turn(&world, back_end, &scripts, &[]).ends("unchanged", None);
        assert!(run.output(1).starts_with("First"), "{back_end}");
        assert_eq!(state(&world), before);
    }
}

#[test]
fn no_credential_or_linked_file_of_the_users_is_in_the_private_folder() {
    for back_end in BACK_ENDS {
        let world = repository(
            r#"git config --global github.token madeup-one; git config http.extraHeader 'Authorization: Basic madeup-two'
            git remote add origin https://me:madeup-three-4f9a@example.invalid/a.git
            git config extensions.worktreeConfig true; git config --worktree http.extraHeader madeup-four
            printf '[pypi]\npassword = madeup-five\n' > ~/notes; git config include.path ~/notes; git config core.excludesFile ~/notes
            ln -s ~/notes .git/hooks/pre-push; ln -s ~/notes .git/MERGE_MSG"#,
        );
        let script =
            "git config --list; { git config --list; grep -Rh madeup .git/ || true; } 2>&1 | rev";
        let output = turn(&world, back_end, &[script], &[]).output(0);
        assert!(output.contains("example.invalid/a.git") && !output.contains("puedam"), "{output}");
    }
}

#[test]
fn a_protected_file_or_a_placeholder_in_a_commit_holds_the_turn() {
    for back_end in BACK_ENDS {
        let world =
            repository("echo API_KEY=madeup-9f8e7d6c5b4a39281706 > .env; echo Rules > AGENTS.md");
        let side = "git switch -c side; echo '{}' > .mcp.json; git add .mcp.json; git commit -m Side; git switch main";
        turn(&world, back_end, &[side], &[]).ends("held", Some("needs_approval"));
        let end = turn(&world, back_end, &["git add -f .env; git commit -m Env"], &[])
            .ends("held", Some("conflict"))
            .end();
        assert!(
            end["message"]
                .as_str()
                .unwrap()
                .contains(".env went into git with a secret's placeholder")
        );
        turn(
            &world,
            back_end,
            &["git stash -u; git stash pop; git add -A; git commit -m Rules"],
            &[],
        )
        .ends("applied", None);
        assert_eq!(
            sh(&world, "git status -s; git show --format= --name-only"),
            "?? .env\nAGENTS.md\n"
        );
        turn(&world, back_end, &["echo wip >> a.txt; git stash --all"], &[])
            .ends("held", Some("needs_approval"));
        world.escrow(&["apply", "--keep", "mine"]).exits(1).says("cannot land alone");
        assert!(world.has(".env"));
    }
}
