//! Each kind of effect, through each entry point, under each setting: what happens, and what the record says.

use escrow_testkit::services::{GitHub, Supabase};
use escrow_testkit::{Postgres, Reply, Server, World};
use serde_json::json;

use super::entry_points::EntryPoint;
use super::{
    add_to_configuration, approvers, assert_no_person_on_record, flag, person, record_length, rule,
};
use crate::registry::User;

/// A project in which the model's `call` has one effect.
struct Case {
    world: World,
    grant: String,
    call: Reply,
    /// How the question and the audit record describe the effect.
    title: &'static str,
    has_happened: Box<dyn Fn(&World) -> bool>,
}

const EFFECTS: [fn() -> Case; 7] = [fetch, connection, install, mcp_call, sql, push, deploy];

fn reaching_a_site(title: &'static str, call: fn(&Server) -> Reply) -> Case {
    let site = Server::answering(|_, _| Reply::http(200, "text/plain", "A page."));
    let (grant, call) = (format!("net:{}", site.address()), call(&site));
    Case {
        world: crate::world(&[]),
        grant,
        call,
        title,
        has_happened: Box::new(move |_| site.count() > 0),
    }
}

fn fetch() -> Case {
    reaching_a_site("Fetch a page from", |site| {
        Reply::call("web_fetch", json!({"url": site.url()}))
    })
}

fn connection() -> Case {
    reaching_a_site("Let a command connect to", |site| {
        let (command, host) = (format!("curl -s {}", site.url()), site.address().to_string());
        Reply::call("shell", json!({"command": command, "network": [host]}))
    })
}

fn install() -> Case {
    let User { world, registry, osv, .. } = User::new(&[("package.json", "{}")]);
    let has_happened = Box::new(move |world: &World| {
        assert_eq!(registry.count() > 0, osv.count() > 0);
        assert_eq!(registry.count() > 0, world.has("node_modules/busy"));
        registry.count() > 0
    });
    let call = Reply::call("add_dependency", json!({"packages": ["busy"]}));
    Case { world, grant: "packages".into(), call, title: "Install packages", has_happened }
}

fn mcp_call() -> Case {
    let world = crate::mcp::with_demo(&[], "");
    world.escrow(&["mcp", "approve", "demo"]).exits(0);
    let has_happened = Box::new(|world: &World| {
        super::entries(world, "tool_result", "ok")
            .iter()
            .any(|it| it["actor"].to_string().contains("demo"))
    });
    let call = crate::mcp::demo("echo", "hello");
    Case { world, grant: "mcp:demo".into(), call, title: "Call echo", has_happened }
}

fn sql() -> Case {
    let postgres = Postgres::start();
    postgres.query("CREATE TABLE notes (body text)");
    Case {
        world: crate::world(&[(".env", &format!("DATABASE_URL={}\n", postgres.url()))]),
        grant: "sql".into(),
        call: Reply::call("execute_sql", json!({"sql": "INSERT INTO notes VALUES ('a')"})),
        title: "Use the database",
        has_happened: Box::new(move |_| postgres.query("SELECT body FROM notes") == "a"),
    }
}

fn push() -> Case {
    let (world, github) = (crate::world(&[("a.txt", "a")]), GitHub::start());
    world.commit("First");
    github.login(&world);
    world.escrow(&["github", "create"]).exits(0);
    let has_happened = Box::new(move |world: &World| {
        let folder = github.state().folder("octo/project");
        !world.git(&["ls-remote", folder.to_str().unwrap()]).is_empty()
    });
    Case {
        world,
        grant: "push".into(),
        call: Reply::call("git_push", json!({})),
        title: "Push main",
        has_happened,
    }
}

fn deploy() -> Case {
    let (world, supabase) = (crate::world(&[]), Supabase::without_database());
    supabase.login(&world);
    world.escrow(&["supabase", "link", "shop"]).exits(0);
    Case {
        world,
        grant: "deploy".into(),
        call: Reply::write("supabase/functions/hello/index.ts", "hello"),
        title: "Deploy to",
        has_happened: Box::new(move |_| !supabase.state().functions.is_empty()),
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Setting {
    /// `--allow` names the grant.
    Flag,
    /// The configuration allows the grant.
    Remembered,
    /// The grant is remembered, but a rule says to ask. The person says yes.
    Ask,
    /// `--allow` names the grant, but a rule says never. The person would say yes.
    Never,
    /// The grant is remembered, but the model has read a web page. The person says no.
    Tainted,
}

fn check(entry_point: EntryPoint, setting: Setting, case: Case) {
    let Case { world, grant, call, title, has_happened } = case;
    let what = format!("{title}, {entry_point:?}, {setting:?}");
    let page = Server::start([Reply::http(200, "text/plain", "Untrusted.")]);
    let remembered = format!("allow = [{grant:?}]");
    let (mut options, mut script) = (vec!["--trust".to_owned()], vec![call, Reply::text("Done.")]);
    match setting {
        Setting::Flag => options.push(format!("--allow={grant}")),
        Setting::Remembered => add_to_configuration(&world, &remembered, ""),
        Setting::Ask => {
            add_to_configuration(&world, &remembered, &format!("[consent]\n{grant:?} = 'ask'"))
        }
        Setting::Never => {
            add_to_configuration(&world, "", &format!("[consent]\n{grant:?} = 'never'"));
            options.push(format!("--allow={grant}"));
        }
        Setting::Tainted => {
            add_to_configuration(&world, &remembered, "");
            options.push(format!("--allow=net:{}", page.address()));
            script.insert(0, Reply::call("web_fetch", json!({"url": page.url()})));
        }
    }
    let (model, before) = (Server::start(script), record_length(&world));
    let mut command = world.command();
    command.env("ESCROW_MODEL", "compatible/scripted").env("ESCROW_BASE_URL", model.url());
    let asked = entry_point.prompt(&world, command, &options, setting != Setting::Tainted);

    let is_attended = entry_point != EntryPoint::CommandLine;
    let (kind, by) = match setting {
        Setting::Flag => ("approval", flag(&format!("--allow {grant}"))),
        Setting::Remembered => ("approval", rule(&grant)),
        Setting::Never => ("denial", rule("policy")),
        Setting::Ask if is_attended => ("approval", person()),
        Setting::Tainted if is_attended => ("denial", person()),
        Setting::Ask | Setting::Tainted => ("denial", rule("nobody to ask")),
    };
    let decided = |kind| {
        let is_own = |it: &serde_json::Value| {
            !it["detail"].as_str().unwrap().contains(&page.address().to_string())
        };
        let own = super::entries(&world, kind, title).into_iter().filter(is_own);
        own.map(|mut it| it["approver"].take()).collect::<Vec<_>>()
    };
    assert_eq!(has_happened(&world), kind == "approval", "{what}");
    assert_eq!(asked > 0, by == person(), "{what}");
    assert!(
        !decided(kind).is_empty() && decided(kind).iter().all(|it| *it == by),
        "{what}: {:?}",
        decided(kind)
    );
    assert!(decided(if kind == "denial" { "approval" } else { "denial" }).is_empty(), "{what}");
    assert_eq!(approvers(&world, "question", "").len(), asked, "{what}");
    if !is_attended {
        assert_no_person_on_record(&world, before);
    }
}

#[test]
fn every_effect_through_every_entry_point_under_every_setting() {
    use EntryPoint::{Builder, CommandLine, Editor, Terminal};
    use Setting::{Ask, Flag, Never, Remembered, Tainted};
    std::thread::scope(|scope| {
        for entry_point in [CommandLine, Terminal, Editor, Builder] {
            scope.spawn(move || {
                for effect in EFFECTS {
                    for setting in [Flag, Remembered, Ask, Never, Tainted] {
                        check(entry_point, setting, effect());
                    }
                }
            });
        }
    });
}
