//! What counts as build output, and when it lands.

use escrow_stage::{BuildPolicy, DropReason, Selection, Stage};

use crate::support::*;

fn folders(stage: &Stage) -> Vec<String> {
    stage.changes().unwrap().build_output().iter().map(|it| it.path.to_string()).collect()
}

#[test]
fn only_well_known_folders_that_were_ignored_or_absent_are_build_output() {
    if !has_overlay() {
        return;
    }
    let fixture = Fixture::new(&[
        (".git/HEAD", ""),
        (".gitignore", "target\nbuild\ndata\n"),
        ("target/old", ""),
        ("dist/tracked", ""),
        ("data/precious", ""),
    ]);
    let stage = fixture.stage();
    run(&stage, "
        for d in target dist build out web/node_modules src/dist .github/dist; do mkdir -p $d; echo x > $d/x; done
        for d in cache data .vscode; do mkdir -p $d; echo > $d/CACHEDIR.TAG; done; echo out >> .gitignore");
    assert_eq!(folders(&stage), ["build", "cache", "target", "web/node_modules"]);
    assert_eq!(stage.changes().unwrap().build_output()[2].size(), (1, 2));
}

#[test]
fn build_output_lands_over_the_old_with_its_times_and_is_not_undone() {
    if !has_overlay() {
        return;
    }
    let fixture = Fixture::new(&[
        (".gitignore", "target\ndist\n"),
        ("main", "old"),
        ("target/kept", "k"),
        ("target/stale", "s"),
        ("dist/stale", "s"),
        ("package/index", ""),
        ("package/dist/built", ""),
    ]);
    let stage = fixture.stage();
    write(&stage, "main", "new");
    tick(&fixture);
    run(
        &stage,
        "cp main target/main; rm -r target/stale dist package; mkdir -p dist node_modules/x/.git; echo > dist/new; mkfifo dist/pipe",
    );
    assert_eq!(summary(&stage), ["modified main", "deleted package/index"]);
    assert_eq!(land(&stage).unwrap().build_landed.len(), 4);
    assert_eq!(
        fixture.sh("test target/main -nt main; find * | sort | xargs"),
        "dist dist/new main node_modules node_modules/x target target/kept target/main\n"
    );
    fixture.project.undo("turn").unwrap();
    assert_eq!(fixture.sh("cat main target/main package/index"), "oldnew");
}

#[test]
fn build_output_is_dropped_if_not_allowed_or_if_the_user_built_meanwhile() {
    if !has_overlay() {
        return;
    }
    for (policy, reason) in
        [(BuildPolicy::Drop, DropReason::NotAllowed), (BuildPolicy::Land, DropReason::UserWrote)]
    {
        let fixture = Fixture::new(&[("target/CACHEDIR.TAG", ""), ("target/debug/app", "old")]);
        let stage = fixture.stage();
        run(&stage, "echo turn > target/debug/app; echo > main");
        tick(&fixture);
        fixture.save("target/debug/app", "mine");
        let landed =
            stage.land(&stage.changes().unwrap().digest(), &Selection::All, policy).unwrap();
        assert_eq!(landed.build_dropped, [(p("target"), reason)]);
        assert!(fixture.has("main") && fixture.text("target/debug/app") == "mine");
    }
}

#[test]
fn build_output_waits_for_the_last_of_its_sources() {
    if !has_overlay() {
        return;
    }
    let fixture = Fixture::new(&[]);
    let stage = fixture.stage();
    run(&stage, "mkdir target; touch a b target/app");
    land_only(&stage, &Selection::Paths(vec![p("a")])).unwrap();
    assert!(!fixture.has("target"));
    land_only(&stage, &Selection::Paths(vec![p("b")])).unwrap();
    assert!(fixture.has("target/app"));
}

#[test]
fn a_file_that_a_tool_wrote_is_never_dropped_as_build_output() {
    if !has_overlay() {
        return;
    }
    let fixture = Fixture::new(&[]);
    let stage = fixture.stage();
    run(&stage, "mkdir dist; touch dist/built");
    write(&stage, "dist/by-hand", "kept");
    stage.land(&stage.changes().unwrap().digest(), &Selection::All, BuildPolicy::Drop).unwrap();
    assert_eq!(fixture.sh("find * -type f"), "dist/by-hand\n");
}

#[test]
fn a_moved_folder_takes_its_build_output_along_unversioned() {
    let fixture = Fixture::new(&[("old/index", "i"), ("old/node_modules/x/index", "x")]);
    let stage = fixture.stage();
    stage.rename(&p("old"), &p("new")).unwrap();
    assert_eq!(summary(&stage), ["renamed new/index"]);
    land(&stage).unwrap();
    assert_eq!(
        fixture.sh("find * | sort | xargs"),
        "new new/index new/node_modules new/node_modules/x new/node_modules/x/index\n"
    );
}

#[test]
fn a_repository_inside_build_output_is_never_deleted() {
    let fixture = Fixture::new(&[(".gitignore", "dist"), ("dist/.git/HEAD", "pages")]);
    let stage = fixture.stage();
    stage.remove(&p("dist")).unwrap();
    assert_eq!(land(&stage).unwrap().build_dropped, [(p("dist"), DropReason::HoldsRepository)]);
    assert!(fixture.has("dist/.git/HEAD"));
}
