use escrow_text::EditError;
use escrow_text::patch::{ApplyError, FileChange, ParseError, apply, parse};
use proptest::prelude::*;

use crate::support::{SAVES, seeded, soup};

fn envelope(chunks: &str) -> String {
    format!("*** Begin Patch\n*** Update File: f\n{chunks}\n*** End Patch\n")
}

fn patch_bytes(file: &[u8], chunks: &str) -> Result<Vec<u8>, ApplyError> {
    match &parse(&envelope(chunks)).unwrap()[..] {
        [FileChange::Update { chunks, .. }] => apply(file, chunks),
        other => panic!("{other:?}"),
    }
}

fn patched(file: &str, chunks: &str) -> Result<String, ApplyError> {
    patch_bytes(file.as_bytes(), chunks).map(|bytes| String::from_utf8(bytes).unwrap())
}

#[test]
fn every_section_is_read_in_any_usual_wrapping() {
    let patch = "*** Begin Patch\n*** Add File: a b\n+1\n\n+\n\n *** Delete File: c \n\
                 *** Update File: d\n*** Move to: e\n*** End Patch";
    let expected = [
        FileChange::Add { path: "a b".into(), content: "1\n\n\n".into() },
        FileChange::Delete { path: "c".into() },
        FileChange::Update { path: "d".into(), move_to: Some("e".into()), chunks: vec![] },
    ];
    for patch in [
        format!("\n {patch} \n\n"),
        format!("apply_patch <<'EOF'\n{patch}\nEOF\n"),
        format!("```diff\n{patch}\n```"),
        patch.replace('\n', "\r\n"),
    ] {
        assert_eq!(parse(&patch).unwrap(), expected, "{patch}");
    }
}

#[test]
fn a_patch_cut_anywhere_is_refused() {
    let patch = envelope("@@\n-a\n+b");
    for length in 0..patch.trim_end().len() {
        assert!(parse(&patch[..length]).is_err(), "{length}");
    }
}

#[test]
fn a_line_that_cannot_be_read_is_named() {
    for (chunks, at) in [("-a\nb", 4), (" a", 2), ("-a\n*** End Patch\n-b", 4), ("-a\né", 4)] {
        let error = parse(&envelope(chunks)).unwrap_err();
        assert!(matches!(error, ParseError::Unexpected { line, .. } if line == at), "{error}");
    }
}

#[test]
fn a_patch_keeps_every_way_of_saving() {
    for (name, save) in SAVES {
        let result =
            patch_bytes(&save("café\n\none\nend\n"), " café\n\n-one\n+é\n\n@@\n end\n+more");
        assert_eq!(result.unwrap(), save("café\n\né\nend\nmore\n"), "{name}");
    }
    assert_eq!(patched("it’s  \na\r\nb\n", " it's\n-a\n+A\n b").unwrap(), "it’s  \nA\r\nb\n");
}

const TWINS: &str = "class A(Base):\n  def run():\n    pass\nclass B:\n  def run():\n    pass\n";

#[test]
fn anchors_choose_among_equal_places() {
    let second = TWINS.strip_suffix("pass\n").unwrap().to_owned() + "go\n";
    assert_eq!(patched(TWINS, "@@ class B\n@@ def run():\n-    pass\n+    go").unwrap(), second);
    assert_eq!(
        patched(TWINS, "@@ class A\n-    pass\n+    go").unwrap(),
        TWINS.replacen("pass", "go", 1)
    );
    assert_eq!(patched(TWINS, "@@ class B:\n+  x").unwrap(), TWINS.replace("B:\n", "B:\n  x\n"));
    assert_eq!(patched(TWINS, "-    pass\n+    go\n*** End of File").unwrap(), second);
}

#[test]
fn a_chunk_that_fits_twice_is_refused_unless_order_or_exactness_decides() {
    let cause = EditError::Ambiguous { count: 2, lines: vec![3, 6] };
    for chunks in ["-    pass\n+    go", "@@ def run():\n-    pass\n+    go"] {
        assert_eq!(
            patched(TWINS, chunks),
            Err(ApplyError::Chunk { chunk: 1, cause: cause.clone() })
        );
    }
    assert_eq!(patched("x\nx\n", "-x\n+1\n@@\n-x\n+2").unwrap(), "1\n2\n");
    assert_eq!(patched("x \nx\n", "-x\n+1").unwrap(), "x \n1\n");
}

#[test]
fn a_chunk_without_a_place_is_refused() {
    let error = |chunks| patched("a\nb\nc\n", chunks).unwrap_err();
    assert_eq!(error("+x"), ApplyError::NoContext { chunk: 1 });
    assert_eq!(error("@@ z\n-a"), ApplyError::NoAnchor { chunk: 1, anchor: "z".into() });
    assert_eq!(error("-c\n@@\n-a"), ApplyError::Misplaced { chunk: 2, line: 1 });
    assert_eq!(error("-a\n*** End of File"), ApplyError::Misplaced { chunk: 1, line: 1 });
    assert!(error(" b\n-  c").to_string().contains("2\tb\n3\tc"));
}

#[test]
fn the_habits_of_models_are_understood() {
    for chunks in [
        "@@ -1,2 +1,2 @@\n-a\n+A\n b\n@@\n b\n-c\n+C",
        "@@ f\n-a\n+A\n@@ f\n-c\n+C\n ",
        "@@ f\n f\n-a\n+A\n@@\n-c\n@@\n+C\n*** End of File",
    ] {
        assert_eq!(patched("f\na\nb\nc\n", chunks).unwrap(), "f\nA\nb\nC\n", "{chunks}");
    }
    assert_eq!(patched("", "+a").unwrap(), "a\n");
}

const PATCH: &[&str] = &[
    "@@\n",
    "@@ a\n",
    " a\n",
    " b\n",
    "-a\n",
    "-b\n",
    "+c\n",
    "\n",
    " \n",
    "*** End of File\n",
    "-\n",
];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_true_diff_gives_the_new_file_or_is_ambiguous(
        script in prop::collection::vec((0..8u8, 0..5u8), 1..25), context in 1..3usize,
    ) {
        let sign = |at: usize| match script[at].0 { 0 => '-', 1 => '+', _ => ' ' };
        let side = |without| -> String {
            (0..script.len()).filter(|&at| sign(at) != without).map(|at| format!("{}\n", script[at].1)).collect()
        };
        let shown = |at: usize| (0..script.len()).any(|it| it.abs_diff(at) <= context && sign(it) != ' ');
        let line = |at| if shown(at) { format!("{}{}\n", sign(at), script[at].1) } else { "@@\n".into() };
        if (0..script.len()).any(shown) {
            match patched(&side('+'), &(0..script.len()).map(line).collect::<String>()) {
                Ok(result) => prop_assert_eq!(result, side('-')),
                Err(error) => prop_assert!(error.to_string().contains("occurs"), "{}", error),
            }
        }
    }

    #[test]
    fn any_patch_is_refused_or_changes_the_line_count_as_it_says(
        file in soup(&["a\n", "b\n", "a \r\n", "\n"], 8), body in soup(PATCH, 8),
    ) {
        if let Ok([FileChange::Update { chunks, .. }]) = parse(&envelope(&body)).as_deref()
            && let Ok(result) = apply(file.as_bytes(), chunks)
        {
            let after = String::from_utf8(result).unwrap().lines().count();
            let (added, removed) = (body.matches('+').count(), body.matches('-').count());
            prop_assert_eq!(after + removed, file.lines().count() + added);
        }
    }
}
