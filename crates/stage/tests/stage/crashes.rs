//! A landing that is abandoned at any step, as a crash would, recovers to before or after.

use std::fs;

use escrow_stage::{Action, Landing, Selection, Stage, StageState, Trust};

use crate::support::*;

/// A turn with one of every kind of change.
fn staged() -> (Fixture, Stage) {
    let fixture = Fixture::new(&[
        ("edited", TEN_LINES),
        ("gone/deep/file", "x"),
        ("to-folder", "file"),
        ("to-file/inner", "inner"),
        ("moved", "moved"),
    ]);
    let stage = fixture.stage();
    edit(&stage, "edited", "1\n", "one\n");
    for path in ["gone", "to-folder", "to-file"] {
        stage.remove(&p(path)).unwrap();
    }
    write(&stage, "to-folder/inner", "new");
    write(&stage, "to-file", "new");
    stage.rename(&p("moved"), &p("new/place")).unwrap();
    fixture.save("edited", TEN_LINES.replace("10", "ten"));
    (fixture, stage)
}

fn begin(stage: &Stage, selection: &Selection) -> Landing {
    stage.begin_landing(&stage.changes().unwrap().digest(), selection, Trust::Full).unwrap()
}

/// Says whether the landing ran to its end.
fn crash_after(steps: usize, mut landing: Landing) -> bool {
    (0..steps).any(|_| landing.step().unwrap().is_some())
}

fn check_landing(selection: &Selection) {
    let (reference, stage) = staged();
    let (before, all_changes) = (reference.tree(), summary(&stage));
    land_only(&stage, selection).unwrap();
    let (after, rest) = (reference.tree(), summary(&stage));
    land(&stage).unwrap();
    let mut outcomes = Vec::new();
    for steps in 0.. {
        let (fixture, stage) = staged();
        let finished = crash_after(steps, begin(&stage, selection));
        drop(stage);
        let completed = fixture.project.recover().unwrap().map_or(finished, |it| it.completed);
        assert_eq!(&fixture.tree(), if completed { &after } else { &before }, "step {steps}");
        assert_eq!(fixture.project.recover().unwrap(), None);

        let stage = fixture.stage();
        assert_eq!(&summary(&stage), if completed { &rest } else { &all_changes }, "step {steps}");
        land(&stage).unwrap();
        assert_eq!(fixture.tree(), reference.tree(), "step {steps}");
        fixture.project.undo("turn").unwrap();
        assert_eq!(fixture.tree(), before, "step {steps}");
        outcomes.push(completed);
        if finished {
            break;
        }
    }
    assert!(outcomes.is_sorted() && !outcomes[1] && outcomes[outcomes.len() - 6], "{outcomes:?}");
}

#[test]
fn a_crash_at_each_step_of_a_landing_recovers_to_wholly_before_or_after() {
    check_landing(&Selection::All);
}

#[test]
fn a_crash_at_each_step_of_a_partial_landing_keeps_the_rest_staged() {
    check_landing(&Selection::Paths(vec![p("edited"), p("to-file")]));
}

#[test]
fn a_crash_at_each_step_of_an_undo_recovers_to_wholly_before_or_after() {
    for steps in 0.. {
        let (fixture, stage) = staged();
        let original = fixture.tree();
        land(&stage).unwrap();
        let landed = fixture.tree();
        let finished =
            crash_after(steps, fixture.project.begin_reversal("turn", Action::Undo, &[]).unwrap());
        let recovery = fixture.project.recover().unwrap();
        assert!(recovery.iter().all(|it| it.action == Action::Undo && it.turn == "turn"));
        let state = fixture.project.state_of("turn").unwrap();
        if recovery.map_or(finished, |it| it.completed) {
            assert_eq!((fixture.tree(), state), (original, StageState::Undone), "step {steps}");
            fixture.project.redo("turn").unwrap();
        } else {
            assert_eq!(state, StageState::Landed);
        }
        assert_eq!(fixture.tree(), landed, "step {steps}");
        if finished {
            break;
        }
    }
}

/// A turn that changed source, local files, a build folder and caches.
fn built() -> (Fixture, Stage) {
    let fixture = Fixture::new(&[
        (".gitignore", "dist\nnode_modules\n__pycache__\n*.db\n"),
        ("main.js", "old"),
        ("dev.db", "old"),
        ("gone.db", "old"),
        ("dist/main.js", "old"),
        ("dist/gone.js", "old"),
        ("node_modules/kept/index.js", "old"),
        ("node_modules/gone/index.js", "old"),
        ("__pycache__/gone.pyc", "old"),
    ]);
    tick(&fixture);
    let stage = fixture.stage();
    let script = "rm -r gone.db dist/gone.js node_modules/gone __pycache__; mkdir node_modules/new
        echo new | tee main.js dev.db dist/main.js dist/new.js node_modules/kept/index.js node_modules/new/index.js";
    run_mirrored(&stage, script);
    (fixture, stage)
}

fn land_as(stage: &Stage, trust: Trust) -> Landing {
    stage.begin_landing(&stage.changes().unwrap().digest(), &Selection::All, trust).unwrap()
}

fn waiting(fixture: &Fixture) -> Vec<String> {
    let turns = fixture.project.set_aside().unwrap();
    turns.iter().flat_map(|turn| &turn.paths).map(|it| it.path.to_string()).collect()
}

const SET_ASIDE: [&str; 3] = ["__pycache__", "dist", "node_modules"];

/// The project before [`built`], after a tainted landing of it, after all of it, and after its undo.
fn trees_of_built() -> [Tree; 4] {
    let (fixture, stage) = built();
    let before = fixture.tree();
    land_as(&stage, Trust::Tainted).finish().unwrap();
    let texts = || {
        ["main.js", "dev.db", "dist/main.js", "node_modules/kept/index.js"]
            .map(|it| fixture.text(it))
    };
    assert_eq!(texts(), ["new\n", "new\n", "old", "old"]);
    let without = fixture.tree();
    drop(stage);
    fixture.project.land_set_aside("turn", None).unwrap();
    assert_eq!(texts(), ["new\n"; 4]);
    assert!(
        !["gone.db", "dist/gone.js", "node_modules/gone", "__pycache__"]
            .iter()
            .any(|it| fixture.has(it))
    );
    let whole = fixture.tree();
    fixture.project.undo("turn").unwrap();
    assert_eq!(texts(), ["old", "old", "old", "new\n"]);
    [before, without, whole, fixture.tree()]
}

/// Crashes after 0, 1, 2 and more steps, until `attempt` says that the work ran to its end.
/// `attempt` also says whether the crash left the work done.
fn at_each_step(attempt: impl Fn(usize) -> (bool, bool)) {
    let mut outcomes = Vec::new();
    for steps in 0.. {
        let (finished, completed) = attempt(steps);
        outcomes.push(completed);
        if finished {
            break;
        }
    }
    assert!(outcomes.is_sorted() && !outcomes[1] && outcomes[outcomes.len() - 3], "{outcomes:?}");
}

fn is_completed(fixture: &Fixture, finished: bool) -> bool {
    fixture.project.recover().unwrap().map_or(finished, |it| it.completed)
}

#[test]
fn a_crash_at_each_step_of_a_landing_loses_no_local_file_cache_or_set_aside_work() {
    let [before, without, whole, undone] = trees_of_built();
    for (trust, after, aside) in
        [(Trust::Full, &whole, &[][..]), (Trust::Tainted, &without, &SET_ASIDE)]
    {
        at_each_step(|steps| {
            let (fixture, stage) = built();
            let finished = crash_after(steps, land_as(&stage, trust));
            drop(stage);
            let completed = is_completed(&fixture, finished);
            if !completed {
                assert_eq!((&fixture.tree(), waiting(&fixture)), (&before, vec![]), "step {steps}");
                land_as(&fixture.stage(), trust).finish().unwrap();
            }
            assert_eq!(&fixture.tree(), after, "step {steps}");
            assert_eq!(waiting(&fixture), aside, "step {steps}");
            if trust == Trust::Tainted {
                fixture.project.land_set_aside("turn", None).unwrap();
            }
            assert_eq!(fixture.tree(), whole, "step {steps}");
            fixture.project.undo("turn").unwrap();
            assert_eq!(fixture.tree(), undone, "step {steps}");
            (finished, completed)
        });
    }
}

#[test]
fn a_crash_at_each_step_of_landing_set_aside_work_lands_all_of_it_or_keeps_all_of_it() {
    let [_, without, whole, undone] = trees_of_built();
    at_each_step(|steps| {
        let (fixture, stage) = built();
        land_as(&stage, Trust::Tainted).finish().unwrap();
        drop(stage);
        let landing = fixture.project.begin_landing_set_aside("turn", None).unwrap();
        let finished = crash_after(steps, landing);
        let completed = is_completed(&fixture, finished);
        if !completed {
            assert_eq!(fixture.tree(), without, "step {steps}");
            assert_eq!(waiting(&fixture), SET_ASIDE, "step {steps}");
            assert_eq!(fixture.project.state_of("turn").unwrap(), StageState::Landed);
            fixture.project.land_set_aside("turn", None).unwrap();
        }
        assert_eq!((&fixture.tree(), waiting(&fixture)), (&whole, vec![]), "step {steps}");
        fixture.project.undo("turn").unwrap();
        assert_eq!(fixture.tree(), undone, "step {steps}");
        (finished, completed)
    });
}

/// A turn that moved a folder with a key and a repository in it, neither of which it could see.
/// Also gives the project as the same command leaves it.
fn moved() -> (Fixture, Stage, Tree) {
    let key = "-----BEGIN PRIVATE KEY-----\nbWFkZSB1cA==\n-----END PRIVATE KEY-----\n";
    let [fixture, plain] = [(); 2].map(|()| {
        Fixture::new(&[
            ("certs/readme", "Ours."),
            ("certs/dev.pem", key),
            ("certs/vendor/file", "Theirs."),
            ("certs/vendor/.git/HEAD", "ref: refs/heads/main\n"),
        ])
    });
    plain.sh("mv certs tls");
    let stage = fixture.stage();
    run_mirrored(&stage, "mv certs tls");
    (fixture, stage, plain.tree())
}

#[test]
fn a_crash_at_each_step_of_a_move_keeps_a_hidden_key_and_a_repository_with_their_folder() {
    at_each_step(|steps| {
        let (fixture, stage, after) = moved();
        let before = fixture.tree();
        let finished = crash_after(steps, begin(&stage, &Selection::All));
        drop(stage);
        let completed = is_completed(&fixture, finished);
        if !completed {
            assert_eq!(fixture.tree(), before, "step {steps}");
            land(&fixture.stage()).unwrap();
        }
        assert_eq!(fixture.tree(), after, "step {steps}");
        fixture.project.undo("turn").unwrap();
        assert_eq!(fixture.tree(), before, "step {steps}");
        (finished, completed)
    });
}

#[test]
fn a_crash_at_each_step_of_undoing_a_move_keeps_them_with_their_folder_too() {
    at_each_step(|steps| {
        let (fixture, stage, after) = moved();
        let before = fixture.tree();
        land(&stage).unwrap();
        let undo = fixture.project.begin_reversal("turn", Action::Undo, &[]).unwrap();
        let finished = crash_after(steps, undo);
        let completed = is_completed(&fixture, finished);
        if !completed {
            assert_eq!(fixture.tree(), after, "step {steps}");
            fixture.project.undo("turn").unwrap();
        }
        assert_eq!(fixture.tree(), before, "step {steps}");
        fixture.project.redo("turn").unwrap();
        assert_eq!(fixture.tree(), after, "step {steps}");
        (finished, completed)
    });
}

#[test]
fn recovery_never_overwrites_what_the_user_saved_after_the_crash() {
    let mut copies = 0;
    for steps in 0.. {
        let fixture = Fixture::new(&[("a", "old"), ("b", "old"), ("deleted", "old")]);
        let stage = fixture.stage();
        ["a", "b", "new"].iter().for_each(|path| write(&stage, path, "turn"));
        stage.remove(&p("deleted")).unwrap();
        if crash_after(steps, begin(&stage, &Selection::All)) {
            break;
        }
        ["a", "new", "deleted"].iter().for_each(|path| fixture.save(path, "mine"));
        let recovery = fixture.project.recover().unwrap();
        assert_eq!(["a", "new", "deleted"].map(|path| fixture.text(path)), ["mine"; 3]);
        assert_eq!(fixture.text("b") == "turn", recovery.as_ref().is_some_and(|it| it.completed));
        for copy in recovery.into_iter().flat_map(|it| it.kept).filter_map(|it| it.copy) {
            assert_eq!(fixture.text(&copy.to_string()), "turn");
            copies += 1;
        }
        assert!(fixture.tree().keys().all(|it| it.extension().is_none_or(|it| it != "tmp")));
    }
    assert!(copies > 0);
}

#[test]
fn a_save_at_each_step_of_a_live_landing_is_never_lost() {
    let mut held = 0;
    for steps in 0.. {
        let (fixture, stage) = staged();
        let mut before = fixture.tree();
        let mut landing = begin(&stage, &Selection::All);
        if (0..steps).any(|_| landing.step().unwrap().is_some()) {
            break;
        }
        fixture.save("edited", "mine");
        if landing.finish().is_err() {
            before.insert("edited".into(), fixture.tree()[std::path::Path::new("edited")].clone());
            assert_eq!(fixture.tree(), before, "step {steps}");
            assert_eq!(fixture.project.state_of("turn").unwrap(), StageState::Staged);
            held += 1;
        }
        assert_eq!(fixture.text("edited"), "mine");
    }
    assert!(held > 10);
}

#[test]
fn a_torn_ledger_line_is_dropped_and_a_newer_format_is_refused() {
    let fixture = Fixture::new(&[]);
    write(&fixture.stage(), "a", "a");
    let bases = fixture.home.path().join("data/turns/turn/stage/ledger");
    fs::write(&bases, fs::read_to_string(&bases).unwrap() + "{\"path\":[\"b").unwrap();
    write(&fixture.stage(), "c", "c");
    assert_eq!(summary(&fixture.stage()), ["added a", "added c"]);

    let good = fs::read_to_string(&bases).unwrap();
    fs::write(&bases, good.replace("stage 2", "stage 3")).unwrap();
    assert!(fixture.project.stage("turn").unwrap_err().to_string().contains("newer Escrow"));

    fs::write(&bases, good + "nonsense\n").unwrap();
    assert!(fixture.stage().changes().unwrap_err().to_string().contains("discard"));
    fixture.stage().discard().unwrap();
    assert_eq!(fixture.project.state_of("turn").unwrap(), StageState::None);
}
