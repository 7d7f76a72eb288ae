//! Paths and globs work as models give them.

use std::fs;
use std::os::unix::fs::symlink;

use escrow_testkit::Reply;
use serde_json::json;

use crate::world;

const COMPOSED: &str = "caf\u{e9}";
const DECOMPOSED: &str = "cafe\u{301}";

#[test]
fn brackets_in_a_glob_match_a_routes_folder_and_still_make_a_class() {
    let [shop, user, slug] =
        ["app/[lang]/(shop)/cart/page.tsx", "app/[user-id]/a.js", "app/[[...slug]]/b.ts"];
    let world = world(&[shop, user, slug, "v1.txt", "v2.txt", "vx.txt"].map(|path| (path, "x")));
    let cases = [
        ("app/[lang]/(shop)/**", shop),
        ("app/[lang]/**/*.[jt]sx", shop),
        ("app/\\[lang\\]/**", shop),
        ("app/[user-id]/*", user),
        ("app/[[...slug]]/*.{js,ts}", slug),
        ("{app/[user-id],none}/*", user),
        ("v[0-9].txt", "v1.txt\nv2.txt"),
        ("v[!0-9].txt", "vx.txt"),
        ("v[,x].txt", "vx.txt"),
    ];
    let lists = cases.iter().map(|(glob, _)| Reply::call("list_files", json!({"glob": glob})));
    let grep = Reply::call("grep", json!({"pattern": "x", "glob": cases[0].0}));
    let run = world.run(lists.chain([grep, Reply::done()]), &[]);
    for (index, (glob, found)) in cases.iter().enumerate() {
        assert_eq!(run.output(index), *found, "{glob}");
    }
    assert_eq!(run.output(cases.len()), format!("{shop}:1:x\n"));
}

#[test]
fn a_name_that_only_looks_the_same_is_read_and_its_spelling_is_told() {
    let pairs = [
        (format!("{DECOMPOSED}/menu.txt"), format!("{COMPOSED}/menu.txt")),
        (format!("{COMPOSED}.txt"), format!("{DECOMPOSED}.txt")),
        ("Shot 9.41\u{202f}AM.txt".into(), "Shot 9.41 AM.txt".into()),
        ("Ann\u{2019}s \u{201c}plan\u{201d}.txt".into(), "Ann's \"plan\".txt".into()),
    ];
    for (on_disk, given) in pairs {
        let world = world(&[(&on_disk, "FOUND\n")]);
        let outside = world.home().join(&on_disk);
        fs::create_dir_all(outside.parent().unwrap()).unwrap();
        fs::write(outside, "FOUND\n").unwrap();
        let script = [
            Reply::read(&given),
            Reply::read(&format!("~/{given}")),
            Reply::call("grep", json!({"pattern": "FOUND", "path": given})),
            Reply::call("list_files", json!({"glob": given})),
            Reply::done(),
        ];
        let run = world.run(script, &["--allow", &format!("read:{}", world.home().display())]);
        for output in [run.output(0), run.output(1), run.output(2)] {
            assert!(output.contains("FOUND\n") && output.contains("\\u"), "{output}");
        }
        assert_eq!(run.output(3), on_disk);
    }
}

#[test]
fn no_write_makes_a_twin() {
    let [file, other, gone] =
        ["menu", "other", "gone"].map(|it| format!("{DECOMPOSED}/{it} {DECOMPOSED}"));
    let given = |path: &str| path.replace(DECOMPOSED, COMPOSED);
    let world = world(&[(&file, "old"), (&other, "tea"), (&gone, "x"), ("a.txt", "a")]);
    let patch = format!("*** Begin Patch\n*** Add File: {}\n+x\n*** End Patch", given(&other));
    let script = [
        Reply::write(&given(&file), "unread"),
        Reply::read(&given(&file)),
        Reply::write(&given(&file), "new"),
        Reply::edit(&given(&other), "tea", "milk"),
        Reply::write(&format!("{COMPOSED}/added"), "added"),
        Reply::call("delete_file", json!({"path": given(&gone)})),
        Reply::call("rename_file", json!({"from": "a.txt", "to": given(&other)})),
        Reply::call("apply_patch", json!({"patch": patch})),
        Reply::done(),
    ];
    let run = world.run(script, &[]).ends("applied", None);
    assert!(run.error(0).contains("looks the same"));
    assert!(run.error(6).contains("already exists") && run.error(7).contains("already exists"));
    let added = format!("{DECOMPOSED}/added");
    let expected = [(&*file, "new"), (&other, "milk"), (&added, "added"), ("a.txt", "a")];
    assert_eq!(
        world.snapshot(),
        expected.map(|(path, text)| (world.path(path), text.into())).into()
    );
}

#[test]
fn twins_that_exist_stay_apart_and_a_name_can_be_respelt() {
    let (narrow, no_break) = ("a\u{202f}b", "a\u{a0}b");
    let world = world(&[(narrow, "narrow"), (no_break, "no break"), (DECOMPOSED, "x")]);
    let respell = Reply::call("rename_file", json!({"from": DECOMPOSED, "to": COMPOSED}));
    let script = [Reply::read(narrow), Reply::write("a b", "third"), respell, Reply::done()];
    let run = world.run(script, &[]);
    assert_eq!(run.output(0), "narrow");
    assert!(run.error(1).contains(r"$'a\u00a0b', $'a\u202fb'") && !world.has("a b"));
    assert!(world.has(COMPOSED) && !world.has(DECOMPOSED));
}

#[test]
fn a_path_through_the_link_by_which_the_user_came_is_inside() {
    let world = world(&[("a.txt", "old")]);
    let (link, above) = (world.home().join("link"), world.home().join("above"));
    symlink(world.project(), &link).unwrap();
    symlink(world.root(), &above).unwrap();
    for (way, text) in [(link, "first"), (above.join("project"), "second")] {
        let way = way.to_str().unwrap();
        let script = [
            Reply::write(&format!("{way}/a.txt"), text),
            Reply::read(&format!("{way}/a.txt")),
            Reply::call("list_files", json!({"path": way})),
            Reply::write(&format!("{way}/../escaped.txt"), "x"),
            Reply::shell(&format!("cat {way}/a.txt")),
            Reply::done(),
        ];
        let run = world.run(script, &["-C", way]).ends("applied", None);
        assert_eq!([run.output(1), run.output(2), world.read("a.txt")], [text, "a.txt", text]);
        assert!(run.error(3).contains("outside the project"));
        assert!(run.output(4).starts_with(text));
    }
}
