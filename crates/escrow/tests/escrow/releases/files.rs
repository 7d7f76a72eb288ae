//! A second archive for each release: ignored files, caches, large files and a crash.
//!
//! Each case is a project of its own, in a folder of the usual one.

use escrow_testkit::{Reply, Run, World};

use super::{CONFIG, archives, escrow, placed_under, tar, turn};

pub(super) const ENDING: &str = "-files.tar.gz";
const IGNORED: &str = "dist\nout\nnode_modules\n";
const BUILD: &str = "mkdir -p dist node_modules/package
    echo new | tee a.txt b.txt dist/app.js node_modules/package/index.js";
const BUILT: [&str; 4] = ["a.txt", "b.txt", "dist/app.js", "node_modules/package/index.js"];

/// It is stored in more than one chunk.
fn large(first: &str) -> String {
    format!("{first}\n{}", "line\n".repeat(60_000))
}

#[test]
#[ignore = "writes into the source tree"]
fn keep_this_versions_files() {
    let world = crate::world(&[]);
    fill(&world);
    let archive = archives().join(format!("{}{ENDING}", env!("CARGO_PKG_VERSION")));
    // This format keeps the fractions of file times.
    tar(
        &world,
        "--create",
        &archive,
        &["--format=posix", "--exclude=sandbox", "escrow", "project"],
    );
}

fn fill(world: &World) {
    world.configure(CONFIG);
    let start = |project: &str, command: &str, options: &[&str]| {
        for (path, text) in [(".gitignore", IGNORED), ("a.txt", "old\n"), ("b.txt", "old\n")] {
            world.write(&format!("{project}/{path}"), text);
        }
        let arguments = [&["Go", "--trust", "-C", project], options].concat();
        let run = turn(world, &arguments, [Reply::shell(command), Reply::done()]);
        run.output(0);
        run
    };
    world.write("built/dist/app.js", "old\n");
    start("built", BUILD, &["--review"]).ends("held", Some("review"));
    world.write("deleted/out/deep/checkpoint", "only copy\n");
    start("deleted", "rm -r out; echo new > a.txt", &["--review"]).ends("held", Some("review"));
    world.write("large/large.txt", large("old"));
    start("large", "sed -i 1s/old/new/ large.txt", &[]).ends("applied", None);

    start("crashed", BUILD, &["--review"]).ends("held", Some("review"));
    let strace = ["strace", "-o", "/dev/null", "-e", "inject=renameat2:signal=KILL:when=2"];
    Run::of(placed_under(world, &strace).args(["-C", "crashed", "apply"]).output().unwrap());
    assert_eq!(texts(world, "crashed", &BUILT[..2]), ["new\n", "old\n"]);
}

fn texts(world: &World, project: &str, paths: &[&str]) -> Vec<String> {
    paths.iter().map(|path| world.read(&format!("{project}/{path}"))).collect()
}

pub(super) fn check(world: &World) {
    let run = |project: &str, command: &str| escrow(world, &["-C", project, command]).exits(0);
    // To an old turn, the ignored files that were just unpacked look changed since, so they wait.
    let apply = |project: &str, waiting: &str| {
        run(project, "apply").says(&format!("Set aside: {waiting} (it was changed"));
        escrow(world, &["-C", project, "apply", "--set-aside", "--keep", "turn"]).exits(0);
    };

    run("built", "diff").says("+new").says("dist/app.js").says("node_modules");
    apply("built", "dist");
    assert_eq!(texts(world, "built", &BUILT), ["new\n"; 4]);
    run("built", "undo");
    assert_eq!(texts(world, "built", &BUILT), ["old\n", "old\n", "old\n", "new\n"]);

    run("deleted", "diff").says("out/deep/checkpoint");
    apply("deleted", "out");
    assert!(!world.has("deleted/out"));
    run("deleted", "undo");
    assert_eq!(
        texts(world, "deleted", &["a.txt", "out/deep/checkpoint"]),
        ["old\n", "only copy\n"]
    );

    run("large", "undo");
    assert!(world.read("large/large.txt") == large("old"));
    run("large", "redo");
    assert!(world.read("large/large.txt") == large("new"));

    run("crashed", "status").says("That has now been completed.");
    assert_eq!(texts(world, "crashed", &BUILT), ["new\n"; 4]);
    run("crashed", "undo");
    assert_eq!(texts(world, "crashed", &BUILT[..2]), ["old\n"; 2]);

    // Collecting takes nothing that the history still needs.
    run("large", "gc");
    run("built", "redo");
    assert_eq!(texts(world, "built", &BUILT), ["new\n"; 4]);
    run("deleted", "redo");
    run("deleted", "undo");
    assert_eq!(world.read("deleted/out/deep/checkpoint"), "only copy\n");
    run("large", "undo");
    assert!(world.read("large/large.txt") == large("old"));
    escrow(world, &["audit", "verify"]).exits(0);
}
