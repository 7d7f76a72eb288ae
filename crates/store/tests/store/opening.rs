use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use escrow_store::*;
use tempfile::TempDir;

use crate::support::*;

fn refusal(dir: &TempDir) -> Error {
    Store::open(dir, KeyPlace::File).unwrap_err()
}

#[test]
fn the_folder_and_its_files_are_private() -> Result<()> {
    let parent = TempDir::new().unwrap();
    let dir = parent.path().join("made/on demand?x=1");
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    for _ in ["new", "after a careless restore"] {
        let store = open(&dir);
        let id = start(&store, project());
        let _lock = store.lock_conversation(id)?;
        step(&store, id, "text")?;
        assert_eq!((mode(&dir), mode(&dir.join("store-locks"))), (0o700, 0o700));
        for file in files_in(&dir) {
            assert_eq!(mode(&file), 0o600, "{}", file.display());
        }
        for (name, mode) in [("", 0o755), ("master.key", 0o644), ("escrow.db", 0o644)] {
            fs::set_permissions(dir.join(name), Permissions::from_mode(mode)).unwrap();
        }
    }
    Ok(())
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let (dir, store) = fresh();
    fs::write(dir.path().join("audit.anchor"), "escrow-audit-anchor 2 and more").unwrap();
    assert!(matches!(store.verify_audit(), Err(Error::NewerFormat { found: 2, .. })));
    drop(store);
    raw(&dir).pragma_update(None, "user_version", 2).unwrap();
    let before = fs::read(dir.path().join("escrow.db")).unwrap();
    assert!(matches!(refusal(&dir), Error::NewerFormat { found: 2, supported: 1, .. }));
    assert_eq!(fs::read(dir.path().join("escrow.db")).unwrap(), before);
}

#[test]
fn a_missing_or_wrong_key_is_an_error_and_never_a_new_key() {
    let ((dir, store), (other, _)) = (fresh(), fresh());
    let id = start(&store, project());
    say(&store, id, "still here");
    let path = dir.path().join("master.key");
    let key = fs::read_to_string(&path).unwrap();
    fs::remove_file(&path).unwrap();
    assert!(matches!(refusal(&dir), Error::KeyMissing(_)));
    assert!(!path.exists());
    for wrong in [fs::read(other.path().join("master.key")).unwrap(), vec![], vec![0xff; 78]] {
        fs::write(&path, &wrong).unwrap();
        assert!(matches!(refusal(&dir), Error::WrongKey(_)));
        assert_eq!(fs::read(&path).unwrap(), wrong);
    }
    fs::write(&path, format!("\u{feff}{}\r\n", key.trim())).unwrap();
    assert_eq!(texts(&open(&dir), id), ["still here"]);
}

#[test]
fn a_first_open_that_crashed_is_finished_by_the_next() {
    let (dir, store) = fresh();
    drop(store);
    fs::rename(dir.path().join("escrow.db"), dir.path().join("escrow.db.new")).unwrap();
    let store = open(&dir);
    step(&store, start(&store, project()), "works").unwrap();
    assert_eq!(store.verify_audit().unwrap().broken, None);
}

#[test]
fn a_file_in_place_of_the_folder_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let error = Store::open(&file, KeyPlace::File).unwrap_err().to_string();
    assert!(error.contains(file.path().to_str().unwrap()), "{error}");
}

#[test]
fn many_short_runs_do_not_grow_the_log() {
    let (dir, store) = fresh();
    let id = start(&store, project());
    drop(store);
    for _ in 0..80 {
        step(&open(&dir), id, "one step").unwrap();
        assert!(fs::metadata(dir.path().join("escrow.db-wal")).unwrap().len() <= 1 << 20);
    }
    assert_eq!(texts(&open(&dir), id).len(), 80);
}
