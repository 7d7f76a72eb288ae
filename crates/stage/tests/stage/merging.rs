//! A merge agrees with git's.

use proptest::prelude::*;
use proptest::test_runner::Config;

use crate::support::*;

/// Few different lines, as in code, so that there are many ways to line two texts up.
fn line() -> impl Strategy<Value = &'static str> {
    prop::sample::select(vec!["}\n", "\n", "a\n", "b\n", "c\n", "d\n", "e\n", "f\n"])
}

/// Each replaces some lines, at a place given in percent.
type Changes = Vec<(usize, usize, Vec<&'static str>)>;

fn changes() -> impl Strategy<Value = Changes> {
    prop::collection::vec((0..=100usize, 0..3usize, prop::collection::vec(line(), 0..3)), 1..3)
}

fn changed(base: &[&'static str], changes: &Changes) -> String {
    let mut lines = base.to_vec();
    for (percent, removed, added) in changes {
        let at = lines.len() * percent / 100;
        lines.splice(at..lines.len().min(at + removed), added.iter().copied());
    }
    lines.concat()
}

proptest! {
    #![proptest_config(Config { cases: crate::equivalence::config().cases * 6, ..crate::equivalence::config() })]

    #[test]
    fn there_is_a_conflict_wherever_git_sees_one_and_else_the_same_text(
        base in prop::collection::vec(line(), 4..24),
        turn in changes(),
        mine in changes(),
    ) {
        let (turn, mine, base) = (changed(&base, &turn), changed(&base, &mine), base.concat());
        let fixture = Fixture::new(&[("a", &base), ("../base", &base), ("../turn", &turn), ("../mine", &mine)]);
        let stage = fixture.stage();
        write(&stage, "a", &turn);
        fixture.save("a", &mine);
        let git = shell(fixture.home.path(), "git merge-file -p mine base turn").output().unwrap();
        if land(&stage).is_ok() {
            prop_assert!(git.status.success());
            prop_assert_eq!(fixture.text("a").into_bytes(), git.stdout);
        } else {
            prop_assert_eq!(fixture.text("a"), mine);
        }
    }
}

#[test]
fn edits_that_may_be_to_the_same_one_of_several_equal_lines_are_a_conflict() {
    let (base, turn, mine) = ("}}}}}a}c}}}", "}}}}a}ac}}}", "}}}}}ac}}}");
    let lines = |text: &str| text.chars().flat_map(|it| [it, '\n']).collect::<String>();
    let fixture = Fixture::new(&[("a", &lines(base))]);
    let stage = fixture.stage();
    write(&stage, "a", &lines(turn));
    fixture.save("a", lines(mine));
    assert!(land(&stage).is_err());
    assert_eq!(fixture.text("a"), lines(mine));
}
