//! Commands under a real overlay mount.

use escrow_stage::{ChangeKind, ConflictReason, Error, StageState};

use crate::support::*;

#[test]
fn a_command_sees_the_stage_and_reports_only_its_own_changes() {
    require_overlay();
    let fixture = Fixture::new(&[("a", "a"), ("b", "b"), ("idle", "i"), ("sub/c", "c")]);
    let stage = fixture.stage();
    ["a", "earlier", "temporary"].iter().for_each(|path| write(&stage, path, "staged"));
    let (output, changes) =
        run(&stage, "cat a; echo x >> a; echo x >> b; touch idle new; rm -r sub temporary");
    use ChangeKind::*;
    let expected = [
        ("a", Modified),
        ("b", Modified),
        ("new", Added),
        ("sub/c", Deleted),
        ("temporary", Deleted),
    ];
    assert_eq!(
        (output.as_str(), changes.files),
        ("staged", expected.map(|(path, kind)| (p(path), kind)).into())
    );
    assert!(!summary(&stage).iter().any(|change| change.ends_with("idle")));
    assert!(run(&stage, "true").1.files.is_empty());
}

#[test]
fn files_that_the_user_adds_to_a_replaced_or_deleted_folder_survive() {
    require_overlay();
    let fixture =
        Fixture::new(&[("replaced/old", "old"), ("deleted/old", "old"), ("again/old", "old")]);
    let stage = fixture.stage();
    run(&stage, "rm -r replaced deleted again; mkdir replaced; echo > replaced/new");
    ["replaced/mine", "deleted/mine", "again/mine"]
        .iter()
        .for_each(|path| fixture.save(path, "mine"));
    run(&stage, "mkdir again");
    land(&stage).unwrap();
    assert_eq!(
        fixture.sh("find * -type f | sort"),
        "again/mine\ndeleted/mine\nreplaced/mine\nreplaced/new\n"
    );
}

#[test]
fn a_file_that_the_user_saves_while_a_command_changes_it_is_a_conflict() {
    require_overlay();
    let fixture = Fixture::new(&[("a", TEN_LINES)]);
    let stage = fixture.stage();
    let guard = stage.begin_command().unwrap();
    assert!(matches!(stage.write(&p("b"), b""), Err(Error::CommandRunning)));
    succeeded(mounted(&guard, "echo 11 >> a"));
    tick(&fixture);
    fixture.save("a", TEN_LINES.replace('2', "two"));
    guard.finish().unwrap();
    assert_eq!(stage.changes().unwrap().changes()[0].diff().unwrap().added, 2);
    assert_eq!(conflicts(land(&stage)), [("a".into(), ConflictReason::ChangedDuringCommand)]);
}

#[test]
fn a_crash_during_a_command_is_normalised_at_the_next_open() {
    require_overlay();
    let fixture = Fixture::new(&[("sub/old", "old")]);
    let guard = fixture.stage().begin_command().unwrap();
    succeeded(mounted(&guard, "rm -r sub; mkdir sub; echo > sub/new"));
    drop(guard);
    assert_eq!(fixture.project.state_of("turn").unwrap(), StageState::Staged);
    assert_eq!(summary(&fixture.stage()), ["added sub/new", "deleted sub/old"]);
}

#[test]
fn what_a_command_leaves_behind_cannot_mislead_the_tools() {
    require_overlay();
    let fixture = Fixture::new(&[(".git/config", "mine"), ("../secret", "secret")]);
    let stage = fixture.stage();
    let (_, changes) = run(&stage, "
        mkfifo pipe; mkdir -p sub/.git locked; echo evil > .git/config; ln -s ../secret out; ln -s sub in
        echo x > locked/file; chmod 0 locked/file locked");
    assert_eq!(changes.refused, [p(".git"), p("pipe"), p("sub/.git")]);
    assert!(matches!(stage.read(&p("out"), 99), Err(Error::Outside(_))));
    let set = stage.changes().unwrap();
    let leaving: Vec<_> =
        set.changes().iter().filter(|it| it.leaves_project).map(|it| &it.path).collect();
    assert_eq!(leaving, [&p("out")]);
    land(&stage).unwrap();
    assert_eq!(
        (fixture.text(".git/config"), fixture.text("locked/file")),
        ("mine".into(), "x\n".into())
    );
}

#[test]
fn folders_nested_past_the_limit_are_refused() {
    require_overlay();
    let fixture = Fixture::new(&[]);
    let stage = fixture.stage();
    assert_eq!(run(&stage, &format!("mkdir -p {}", "d/".repeat(600))).1.refused.len(), 1);
    land(&stage).unwrap();
    assert_eq!(fixture.tree().len(), 128);
}
