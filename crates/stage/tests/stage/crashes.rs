//! A landing that is abandoned at any step, as a crash would, recovers to before or after.

use std::fs;

use escrow_stage::{Action, Landing, Selection, Stage, Trust, TurnState};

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
            assert_eq!((fixture.tree(), state), (original, TurnState::Undone), "step {steps}");
            fixture.project.redo("turn").unwrap();
        } else {
            assert_eq!(state, TurnState::Landed);
        }
        assert_eq!(fixture.tree(), landed, "step {steps}");
        if finished {
            break;
        }
    }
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
            assert_eq!(fixture.project.state_of("turn").unwrap(), TurnState::Staged);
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
    let ledger = fixture.home.path().join("data/turns/turn/stage/ledger");
    fs::write(&ledger, fs::read_to_string(&ledger).unwrap() + "{\"path\":[\"b").unwrap();
    write(&fixture.stage(), "c", "c");
    assert_eq!(summary(&fixture.stage()), ["added a", "added c"]);

    let good = fs::read_to_string(&ledger).unwrap();
    fs::write(&ledger, good.replace("stage 2", "stage 3")).unwrap();
    assert!(fixture.project.stage("turn").unwrap_err().to_string().contains("newer Escrow"));

    fs::write(&ledger, good + "nonsense\n").unwrap();
    assert!(fixture.stage().changes().unwrap_err().to_string().contains("discard"));
    fixture.stage().discard().unwrap();
    assert_eq!(fixture.project.state_of("turn").unwrap(), TurnState::None);
}
