use std::fs;
use std::io::Write;
use std::path::Path;

use escrow_store::*;
use tempfile::TempDir;

use crate::support::*;

#[test]
fn a_damaged_database_is_reported_and_left_as_it_is() {
    let (dir, store) = fresh();
    say(&store, start(&store, project()), "text");
    store.reclaim_space().unwrap();
    drop(store);
    let path = dir.path().join("escrow.db");
    let whole = fs::read(&path).unwrap();
    for damaged in [&[][..], &[b'x'; 5000], &[0; 8192], &whole[..50], &whole[..whole.len() / 2]] {
        fs::write(&path, damaged).unwrap();
        let error = Store::open(&dir, KeyPlace::File).unwrap_err();
        assert!(matches!(error, Error::Corrupt(_)), "{} bytes: {error}", damaged.len());
        assert_eq!(fs::read(&path).unwrap(), damaged);
    }
}

#[test]
fn damage_to_any_page_gives_an_error_or_the_right_text() -> Result<()> {
    let (dir, store) = fresh();
    let id = start(&store, project());
    let written: Vec<_> = (0..8).map(|number| number.to_string().repeat(900)).collect();
    written.iter().try_for_each(|text| step(&store, id, text))?;
    store.reclaim_space()?;
    drop(store);
    let path = dir.path().join("escrow.db");
    let whole = fs::read(&path).unwrap();
    let mut errors = 0;
    for at in (0..whole.len()).step_by(4096).flat_map(|page| [page, page + 3000, page + 4080]) {
        let mut damaged = whole.clone();
        damaged[at..at + 16].fill(0xa5);
        fs::write(&path, damaged).unwrap();
        let read = Store::open(&dir, KeyPlace::File).and_then(|store| {
            store.search(SearchQuery::new("1"))?;
            store.verify_audit()?;
            store.audit_entries(AuditFilter::default()).try_for_each(|entry| entry.map(drop))?;
            store.check_integrity()?;
            store.entries::<String>(id)
        });
        match read {
            Ok(entries) => assert!(entries.iter().map(|entry| &entry.value).eq(&written), "{at}"),
            Err(_) => errors += 1,
        }
    }
    assert!(errors > 20, "{errors}");
    Ok(())
}

#[test]
fn swapped_entries_are_refused() -> Result<()> {
    let (dir, store) = fresh();
    let id = start(&store, project());
    ["no", "yes"].iter().for_each(|text| say(&store, id, text));
    raw(&dir).execute(
        "UPDATE entries SET sealed_body = (SELECT sealed_body FROM entries WHERE seq = 2)",
        [],
    )?;
    assert!(matches!(store.entries::<String>(id), Err(Error::Corrupt(_))));
    Ok(())
}

#[test]
fn a_missing_entry_is_noticed() -> Result<()> {
    let (dir, store) = fresh();
    let id = start(&store, project());
    ["a", "b", "c"].iter().for_each(|text| say(&store, id, text));
    raw(&dir).execute("DELETE FROM entries WHERE seq = 2", [])?;
    assert!(matches!(store.entries::<String>(id), Err(Error::Corrupt(_))));
    assert!(matches!(store.entries_before::<String>(id, None, 2), Err(Error::Corrupt(_))));
    Ok(())
}

fn fill(path: &Path) {
    let mut file = fs::File::create(path).unwrap();
    while file.write_all(&[0; 4096]).is_ok() {}
}

fn run_out_of_space(disk: &Path) -> Result<()> {
    let (dir, filler) = (disk.join("data"), disk.join("filler"));
    // Each further page lets the first open get further.
    fill(&filler);
    let store = loop {
        match Store::open(&dir, KeyPlace::File) {
            Ok(store) => break store,
            Err(error) => assert!(matches!(error, Error::DiskFull), "{error}"),
        }
        let file = fs::File::options().write(true).open(&filler).unwrap();
        file.set_len(file.metadata().unwrap().len() - 4096).unwrap();
    };
    fs::remove_file(&filler).unwrap();
    let id = start(&store, project());
    step(&store, id, "before")?;

    fill(&filler);
    let mut batch = Batch::new();
    batch.append(id, None, "during", None)?;
    batch.audit(record(id, "during"));
    assert!(matches!(store.commit(&mut batch), Err(Error::DiskFull)));
    drop(store);
    let store = open(&dir);
    assert_eq!(texts(&store, id), ["before"]);
    assert_eq!(store.verify_audit()?.broken, None);

    fs::remove_file(&filler).unwrap();
    store.commit(&mut batch)?;
    assert_eq!(texts(&store, id), ["before", "during"]);
    assert_eq!((store.verify_audit()?.broken, store.audit_head()?.seq), (None, 2));
    store.check_integrity()
}

#[test]
fn a_full_disk_loses_nothing_and_the_step_can_be_retried() {
    if let Some((_, disk)) = as_child() {
        run_out_of_space(&disk).unwrap();
        return tell("survived");
    }
    let disk = TempDir::new().unwrap();
    let mount = r#"mount -t tmpfs -o size=2m tmpfs "$0" && exec "$@""#;
    let wrapper = ["unshare", "-Urm", "sh", "-c", mount, disk.path().to_str().unwrap()];

    assert_eq!(Running::spawn(&mut child(&wrapper, "fill", disk.path())).finish(), "survived");
}
