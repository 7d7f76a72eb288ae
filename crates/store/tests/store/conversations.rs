use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use escrow_store::*;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_conversation_survives_reopening() -> Result<()> {
    let (dir, store) = fresh();
    let value = json!({"role": "user", "text": "naïve \u{0} 日本語"});
    let mut batch = Batch::new();
    let id = batch.create_conversation(project(), "first")?;
    let turn = batch.create_turn(project(), Some(id), "fix it")?;
    batch.append(id, Some(turn), &value, None)?;
    batch.append(id, None, &7, None)?;
    batch.set_title(id, "second")?;
    batch.set_conversation_state(id, &json!({"taint": ["web"]}))?;
    assert_eq!(store.commit(&mut batch)?, Committed { entries: vec![1, 2], audit_head: None });
    assert!(batch.is_empty());
    drop(store);

    let store = open(&dir);
    let found = store.conversation(id)?;
    assert_eq!((&*found.title, &*found.project, found.entries), ("second", project(), 2));
    let entries = store.entries::<Value>(id)?.into_iter().map(|it| (it.seq, it.turn, it.value));
    assert_eq!(entries.collect::<Vec<_>>(), [(1, Some(turn), value), (2, None, json!(7))]);
    assert_eq!(store.conversation_state(id)?, Some(json!({"taint": ["web"]})));
    assert_eq!(store.conversation_state::<Value>(start(&store, project()))?, None);
    Ok(())
}

#[test]
fn a_batch_that_fails_writes_nothing() -> Result<()> {
    let (_dir, store) = fresh();
    let id = start(&store, project());
    let mut batch = Batch::new();
    batch.append(id, None, "kept out", Some("kept out"))?;
    batch.audit(record(id, "kept out"));
    batch.audit(AuditRecord::new("Not A Kind", Actor::User));
    assert!(matches!(store.commit(&mut batch), Err(Error::Invalid(_))));
    assert!(texts(&store, id).is_empty());
    assert_eq!(store.audit_head()?.seq, 0);

    let unknown = store.save(|batch| batch.append("0123456789ab".parse()?, None, "x", None));
    assert!(matches!(unknown, Err(Error::NotFound { .. })));
    Ok(())
}

#[test]
fn entries_are_read_from_a_number_or_from_the_end() -> Result<()> {
    let (_dir, store) = fresh();
    let id = start(&store, project());
    store.save(|batch| (1..=9).try_for_each(|number| batch.append(id, None, &number, None)))?;
    let values = |entries: Vec<Entry<u8>>| entries.iter().map(|it| it.value).collect::<Vec<_>>();
    assert_eq!(values(store.entries_from(id, 7, usize::MAX)?), [7, 8, 9]);
    assert_eq!(values(store.entries_from(id, 0, 2)?), [1, 2]);
    assert!(values(store.entries_from(id, u64::MAX, 2)?).is_empty());
    assert_eq!(values(store.entries_before(id, None, 3)?), [7, 8, 9]);
    assert_eq!(values(store.entries_before(id, Some(3), 5)?), [1, 2]);
    Ok(())
}

#[test]
fn json_is_stored_only_as_deep_as_it_can_be_read() -> Result<()> {
    let (_dir, store) = fresh();
    let id = start(&store, project());
    let deepest = (0..MAX_JSON_DEPTH).fold(json!("\\\"[[[{{{\\"), |inner, _| json!([inner]));
    store.save(|batch| batch.append(id, None, &deepest, None))?;
    assert_eq!(store.entries::<Value>(id)?[0].value, deepest);
    let deeper = Batch::new().append(id, None, &json!({"a": deepest}), None);
    assert!(matches!(deeper, Err(Error::Invalid(_))));
    let huge = "x".repeat(MAX_VALUE_BYTES + 1);
    assert!(matches!(Batch::new().append(id, None, "", Some(&huge)), Err(Error::Invalid(_))));
    Ok(())
}

#[test]
fn the_latest_conversation_is_the_last_used_even_if_the_clock_went_back() -> Result<()> {
    let (dir, store) = fresh();
    assert_eq!(store.latest_conversation(project())?, None);
    let (first, second) = (start(&store, project()), start(&store, project()));
    let elsewhere = start(&store, other_project());
    let listed = |project| store.conversations(project, 9).unwrap().into_iter().map(|it| it.id);
    assert!(listed(None).eq([elsewhere, second, first]));

    raw(&dir).execute("UPDATE conversations SET updated = updated + 3600000000", [])?;
    say(&store, first, "again");
    assert!(listed(Some(project())).eq([first, second]));
    assert_eq!(store.latest_conversation(Path::new("/projects/./shop/"))?.unwrap().id, first);
    Ok(())
}

#[test]
fn a_project_path_need_not_be_utf8() -> Result<()> {
    let (_dir, store) = fresh();
    let path = Path::new(OsStr::from_bytes(b"/caf\xe9"));
    let found = store.conversation(start(&store, path))?;
    assert_eq!(found.project, path);
    assert_eq!(serde_json::to_value(found)?["project"], "/caf\u{fffd}");
    Ok(())
}

#[test]
fn a_prefix_finds_a_conversation_only_if_it_is_unique() -> Result<()> {
    let (_dir, store) = fresh();
    let ids: Vec<_> = (0..17).map(|_| start(&store, project()).to_string()).collect();
    assert_eq!(store.find_conversation(&ids[0][..10].to_uppercase())?.id.to_string(), ids[0]);
    assert_eq!(store.find_conversation(&ids[1])?.id.to_string(), ids[1]);
    let shared = ids.iter().find(|id| ids.iter().filter(|it| it[..1] == id[..1]).count() > 1);
    assert!(matches!(store.find_conversation(&shared.unwrap()[..1]), Err(Error::Ambiguous { .. })));
    for nothing in ["", "%", "é", "0123456789abcdef"] {
        assert!(matches!(store.find_conversation(nothing), Err(Error::NotFound { .. })));
    }
    Ok(())
}

#[test]
fn a_fork_copies_entries_and_state_and_outlives_its_source() -> Result<()> {
    let (_dir, store) = fresh();
    let source = start(&store, project());
    let turns = ["one", "two"].map(|text| {
        let turn = store.save(|batch| {
            let turn = batch.create_turn(project(), Some(source), text)?;
            batch.append(source, Some(turn), text, Some(text))?;
            batch.append(source, Some(turn), "done", None)?;
            batch.set_conversation_state(source, &text)?;
            batch.set_turn_state(turn, TurnStatus::Unchanged, None).map(|()| turn)
        });
        turn.unwrap()
    });
    let whole = store.fork_conversation(source, None)?;
    let part = store.fork_conversation(source, Some(turns[0]))?;
    assert!(matches!(
        store.fork_conversation(part.id, Some(turns[1])),
        Err(Error::NotFound { .. })
    ));
    say(&store, part.id, "three");
    assert_eq!(texts(&store, source), ["one", "done", "two", "done"]);

    store.delete_conversation(source, escrow_store::Approver::Person)?;
    assert_eq!(texts(&store, whole.id), ["one", "done", "two", "done"]);
    assert_eq!(texts(&store, part.id), ["one", "done", "three"]);
    assert_eq!((part.parent, &*part.title), (Some(source), "a title"));
    assert_eq!(store.conversation_state(part.id)?, Some("two".to_owned()));
    assert_eq!(store.search(SearchQuery::new("one"))?.len(), 2);
    Ok(())
}

#[test]
fn a_conversation_in_use_is_not_deleted() -> Result<()> {
    let (_dir, store) = fresh();
    let id = start(&store, project());
    let lock = store.lock_conversation(id)?;
    assert!(matches!(
        store.delete_conversation(id, escrow_store::Approver::Person),
        Err(Error::Running(_))
    ));
    drop(lock);

    let turn = store.save(|batch| batch.create_turn(project(), Some(id), "work"))?;
    for state in [TurnStatus::Running, TurnStatus::Held] {
        store.save(|batch| batch.set_turn_state(turn, state, None))?;
        assert!(
            matches!(store.delete_conversation(id, escrow_store::Approver::Person), Err(Error::Unsettled(it)) if it == turn)
        );
    }
    store.save(|batch| batch.set_turn_state(turn, TurnStatus::Discarded, None))?;
    assert_eq!(
        store.delete_conversation(id, escrow_store::Approver::Person)?,
        Deleted { turns: vec![turn], scrubbed: true }
    );
    assert!(matches!(store.turn(turn), Err(Error::NotFound { .. })));
    assert!(matches!(
        store.delete_conversation(id, escrow_store::Approver::Person),
        Err(Error::NotFound { .. })
    ));
    Ok(())
}

#[test]
fn media_is_found_only_by_its_owner_and_exact_path() -> Result<()> {
    let (_dir, store) = fresh();
    let (owner, other) = (start(&store, project()), start(&store, project()));
    let redrawn = Media { size: 9, ..picture(owner, "art/a.png") };
    store.save(|batch| batch.add_media(&picture(owner, "art/a.png")))?;
    store.save(|batch| batch.add_media(&redrawn))?;
    assert_eq!(store.media(owner, "art/a.png")?, Some(redrawn.clone()));
    assert_eq!(store.media_of(owner)?, [redrawn]);
    assert_eq!((store.media(other, "art/a.png")?, store.media(owner, ".env")?), (None, None));
    for path in ["", "/etc/passwd", "../a", "a/../b", "./a", "a//b", "a\\b", "a\0"] {
        assert!(Batch::new().add_media(&picture(owner, path)).is_err(), "{path:?}");
    }
    store.delete_conversation(owner, escrow_store::Approver::Person)?;
    assert_eq!(store.media(owner, "art/a.png")?, None);
    Ok(())
}

#[test]
fn times_are_shown_as_sqlite_shows_them() -> Result<()> {
    let db = rusqlite::Connection::open_in_memory()?;
    for seconds in (-86_400..4_200_000_000_i64).step_by(1_000_003).chain([951_782_400]) {
        let sql = "SELECT strftime('%Y-%m-%dT%H:%M:%SZ', ?, 'unixepoch')";
        let expected: String = db.query_row(sql, [seconds], |row| row.get(0))?;
        assert_eq!(Timestamp(seconds * 1000 + 999).to_string(), expected);
    }
    Ok(())
}
