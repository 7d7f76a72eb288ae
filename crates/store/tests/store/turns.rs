use escrow_store::*;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_turn_keeps_its_state_reason_and_details() -> Result<()> {
    let (dir, store) = fresh();
    for conversation in [None, Some(start(&store, project()))] {
        let id = store.save(|batch| batch.create_turn(project(), conversation, "fix it"))?;
        assert_eq!(
            (store.turn(id)?.state, store.turn_details::<Value>(id)?),
            (TurnStatus::Running, None)
        );
        store.save(|batch| {
            batch.set_turn_details(id, &json!({"changes": ["a"]}))?;
            batch.set_turn_state(id, TurnStatus::Held, Some("length"))
        })?;
        let store = open(&dir);
        let turn = store.find_turn(&id.to_string()[..9])?;
        assert_eq!((turn.conversation, &*turn.summary), (conversation, "fix it"));
        assert_eq!((turn.state, turn.reason.as_deref()), (TurnStatus::Held, Some("length")));
        store.save(|batch| batch.set_turn_state(id, TurnStatus::Applied, None))?;
        assert_eq!(store.turn(id)?.reason, None);
        assert_eq!(store.turn_details(id)?, Some(json!({"changes": ["a"]})));
    }
    Ok(())
}

#[test]
fn the_latest_turn_is_the_last_to_enter_a_state() -> Result<()> {
    let (dir, store) = fresh();
    let conversation = Some(start(&store, project()));
    let create =
        |project, owner| store.save(|batch| batch.create_turn(project, owner, "")).unwrap();
    let set = |id, state| store.save(|batch| batch.set_turn_state(id, state, None)).unwrap();
    let latest = |state| {
        let (project, state) = (Some(project()), Some(state));
        let filter = TurnFilter { project, state, conversation: None, limit: Some(1) };
        store.turns(filter).unwrap().pop().map(|turn| turn.id)
    };
    let (old, new) = (create(project(), conversation), create(project(), None));
    let elsewhere = create(other_project(), None);
    set(new, TurnStatus::Applied);
    // As if the clock had since gone back an hour.
    raw(&dir).execute("UPDATE turns SET changed = changed + 3600000000", [])?;
    set(old, TurnStatus::Applied);
    set(elsewhere, TurnStatus::Applied);
    store.save(|batch| batch.set_turn_details(new, &1))?;
    assert_eq!((latest(TurnStatus::Applied), latest(TurnStatus::Held)), (Some(old), None));
    set(old, TurnStatus::Undone);
    assert_eq!((latest(TurnStatus::Applied), latest(TurnStatus::Undone)), (Some(new), Some(old)));

    let list = |filter| store.turns(filter).unwrap().into_iter().map(|turn| turn.id);
    let all = TurnFilter::default();
    assert!(list(TurnFilter { project: Some(project()), ..all }).eq([old, new]));
    assert!(list(TurnFilter { conversation, ..all }).eq([old]));
    assert_eq!(list(TurnFilter { state: Some(TurnStatus::Applied), ..all }).count(), 2);
    assert_eq!((list(all).count(), list(TurnFilter { limit: Some(1), ..all }).count()), (3, 1));
    Ok(())
}

#[test]
fn only_one_of_several_threads_settles_a_turn() -> Result<()> {
    let (_dir, store) = fresh();
    let id = store.save(|batch| batch.create_turn(project(), None, ""))?;
    let settle = || {
        store.save(|batch| {
            batch.expect_turn_state(id, TurnStatus::Running);
            batch.audit(AuditRecord::new("landing", Actor::User));
            batch.set_turn_state(id, TurnStatus::Applied, None)
        })
    };
    let results = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(settle)).map(|it| it.join().unwrap())
    });
    assert_eq!(results.iter().filter(|it| matches!(it, Err(Error::WrongState { .. }))).count(), 3);
    assert_eq!(store.audit_head()?.seq, 1);
    Ok(())
}
