//! The workspace, the private home, toolchains, caches and grants.

use std::fs;

use escrow_sandbox::{Backend, Command, Error, IdleState, ProjectView};

use crate::isolation::{Identity, KEY};
use crate::world::{World, python, read, write};

crate::cases![
    changes_go_to_the_stage_and_paths_are_the_projects,
    layers_stack_topmost_first,
    modes_times_and_links_work_in_the_workspace,
    the_home_lasts_for_the_project_and_tmp_for_the_conversation,
    toolchains_are_shown_without_what_lies_beside_them,
    caches_are_reused_and_never_changed,
    npms_cache_serves_what_the_lock_file_names,
    cargos_configuration_is_found_once_and_without_its_token,
    git_reads_a_worktree_and_a_submodule,
    a_repository_at_the_home_is_named_as_a_grant,
    each_command_sees_the_host_as_it_is_now,
    a_git_file_cannot_open_another_repository,
    grants_open_paths_and_hints_name_them,
    a_neighbour_of_the_project_is_named_and_then_found,
    a_server_sees_only_its_own_paths,
    the_state_can_be_claimed_only_while_no_sandbox_uses_it,
    the_back_end_is_chosen_by_trying_it,
];

const GIT: &str =
    "git -c user.name=Test -c user.email=test@example.com -c protocol.file.allow=always";

async fn changes_go_to_the_stage_and_paths_are_the_projects(world: World) {
    let project = world.project.display();
    let output = world
        .sh(&format!("cat {project}/README; mkdir src; echo new > src/file; rm README; pwd"))
        .await
        .ok();
    assert_eq!(output, format!("hello\n{project}\n"));
    assert_eq!(read(world.stage().join("src/file")), "new\n");
    assert_eq!(
        (read(world.project.join("README")), world.project.join("src").exists()),
        ("hello\n".into(), false)
    );
    let mut command = world.command("ls . ..");
    command.cwd = Some("src".into());
    assert_eq!(world.run(command).await.ok(), ".:\nfile\n\n..:\nsrc\n");
    fs::remove_dir_all(world.data.join("work"))
        .or_else(|error| if world.is_overlay() { Err(error) } else { Ok(()) })
        .unwrap();
}

async fn layers_stack_topmost_first(world: World) {
    let (top, middle) = (world.data.join("top:layer"), world.data.join("m".repeat(250)));
    write(top.join("a"), "top ");
    write(middle.join("a"), "middle ");
    write(middle.join("README"), "masked");
    let view = ProjectView::Overlay {
        lowers: vec![top, middle],
        upper: world.stage(),
        work: world.data.join("work"),
    };
    let command = Command::shell("cat a README", view);
    if world.is_overlay() {
        assert_eq!(world.run(command).await.ok(), "top masked");
    } else {
        assert!(matches!(
            world.sandbox.spawn(command).await,
            Err(Error::NeedsMirror(Backend::Mirror))
        ));
    }
}

async fn modes_times_and_links_work_in_the_workspace(world: World) {
    let script = r#"set -e; mkdir a b; echo x > a/f; chmod 751 a/f; touch -d @1000 a/f; chown $(id -u):$(id -g) a/f
        ln a/f b/hard; ln -s ../a/f b/soft; touch -h -d @2000 b/soft; mv a/f b/f; ln -sf f b/soft2
        tar cf "$TMPDIR/t" b; rm -r b; tar xpf "$TMPDIR/t"; cp -a b c; stat -c '%a %Y %h' c/f c/soft; echo out > /dev/stdout"#;
    assert_eq!(world.sh(script).await.ok(), "751 1000 2\n777 2000 1\nout\n");
    world.sh(&python("os.rename('c/f', 'a/moved')\nos.rename('c', 'a/c')")).await.ok();
}

async fn the_home_lasts_for_the_project_and_tmp_for_the_conversation(mut world: World) {
    world.sh("echo home > ~/kept; echo tmp > $TMPDIR/kept; mkdir -m 0 $TMPDIR/closed").await.ok();
    assert_eq!(world.sh("cat ~/kept $TMPDIR/kept").await.ok(), "home\ntmp\n");
    let temporary = world.sh("echo -n $TMPDIR").await.ok();
    world.restart(&[]);
    let mut left =
        world.data.join("state").read_dir().unwrap().flatten().map(|entry| entry.file_name());
    assert!(left.all(|name| !name.to_string_lossy().starts_with("escrow-tmp")));
    assert!(world.is_overlay() || !fs::exists(temporary).unwrap());
    assert_eq!(world.sh("cat ~/kept; test ! -e $TMPDIR/kept").await.ok(), "home\n");
    assert!(!world.home.join("kept").exists());
}

async fn toolchains_are_shown_without_what_lies_beside_them(mut world: World) {
    world.control(
        r#"cd; tool() { mkdir -p $(dirname $1); printf '#!/bin/sh\n%s\n' "$2" > $1; chmod +x $1; }
        node=.nvm/versions/node/v22; mkdir -p $node/etc other/lib .local/bin
        tool $node/bin/one 'echo one'; tool .cargo/bin/two 'echo two'
        tool other/bin/three 'cat $(dirname $0)/../lib/data'; echo three > other/lib/data
        tool apps/four/bin/four 'echo four'; ln -s ~/apps/four/bin/four .local/bin/four
        mkdir -p manager/versions; echo six > manager/version; tool manager/shims/six 'cat $(dirname $0)/../version'
        tool real/bin/five 'echo five'; ln -s real linked
        for file in $node/etc/npmrc .cargo/credentials.toml other/.env .local/notes; do echo $OPENAI_API_KEY > $file; done"#,
    );
    let home = world.home.display().to_string();
    let folders = [
        ".nvm/versions/node/v22/bin",
        ".cargo/bin",
        "other/bin",
        ".local/bin",
        "linked/bin",
        "manager/shims",
        "",
    ];
    world.restart(&[(
        "PATH",
        &format!("{}/usr/bin:/bin", folders.map(|folder| format!("{home}/{folder}:")).concat()),
    )]);
    assert_eq!(
        world.sh("one; two; three; four; five; six").await.ok(),
        "one\ntwo\nthree\nfour\nfive\nsix\n"
    );
    let ran = world.sh(&format!("touch {home}/other/lib/new")).await;
    assert!(ran.exit.hints[0].message.starts_with("only the project"), "{ran:#?}");
    for file in [
        ".nvm/versions/node/v22/etc/npmrc",
        ".cargo/credentials.toml",
        "other/.env",
        ".local/notes",
    ] {
        world.hides_key(&format!("cat {home}/{file}")).await;
    }
}

async fn caches_are_reused_and_never_changed(mut world: World) {
    let cargo_home = world.folder.join("cargo");
    let cached = "registry/cache/index-1/itoa-1.0.0.crate";
    write(cargo_home.join(cached), "crate\n");
    write(cargo_home.join("registry/index/index-1/config.json"), "{}");
    write(cargo_home.join("credentials.toml"), KEY);
    write(
        world.project.join("Cargo.lock"),
        "[[package]]\r\nname = \"itoa\"\r\nversion = \"1.0.0\"\r\n",
    );
    world.restart(&[("CARGO_HOME", cargo_home.to_str().unwrap())]);
    assert_eq!(
        world
            .sh(&format!("cd $CARGO_HOME; cat {cached}; echo more >> {cached}; touch .lock"))
            .await
            .ok(),
        "crate\n"
    );
    world.restart(&[]);
    assert_eq!(world.sh(&format!("cat $CARGO_HOME/{cached}")).await.ok(), "crate\nmore\n");
    assert_eq!(read(cargo_home.join(cached)), "crate\n");
    world.hides_key(&format!("cat {}/credentials.toml", cargo_home.display())).await;
}

async fn git_reads_a_worktree_and_a_submodule(mut world: World) {
    world.control(&format!(
        "git init -q; git add .; {GIT} commit -qm first; git worktree add -q ../tree; git clone -q . ../library
        {GIT} submodule -q add ../library vendor"
    ));
    for project in [world.home.join("tree"), world.project.join("vendor"), world.project.clone()] {
        let _ = fs::remove_dir_all(world.stage());
        world.project = project;
        world.restart(&[]);
        let output = world
            .sh("echo more >> README; git log --format=%s; git diff --name-only README")
            .await
            .ok();
        assert_eq!(output, "first\nREADME\n", "{}", world.project.display());
        let commit = world.sh(&format!("{GIT} commit -am second")).await;
        assert!(
            commit.exit.hints.iter().any(|hint| hint.message.contains("can only read git's data")),
            "{commit:#?}"
        );
    }
    world.control("git remote add origin https://user:$OPENAI_API_KEY@example.com/repo");
    world.control(
        "git -C vendor remote set-url origin https://user:$OPENAI_API_KEY@example.com/library",
    );
    for config in ["config", "modules/vendor/config"] {
        world.hides_key(&format!("cat {}/.git/{config}", world.project.display())).await;
    }
}

async fn a_git_file_cannot_open_another_repository(world: World) {
    world.control("git init -q ../private; echo $OPENAI_API_KEY > ../private/.git/description");
    let other = world.home.join("private/.git");
    write(world.project.join(".git"), format!("gitdir: {}\n", other.display()));
    world.hides_key(&format!("cat {}/description", other.display())).await;
}

async fn grants_open_paths_and_hints_name_them(mut world: World) {
    let notes = world.folder.join("notes");
    write(&notes, "plain");
    world.restart(&[("DATABASE_URL", "postgres://made-up")]);
    let mut command =
        world.command(&format!("cat {}; set -u; echo $DATABASE_URL", notes.display()));
    let grant = format!("read:{}", notes.display());
    assert_eq!(world.run(command.clone()).await.grants(), [grant.as_str(), "env:DATABASE_URL"]);
    command.read = vec![notes.clone(), "/no/such/path".into()];
    command.env.push(("DATABASE_URL".into(), "given".into()));
    let ran = world.run(command).await;
    assert_eq!((ran.output.as_str(), ran.exit.hints), ("plaingiven\n", vec![]));
    assert_eq!(world.sh("cat missing /no/such/path; false").await.exit.hints, []);
    let ran = world.sh("cat ~/.ssh/id_ed25519").await;
    assert!(ran.grants().is_empty() && ran.exit.hints[0].message.contains("hidden"), "{ran:#?}");
}

async fn a_server_sees_only_its_own_paths(world: World) {
    let own = world.folder.join("own");
    write(own.join("file"), "own ");
    let script = format!(
        "cd {}; cat file; echo new > new; chmod 600 new; cat {}/README 2>/dev/null; true",
        own.display(),
        world.project.display()
    );
    let mut command = Command::shell(script, ProjectView::None);
    command.write.push(own.clone());
    assert_eq!(world.run(command.clone()).await.ok(), "own ");
    assert_eq!(read(own.join("new")), "new\n");
    command.read.push(world.project.clone());
    assert_eq!(world.run(command).await.ok(), "own hello\n");
}

async fn the_back_end_is_chosen_by_trying_it(mut world: World) {
    let namespaces = world.setting.identity != Identity::WithoutNamespaces;
    world.restart(&[("ESCROW_SANDBOX", "")]);
    assert!(!world.data.join("state").exists(), "making a sandbox does no work");
    assert_eq!(
        world.sandbox.backend().await,
        Ok(if namespaces { Backend::Overlay } else { Backend::Mirror })
    );
    if !namespaces {
        world.restart(&[("ESCROW_SANDBOX", "overlay")]);
        let refusal = world.sandbox.backend().await.unwrap_err();
        assert!(
            refusal.reason.contains("user namespace") && refusal.fix.contains("AppArmor"),
            "{refusal}"
        );
        assert!(matches!(
            world.sandbox.spawn(world.command("true")).await,
            Err(Error::Unavailable(_))
        ));
    }
    world.restart(&[("ESCROW_SANDBOX", "docker")]);
    assert!(world.sandbox.backend().await.unwrap_err().fix.contains("overlay, mirror or external"));
    if world.setting.identity == Identity::Root {
        world.control("mkdir volume; mount -t tmpfs none volume");
        world.restart(&[("ESCROW_SANDBOX", "")]);
        assert_eq!(world.sandbox.backend().await, Ok(Backend::Mirror));
        world.control("umount volume");
    }
}

async fn npms_cache_serves_what_the_lock_file_names(mut world: World) {
    let cached = format!(".npm/_cacache/content-v2/sha512/00/00/{}", "0".repeat(124));
    write(world.home.join(&cached), "tarball");
    world.restart(&[]);
    world.sh("true").await.ok();
    let lock = format!(r#"{{"integrity": "sha512-{}==", "cut": "sha512-é"}}"#, "A".repeat(86));
    write(world.project.join("package-lock.json"), lock);
    let script = format!("cat ~/{cached}; (echo spoiled > ~/{cached}) 2>/dev/null; true");
    assert_eq!(world.sh(&script).await.ok(), "tarball");
    assert_eq!(read(world.home.join(cached)), "tarball");
}

async fn cargos_configuration_is_found_once_and_without_its_token(mut world: World) {
    // As cargo does: its home's file, then that of each folder above, none of which may be unreadable.
    let search = r#"found=$CARGO_HOME/config.toml; d=$(pwd -P)
        while d=${d%/*}; test -n "$d"; do found="$found $d/.cargo/config.toml"; done
        for f in $(printf '%s\n' $found | sort -u); do
            test ! -e $f || cat $f || { echo "failed to read configuration file $f"; exit 1; }
        done; echo "wrapper=${CARGO_BUILD_RUSTC_WRAPPER-unset}""#;
    let config = world.home.join(".cargo/config.toml");
    let plain =
        "[build]\nrustflags = ['-g']\nrustc-wrapper = 'sccache'\n[env]\nRUST_LOG = 'info'\n";
    write(&config, plain);
    world.restart(&[]);
    let output = world.sh(search).await.ok();
    assert_eq!(output.matches("rustflags").count(), 1, "{output}");
    assert_eq!(output.contains("sccache"), output.ends_with("wrapper=\n"), "{output}");

    write(&config, format!("{plain}[registry]\ntoken = '{KEY}'\n"));
    world.restart(&[]);
    world.hides_key(&format!("cat {}", config.display())).await;
    let grant = format!("read:{}", config.display());
    let expected = if world.is_overlay() { vec![] } else { vec![grant.as_str()] };
    assert_eq!(world.sh(search).await.grants(), expected);
}

async fn each_command_sees_the_host_as_it_is_now(mut world: World) {
    let (notes, tools) = (world.folder.join("notes"), world.home.join("tools/bin"));
    write(&notes, "one\n");
    write(tools.join("tool"), "tool\n");
    world.restart(&[("PATH", &format!("{}:/usr/bin:/bin", tools.display()))]);
    let run = async |script: &str| {
        let mut command = world.command(script);
        command.read.push(notes.clone());
        world.run(command).await.ok()
    };
    // A command that lasts, so that the next one's mounts are made meanwhile.
    let show = format!("cat {} {}/tool; sleep 0.2", notes.display(), tools.display());
    assert_eq!(run(&show).await, "one\ntool\n");
    world.control(&format!("echo two > ../new; mv ../new {}", notes.display()));
    assert_eq!(run(&format!("{show}; mv ~/tools ~/moved 2>/dev/null; true")).await, "two\ntool\n");
    assert_eq!(run(&show).await, "two\ntool\n");
    if world.is_overlay() {
        world.control("echo saved > new; mv new README; mkdir folder");
        write(world.stage().join("staged"), "staged\n");
        assert_eq!(run("cat README staged").await, "saved\nstaged\n");
        let rename = world.sh(&python("os.rename('folder', 'other')")).await;
        assert!(rename.exit.hints[0].message.contains("use `mv`"), "{rename:#?}");
    }
}

async fn a_repository_at_the_home_is_named_as_a_grant(world: World) {
    let root = world.home.clone();
    fs::create_dir_all(world.data.join("mirror")).unwrap();
    world.control("git init -q ..");
    let mut command = world.command("git status");
    let grants = world.run(command.clone()).await.grants().join(" ");
    command.read.push(root.clone());
    if world.is_overlay() {
        assert_eq!(grants, format!("read:{}", root.display()));
        world.run(command).await.ok();
    } else {
        assert_eq!(grants, "", "no folder above a mirror is the repository");
    }
}

async fn a_neighbour_of_the_project_is_named_and_then_found(world: World) {
    let (library, file) = (world.home.join("my library"), world.home.join("my library/file"));
    write(&file, "shared");
    // A job is in a mirror on every back end.
    for view in [world.command("").view, world.mirror()] {
        for script in ["cat '../my library/file'", r#"cat "$(dirname "$PWD")/my library/file""#] {
            let mut command = Command::shell(script, view.clone());
            let ran = world.run(command.clone()).await;
            assert_eq!(ran.grants(), [format!("read:{}", file.display())], "{ran:#?}");
            command.read.push(library.clone());
            assert_eq!(world.run(command).await.ok(), "shared");
        }
    }
}

async fn the_state_can_be_claimed_only_while_no_sandbox_uses_it(mut world: World) {
    let state = world.data.join("state");
    world.sh("touch ~/kept").await.ok();
    assert!(IdleState::claim(&state).is_none());
    world.restart(&[]);
    assert!(IdleState::claim(&state).unwrap().folders().any(|it| it.join("kept").exists()));
}
