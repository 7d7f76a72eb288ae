//! Git inside the transaction, on both back ends.

pub(crate) mod crashes;
mod everyday;
mod fetching;
mod forms;
mod hostile;
mod meanwhile;
mod monorepo;

use std::path::Path;

use escrow_testkit::{Reply, Run, Server, World};

pub(crate) use self::crashes::dies_after;

pub(crate) const BACK_ENDS: [&str; 2] = ["overlay", "mirror"];

/// Makes the ids of commits the same in every run.
pub(crate) const DATES: &str =
    "export GIT_AUTHOR_DATE='@1700000000 +0000' GIT_COMMITTER_DATE='@1700000000 +0000'";

/// Prints all that git knows, and every file.
const STATE: &str = r#"git for-each-ref; git symbolic-ref -q HEAD || git rev-parse HEAD; git ls-files --stage -t
    git stash list --format='%H %gs'; git --no-optional-locks status --porcelain --branch; git config --local --get-regexp '^branch' | sort
    find . -name .git -prune -o -type f -print0 | sort -z | xargs -0r sha1sum"#;

/// Runs a script as the user, in `folder`, and returns what it printed.
pub(crate) fn sh_in(world: &World, folder: &Path, script: &str) -> String {
    let mut command = world.program("bash");
    let run = Run::of(
        command.current_dir(folder).args(["-ec", &format!("{DATES}\n{script}")]).output().unwrap(),
    );
    assert_eq!(run.code, 0, "{script}\n{}{}", run.stdout, run.stderr);
    run.stdout
}

pub(crate) fn sh(world: &World, script: &str) -> String {
    sh_in(world, &world.project(), script)
}

/// The state of the repository in `folder`, which must be sound.
pub(crate) fn state_in(world: &World, folder: &Path) -> String {
    assert_eq!(
        sh_in(
            world,
            folder,
            "git fsck --strict --no-dangling 2>&1; find $(git rev-parse --git-dir) -name '*.lock' -o -name 'escrow.*'"
        ),
        ""
    );
    sh_in(world, folder, STATE)
}

pub(crate) fn state(world: &World) -> String {
    state_in(world, &world.project())
}

/// A repository with one commit on `main`, after which the user has run `script`.
pub(crate) fn repository(script: &str) -> World {
    let world = crate::world(&[
        ("a.txt", "one\ntwo\nthree\n"),
        ("src/b.txt", "b\n"),
        (".gitignore", "dist\nnode_modules\n"),
    ]);
    sh(
        &world,
        "git config --global user.name Test; git config --global user.email test@example.invalid",
    );
    sh(&world, &format!("git init -qb main; git add -A; git commit -qm First\n{script}"));
    world
}

/// A trusted turn in `folder`, which ends after these replies.
pub(crate) fn turn_in(
    world: &World,
    folder: &Path,
    back_end: &str,
    replies: Vec<Reply>,
    options: &[&str],
) -> Run {
    let server = Server::start(replies.into_iter().chain([Reply::done()]));
    let mut command = world.turn(&server);
    command
        .current_dir(folder)
        .env("ESCROW_SANDBOX", back_end)
        .args(["--json", "--trust"])
        .args(options);
    Run::of(command.arg("Do the task.").output().unwrap())
}

pub(crate) fn shell(script: &str) -> Reply {
    Reply::shell(&format!("set -e; {DATES}; {script}"))
}

/// A turn of commands, each of which must succeed.
pub(crate) fn turn(world: &World, back_end: &str, scripts: &[&str], options: &[&str]) -> Run {
    let replies = scripts.iter().map(|script| shell(script)).collect();
    succeeded(turn_in(world, &world.project(), back_end, replies, options))
}

#[track_caller]
pub(crate) fn succeeded(run: Run) -> Run {
    assert!(run.results().iter().all(|(ok, _)| *ok), "{:#?}\n{}", run.results(), run.stderr);
    run
}
