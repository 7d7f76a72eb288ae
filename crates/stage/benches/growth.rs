//! Each job at its usual size beside ten times that: `cargo bench -p escrow-stage [-- FILTER]`.
//! Fails if time grows much faster than it should.

#![allow(clippy::unwrap_used, reason = "a benchmark fails by panicking")]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use escrow_stage::{Follow, GitAccess, Project, RelPath, Selection, Stage, Trust};
use tempfile::TempDir;

/// The greatest ratios allowed. They leave room for caches and a busy machine: linear time gives
/// about 10, and quadratic 100.
const FLAT: f64 = 3.0;
const LINEAR: f64 = 35.0;

/// What is timed, the usual size, the greatest ratio, and how to time it at a size.
type Case = (&'static str, usize, f64, fn(usize) -> Duration);

const CASES: &[Case] = &[
    ("project files: one-edit turn", 5_000, FLAT, one_edit_turn),
    ("project files: overlay command", 5_000, LINEAR, |n| overlay_command(&Fixture::with(n))),
    ("project files: first symlink list", 10_000, LINEAR, first_symlink_list),
    ("project files: later symlink list", 10_000, LINEAR, later_symlink_list),
    ("project files: first mirror", 5_000, LINEAR, first_mirror),
    ("project files: mirror command", 5_000, LINEAR, |n| mirror_command(&Fixture::with(n))),
    ("project files: follower poll", 5_000, LINEAR, |n| poll(&Fixture::with(n))),
    ("turn files: stage and review", 100, LINEAR, stage_and_review),
    ("turn files: land and undo", 100, LINEAR, land_and_undo),
    ("turn files: through an editor", 100, LINEAR, deliver),
    ("turn files: overlay command", 100, LINEAR, |n| overlay_command(&Fixture::rewritten(n))),
    ("file lines: diff, merge, land", 25_000, LINEAR, |n| merge(n, n)),
    ("file lines: every third changed", 25_000, LINEAR, |n| merge(n, 3)),
    ("file lines: all changed", 25_000, LINEAR, |n| merge(n, 1)),
    ("build files: overlay command", 5_000, FLAT, |n| overlay_command(&Fixture::installed(n))),
    ("build files: mirror command", 5_000, LINEAR, |n| mirror_command(&Fixture::installed(n))),
    ("build files: taken from a mirror", 5_000, LINEAR, take_in),
    ("build files: follower poll", 5_000, LINEAR, |n| poll(&Fixture::installed(n))),
    ("build files: land", 5_000, LINEAR, |n| land_timed(&Fixture::installed(n))),
];

fn main() -> ExitCode {
    let filter = std::env::args().skip(1).find(|it| !it.starts_with('-')).unwrap_or_default();
    println!("{:34} {:>6} {:>10} {:>10} {:>6}", "", "usual", "at usual", "at 10×", "ratio");
    let mut failed = false;
    for (name, usual, limit, time) in CASES.iter().filter(|case| case.0.contains(&filter)) {
        let (small, large) = (time(*usual), time(10 * usual));
        let ratio = large.div_duration_f64(small);
        let verdict = if ratio > *limit { "  grows too fast" } else { "" };
        println!("{name:34} {usual:>6} {small:>10.1?} {large:>10.1?} {ratio:>6.1}{verdict}");
        failed |= ratio > *limit;
    }
    ExitCode::from(u8::from(failed))
}

/// A throwaway project with one turn.
struct Fixture {
    stage: Stage,
    root: PathBuf,
    home: TempDir,
}

impl Fixture {
    fn with(files: usize) -> Self {
        let home = tempfile::tempdir().unwrap();
        let root = home.path().join("project");
        fill(&root, files);
        fs::write(root.join(".env"), "API_KEY=made-up-9f8e7d6c5b4a\n").unwrap();
        let stage = Project::open(&root, &home.path().join("data")).unwrap().stage("turn").unwrap();
        Self { stage, root, home }
    }

    fn rewritten(files: usize) -> Self {
        let fixture = Self::with(files);
        (0..files).for_each(|number| edit(&fixture.stage, number));
        fixture
    }

    /// The upper layer is written as a mounted overlay would write it.
    fn installed(files: usize) -> Self {
        let fixture = Self::with(100);
        let guard = fixture.stage.begin_command().unwrap();
        fill(&guard.overlays()[0].upper.join("node_modules"), files);
        guard.finish().unwrap();
        fixture
    }
}

/// Ten files to a folder.
fn name(number: usize) -> RelPath {
    RelPath::new(format!("{}/{}/{}.js", number / 500, number / 10 % 50, number % 10)).unwrap()
}

fn fill(root: &Path, files: usize) {
    for number in 0..files {
        let path = root.join(name(number));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("export const value = {number};\n").repeat(20)).unwrap();
    }
}

fn edit(stage: &Stage, number: usize) {
    let old = stage.read(&name(number), u64::MAX).unwrap();
    stage.write(&name(number), &[&old[..], b"// edited\n"].concat()).unwrap();
}

fn land(stage: &Stage) {
    stage.land(&stage.changes().unwrap().digest(), &Selection::All, Trust::Full).unwrap();
}

fn once<T>(job: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    std::hint::black_box(job());
    start.elapsed()
}

/// The best of several runs, so the first may warm things up.
fn warm<T>(mut job: impl FnMut() -> T) -> Duration {
    (0..5).map(|_| once(&mut job)).min().unwrap()
}

fn one_edit_turn(files: usize) -> Duration {
    let fixture = Fixture::with(files);
    warm(|| {
        let project = Project::open(&fixture.root, &fixture.home.path().join("data")).unwrap();
        let stage = project.stage("edit").unwrap();
        stage.secret_values();
        edit(&stage, 0);
        land(&stage);
    })
}

fn first_symlink_list(files: usize) -> Duration {
    let fixture = Fixture::with(files);
    once(|| fixture.stage.project().symlinks().unwrap())
}

/// A new process lists the links after one folder has changed, as it does at a landing.
fn later_symlink_list(files: usize) -> Duration {
    let fixture = Fixture::with(files);
    warm(|| {
        fs::write(fixture.root.join("new"), "")
            .and(fs::remove_file(fixture.root.join("new")))
            .unwrap();
        Project::open(&fixture.root, &fixture.home.path().join("data")).unwrap().symlinks().unwrap()
    })
}

/// What the stage adds to a command, without the mount.
fn overlay_command(fixture: &Fixture) -> Duration {
    warm(|| fixture.stage.begin_command().unwrap().finish().unwrap())
}

fn mirror(fixture: &Fixture) -> escrow_stage::MirrorGuard {
    fixture.stage.begin_mirrored_command(&|| false).unwrap()
}

fn first_mirror(files: usize) -> Duration {
    let fixture = Fixture::with(files);
    once(|| mirror(&fixture))
}

fn mirror_command(fixture: &Fixture) -> Duration {
    warm(|| mirror(fixture).finish().unwrap())
}

fn take_in(files: usize) -> Duration {
    let fixture = Fixture::with(100);
    let guard = mirror(&fixture);
    fill(&guard.path().join("node_modules"), files);
    once(|| guard.finish().unwrap())
}

fn poll(fixture: &Fixture) -> Duration {
    let mut follower = fixture.stage.project().follower("preview", GitAccess::Confined).unwrap();
    warm(|| follower.poll(Follow::Turn("turn")).unwrap())
}

fn stage_and_review(files: usize) -> Duration {
    let fixture = Fixture::with(files);
    once(|| {
        (0..files).for_each(|number| edit(&fixture.stage, number));
        fixture.stage.changes().unwrap().write_patch(&mut Vec::new()).unwrap();
    })
}

fn land_timed(fixture: &Fixture) -> Duration {
    once(|| land(&fixture.stage))
}

fn land_and_undo(files: usize) -> Duration {
    let fixture = Fixture::rewritten(files);
    land_timed(&fixture) + once(|| fixture.stage.project().undo("turn").unwrap())
}

fn deliver(files: usize) -> Duration {
    let fixture = Fixture::rewritten(files);
    once(|| {
        let digest = fixture.stage.changes().unwrap().digest();
        let mut delivery =
            fixture.stage.begin_delivery(&digest, &Selection::All, Trust::Full).unwrap();
        while let Some(write) = delivery.prepare(None).unwrap() {
            fs::write(fixture.root.join(write.path()), write.text()).unwrap();
            delivery.acknowledge(write).unwrap();
        }
        delivery.finish().unwrap()
    })
}

/// The turn changes one line in `every` of a file of 40-byte lines, and the user adds one.
fn merge(lines: usize, every: usize) -> Duration {
    let line = |number: usize, mark| format!("const value{number:08} = compute('{mark}', 42);\n");
    let old: String = (0..lines).map(|number| line(number, "old")).collect();
    let mark = |number: usize| if number.is_multiple_of(every) { "new" } else { "old" };
    let new: String = (0..lines).map(|number| line(number, mark(number))).collect();
    let (fixture, end) = (Fixture::with(1), "\n// the end\n");
    fs::write(fixture.root.join(name(0)), format!("{old}{end}")).unwrap();
    fixture.stage.write(&name(0), format!("{new}{end}").as_bytes()).unwrap();
    fs::write(fixture.root.join(name(0)), format!("{old}{end}// the user's\n")).unwrap();
    once(|| {
        fixture.stage.changes().unwrap().changes()[0].diff().unwrap();
        land(&fixture.stage);
    })
}
