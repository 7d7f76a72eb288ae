//! Landing around the user's own work.

use std::fs;
use std::os::unix::fs::MetadataExt;

use escrow_stage::{ConflictReason, Error, Selection, StageState, Trust};

use crate::support::*;

#[test]
fn a_users_edit_to_other_lines_is_merged() {
    let fixture = Fixture::new(&[("a", TEN_LINES)]);
    let stage = fixture.stage();
    let seen = read(&stage, "a");
    fixture.save("a", TEN_LINES.replace("4\n", "four\n"));
    assert!(stage.peek(&p("a"), 99).unwrap().starts_with(b"1\n2\n3\nfour"));
    write(&stage, "a", &seen.replace("2\n", "two\n"));
    assert_eq!(land(&stage).unwrap().merged, [p("a")]);
    assert_eq!(fixture.text("a"), TEN_LINES.replace("2\n3\n4\n", "two\n3\nfour\n"));
}

#[test]
fn conflicts_change_nothing_and_name_every_path() {
    let fixture =
        Fixture::new(&[("lines", TEN_LINES), ("binary", "\0a"), ("edited", "a"), ("gone", "a")]);
    let stage = fixture.stage();
    edit(&stage, "lines", "5", "five");
    ["binary", "created", "fine", "gone"].iter().for_each(|path| write(&stage, path, "\0turn"));
    stage.remove(&p("edited")).unwrap();
    fixture.sh("sed -i s/5/V/ lines; echo b >> binary; echo b > created; echo b > edited; rm gone");
    let before = fixture.tree();
    use ConflictReason::*;
    let expected = [
        ("binary", Changed),
        ("created", Created),
        ("edited", Changed),
        ("gone", Deleted),
        ("lines", SameLines),
    ];
    assert_eq!(conflicts(land(&stage)), expected.map(|(path, reason)| (path.to_owned(), reason)));
    assert_eq!(fixture.tree(), before);
    assert_eq!(fixture.project.state_of("turn").unwrap(), StageState::Staged);
}

#[test]
fn merging_keeps_every_encoding_and_line_ending() {
    let utf16 =
        |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let savers: [fn(&str) -> Vec<u8>; 6] = [
        utf16,
        |text| text.chars().map(|c| c as u8).collect(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| text.replace('\n', "\r").into(),
        |text| text.trim_end().into(),
        |text| [text.as_bytes(), b"\xff\xfe stray\n"].concat(),
    ];
    for save in savers {
        let fixture = Fixture::new(&[]);
        fixture.save("a", save("café\nb\nc\nd\n"));
        let stage = fixture.stage();
        stage.write(&p("a"), &save("café turn\nb\nc\nd\n")).unwrap();
        fixture.save("a", save("café\nb\nc\nüser\n"));
        land(&stage).unwrap();
        assert_eq!(fs::read(fixture.root.join("a")).unwrap(), save("café turn\nb\nc\nüser\n"));
    }
}

#[test]
fn a_file_that_the_user_converted_to_crlf_still_merges() {
    let fixture = Fixture::new(&[("a", "a\nb\n")]);
    let stage = fixture.stage();
    write(&stage, "a", "a\nb\nc\n");
    fixture.save("a", "a\r\nb\r\n");
    land(&stage).unwrap();
    assert_eq!(fixture.text("a"), "a\r\nb\r\nc\r\n");
}

#[test]
fn a_file_that_the_user_adds_to_a_deleted_folder_survives() {
    let fixture = Fixture::new(&[("old/a", "a"), ("old/sub/b", "b")]);
    let stage = fixture.stage();
    stage.remove(&p("old")).unwrap();
    fixture.save("old/mine", "mine");
    land(&stage).unwrap();
    assert_eq!(fixture.sh("find old"), "old\nold/mine\n");
}

#[test]
fn a_path_turns_from_file_to_folder_and_back() {
    let fixture = Fixture::new(&[("x", "file")]);
    let first = fixture.stage();
    first.remove(&p("x")).unwrap();
    write(&first, "x/inner", "inner");
    assert_eq!(summary(&first), ["deleted x", "added x/inner"]);
    land(&first).unwrap();
    assert_eq!(fixture.text("x/inner"), "inner");

    let second = fixture.project.stage("second").unwrap();
    second.remove(&p("x")).unwrap();
    write(&second, "x", "file again");
    fixture.save("x/mine", "mine");
    assert_eq!(conflicts(land(&second)), [("x".into(), ConflictReason::FolderNotEmpty)]);
    fixture.sh("rm x/mine");
    land(&second).unwrap();
    assert_eq!(fixture.text("x"), "file again");
}

#[test]
fn a_folder_that_the_user_replaced_with_a_symlink_is_not_followed() {
    let fixture = Fixture::new(&[("sub/a", "a"), ("../outside/a", "a")]);
    let stage = fixture.stage();
    write(&stage, "sub/new", "new");
    fixture.sh("rm -r sub; ln -s ../outside sub");
    assert_eq!(conflicts(land(&stage)), [("sub".into(), ConflictReason::NotFolder)]);
    fixture.sh("rm sub");
    land(&stage).unwrap();
    assert!(fixture.has("sub/new") && !fixture.has("../outside/new"));
}

#[test]
fn modes_and_owners_survive() {
    let fixture = Fixture::new(&[("run", "a"), ("chmodded", "a")]);
    fixture.sh("chmod 751 run; chown 1234:4321 run 2>/dev/null || true");
    let describe = |path| {
        fs::metadata(fixture.root.join(path)).map(|it| (it.mode(), it.uid(), it.gid())).unwrap()
    };
    let stage = fixture.stage();
    ["run", "chmodded"].iter().for_each(|path| write(&stage, path, "b"));
    fixture.sh("chmod 600 chmodded");
    let before = ["run", "chmodded"].map(describe);
    land(&stage).unwrap();
    assert_eq!((["run", "chmodded"].map(describe), fixture.text("chmodded")), (before, "b".into()));
}

#[test]
fn an_approval_covers_only_what_was_reviewed() {
    let fixture = Fixture::new(&[]);
    let stage = fixture.stage();
    write(&stage, "a", "reviewed");
    let reviewed = stage.changes().unwrap();
    write(&stage, "a", "swapped!");
    let digest = reviewed.digest().to_string().parse().unwrap();
    assert!(matches!(stage.land(&digest, &Selection::All, Trust::Full), Err(Error::Stale)));
    assert!(matches!(reviewed.changes()[0].after_content(), Err(Error::Stale)));
    assert!(fixture.tree().is_empty());
}

#[test]
fn chosen_paths_and_hunks_land_and_the_rest_stays_staged() {
    let text = TEN_LINES.to_owned() + "11\n12\n";
    let fixture = Fixture::new(&[("a", &text), ("from", "moved")]);
    let original = fixture.tree();
    let stage = fixture.stage();
    write(&stage, "a", &format!("first\n{text}last\n"));
    stage.rename(&p("from"), &p("sub/to")).unwrap();
    write(&stage, "sub/other", "other");
    for wrong in [Selection::Paths(vec![p("nothing")]), Selection::Hunks(vec![(p("a"), vec![2])])] {
        assert!(matches!(land_only(&stage, &wrong), Err(Error::NotStaged(_))));
    }
    let selection = Selection::Hunks(vec![(p("a"), vec![1]), (p("sub/to"), vec![])]);
    assert!(!land_only(&stage, &selection).unwrap().complete);
    assert_eq!(fixture.text("a"), format!("{text}last\n"));
    assert_eq!(fixture.sh("find . -type f | sort"), "./a\n./sub/to\n");
    assert_eq!(summary(&stage), ["modified a", "added sub/other"]);
    assert_eq!(stage.changes().unwrap().changes()[0].diff().unwrap().added, 1);
    assert!(land(&stage).unwrap().complete);
    assert_eq!(fixture.text("a"), format!("first\n{text}last\n"));
    fixture.project.undo("turn").unwrap();
    assert_eq!(fixture.tree(), original);
}

#[test]
fn a_database_in_use_is_a_conflict() {
    let fixture = Fixture::new(&[("app.db", "SQLite format 3\0old")]);
    let stage = fixture.stage();
    write(&stage, "app.db", "SQLite format 3\0new");
    let in_use = [("app.db".into(), ConflictReason::DatabaseInUse)];
    let open = fs::File::open(fixture.root.join("app.db")).unwrap();
    assert_eq!(conflicts(land(&stage)), in_use);
    drop(open);
    fixture.save("app.db-wal", "commits that are not in the database yet");
    assert_eq!(conflicts(land(&stage)), in_use);
    fixture.sh("rm app.db-wal");
    // Another test's child may have inherited the descriptor for an instant.
    assert!((0..1000).any(|_| land(&stage).is_ok()));
}

#[test]
fn a_new_file_takes_its_collision_suffix_at_landing() {
    let fixture = Fixture::new(&[("art/logo.png", "mine")]);
    let stage = fixture.stage();
    let staged =
        ["one", "two"].map(|it| stage.write_new(&p("art/logo.png"), it.as_bytes()).unwrap());
    assert_eq!(staged, [p("art/logo-1.png"), p("art/logo-2.png")]);
    drop(stage);
    fixture.save("art/logo-1.png", "mine too");
    assert_eq!(
        land(&fixture.stage()).unwrap().renamed,
        [(p("art/logo-1.png"), p("art/logo-3.png"))]
    );
    assert_eq!(fixture.sh("cat art/logo.png art/logo-[123].png"), "minemine tootwoone");
    fixture.project.undo("turn").unwrap();
    assert_eq!(fixture.sh("LC_ALL=C ls art"), "logo-1.png\nlogo.png\n");
}

#[test]
fn concurrent_turns_land_one_after_the_other() {
    let fixture = Fixture::new(&[("a", TEN_LINES)]);
    let stages = ["2", "4", "6", "8"].map(|line| {
        let stage = fixture.project.stage(line).unwrap();
        edit(&stage, "a", line, "x");
        stage
    });
    std::thread::scope(|scope| {
        for stage in &stages {
            scope.spawn(|| land(stage).unwrap());
        }
    });
    assert_eq!(fixture.text("a"), "1\nx\n3\nx\n5\nx\n7\nx\n9\n10\n");
}
