//! File operations, paths and locks.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use escrow_stage::{Error, Project, RelPath, StageState};

use crate::support::*;

#[test]
fn a_turn_that_only_reads_touches_no_disk() {
    let fixture = Fixture::new(&[("a", "a")]);
    let stage = fixture.stage();
    assert_eq!((read(&stage, "a"), walked(&stage, ".")), ("a".into(), vec!["a".into()]));
    assert!(land(&stage).unwrap().changes.is_empty());
    assert_eq!(fixture.project.recover().unwrap(), None);
    assert!(!fixture.home.path().join("data").exists());
}

#[test]
fn a_data_folder_inside_the_project_is_refused_even_through_a_symlink() {
    let fixture = Fixture::new(&[]);
    fixture.sh("ln -s project ../alias");
    for data in ["project/.data", "alias/not/yet", "missing/../project/x"] {
        let result = Project::open(&fixture.root, &fixture.home.path().join(data));
        assert!(matches!(result, Err(Error::DataInsideProject(_))), "{data}");
    }
}

#[test]
fn paths_are_relative_or_absolute_inside() {
    let fixture = Fixture::new(&[]);
    let parse =
        |text: &str| fixture.project.path(text.replace("ROOT", fixture.root.to_str().unwrap()));
    for text in ["a/b", "./a//b/", "a/c/../b", "ROOT/a/b"] {
        assert_eq!(parse(text).unwrap(), p("a/b"));
    }
    for text in ["..", "a/../../b", "/etc/passwd", "ROOT/../other", "ROOT-sibling/a"] {
        assert!(matches!(parse(text), Err(Error::Outside(_))), "{text}");
    }
    for text in ["a\0b".into(), "n".repeat(256), "a/".repeat(200)] {
        assert!(matches!(parse(&text), Err(Error::InvalidPath(_))));
    }
    assert!(matches!(fixture.project.stage("../x"), Err(Error::InvalidTurn(_))));
}

#[test]
fn symlinks_work_inside_the_project_and_never_lead_out() {
    let fixture = Fixture::new(&[("real/file", "inside"), ("../outside/secret", "secret")]);
    fixture.sh(r#"ln -s real in; ln -s "$PWD/real/file" abs; ln -s ../outside out; ln -s ../../outside/new real/dangling; ln -s loop loop"#);
    let stage = fixture.stage();
    write(&stage, "in/file", "changed");
    assert_eq!(read(&stage, "abs"), "changed");
    assert!(matches!(stage.read(&p("out/secret"), 99), Err(Error::Outside(_))));
    assert!(matches!(stage.walk(&p("out")), Err(Error::Outside(_))));
    assert!(matches!(stage.remove(&p("out/secret")), Err(Error::Outside(_))));
    assert!(matches!(stage.rename(&p("real/file"), &p("out/x")), Err(Error::Outside(_))));
    assert!(matches!(stage.write(&p("real/dangling"), b""), Err(Error::Outside(_))));
    assert!(matches!(stage.write(&p("loop"), b""), Err(Error::InvalidPath(_))));
    stage.remove(&p("out")).unwrap();
    assert_eq!(summary(&stage), ["deleted out", "modified real/file"]);
    land(&stage).unwrap();
    assert_eq!(fixture.text("../outside/secret"), "secret");
}

#[test]
fn git_is_readable_but_never_written_at_any_depth() {
    let fixture = Fixture::new(&[(".git/config", "c"), ("sub/.git/HEAD", "h"), ("sub/a", "a")]);
    fixture.sh("ln -s .git alias");
    let stage = fixture.stage();
    assert_eq!(read(&stage, ".git/config"), "c");
    for path in [".git/config", "sub/.git/hooks/x", "new/.GIT", "alias/config"] {
        assert!(matches!(stage.write(&p(path), b""), Err(Error::Git(_))), "{path}");
    }
    assert!(matches!(stage.remove(&p(".git")), Err(Error::Git(_))));
    assert!(matches!(stage.rename(&p("sub/.git"), &p("x/y")), Err(Error::Git(_))));
    assert!(matches!(stage.remove(&p(".")), Err(Error::InvalidPath(_))));
    assert!(summary(&stage).is_empty());
    stage.remove(&p("sub")).unwrap();
    land(&stage).unwrap();
    assert!(fixture.has("sub/.git/HEAD") && !fixture.has("sub/a"));
}

#[test]
fn special_files_folders_and_oversized_files_are_refused() {
    let fixture = Fixture::new(&[("big", "12345"), ("folder/a", "")]);
    fixture.sh("mkfifo pipe");
    let stage = fixture.stage();
    assert!(matches!(stage.read(&p("pipe"), 9), Err(Error::Special(_))));
    assert!(matches!(stage.write(&p("pipe"), b""), Err(Error::Special(_))));
    assert!(matches!(stage.read(&p("big"), 4), Err(Error::TooLarge { size: 5, .. })));
    assert!(matches!(stage.read(&p("."), 9), Err(Error::IsFolder(_))));
    assert!(matches!(stage.write(&p("folder"), b""), Err(Error::IsFolder(_))));
    assert!(matches!(stage.write(&p("big/x"), b""), Err(Error::NotFolder(_))));
    assert!(matches!(stage.rename(&p("big"), &p("folder/a")), Err(Error::Exists(_))));
}

#[test]
fn a_name_that_is_not_utf8_lands_and_is_shown_escaped() {
    let fixture = Fixture::new(&[]);
    let path = RelPath::new(OsStr::from_bytes(b"caf\xe9\x1b")).unwrap();
    fixture.stage().write(&path, b"x").unwrap();
    assert_eq!(summary(&fixture.stage()), ["added caf\\xe9\\u{1b}"]);
    land(&fixture.stage()).unwrap();
    assert!(fixture.root.join(&path).exists());
}

#[test]
fn the_walk_follows_the_staged_ignore_rules() {
    let fixture = Fixture::new(&[
        (".gitignore", "\u{feff}*.log\r\n/out\r\n"),
        (".git/HEAD", "ref: refs/heads/main\n"),
        (".git/info/exclude", "mine\n"),
        ("mine", ""),
        ("a.log", ""),
        ("out/built.log", ""),
        ("node_modules/x/index.js", ""),
        ("src/out/kept", ""),
        ("src/keep.log", ""),
        ("src/old", ""),
    ]);
    let stage = fixture.stage();
    write(&stage, "src/.gitignore", "!keep.log\n");
    stage.remove(&p("src/old")).unwrap();
    assert_eq!(
        walked(&stage, "."),
        [".gitignore", "src", "src/.gitignore", "src/keep.log", "src/out", "src/out/kept"]
    );
    assert_eq!(walked(&stage, "out"), ["out/built.log"]);
    assert_eq!(walked(&stage, "a.log"), ["a.log"]);
}

#[test]
fn a_stage_has_one_owner_at_a_time() {
    let fixture = Fixture::new(&[]);
    let stage = fixture.stage();
    write(&stage, "a", "a");
    assert!(fixture.project.is_in_use("turn"));
    assert!(matches!(fixture.project.stage("turn"), Err(Error::InUse(_))));
    assert_eq!(fixture.project.state_of("turn").unwrap(), StageState::Staged);
    stage.persist().unwrap();
    drop(stage);
    assert!(!fixture.project.is_in_use("turn"));
    fixture.stage().discard().unwrap();
    assert!(fixture.project.turns().unwrap().is_empty() && fixture.tree().is_empty());
}

#[test]
fn a_checked_read_refuses_symlinks_and_secrets() {
    let fixture = Fixture::new(&[
        ("art/a.png", "image"),
        (".env", "KEY=made-up-9f8e7d6c"),
        ("a\\b", ""),
        (".git/config", ""),
    ]);
    fixture.sh("ln -s art link; ln -s ../.env art/b.png");
    let read = |path: &str| fixture.project.read(path, 99);
    assert_eq!(read("art/a.png").unwrap(), b"image");
    assert!(matches!(
        (read("link/a.png"), read("art/b.png")),
        (Err(Error::Symlink(_)), Err(Error::Symlink(_)))
    ));
    assert!(escrow_text::secrets::contains_placeholder(&read(".env").unwrap()));
    let absolute = fixture.root.join("art/a.png");
    for path in [".git/config", ".", "art/../art/a.png", "a\\b", "a\0", absolute.to_str().unwrap()]
    {
        assert!(read(path).is_err(), "{path}");
    }
    assert!(matches!(fixture.project.read("art/a.png", 4), Err(Error::TooLarge { .. })));
}
