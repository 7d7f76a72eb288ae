use escrow_text::{EditError, refuse_elision};
use proptest::prelude::*;

use crate::support::{seeded, soup};

fn check(path: &str, before: &str, after: &str) -> Result<(), EditError> {
    refuse_elision(path, before.as_bytes(), after.as_bytes())
}

const CODE: &str = "fn a() {\n    one();\n}\nfn b() {\n    two();\n    three();\n    four();\n}\n";

#[test]
fn a_remark_that_says_so_cannot_stand_for_even_a_few_lines() {
    for comment in [
        "// ... rest of the code unchanged ...",
        "// ... existing code ...",
        "# rest of file remains the same",
        "/* Rest of the file */",
        "// rest unchanged",
        "// other functions go here",
        "{/* ... keep existing code (the form) */}",
        "<!-- remaining content unchanged -->",
        "// (other methods stay the same)",
        "// Helpers omitted for brevity",
        "// Existing imports...",
        "fn b() { /* unchanged */ }",
        "... rest of the file ...",
        "[rest of file unchanged]",
        "// ...",
    ] {
        let result = check("a.rs", CODE, &format!("fn a() {{\n    one();\n}}\n{comment}\n"));
        assert!(matches!(result, Err(EditError::Elided { line: 4, .. })), "{comment}");
        assert_eq!(check("a.rs", CODE, &format!("{CODE}{comment}\n")), Ok(()), "{comment}");
        assert_eq!(check("a.rs", &format!("{CODE}{comment}\n"), comment), Ok(()), "{comment}");
    }
}

#[test]
fn ordinary_comments_raise_no_alarm() {
    for line in [
        "// The rest of the buffer is unchanged",
        "// Keep existing users when merging",
        "// Other functions",
        "// Returns the input unchanged",
        "# REST client",
        "/// Input that is already sorted is\n/// left untouched.",
        "/* Both of these must stay\n * the same. */",
        "# implementation goes here",
        "// Other methods delegate to `inner`...",
        "...rest,",
        "[...existing]",
        "...",
        "println!(\"rest of the file unchanged\");",
    ] {
        assert_eq!(check("a.rs", CODE, &format!("{line}\nfn c() {{}}\n")), Ok(()), "{line}");
    }
}

fn steps() -> String {
    (0..30).map(|number| format!("    total += step_{number}(order)\n")).collect()
}

/// A file with `body` in the middle of a function.
fn around(body: &str) -> String {
    format!(
        "import os\n\ndef price(order):\n    total = 0\n{body}    return total\n\ndef other():\n    return 1\n"
    )
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("    {line}\n")).collect()
}

#[test]
fn much_code_cannot_be_swapped_for_a_remark_however_it_is_worded() {
    for remark in [
        "# ... rest of code unchanged ...",
        "# the thirty steps you already have",
        "#same steps here",
        "# TODO: paste the steps back in",
        "# steps removed to keep this short",
        "// etc.",
        "/* see above */",
        "/*\n * All the steps,\n * exactly like in your version.\n */",
        "<!-- you know the drill -->",
        "{/* ditto */}",
        "-- idem",
        "; and so on",
        "% usw.",
        "...",
        "…",
        "(...)",
        "[existing code]",
        "[the steps]",
        "<rest of the code>",
        "rest of the code unchanged",
        "\"...\": \"...\",",
        "\"\"\"The steps are like they were.\"\"\"",
        "'''\nAlles wie gehabt.\n'''",
        "pass  # comme avant",
        "# comme avant\npass",
        "# aquí va lo demás",
        "# дальше как было",
        "# 以下同上",
        "// 既存のコード",
        "total += step_0(order, 2)\n# und so weiter",
        "audit(order)\n# und so weiter\n",
        "# ... wie gehabt ...\naudit(order)",
        "# Rest unverändert\naudit(order)",
        "audit(order)  # ... rest unchanged",
    ] {
        let result = check("a.py", &around(&steps()), &around(&indented(&format!("{remark}\n"))));
        assert!(matches!(result, Err(EditError::Elided { .. })), "{remark}");
    }
}

#[test]
fn neither_other_changes_nor_short_bodies_hide_a_remark() {
    let added: String = (0..40).map(|number| format!("import module_{number}\n")).collect();
    assert!(check("a.py", &around(&steps()), &(added + &around("    # idem\n"))).is_err());

    let class = |body: fn(usize) -> String| -> String {
        (0..3).map(|number| format!("def f{number}():\n{}\n", body(number))).collect()
    };
    let before = class(|number| format!("    a = {number}\n    return a + {number}\n"));
    assert!(check("a.py", &before, &class(|_| "    # igual\n".into())).is_err());

    let had_one = |body: &str| format!("# ...\n{}", around(body));
    assert!(check("a.py", &had_one(&steps()), &had_one("    # ...\n")).is_err());
}

#[test]
fn honest_changes_to_much_code_go_through() {
    let before = around(&steps());
    for body in [
        String::new(),
        steps().replace("    total", "    # total"),
        steps().replace("    total", "    #total"),
        steps().replace("    total", "    // total"),
        format!("    # Off until the rates are known.\n{}", steps().replace("    t", "    # t")),
        format!("    \"\"\"\n{}    \"\"\"\n", steps()),
        format!("    /*\n{}    */\n", steps()),
        format!("    # Each step adds to the total.\n{}", steps()),
        steps().replace("(order)", "(order, rates)  # in cents"),
        indented("# One table serves every step.\ntotal = sum(step(order) for step in STEPS)"),
        indented("# Same as before, but in one pass.\ntotal = sum(order)"),
        indented("total = sum(order)  # the builtin does it"),
        indented("total = sum(order)\n# Callers round it."),
        indented("\"\"\"Adds the order up.\"\"\"\n\ntotal = sum(order)"),
        indented("# The steps were removed; the gateway applies them."),
        indented("# Moved to steps.py."),
        indented("raise NotImplementedError"),
        indented("pass"),
    ] {
        assert_eq!(check("a.py", &before, &around(&body)), Ok(()), "{body}");
    }
    assert_eq!(check("a.py", &before, "# Prices.\n\nfrom shop import price\n"), Ok(()));
    let two = format!("def a():\n{}\n# Old words.\ndef b():\n    return 1\n", steps());
    assert_eq!(check("a.py", &two, "# New words.\ndef b():\n    return 1\n"), Ok(()));
    assert_eq!(check("a.md", &format!("# Old\n{}", steps()), "# New\n"), Ok(()));
    assert_eq!(check("a.pyi", &before, &around("    ...\n")), Ok(()));
}

const PARTS: &[&str] =
    &["a", "b c", "\n", "\n", " ", "#", "/*", "*/", "\"\"\"", "...", "…", "[", "]", "é", "rest"];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn only_a_change_that_loses_lines_is_refused(before in soup(PARTS, 60), after in soup(PARTS, 60)) {
        if let Err(error) = check("a", &before, &after) {
            let loses = matches!(error, EditError::Elided { lost_lines: 1.., .. });
            prop_assert!(loses);
        }
        prop_assert_eq!(check("a", &before, &format!("{before}\n{after}")), Ok(()));
    }
}
