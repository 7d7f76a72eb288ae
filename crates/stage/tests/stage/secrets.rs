//! Env files are masked and keys hidden, everywhere, and no placeholder lands.

use escrow_stage::{ConflictReason, Error, Selection};
use escrow_text::secrets::contains_placeholder;

use crate::support::*;

pub(crate) const SECRET: &str = "made-up-9f8e7d6c5b4a";
pub(crate) const ENV: &str = "PORT=3000\r\nAPI_KEY=made-up-9f8e7d6c5b4a\r\n";
pub(crate) const KEY: &str = "-----BEGIN PRIVATE KEY-----\nbWFkZSB1cCBmb3IgYSB0ZXN0LCBhbmQgbm90IGEga2V5IHRvIGFueXRoaW5nIGF0\n-----END PRIVATE KEY-----\n";

fn known(stage: &escrow_stage::Stage) -> Vec<String> {
    let found = stage.secret_values();
    let values =
        std::collections::BTreeSet::from_iter(found.iter().filter_map(|it| it.distinctive()));
    values.into_iter().map(Into::into).collect()
}

fn fixture() -> Fixture {
    Fixture::new(&[
        (".env", ENV),
        ("apps/web/.env.local", ENV),
        (".env.example", "API_KEY=yours\n"),
        ("certs/dev.pem", KEY),
    ])
}

#[test]
fn tools_and_diffs_never_show_a_secret() {
    let fixture = fixture();
    fixture.sh("ln -s .env alias; ln -s certs/dev.pem key; cp .env plain; ln -s plain .env.test");
    let stage = fixture.stage();
    for path in [".env", "alias", ".env.test", "apps/web/.env.local"] {
        let text = read(&stage, path);
        assert!(text.starts_with("PORT=3000\r\n") && !text.contains(SECRET), "{path}");
    }
    assert_eq!(read(&stage, ".env.example"), "API_KEY=yours\n");
    let searched = stage.walk(&p("apps")).unwrap().filter_map(|entry| entry.read(999).ok());
    assert!(contains_placeholder(&searched.flatten().collect::<Vec<_>>()));
    assert!(walked(&stage, "certs").is_empty());
    assert!(matches!(stage.read(&p("key"), 999), Err(Error::PrivateKey(_))));
    assert!(matches!(stage.write(&p("certs/dev.pem"), b""), Err(Error::PrivateKey(_))));
    assert!(matches!(stage.rename(&p("certs/dev.pem"), &p("moved")), Err(Error::PrivateKey(_))));

    edit(&stage, ".env", "3000", "4000");
    stage.remove(&p("apps")).unwrap();
    let mut patches = Vec::new();
    stage.changes().unwrap().write_patch(&mut patches).unwrap();
    assert!(!format!("{stage:?}").contains(SECRET));
    land(&stage).unwrap();
    fixture.project.landed_changes("turn").unwrap().write_patch(&mut patches).unwrap();
    assert!(
        contains_placeholder(&patches) && !String::from_utf8(patches).unwrap().contains(SECRET)
    );
    assert_eq!(known(&stage), [SECRET]);
}

#[test]
fn a_variable_is_added_without_destroying_the_others_even_if_the_user_rotates_one() {
    let fixture = fixture();
    let stage = fixture.stage();
    write(&stage, ".env", &read(&stage, ".env"));
    assert!(summary(&stage).is_empty());
    write(&stage, ".env", &format!("DEBUG=true\r\n{}", read(&stage, ".env")));
    assert_eq!(stage.reveal(&p(".env")).unwrap(), format!("DEBUG=true\r\n{ENV}").as_bytes());
    drop(stage);
    let rotated = ENV.replace("9f8e", "0000");
    fixture.save(".env", &rotated);
    land_only(&fixture.stage(), &Selection::Hunks(vec![(p(".env"), vec![0])])).unwrap();
    assert_eq!(fixture.text(".env"), format!("DEBUG=true\r\n{rotated}"));
    fixture.project.undo("turn").unwrap();
    assert_eq!(fixture.text(".env"), rotated);
}

#[test]
fn a_tool_cannot_put_a_placeholder_anywhere_else() {
    let fixture = fixture();
    let stage = fixture.stage();
    let masked = read(&stage, ".env");
    write(&stage, "config.js", &masked);
    assert!(matches!(stage.check_placeholders(&p("config.js")), Err(Error::Placeholder(_))));
    assert_eq!(conflicts(land(&stage)), [("config.js".into(), ConflictReason::Placeholder)]);
    stage.remove(&p("config.js")).unwrap();
    assert!(matches!(stage.rename(&p(".env"), &p("notes")), Err(Error::Exposed(_))));
    assert!(summary(&stage).is_empty());

    fixture.save("docs", format!("Like ESCROW_SECRET_{}.\n", "0".repeat(20)));
    edit(&stage, "docs", "Like", "Such as");
    stage.rename(&p(".env"), &p(".env.local")).unwrap();
    land(&stage).unwrap();
    assert_eq!(fixture.text(".env.local"), ENV);
}

#[test]
fn commands_see_masked_env_files_at_any_depth_and_can_edit_and_move_them() {
    require_overlay();
    let fixture = fixture();
    let stage = fixture.stage();
    let (output, changes) = run(&stage, "grep -r . .; touch .env; ls certs");
    assert!(
        output.contains("PORT=3000") && !output.contains(SECRET) && !output.contains("dev.pem")
    );
    assert!(changes.files.is_empty());

    fixture.save("apps/later/.env", ENV);
    fixture.save(".env", ENV.replace("3000", "3001"));
    let (output, _) = run(
        &stage,
        "grep -r . .; sed -i s/3001/4000/ .env; mv apps/web/.env.local apps/.env; rm -r certs",
    );
    assert!(output.contains("later/.env:API_KEY=") && !output.contains(SECRET));
    land(&stage).unwrap();
    assert_eq!(
        [".env", "apps/.env", "certs/dev.pem"].map(|it| fixture.text(it)),
        [&ENV.replace("3000", "4000"), ENV, KEY]
    );
}

#[test]
fn the_saved_index_notices_new_and_moved_env_files() {
    let fixture = Fixture::new(&[("a/b/c/file", "")]);
    let values = || {
        std::thread::sleep(std::time::Duration::from_millis(30));
        let project = escrow_stage::Project::open(&fixture.root, &fixture.home.path().join("data"));
        let stage = project.unwrap().stage("turn").unwrap();
        stage.begin_command().unwrap().finish().unwrap();
        known(&stage)
    };
    assert!(values().is_empty());
    fixture.save("a/b/c/.env", ENV);
    assert_eq!(values(), [SECRET]);
    fixture.sh("mv a/b moved; mkdir -p a/b/c");
    assert_eq!(values(), [SECRET]);
    fixture.sh("echo torn > ../data/cache/index");
    assert_eq!(values(), [SECRET]);
    fixture.sh("rm -r moved");
    assert!(values().is_empty());
}

#[test]
fn a_placeholder_that_a_command_copied_never_lands() {
    require_overlay();
    let fixture = fixture();
    fixture.save(".gitignore", "dist\n");
    let stage = fixture.stage();
    let (_, changes) = run(
        &stage,
        "
        mkdir -p dist node_modules/.vite; cp .env node_modules/.vite/deps; touch node_modules/index
        (head -c 262110 /dev/zero; cat .env) > dist/bundle; cp .env leak",
    );
    assert_eq!(changes.placeholders, [p("leak")]);
    assert_eq!(conflicts(land(&stage)), [("leak".into(), ConflictReason::Placeholder)]);
    stage.remove(&p("leak")).unwrap();
    assert_eq!(
        set_aside(&land(&stage).unwrap()),
        ["dist Placeholder", "node_modules/.vite Placeholder"]
    );
    assert!(fixture.has("node_modules/index"));
    assert!(!contains_placeholder(format!("{:?}", fixture.tree()).as_bytes()));
}

#[test]
fn secret_values_need_no_walk_and_cover_what_the_turn_has_read() {
    let fixture = Fixture::new(&[(".env", ENV), ("deep/.env", "TOKEN=made-up-0a1b2c3d4e5f\n")]);
    let stage = fixture.stage();
    assert_eq!(known(&stage), [SECRET]);
    assert!(!fixture.home.path().join("data").exists());
    read(&stage, "deep/.env");
    assert_eq!(known(&stage), ["made-up-0a1b2c3d4e5f", SECRET]);
}

#[test]
fn an_attachment_is_masked_or_refused_by_its_name() {
    let shown = |name, text: &'static str| escrow_stage::masked(name, text.as_bytes());
    assert!(contains_placeholder(&shown("app/.env.local", ENV).unwrap()));
    assert_eq!(shown(".env.example", ENV).unwrap(), ENV.as_bytes());
    assert!(shown("cert.pem", "-----BEGIN CERTIFICATE-----\n").is_some());
    assert_eq!(
        [shown("dev.pem", KEY), shown("deploy_key", KEY), shown("a.p12", "")],
        [None, None, None]
    );
}
