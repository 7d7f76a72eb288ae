use escrow_store::*;

use crate::support::*;

#[test]
fn secrets_are_set_listed_and_removed() -> Result<()> {
    let (dir, store) = fresh();
    for (name, value) in [("openai", "old"), ("anthropic", "a"), ("openai", "new")] {
        store.set_secret(name, value)?;
    }
    let store = open(&dir);
    assert_eq!(store.secret("openai")?.as_deref(), Some("new"));
    assert_eq!(store.secret_names()?, ["anthropic", "openai"]);
    assert_eq!((store.remove_secret("openai")?, store.remove_secret("openai")?), (true, false));
    assert_eq!(store.secret("openai")?, None);
    Ok(())
}

#[test]
fn trust_pins_and_grants_keep_to_their_scope() -> Result<()> {
    let (_dir, store) = fresh();
    let (here, elsewhere) = (Scope::Project(project()), Scope::Project(other_project()));
    let grants = |scope| store.grants(scope).unwrap().into_iter().map(|it| it.grant);
    store.trust(project())?;
    store.pin(here, "AGENTS.md", "old rules")?;
    let pin = store.pin(here, "AGENTS.md", "abc")?;
    store.pin(Scope::Global, "mcp:time", "uvx time")?;
    for (scope, grant) in
        [(here, "sql"), (here, "push"), (here, "push"), (Scope::Global, "packages")]
    {
        store.add_grant(scope, grant)?;
    }
    let sha256_of_abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(pin.hash, sha256_of_abc.parse()?);
    assert_eq!((store.is_trusted(project())?, store.is_trusted(other_project())?), (true, false));
    assert_eq!(store.pinned(here, "AGENTS.md")?, Some(pin.clone()));
    assert_eq!((store.pins(here)?, store.pinned(elsewhere, "AGENTS.md")?), (vec![pin], None));
    assert!(grants(here).eq(["sql", "push"]) && grants(elsewhere).count() == 0);
    assert_eq!(
        (store.revoke_grant(here, "sql")?, store.revoke_grant(here, "packages")?),
        (true, false)
    );
    assert!(grants(here).eq(["push"]));

    assert!(store.distrust(project())?);
    assert!(
        !store.is_trusted(project())? && store.pins(here)?.is_empty() && grants(here).count() == 0
    );
    assert!(grants(Scope::Global).eq(["packages"]));
    assert!(store.unpin(Scope::Global, "mcp:time")? && store.pins(Scope::Global)?.is_empty());
    Ok(())
}

#[test]
fn a_grant_moved_to_another_project_is_refused() -> Result<()> {
    let (dir, store) = fresh();
    store.add_grant(Scope::Project(project()), "deploy")?;
    store.add_grant(Scope::Project(other_project()), "sql")?;
    raw(&dir).execute(
        "UPDATE vault SET shelf_mac = (SELECT shelf_mac FROM vault WHERE rowid = 2)",
        [],
    )?;
    assert!(matches!(store.grants(Scope::Project(other_project())), Err(Error::Corrupt(_))));
    Ok(())
}
