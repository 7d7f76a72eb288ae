use std::fs;

use escrow_store::*;

use crate::support::*;

const WORD: &str = "zebracorn";

fn write_everywhere(store: &Store) -> Result<ConversationId> {
    let long = format!("{WORD} ").repeat(2000);
    store.save(|batch| {
        let id = batch.create_conversation(project(), WORD)?;
        let turn = batch.create_turn(project(), Some(id), WORD)?;
        batch.set_conversation_state(id, &WORD)?;
        batch.append(id, Some(turn), WORD, Some(WORD))?;
        batch.append(id, Some(turn), &long, Some(&long))?;
        batch.set_turn_details(turn, &WORD)?;
        batch.set_turn_state(turn, TurnStatus::Failed, Some(WORD))?;
        batch.add_media(&Media { name: WORD.into(), mime: WORD.into(), ..picture(id, WORD) })?;
        batch.audit(AuditRecord {
            actor: Actor::Tool(WORD.into()),
            approver: Some(Approver::Rule(WORD.into())),
            taint: vec![WORD.into()],
            ..record(id, WORD).hashing(WORD, WORD)
        });
        Ok(id)
    })
}

#[test]
fn no_file_in_the_data_folder_holds_plain_text() -> Result<()> {
    let (dir, store) = fresh();
    store.fork_conversation(write_everywhere(&store)?, None)?;
    store.save(|batch| batch.create_turn(project(), None, WORD))?;
    store.audit(AuditRecord { detail: WORD.into(), ..AuditRecord::new("trust", Actor::User) })?;
    store.set_secret(WORD, WORD)?;
    store.pin(Scope::Global, WORD, WORD)?;
    store.add_grant(Scope::Global, WORD)?;
    assert_eq!(store.search(SearchQuery::new(WORD))?.len(), 4);
    drop(store);

    let hash = ContentHash::of(WORD);
    for place in ["the log", "the database"] {
        assert!(folder_holds(dir.path(), b"/projects/shop"), "the scan sees what is not encrypted");
        for needle in [WORD.as_bytes(), &hash.0, hash.to_string().as_bytes()] {
            assert!(!folder_holds(dir.path(), needle), "in {place}");
        }
        assert!(open(&dir).reclaim_space()?);
    }
    Ok(())
}

#[test]
fn deleting_leaves_neither_the_key_nor_the_sealed_content_on_disk() -> Result<()> {
    let (dir, store) = fresh();
    let (id, kept) = (write_everywhere(&store)?, start(&store, project()));
    store.reclaim_space()?;
    for _ in 0..30 {
        step(&store, kept, "kept")?;
        step(&store, id, WORD)?;
    }
    let sql = "SELECT sealed_key FROM conversations WHERE id = ?1
        UNION SELECT sealed_body FROM entries WHERE conversation = ?1 AND seq < 4
        UNION SELECT sealed_text FROM search_texts WHERE conversation = ?1 AND seq < 4
        UNION SELECT sealed_details FROM turns UNION SELECT sealed_item FROM media";
    let sealed: Vec<Vec<u8>> =
        raw(&dir).prepare(sql)?.query_map([id], |row| row.get(0))?.collect::<Result<_, _>>()?;
    drop(store);
    let on_disk = || sealed.iter().filter(|value| folder_holds(dir.path(), &value[..16])).count();
    assert_eq!(on_disk(), 9);

    let store = open(&dir);
    assert!(store.delete_conversation(id, escrow_store::Approver::Person)?.scrubbed);
    assert_eq!((store.verify_audit()?.broken, texts(&store, kept).len()), (None, 30));
    assert!(store.search(SearchQuery::new(WORD))?.is_empty());
    let entries = store.audit_entries(AuditFilter { conversation: Some(id), ..Default::default() });
    let entries = entries.collect::<Result<Vec<_>>>()?;
    let (deletion, earlier) = entries.split_last().unwrap();
    assert_eq!((&*deletion.record.kind, earlier.len()), ("conversation_deleted", 31));
    assert!(earlier.iter().all(|entry| entry.erased && entry.record.detail.is_empty()));
    assert_eq!(on_disk(), 0);
    Ok(())
}

#[test]
fn deleting_gives_space_back() -> Result<()> {
    let (dir, store) = fresh();
    let id = start(&store, project());
    say(&store, id, &"x".repeat(1 << 20));
    store.delete_conversation(id, escrow_store::Approver::Person)?;
    let size: u64 = files_in(dir.path()).iter().map(|path| fs::metadata(path).unwrap().len()).sum();
    assert!(size < 200_000, "{size}");
    Ok(())
}

#[test]
fn deleting_says_when_a_reader_keeps_remains_in_the_log() -> Result<()> {
    let (dir, store) = fresh();
    let id = start(&store, project());
    let reader = raw(&dir);
    reader.execute_batch("BEGIN; SELECT count(*) FROM conversations")?;
    assert!(!store.delete_conversation(id, escrow_store::Approver::Person)?.scrubbed);
    reader.execute_batch("COMMIT")?;
    assert!(store.reclaim_space()?);
    Ok(())
}
