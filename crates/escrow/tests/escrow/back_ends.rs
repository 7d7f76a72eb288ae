//! Commands do the same to a project on every back end.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

use escrow_testkit::{Reply, Run, Server, World};

use crate::world;

const BACK_ENDS: [&str; 3] = ["overlay", "mirror", "external"];
const SECRET: &str = "made-up-9f8e7d6c5b4a";

fn exec(world: &World, backend: &str, script: &str) -> Run {
    let mut command = world.command();
    command.env("ESCROW_SANDBOX", backend).args(["exec", "--trust", "--", "sh", "-ec", script]);
    Run::of(command.output().unwrap())
}

#[test]
fn exec_holds_applies_and_undoes_the_same_changes() {
    for backend in BACK_ENDS {
        let world = world(&[("a.txt", "a\n"), ("old/b.txt", "b\n"), ("run.sh", "")]);
        let (before, root) = (world.snapshot(), world.project().canonicalize().unwrap());
        let script = format!(
            "pwd | tee where; echo more >> {}/a.txt; mv old new; chmod +x run.sh; exit 7",
            root.display()
        );
        let run = exec(&world, backend, &script).exits(7).says("escrow apply");
        assert_eq!(run.stdout, format!("{}\n", root.display()), "{backend}");
        assert_eq!(world.snapshot(), before, "{backend}");
        world.escrow(&["apply"]).exits(0);
        assert_eq!(
            ["a.txt", "new/b.txt", "where"].map(|it| world.read(it)),
            ["a\nmore\n", "b\n", &run.stdout]
        );
        assert!(
            !world.has("old")
                && world.path("run.sh").metadata().unwrap().permissions().mode() & 0o100 != 0
        );
        world.escrow(&["undo"]).exits(0);
        assert_eq!(world.snapshot(), before, "{backend}");
        assert_eq!(exec(&world, backend, "ls").exits(0).stdout, "a.txt\nold\nrun.sh\n");
    }
}

#[test]
fn the_shell_tool_and_the_file_tools_see_each_others_work_and_no_secret() {
    for backend in BACK_ENDS {
        let env = format!("PORT=3000\nAPI_KEY={SECRET}\n");
        let world = world(&[("web/.env", &env), ("pasted.txt", SECRET)]);
        let server = Server::start([
            Reply::write("a.txt", "one\n"),
            Reply::shell(
                "cat web/.env pasted.txt; echo two >> a.txt; cp web/.env leak; mkdir node_modules; touch node_modules/x",
            ),
            Reply::edit("a.txt", "two", "three"),
            Reply::shell("rm leak; cat a.txt; ls node_modules"),
            Reply::done(),
        ]);
        let mut turn = world.turn(&server);
        turn.env("ESCROW_SANDBOX", backend).args(["--json", "--trust", "go"]);
        let run = Run::of(turn.output().unwrap()).ends("applied", None);
        assert!(
            run.output(1).contains("PORT=3000")
                && run.output(1).contains("leak holds the placeholder of a secret"),
            "{backend}"
        );
        assert!(run.output(3).starts_with("one\nthree\nx\n"), "{backend}");
        assert!(server.requests().iter().all(|it| !it.text.contains(SECRET)), "{backend}");
        assert_eq!((world.read("a.txt"), world.read("web/.env")), ("one\nthree\n".into(), env));
        assert!(world.has("node_modules/x"), "{backend}");
    }
}

#[test]
fn git_sees_the_changes_and_the_repository_is_never_written() {
    for backend in BACK_ENDS {
        let world = world(&[("a.txt", "a\n")]);
        world.commit("first");
        let repository = World::files_under(&world.path(".git"));
        let script = "echo b > a.txt; git status --short; git log --format=%s
            git -c user.name=Test -c user.email=t@example.com commit -qam second || true
            rm -rf .git/refs || true";
        assert_eq!(exec(&world, backend, script).exits(0).stdout, " M a.txt\nfirst\n", "{backend}");
        assert_eq!(World::files_under(&world.path(".git")), repository, "{backend}");
    }
}

#[test]
fn git_works_in_a_subfolder_whose_path_is_not_utf8() {
    for backend in BACK_ENDS.into_iter().filter(|backend| *backend != "external") {
        let world = world(&[("other.txt", "")]);
        let project = world.path("apps").join(OsStr::from_bytes(b"caf\xe9"));
        std::fs::create_dir_all(&project).unwrap();
        std::fs::write(project.join("a.txt"), "a\n").unwrap();
        world.commit("first");
        let script = format!(
            "echo b > '{}/a.txt'; git status --short; git log --format=%s",
            project.canonicalize().unwrap().display()
        );
        let server = Server::start([Reply::shell(&script), Reply::done()]);
        let mut turn = world.turn(&server);
        turn.current_dir(&project).env("ESCROW_SANDBOX", backend).args(["--json", "go"]);
        let run = Run::of(turn.output().unwrap()).ends("applied", None);
        assert!(run.output(0).starts_with(" M a.txt\nfirst\n"), "{backend}: {}", run.output(0));
        assert_eq!(std::fs::read(project.join("a.txt")).unwrap(), b"b\n");
    }
}

#[test]
fn a_user_whom_only_a_directory_service_knows_has_a_name_on_the_overlay() {
    let world = world(&[]);
    let mut command = world.program("unshare");
    command.args(["--map-user=54321", "--map-group=54321", env!("CARGO_BIN_EXE_escrow")]);
    command.env("ESCROW_SANDBOX", "overlay").env("USER", "made-up").args(["exec", "--", "whoami"]);
    assert_eq!(Run::of(command.output().unwrap()).exits(0).stdout, "made-up\n");
}
