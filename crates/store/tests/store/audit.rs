use std::fs;

use escrow_store::*;
use tempfile::TempDir;

use crate::support::*;

fn with_records(count: u64) -> (TempDir, Store, ConversationId) {
    let (dir, store) = fresh();
    let id = start(&store, project());
    let mut batch = Batch::new();
    (1..=count).for_each(|number| batch.audit(record(id, &number.to_string())));
    store.commit(&mut batch).unwrap();
    (dir, store, id)
}

fn first_break(dir: &TempDir) -> Option<(u64, BreakKind)> {
    open(dir).verify_audit().unwrap().broken.map(|broken| (broken.seq, broken.kind))
}

#[test]
fn a_record_reads_back_whole_with_its_detail_bounded() -> Result<()> {
    let (_dir, store, id) = with_records(0);
    assert_eq!(store.verify_audit()?, Verification { head: store.audit_head()?, broken: None });
    let written = AuditRecord {
        turn: Some("0123456789ab".parse()?),
        approver: Some(Approver::Flag("--allow sql".into())),
        taint: vec!["web".into()],
        ..record(id, &"語".repeat(2000)).hashing("arguments", "{}")
    };
    let head = store.audit(written.clone())?;
    let entry = store.audit_entries(AuditFilter::default()).next().unwrap()?;
    let detail = "語".repeat(MAX_AUDIT_DETAIL_BYTES / 3);
    assert_eq!((entry.head, &entry.record), (head, &AuditRecord { detail, ..written }));
    let json = serde_json::to_value(entry)?;
    assert_eq!(json["actor"], serde_json::json!({"type": "model", "name": "some/model"}));
    assert_eq!(json["hashes"]["arguments"], ContentHash::of("{}").to_string());
    Ok(())
}

#[test]
fn entries_stream_across_pages_and_through_filters() -> Result<()> {
    let (_dir, store, id) = with_records(1000);
    let turn = Some("0123456789ab".parse()?);
    store.audit(AuditRecord { turn, ..AuditRecord::new("undo", Actor::User) })?;
    let seqs = |filter| store.audit_entries(filter).map(|entry| entry.unwrap().seq);
    let all = AuditFilter::default;
    assert!(seqs(all()).eq(1..=1001));
    assert!(seqs(AuditFilter { project: Some(project().into()), ..all() }).eq(1..=1000));
    assert!(seqs(AuditFilter { conversation: Some(id), last: Some(2), ..all() }).eq(999..=1000));
    assert!(seqs(AuditFilter { kind: Some("undo".into()), last: Some(5), ..all() }).eq([1001]));
    assert!(seqs(AuditFilter { turn, since: Some(Timestamp(0)), ..all() }).eq([1001]));
    assert_eq!(seqs(AuditFilter { since: Some(Timestamp(i64::MAX)), ..all() }).count(), 0);
    assert_eq!(seqs(AuditFilter { last: Some(0), ..all() }).count(), 0);
    Ok(())
}

#[test]
fn verify_names_the_first_bad_entry() {
    use BreakKind::*;
    let edits = [
        "time = time + 1",
        "project = NULL",
        "conversation = '0123456789ab'",
        "turn = ''",
        "kind = 'denial'",
        "kind = CAST(x'ff' AS TEXT)",
        "sealed_facts = (SELECT sealed_facts FROM audit WHERE seq = 1)",
        "sealed_detail = NULL",
        "previous = zeroblob(32)",
        "link = x'00'",
    ];
    let edits =
        edits.map(|edit| (format!("UPDATE audit SET {edit} WHERE seq IN (4, 6)"), 4, Edited));
    let copy =
        "time, project, conversation, turn, kind, sealed_facts, sealed_detail, previous, link
        FROM audit WHERE seq = 2";
    let others = [
        ("DELETE FROM audit WHERE seq = 1", 1, Removed),
        ("DELETE FROM audit WHERE seq IN (4, 5)", 4, Removed),
        (
            "DELETE FROM audit WHERE seq = 4; UPDATE audit SET seq = seq - 1 WHERE seq > 4",
            4,
            Removed,
        ),
        (
            "UPDATE audit SET seq = -seq WHERE seq IN (3, 6); UPDATE audit SET seq = 9 + seq WHERE seq < 0",
            3,
            Reordered,
        ),
        ("UPDATE audit SET seq = 99 WHERE seq = 5", 5, Reordered),
        (&format!("INSERT INTO audit SELECT -1, {copy}"), 1, Reordered),
        ("DELETE FROM audit WHERE seq = 8", 8, CutOff),
        ("DELETE FROM audit", 1, CutOff),
        ("DELETE FROM conversations", 1, DetailLost),
        ("UPDATE conversations SET sealed_key = randomblob(60)", 1, DetailLost),
    ];
    for (sql, seq, kind) in
        edits.into_iter().chain(others.map(|(sql, seq, kind)| (sql.into(), seq, kind)))
    {
        let (dir, ..) = with_records(8);
        assert_eq!(first_break(&dir), None);
        raw(&dir).execute_batch(&sql).unwrap();
        assert_eq!(first_break(&dir), Some((seq, kind)), "{sql}");
    }
}

#[test]
fn verify_reaches_past_its_first_page() {
    let (dir, ..) = with_records(10_001);
    assert_eq!(open(&dir).verify_audit().unwrap().head.seq, 10_001);
    raw(&dir).execute("UPDATE audit SET time = 0 WHERE seq = 10001", []).unwrap();
    assert_eq!(first_break(&dir), Some((10_001, BreakKind::Edited)));
}

#[test]
fn an_anchor_cannot_be_dropped_or_rewritten_to_hide_a_cut() -> Result<()> {
    let (dir, store, _) = with_records(8);
    let path = dir.path().join("audit.anchor");
    let db = raw(&dir);
    let link = |seq: u8| {
        db.query_row("SELECT lower(hex(link)) FROM audit WHERE seq = ?", [seq], |row| row.get(0))
    };
    let (seventh, eighth): (String, String) = (link(7)?, link(8)?);
    let forged =
        fs::read_to_string(&path).unwrap().replace(&format!("8 {eighth}"), &format!("7 {seventh}"));
    db.execute("DELETE FROM audit WHERE seq = 8", [])?;
    for text in [&forged, "", "junk"] {
        fs::write(&path, text).unwrap();
        assert_eq!(first_break(&dir), Some((8, BreakKind::Unanchored)));
    }
    fs::remove_file(&path).unwrap();
    assert_eq!(first_break(&dir), Some((8, BreakKind::Unanchored)));
    store.audit(AuditRecord::new("request", Actor::User))?;
    assert_eq!(first_break(&dir), Some((8, BreakKind::Recorded)));
    Ok(())
}

#[test]
fn later_entries_do_not_heal_a_cut_and_it_hides_no_later_break() -> Result<()> {
    let (dir, store, id) = with_records(8);
    raw(&dir).execute("DELETE FROM audit WHERE seq > 5", [])?;
    (0..5).try_for_each(|_| step(&store, id, "work goes on"))?;
    assert_eq!(first_break(&dir), Some((6, BreakKind::Recorded)));
    let entry = store.audit_entries(AuditFilter::default()).nth(5).unwrap()?;
    assert!(entry.record.detail.starts_with("the anchor named 8:"));
    raw(&dir).execute("DELETE FROM audit WHERE seq = 9", [])?;
    assert_eq!(first_break(&dir), Some((9, BreakKind::Removed)));
    Ok(())
}

#[test]
fn an_anchor_that_lags_after_a_crash_is_no_break() -> Result<()> {
    let (dir, store, id) = with_records(3);
    let path = dir.path().join("audit.anchor");
    let before = fs::read(&path).unwrap();
    step(&store, id, "committed, but never anchored")?;
    fs::write(&path, before).unwrap();
    assert_eq!(first_break(&dir), None);
    step(&open(&dir), id, "catches up")?;
    assert_eq!(first_break(&dir), None);
    raw(&dir).execute("DELETE FROM audit WHERE seq > 3", [])?;
    assert_eq!(first_break(&dir), Some((4, BreakKind::CutOff)));
    Ok(())
}

#[test]
fn a_head_noted_elsewhere_exposes_a_rollback_of_database_and_anchor() -> Result<()> {
    let (dir, store, id) = with_records(3);
    let path = dir.path().join("audit.anchor");
    let (old_head, old_anchor) = (store.audit_head()?, fs::read(&path).unwrap());
    let trailer = store.audit(record(id, "landing"))?.to_string();
    let new_anchor = fs::read(&path).unwrap();
    assert!(store.audit_contains(trailer.parse()?)?);

    raw(&dir).execute("DELETE FROM audit WHERE seq = 4", [])?;
    fs::write(&path, old_anchor).unwrap();
    store.audit(record(id, "another history"))?;
    assert_eq!(first_break(&dir), None);
    assert!(store.audit_contains(old_head)? && !store.audit_contains(trailer.parse()?)?);
    fs::write(&path, new_anchor).unwrap();
    assert_eq!(first_break(&dir), Some((4, BreakKind::Replaced)));
    for junk in ["", "4", "4:zz", "-1:00000000000000000000000000000000"] {
        assert!(junk.parse::<AuditHead>().is_err());
    }
    Ok(())
}

#[test]
fn removing_the_database_does_not_reset_the_record() {
    let (dir, store, _) = with_records(3);
    drop(store);
    fs::remove_file(dir.path().join("escrow.db")).unwrap();
    assert_eq!(first_break(&dir), Some((1, BreakKind::CutOff)));
}

#[test]
fn the_public_key_checks_the_anchor() -> Result<()> {
    let (dir, store, _) = with_records(1);
    let bytes = |hex: &str| -> Vec<u8> {
        (0..hex.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap())
            .collect()
    };
    let anchor = fs::read_to_string(dir.path().join("audit.anchor")).unwrap();
    let (statement, signature) = anchor.trim_end().rsplit_once(' ').unwrap();
    let key = ring::signature::UnparsedPublicKey::new(
        &ring::signature::ED25519,
        bytes(&store.audit_public_key()?),
    );
    assert!(key.verify(statement.as_bytes(), &bytes(signature)).is_ok());
    Ok(())
}

#[test]
fn the_anchor_waits_for_the_sync_of_what_it_names() -> Result<()> {
    let (dir, store, id) = with_records(3);
    let anchor = || fs::read(dir.path().join("audit.anchor")).unwrap();
    let before = anchor();
    let mut batch = Batch::new();
    batch.audit(record(id, "not synced"));
    let head = store.commit_against(Durability::Crash, &mut batch)?.audit_head;
    assert_eq!((Some(open(&dir).audit_head()?), anchor()), (head, before.clone()));
    step(&store, id, "synced")?;
    assert_ne!(anchor(), before);
    assert_eq!(first_break(&dir), None);
    Ok(())
}
