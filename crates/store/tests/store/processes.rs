use std::time::Duration;

use escrow_store::*;
use tempfile::TempDir;

use crate::support::*;

fn start_together(count: usize, task: &str, dir: &TempDir) -> Vec<Running> {
    let spawn = |_| Running::spawn(&mut child(&[], task, dir.path()));
    let mut children: Vec<_> = (0..count).map(spawn).collect();
    children.iter_mut().for_each(|child| assert_eq!(child.hear().unwrap(), "ready"));
    children.iter_mut().for_each(Running::release);
    children
}

#[test]
fn processes_that_race_to_create_the_store_share_one_key() -> Result<()> {
    if let Some((_, dir)) = as_child() {
        tell("ready");
        wait_for_parent();
        let store = open(dir.join("data"));
        let id = start(&store, project());
        return step(&store, id, "mine").map(|()| tell(id));
    }
    for _ in 0..5 {
        let dir = TempDir::new().unwrap();
        let ids: Vec<_> = start_together(6, "", &dir).into_iter().map(Running::finish).collect();
        let store = open(dir.path().join("data"));
        ids.iter().for_each(|id| assert_eq!(texts(&store, id.parse().unwrap()), ["mine"]));
        assert_eq!((store.verify_audit()?.broken, store.audit_head()?.seq), (None, 6));
    }
    Ok(())
}

#[test]
fn processes_write_at_once_and_the_chain_verifies_throughout() -> Result<()> {
    if let Some((id, dir)) = as_child() {
        tell("ready");
        wait_for_parent();
        for number in 0..40 {
            let store = open(&dir);
            step(&store, id.parse()?, &format!("{} {number}", std::process::id()))?;
            if number % 20 == 10 {
                store.delete_conversation(
                    start(&store, project()),
                    escrow_store::Approver::Person,
                )?;
            }
        }
        tell(std::process::id());
        return Ok(());
    }
    let (dir, store) = fresh();
    let id = start(&store, project());
    let mut children = start_together(4, &id.to_string(), &dir);
    while children.iter_mut().any(|child| child.0.try_wait().unwrap().is_none()) {
        assert_eq!(store.verify_audit()?.broken, None);
        std::thread::sleep(Duration::from_millis(5));
    }
    let all = texts(&store, id);
    for pid in children.into_iter().map(Running::finish) {
        let own = all.iter().filter_map(|text| text.strip_prefix(&format!("{pid} ")));
        assert!(own.map(|number| number.parse::<u8>().unwrap()).eq(0..40));
    }
    assert_eq!((store.verify_audit()?.broken, store.audit_head()?.seq), (None, 4 * 42));
    Ok(())
}

#[test]
fn a_killed_writer_leaves_whole_steps_and_all_that_it_acknowledged() -> Result<()> {
    if let Some((id, dir)) = as_child() {
        let (store, id) = (open(dir), id.parse()?);
        loop {
            let mut batch = Batch::new();
            batch.append(id, None, &"call".repeat(5000), None)?;
            batch.append(id, None, "result", None)?;
            batch.audit(record(id, "step"));
            tell(store.commit(&mut batch)?.entries[1]);
        }
    }
    let (dir, store) = fresh();
    let id = start(&store, project());
    drop(store);
    for round in 0..25 {
        let mut writer = Running::spawn(&mut child(&[], &id.to_string(), dir.path()));
        let first = writer.hear();
        std::thread::sleep(Duration::from_micros(round * 370));
        writer.kill();
        let acknowledged = std::iter::from_fn(|| writer.hear()).last().or(first).unwrap();

        let store = open(&dir);
        let (entries, audit) = (store.conversation(id)?.entries, store.verify_audit()?);
        assert!(entries >= acknowledged.parse().unwrap());
        assert_eq!((entries, audit.broken), (audit.head.seq * 2, None));
    }
    let store = open(&dir);
    assert_eq!(texts(&store, id).len() as u64, store.conversation(id)?.entries);
    store.check_integrity()
}

#[test]
fn a_crash_releases_the_conversation() -> Result<()> {
    if let Some((id, dir)) = as_child() {
        let _lock = open(dir).lock_conversation(id.parse()?)?;
        tell("locked");
        wait_for_parent();
        return Ok(());
    }
    let (dir, store) = fresh();
    let (id, other) = (start(&store, project()), start(&store, project()));
    let mut holder = Running::spawn(&mut child(&[], &id.to_string(), dir.path()));
    assert_eq!(holder.hear().unwrap(), "locked");
    assert_eq!((store.is_running(id)?, store.is_running(other)?), (true, false));
    assert!(matches!(store.lock_conversation(id), Err(Error::Running(_))));
    holder.kill();
    assert!(!store.is_running(id)?);
    drop(store.lock_conversation(id)?);
    assert!(!dir.path().join("store-locks").join(id.to_string()).exists());
    Ok(())
}

#[test]
fn asking_whether_a_conversation_runs_never_blocks_its_start() {
    let (_dir, store) = fresh();
    let id = start(&store, project());
    std::thread::scope(|scope| {
        let taker =
            scope.spawn(|| (0..300).for_each(|_| drop(store.lock_conversation(id).unwrap())));
        while !taker.is_finished() {
            store.is_running(id).unwrap();
            std::thread::yield_now();
        }
    });
}
