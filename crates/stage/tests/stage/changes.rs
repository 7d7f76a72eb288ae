//! Change sets, diffs and patches.

use std::fs;

use escrow_stage::{ChangeKind, LineKind};

use crate::support::*;

#[test]
fn a_diff_has_counts_and_numbered_hunks_in_any_encoding() {
    let utf16 = |text: &str| {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>()
    };
    let fixture = Fixture::new(&[("same", "same")]);
    fixture.save("a", utf16(TEN_LINES));
    let stage = fixture.stage();
    stage.write(&p("a"), &utf16(&TEN_LINES.replace('6', "é\r\nsix"))).unwrap();
    write(&stage, "binary", "\0\x01");
    write(&stage, "same", "same");
    let set = stage.changes().unwrap();
    let [text, binary] = set.changes() else { panic!("{set:?}") };
    assert!(binary.diff().unwrap().binary);
    let diff = text.diff().unwrap();
    let hunk = &diff.hunks[0];
    assert_eq!(
        (diff.added, diff.removed, hunk.old_start, hunk.old_lines, hunk.new_lines),
        (2, 1, 3, 7, 8)
    );
    assert_eq!((hunk.lines[4].kind, hunk.lines[4].text.as_str()), (LineKind::Added, "é"));
}

#[test]
fn a_moved_and_edited_file_is_one_rename() {
    let fixture = Fixture::new(&[("old/a", TEN_LINES)]);
    let stage = fixture.stage();
    stage.rename(&p("old"), &p("middle")).unwrap();
    stage.rename(&p("middle"), &p("new")).unwrap();
    edit(&stage, "new/a", "5", "five");
    let set = stage.changes().unwrap();
    let [change] = set.changes() else { panic!("{set:?}") };
    assert_eq!(
        (change.kind, &change.from, change.diff().unwrap().added),
        (ChangeKind::Renamed, &Some(p("old/a")), 1)
    );
}

#[test]
fn git_apply_of_the_patch_equals_landing() {
    require_overlay();
    let files = [
        ("text", TEN_LINES),
        ("no newline", "a\nb"),
        ("crlf", "a\r\nb\r\n"),
        ("binary", "\0old"),
        ("mode", "x"),
        ("gone", "gone\n"),
        ("moved", "moved\n"),
        ("to-link", "x\n"),
        ("to-folder", "y\n"),
        ("to-file/a", "z\n"),
        ("empty-gone", ""),
        ("edited-move", TEN_LINES),
    ];
    let (fixture, copy) = (Fixture::new(&files), Fixture::new(&files));
    let stage = fixture.stage();
    stage.rename(&p("edited-move"), &p("édited \"move\"")).unwrap();
    run(
        &stage,
        r#"
        sed -i 's/^1$/one/; s/10/ten/' text édited*; printf c >> 'no newline'; printf 'c\r\n' >> crlf
        head -c 3000 /dev/urandom >> binary; printf '\0new' > new.bin; chmod +x mode; rm gone empty-gone
        mv moved 'moved here'; ln -sf text to-link; rm to-folder; mkdir to-folder; echo a > to-folder/a
        rm -r to-file; echo b > to-file; touch empty; printf 'caf\351\n' > "$(printf 'tab\t\351')""#,
    );
    let mut patch = Vec::new();
    stage.changes().unwrap().write_patch(&mut patch).unwrap();
    fs::write(copy.home.path().join("patch"), patch).unwrap();
    let original = copy.tree();
    copy.sh("git init -q; git apply ../patch");
    land(&stage).unwrap();
    assert_eq!(copy.tree(), fixture.tree());
    assert_ne!(copy.tree(), original);
}
