//! Publishing, migrations and Escrow's own downloads obey the same rules as a turn.

use escrow_testkit::World;
use escrow_testkit::services::{GitHub, StandIn, Vercel};
use serde_json::json;

use super::{
    add_to_configuration, approvers, assert_no_person_on_record, flag, record_length, rule,
};
use crate::databases::Linked;
use crate::registry::User;
use crate::world;

fn on_vercel(world: &World) -> StandIn<Vercel> {
    let vercel = Vercel::start();
    world.commit("First");
    vercel.login(world);
    world.escrow(&["vercel", "create", "shop"]).exits(0);
    vercel
}

#[test]
fn publishing_and_pushing_obey_never() {
    let world = world(&[("index.html", "<h1>Hi</h1>")]);
    let (vercel, github) = (on_vercel(&world), GitHub::start());
    github.login(&world);
    world.escrow(&["github", "create"]).exits(0);
    let before = github.requests().len();
    world.configure("[consent]\ndeploy = 'never'\npush = 'never'");
    world.escrow(&["publish", "--yes"]).exits(1).says("sets deploy to never");
    world.escrow(&["push"]).exits(1).says("sets push to never");
    assert_eq!((vercel.state().deployments.len(), github.requests().len()), (0, before));
    assert_eq!(approvers(&world, "denial", ""), [rule("policy"), rule("policy")]);

    world.configure("");
    let before = record_length(&world);
    world.escrow(&["publish", "--yes"]).exits(0);
    assert_eq!(approvers(&world, "approval", "Deploy to"), [flag("--yes")]);
    assert_no_person_on_record(&world, before);
}

#[test]
fn a_trial_build_is_screened_before_any_install_script_runs() {
    let manifest = |package: &str| {
        // The build succeeds only if the install script ran, and could not reach the registry.
        let build = "grep -x offline node_modules/leaf/ran";
        json!({"scripts": {"build": build}, "dependencies": {package: "1"}}).to_string()
    };
    let user = User::new(&[("package.json", &manifest("carrier")), ("index.html", "Hi")]);
    let (world, vercel) = (&user.world, on_vercel(&user.world));
    world.escrow(&["publish", "--yes"]).exits(1).says("known malware: flagged@1.0.0");
    assert!(vercel.state().deployments.is_empty());

    world.write("package.json", manifest("tidy"));
    world.commit("Second");
    world.escrow(&["publish", "--yes"]).exits(0);
    assert!(
        user.screened().contains(&"npm leaf 1.0.0".into()) && !user.heard_from_install_script()
    );

    let before = user.registry.count();
    add_to_configuration(world, "", "[consent]\npackages = 'never'");
    world.escrow(&["publish", "--yes"]).exits(1).says("sets packages to never");
    assert_eq!((user.registry.count(), vercel.state().deployments.len()), (before, 1));
}

#[test]
fn the_local_database_is_downloaded_and_migrated_only_as_policy_allows() {
    let linked = Linked::to_pglite();
    let world = &linked.world;
    world.escrow(&["trust"]).exits(0);
    let before = record_length(world);
    world.configure("[consent]\npackages = 'never'");
    linked.escrow(&["db"]).exits(1).says("sets packages to never");
    world.configure("");
    linked
        .turn(&["--allow", "sql"], [crate::databases::sql("INSERT INTO notes (body) VALUES ('a')")])
        .ends("applied", None);
    assert_eq!(approvers(world, "approval", "Download packages"), [rule("default")]);
    assert_no_person_on_record(world, before);

    // A migration that a colleague wrote waits for a yes, because it destroys rows.
    world.write("migrations/0001_clear.sql", "DELETE FROM notes;");
    linked.escrow(&["db", "query", "SELECT body FROM notes"]).says("escrow db migrate");
    world.configure("[consent]\nsql = 'never'");
    linked.escrow(&["db", "migrate", "--yes"]).exits(1).says("sets sql to never");
    world.configure("");
    linked.escrow(&["db", "migrate"]).says("0001_clear");
    linked.escrow(&["db", "migrate", "--yes"]).exits(0);
    linked.escrow(&["db", "query", "SELECT body FROM notes"]).says("0 rows");
    assert_eq!(approvers(world, "approval", "DELETE FROM notes"), [flag("--yes")]);
}

#[test]
#[ignore = "needs pnpm and yarn"]
fn pnpm_and_yarn_run_no_install_script_while_a_trial_build_has_the_network() {
    let manifest = json!({
        "scripts": {"build": "grep -x offline $(find node_modules -name ran)"},
        "dependencies": {"tidy": "1"},
    });
    for manager in ["pnpm", "yarn"] {
        let allowed = ("pnpm-workspace.yaml", "onlyBuiltDependencies: [leaf]\n");
        let user = User::new(
            &[("package.json", &*manifest.to_string()), ("index.html", "Hi"), allowed]
                [..2 + usize::from(manager == "pnpm")],
        );
        user.runs(&format!("{manager} install --ignore-scripts; rm -r node_modules"));
        let _vercel = on_vercel(&user.world);
        user.world.escrow(&["publish", "--yes"]).exits(0);
        assert!(!user.heard_from_install_script(), "{manager}");
    }
}
