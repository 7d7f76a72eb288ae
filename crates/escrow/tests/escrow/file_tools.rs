//! The file tools: where they can reach, how much they return, and what an edit keeps.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use escrow_testkit::Reply;
use serde_json::json;

use crate::world;

#[test]
fn no_file_tool_leaves_the_project_or_writes_git() {
    let world = world(&[("a.txt", "a")]);
    world.commit("start");
    let outside = world.home().join("outside.txt");
    fs::write(&outside, "OUTSIDE").unwrap();
    symlink(&outside, world.path("file-link")).unwrap();
    symlink(world.home(), world.path("folder-link")).unwrap();
    symlink(".git", world.path("git-link")).unwrap();
    let before = world.snapshot();

    let mut calls = Reply::text("");
    for path in [
        "../home/outside.txt",
        outside.to_str().unwrap(),
        "file-link",
        "folder-link/outside.txt",
        "x/../../home/outside.txt",
    ] {
        calls = calls
            .and_call("read_file", json!({"path": path}))
            .and_call("write_file", json!({"path": path, "content": "x"}))
            .and_call("edit_file", json!({"path": path, "old_string": "OUT", "new_string": "x"}))
            .and_call("rename_file", json!({"from": "a.txt", "to": path}));
    }
    for path in [".git/config", ".git/hooks/pre-commit", "git-link/config", "./.git/../.git/HEAD"] {
        calls = calls
            .and_call("write_file", json!({"path": path, "content": "x"}))
            .and_call("delete_file", json!({"path": path}));
    }
    for path in ["..", "folder-link/outside.txt", ".git", ""] {
        calls = calls.and_call("delete_file", json!({"path": path}));
    }
    let search = Reply::call("grep", json!({"pattern": "OUTS"}))
        .and_call("grep", json!({"pattern": "OUTS", "path": "folder-link"}));
    let run = world.run([calls, search, Reply::done()], &[]).ends("unchanged", None);
    let results = run.results();
    assert!(results[..results.len() - 2].iter().all(|(ok, _)| !ok), "{results:#?}");
    assert!(results.iter().all(|(_, output)| !output.contains("OUTSIDE")));
    assert_eq!(
        (world.snapshot(), fs::read_to_string(outside).unwrap()),
        (before, "OUTSIDE".into())
    );
}

#[test]
fn an_absolute_path_inside_the_project_works() {
    let world = world(&[]);
    world
        .run([Reply::write(world.path("a/b.txt").to_str().unwrap(), "b"), Reply::done()], &[])
        .ends("applied", None);
    assert_eq!(world.read("a/b.txt"), "b");
}

#[test]
fn every_result_is_bounded_and_says_how_to_get_the_rest() {
    let lines: String = (1..=5000).map(|number| format!("line {number}\n")).collect();
    let world = world(&[("long.txt", &lines), ("wide.txt", &"w".repeat(1 << 20))]);
    (0..700).for_each(|number| world.write(&format!("many/{number}.txt"), "x"));
    let calls = Reply::read("long.txt")
        .and_call("read_file", json!({"path": "long.txt", "offset": 4999, "limit": 1}))
        .and_call("read_file", json!({"path": "wide.txt"}))
        .and_call("list_files", json!({}))
        .and_call("grep", json!({"pattern": "line"}))
        .and_call("shell", json!({"command": "seq 300000"}));
    let run = world.run([calls, Reply::done()], &[]);
    assert!(run.results().iter().all(|(_, output)| output.len() < 64 << 10));
    for (index, hint) in
        ["offset 2001", "line 4999\n[", "more bytes", "many/ (700 files)", "Narrow it", "300000\n"]
            .iter()
            .enumerate()
    {
        assert!(run.output(index).contains(hint), "{hint}: {}", run.output(index));
    }
    assert!(run.output(5).starts_with("1\n2\n"));
}

#[test]
fn a_file_past_the_limit_is_refused_with_the_limit() {
    let world = world(&[]);
    fs::File::create(world.path("huge")).unwrap().set_len(1 << 33).unwrap();
    assert!(
        world.run([Reply::read("huge"), Reply::done()], &[]).error(0).contains("over the limit")
    );
}

#[test]
fn searches_see_the_stage_and_skip_what_git_ignores() {
    let world = world(&[(".gitignore", "out/\n"), ("out/a.txt", "needle"), ("old.txt", "needle")]);
    world.commit("start");
    let change = Reply::write("src/new.rs", "a needle\n")
        .and_call("delete_file", json!({"path": "old.txt"}));
    let look = Reply::call("grep", json!({"pattern": "need.e"}))
        .and_call("list_files", json!({"glob": "*.rs"}));
    let run = world.run([change, look, Reply::done()], &[]);
    assert_eq!(
        (run.output(2).as_str(), run.output(3).as_str()),
        ("src/new.rs:1:a needle\n", "src/new.rs")
    );
}

#[test]
fn an_edit_keeps_every_other_byte_and_the_mode() {
    let utf16 = |text: &str| -> Vec<u8> {
        [0xff, 0xfe].into_iter().chain(text.encode_utf16().flat_map(u16::to_le_bytes)).collect()
    };
    let cases: [(Vec<u8>, Vec<u8>); 6] = [
        (b"a\r\nb\r\nc\r\n".into(), b"a\r\nB\r\n+\r\nc\r\n".into()),
        (b"z\r\na\nb\nc\r\n".into(), b"z\r\na\nB\n+\nc\r\n".into()),
        (b"\xef\xbb\xbfa\nb".into(), b"\xef\xbb\xbfa\nB\n+".into()),
        (b"caf\xe9\na\nb\n".into(), b"caf\xe9\na\nB\n+\n".into()),
        (b"\xc3\xa9 \xff\na\nb\n".into(), b"\xc3\xa9 \xff\na\nB\n+\n".into()),
        (utf16("é\r\na\r\nb\r\n"), utf16("é\r\na\r\nB\r\n+\r\n")),
    ];
    let patch = "*** Begin Patch\n*** Update File: f\n@@\n a\n-b\n+B\n++\n*** End Patch";
    for (before, after) in cases {
        for edit in [
            Reply::edit("f", "a\nb", "a\nB\n+"),
            Reply::call("apply_patch", json!({"patch": patch})),
        ] {
            let world = world(&[]);
            world.write("f", &before);
            fs::set_permissions(world.path("f"), fs::Permissions::from_mode(0o751)).unwrap();
            world.run([edit, Reply::done()], &[]).ends("applied", None);
            assert_eq!(fs::read(world.path("f")).unwrap(), after);
            assert_eq!(fs::metadata(world.path("f")).unwrap().permissions().mode() & 0o777, 0o751);
        }
    }
}

/// Each row has an encoding's name, a sentence, and that sentence's bytes in the encoding.
const LEGACY_SENTENCES: [(&str, &str, &[u8]); 5] = [
    (
        "windows-1250",
        "Příliš žluťoučký kůň úpěl",
        b"P\xf8\xedli\x9a \x9elu\x9dou\xe8k\xfd k\xf9\xf2 \xfap\xecl",
    ),
    (
        "Shift_JIS",
        "合計を表示するソース",
        b"\x8d\x87\x8cv\x82\xf0\x95\x5c\x8e\xa6\x82\xb7\x82\xe9\x83\x5c\x81\x5b\x83X",
    ),
    (
        "GBK",
        "计算总数并显示结果",
        b"\xbc\xc6\xcb\xe3\xd7\xdc\xca\xfd\xb2\xa2\xcf\xd4\xca\xbe\xbd\xe1\xb9\xfb",
    ),
    ("KOI8", "Вычисляет сумму", b"\xf7\xd9\xde\xc9\xd3\xcc\xd1\xc5\xd4 \xd3\xd5\xcd\xcd\xd5"),
    (
        "windows-1251",
        "Вычисляет сумму",
        b"\xc2\xfb\xf7\xe8\xf1\xeb\xff\xe5\xf2 \xf1\xf3\xec\xec\xf3",
    ),
];

#[test]
fn a_file_in_a_legacy_encoding_is_read_searched_and_edited_in_that_encoding() {
    for (name, sentence, bytes) in LEGACY_SENTENCES {
        let world = world(&[]);
        world.write("a.c", [b"// ", bytes, b"\r\nputs(\"\");\r\nint n;"].concat());
        let calls = Reply::read("a.c").and_call("grep", json!({"pattern": sentence})).and_call(
            "edit_file",
            json!({"path": "a.c", "old_string": "int n", "new_string": "🦀"}),
        );
        let edit =
            Reply::edit("a.c", "puts(\"\");", &format!("puts(\"{sentence}\");\nputs(\"\");"));
        let run = world.run([calls, edit, Reply::done()], &[]).ends("applied", None);

        assert!(run.output(0).contains(&format!("// {sentence}\n")), "{}", run.output(0));
        assert_eq!(run.output(1), format!("a.c:1:// {sentence}\n"));
        let refusal = run.error(2);
        assert!(refusal.contains(name) && refusal.contains("cannot hold '🦀'"), "{refusal}");
        assert_eq!(
            fs::read(world.path("a.c")).unwrap(),
            [b"// ", bytes, b"\r\nputs(\"", bytes, b"\");\r\nputs(\"\");\r\nint n;"].concat(),
            "{name}"
        );
    }
}

#[test]
fn every_way_of_editing_keeps_a_shift_jis_code_that_an_encoder_would_not_write() {
    let (_, sentence, bytes) = LEGACY_SENTENCES[1];
    // The usual code for `≒` is 81 E0.
    let file = |value: &[u8]| [b"// ", bytes, b"\n// \x87\x90\nn \x87\x90 ", value, b"\n"].concat();
    let patch = "*** Begin Patch\n*** Update File: f\n@@\n-n ≒ 1\n+n ≒ 2\n*** End Patch";
    for edit in [
        Reply::edit("f", "n ≒ 1", "n ≒ 2"),
        Reply::call("apply_patch", json!({"patch": patch})),
        Reply::write("f", &format!("// {sentence}\n// ≒\nn ≒ 2\n")),
    ] {
        let world = world(&[]);
        world.write("f", file(b"1"));
        world.run([Reply::read("f"), edit, Reply::done()], &[]).ends("applied", None);
        assert_eq!(fs::read(world.path("f")).unwrap(), file(b"2"));
    }
}

#[test]
fn an_edit_needs_exactly_one_match() {
    let world = world(&[("a.rs", "let total = 1;\nlet other = 1;\n")]);
    let all =
        json!({"path": "a.rs", "old_string": "= 1", "new_string": "= 2", "replace_all": true});
    let run = world.run(
        [
            Reply::edit("a.rs", "= 1", "= 2"),
            Reply::edit("a.rs", "let totl = 1;", "x"),
            Reply::call("edit_file", all),
            Reply::done(),
        ],
        &[],
    );
    assert!(run.error(0).contains('2') && run.error(0).contains("replace_all"), "{}", run.error(0));
    assert!(run.error(1).contains("let total = 1;"));
    assert_eq!(world.read("a.rs"), "let total = 2;\nlet other = 2;\n");
}

#[test]
fn a_whole_file_write_keeps_conventions_and_refuses_to_drop_code() {
    let code: String = (0..30).map(|number| format!("fn f{number}() {{}}\r\n")).collect();
    let world = world(&[("a.rs", &code), ("b.txt", "\u{feff}old\r\n")]);
    let run = world.run(
        [
            Reply::write("a.rs", "fn f0() { new() }\n// ... rest of the file unchanged ...\n"),
            Reply::write("b.txt", "new\nlines\n"),
            Reply::done(),
        ],
        &[],
    );
    run.error(0);
    assert_eq!(
        (world.read("a.rs"), world.read("b.txt")),
        (code, "\u{feff}new\r\nlines\r\n".into())
    );
}

#[test]
fn a_whole_file_write_is_refused_once_the_user_has_changed_what_the_model_saw() {
    let world = world(&[("a.txt", "first\n")]);
    world.run([Reply::read("a.txt"), Reply::done()], &[]);
    world.write("a.txt", "first\nthe user's\n");
    let run = world
        .run([Reply::write("a.txt", "mine\n"), Reply::done()], &["--continue"])
        .ends("unchanged", None);
    assert!(run.error(0).contains("Read it again"));
    world
        .run(
            [Reply::read("a.txt"), Reply::write("a.txt", "both\n"), Reply::done()],
            &["--continue"],
        )
        .ends("applied", None);
}

#[test]
fn a_patch_applies_whole_or_not_at_all_and_never_clobbers() {
    let world = world(&[("a.txt", "one\n"), ("b.txt", "mine\n")]);
    let patch = |second: &str| {
        Reply::call(
            "apply_patch",
            json!({"patch": format!("*** Begin Patch\n*** Update File: a.txt\n@@\n-one\n+1\n{second}\n*** End Patch")}),
        )
    };
    let run = world
        .run(
            [
                patch("*** Add File: b.txt\n+new"),
                patch("*** Update File: b.txt\n@@\n-absent\n+x"),
                Reply::done(),
            ],
            &[],
        )
        .ends("unchanged", None);
    assert!(run.error(0).contains("already exists") && run.error(1).contains("No part"));
    world
        .run(
            [
                patch("*** Update File: b.txt\n*** Move to: c/b.txt\n@@\n-mine\n+moved"),
                Reply::done(),
            ],
            &[],
        )
        .ends("applied", None);
    assert_eq!(
        (world.read("a.txt"), world.read("c/b.txt"), world.has("b.txt")),
        ("1\n".into(), "moved\n".into(), false)
    );
}

#[test]
fn a_folder_can_be_renamed() {
    let world = world(&[("old/a.txt", "a\n"), ("old/deep/b.txt", "b\n")]);
    let run = world.run(
        [
            Reply::call("rename_file", json!({"from": "old", "to": "new"})),
            Reply::shell("cat new/deep/b.txt; ls"),
            Reply::done(),
        ],
        &[],
    );
    assert!(run.output(1).starts_with("b\nnew\n"));
    assert_eq!(
        run.end()["changes"][0],
        json!({"path": "new/a.txt", "kind": "renamed", "from": "old/a.txt"})
    );
    assert!(!world.has("old"));
}

#[test]
fn a_command_is_stopped_at_its_timeout() {
    let run = world(&[]).run(
        [
            Reply::call("shell", json!({"command": "echo begun; sleep 600", "timeout_seconds": 1})),
            Reply::done(),
        ],
        &[],
    );
    assert!(run.error(0).contains("timed out"));
}

#[test]
fn reading_a_part_of_a_changed_file_does_not_allow_writing_all_of_it() {
    let world = world(&[("a.txt", "one\ntwo\n")]);
    let line = |offset: u32| {
        Reply::call("read_file", json!({"path": "a.txt", "offset": offset, "limit": 1}))
    };
    let write = || Reply::write("a.txt", "new\n");
    world.run([Reply::read("a.txt"), Reply::done()], &[]).exits(0);
    world.write("a.txt", "one\nmine\ntwo\n");
    let run = world
        .run([line(1), line(3), write(), Reply::done()], &["--continue"])
        .ends("unchanged", None);
    assert!(run.error(2).contains("to its end"));
    world
        .run([line(1), line(2), line(3), write(), Reply::done()], &["--continue"])
        .ends("applied", None);
}

#[test]
fn a_home_path_or_a_folders_name_is_not_taken_for_a_file() {
    let world = world(&[("a.txt", "a"), ("old/b.txt", "b")]);
    let rename = |from: &str, to: &str| Reply::call("rename_file", json!({"from": from, "to": to}));
    let script = [
        Reply::write("~/notes.txt", "x"),
        Reply::write("docs/", ""),
        rename("a.txt", "docs/"),
        rename("old", "~/old"),
        rename("old/", "new/"),
        Reply::done(),
    ];
    let run = world.run(script, &[]).ends("applied", None);
    assert!(run.error(0).contains("outside") && run.error(2).contains("names a folder"));
    assert!(!world.has("~") && !world.has("docs") && world.has("new/b.txt"));
}
