//! The store, through its public API.
use escrow_store::*;
#[test]
fn a_step_survives_reopening() -> Result<()> {
    let dir = tempfile::tempdir().unwrap();
    let p = std::path::Path::new("/p");
    let store = Store::open(dir.path(), KeyPlace::File)?;
    let (c, t) = store.save(|b| {
        let c = b.create_conversation(p, "hi")?;
        let t = b.create_turn(p, Some(c), "hi")?;
        b.append(c, Some(t), "hello", Some("hello"))?;
        b.set_turn_state(t, TurnState::Applied, Some("why"))?;
        b.audit(AuditRecord {
            conversation: Some(c),
            detail: "x".into(),
            ..AuditRecord::new("a", Actor::User)
        });
        Ok((c, t))
    })?;
    drop(store);
    let store = Store::open(dir.path(), KeyPlace::File)?;
    assert_eq!(store.entries::<String>(c)?[0].value, "hello");
    assert_eq!(store.latest_turn(p, TurnState::Applied)?.unwrap().id, t);
    assert_eq!(store.fork_conversation(c, Some(t))?.entries, 1);
    assert_eq!(store.search(SearchQuery::new("HELL"))?.len(), 2);
    assert!(store.delete_conversation(c)?.scrubbed);
    assert_eq!(store.verify_audit()?.broken, None);
    Ok(())
}
