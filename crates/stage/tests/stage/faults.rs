//! A full disk and a read-only project, made inside a mount namespace of the test's own.

use std::process::Command;

use escrow_stage::{Error, Project, StageState};

use crate::support::*;

/// Runs the test called `name` again in new namespaces, and says whether this is that second run.
fn in_namespace(name: &str) -> bool {
    const MARKER: &str = "STAGE_TEST_IN_NAMESPACE";
    if std::env::var_os(MARKER).is_some() {
        return true;
    }
    require_overlay();
    let mut command = Command::new("unshare");
    command.arg("-rm").arg(std::env::current_exe().unwrap()).args(["--exact", name]);
    assert!(succeeded(command.env(MARKER, "1").output().unwrap()).contains("1 passed"));
    false
}

#[test]
fn a_full_or_read_only_project_is_left_unchanged_and_can_land_later() {
    if !in_namespace("faults::a_full_or_read_only_project_is_left_unchanged_and_can_land_later") {
        return;
    }
    let fixture = Fixture::new(&[]);
    fixture.sh(r#"mount -t tmpfs -o size=64k none "$PWD""#);
    fixture.sh("echo old > a; echo old > gone");
    let (before, stage) = (fixture.tree(), fixture.stage());
    write(&stage, "a", "new");
    write(&stage, "sub/big", &"x".repeat(100_000));
    stage.remove(&p("gone")).unwrap();
    run(&stage, "mkdir -p dist/deep; echo built > dist/deep/x");
    for (options, cause) in [("size=64k", "No space"), ("ro,size=1m", "Read-only")] {
        fixture.sh(&format!(r#"mount --options-mode ignore -o remount,{options} "$PWD""#));
        let message = land(&stage).unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains("not changed"), "{message}");
        assert_eq!((fixture.tree(), fixture.project.recover().unwrap()), (before.clone(), None));
    }
    fixture.sh(r#"mount --options-mode ignore -o remount,rw "$PWD""#);
    land(&stage).unwrap();
    assert_eq!(fixture.sh("cat a dist/deep/x"), "newbuilt\n");
    fixture.sh(r#"umount -l "$PWD""#);
}

#[test]
fn a_swap_that_fails_part_way_is_taken_back() {
    if !in_namespace("faults::a_swap_that_fails_part_way_is_taken_back") {
        return;
    }
    let fixture = Fixture::new(&[("a", "old"), ("gone/x", "old"), ("mounted", "old")]);
    fixture.sh("mount --bind mounted mounted");
    let (before, stage) = (fixture.tree(), fixture.stage());
    ["a", "b/new", "mounted"].iter().for_each(|path| write(&stage, path, "new"));
    stage.remove(&p("gone")).unwrap();
    assert!(matches!(land(&stage), Err(Error::Io { .. })));
    assert_eq!(fixture.tree(), before);
    assert_eq!(fixture.project.state_of("turn").unwrap(), StageState::Staged);
    fixture.sh("umount mounted");
}

#[test]
fn a_full_data_folder_loses_nothing_that_was_staged() {
    if !in_namespace("faults::a_full_data_folder_loses_nothing_that_was_staged") {
        return;
    }
    let fixture = Fixture::new(&[("a", "old")]);
    fixture.sh("mkdir ../small; mount -t tmpfs -o size=128k none ../small");
    let project = Project::open(&fixture.root, &fixture.home.path().join("small")).unwrap();
    let stage = project.stage("turn").unwrap();
    write(&stage, "a", "new");
    assert!(matches!(stage.write(&p("a"), &[0; 200_000]), Err(Error::Io { .. })));
    fixture.sh("cat /dev/zero > ../small/filler 2>/dev/null || true");
    assert!(matches!(land(&stage), Err(Error::Io { .. })));
    assert_eq!(fixture.text("a"), "old");
    fixture.sh("rm ../small/filler");
    land(&stage).unwrap();
    assert_eq!(fixture.text("a"), "new");
    fixture.sh("umount -l ../small");
}

#[test]
fn a_stage_at_its_size_limit_refuses_more_until_something_is_deleted() {
    if !in_namespace("faults::a_stage_at_its_size_limit_refuses_more_until_something_is_deleted") {
        return;
    }
    let fixture = Fixture::new(&[]);
    fixture.sh("mkdir ../own; mount -t tmpfs none ../own");
    let project = Project::open(&fixture.root, &fixture.home.path().join("own")).unwrap();
    let stage = project.stage("turn").unwrap();
    stage.set_size_limit(100_000);
    assert!(matches!(stage.write(&p("a"), &[0; 100_001]), Err(Error::StageFull { .. })));
    let guard = stage.begin_command().unwrap();
    stage.check_size().unwrap();
    std::fs::create_dir(guard.overlays()[0].upper.join("target")).unwrap();
    std::fs::write(guard.overlays()[0].upper.join("target/big"), [1; 200_000]).unwrap();
    assert!(matches!(stage.check_size(), Err(Error::StageFull { limit: 100_000 })));
    guard.finish().unwrap();
    assert!(matches!(stage.begin_command(), Err(Error::StageFull { .. })));
    stage.remove(&p("target")).unwrap();
    write(&stage, "a", "fits");
    fixture.sh("umount -l ../own");
}
