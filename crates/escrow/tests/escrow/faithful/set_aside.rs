//! What does not land is kept, shown, built on, and landed by one command.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use escrow_testkit::{End, Reply};

use super::{Ending, Project, projects};

const BUILDS: &str = "printf 'dist\\nout\\nnode_modules\\n*.log\\n*.db\\n' > .gitignore; echo 1 > a; seq 20 > results.csv";
const BUILD: &str =
    "echo 2 > a; mkdir -p dist node_modules; echo built > dist/a.js; echo cached > node_modules/x";

#[test]
fn a_tainted_build_is_shown_built_on_landed_and_undone_with_its_turn() {
    for project in projects(BUILDS) {
        let run = project.tainted(BUILD).ends("applied", None);
        assert_eq!(
            (run.changes(), run.set_aside()),
            (vec!["modified a".into()], vec!["dist".into(), "node_modules".into()])
        );
        assert_eq!(project.files(), "a results.csv");
        project.escrow(&["status"]).says("dist, node_modules").says("escrow apply --set-aside");
        project.escrow(&["gc", "--days", "30"]).exits(0);

        let look = project
            .play([Reply::shell("cat dist/a.js node_modules/x"), Reply::done()], &["--continue"]);
        assert!(look.output(0).starts_with("built\ncached\n"), "{}", look.output(0));
        assert!(look.requests[0].json().to_string().contains("Set aside by earlier turns"));
        assert_eq!(look.ends("unchanged", None).set_aside(), [""; 0]);

        project.escrow(&["apply", "--set-aside"]).exits(0);
        assert_eq!(project.files(), "a dist/a.js node_modules/x results.csv");
        project.escrow(&["apply", "--set-aside"]).exits(1).says("nothing is set aside");
        project.escrow(&["undo"]).exits(0);
        assert_eq!(
            (project.files().as_str(), project.read("a").as_str()),
            ("a node_modules/x results.csv", "1\n")
        );
    }
}

#[test]
fn a_later_turn_makes_it_its_own_by_changing_it_unless_that_turn_is_discarded() {
    for project in projects(BUILDS) {
        project.tainted(BUILD).ends("applied", None);
        let change = "echo 3 > a; echo more >> dist/a.js; touch node_modules/y";
        project
            .play([Reply::shell(change), Reply::done()], &["--review"])
            .ends("held", Some("review"));
        project.escrow(&["discard"]).exits(0);
        let run = project.tainted("cat dist/a.js; ls node_modules; echo second > dist/b.js");
        assert!(run.output(0).starts_with("built\nx\n"), "{}", run.output(0));
        assert_eq!(run.ends("unchanged", None).set_aside(), ["dist"]);
        project.escrow(&["gc", "--days", "0"]).exits(0);
        project.escrow(&["apply", "--set-aside"]).exits(0);
        assert_eq!(project.sh("cat dist/* node_modules/*"), "built\nsecond\ncached\n");
    }
}

#[test]
fn what_a_later_turn_took_out_of_it_is_set_aside_again_by_an_undo() {
    for project in projects(BUILDS) {
        assert_eq!(project.tainted("mkdir dist; echo 1 > dist/n").set_aside(), ["dist"]);
        project.tainted("mv dist/n kept; rmdir dist").ends("applied", None);
        project.escrow(&["undo"]).exits(0);
        project.escrow(&["redo"]).exits(0);
        project.escrow(&["apply", "--set-aside"]).exits(1).says("nothing is set aside");
        project.escrow(&["undo"]).exits(0);
        project.escrow(&["gc"]).exits(0);
        project.escrow(&["apply", "--set-aside"]).exits(0);
        assert_eq!(project.files(), "a dist/n results.csv");
    }
}

#[test]
fn a_cache_moves_with_its_folder_and_back_unless_the_turn_wrote_in_it() {
    let set_up =
        "echo node_modules > .gitignore; mkdir -p web/node_modules/{p,.bin}; echo 1 > web/a
        echo 2 > web/node_modules/p/i.js; ln -s ../p/i.js web/node_modules/.bin/p";
    for project in projects(set_up) {
        let before = project.files();
        assert_eq!(project.tainted("mv web app").ends("applied", None).set_aside(), [""; 0]);
        assert_eq!((project.files(), project.has("web")), (before.replace("web", "app"), false));
        project.escrow(&["undo"]).exits(0);
        assert_eq!((project.files(), project.has("app")), (before, false));

        let run = project.tainted(
            "mv web app; cd app/node_modules/p; cp -p i.js old; echo 3 > i.js; touch -r old i.js; rm old",
        );
        assert_eq!(run.set_aside(), ["app/node_modules", "web/node_modules"]);
    }
}

#[test]
fn a_turn_that_is_not_tainted_does_not_run_what_a_tainted_one_built() {
    for project in projects(BUILDS) {
        project.tainted(BUILD).ends("applied", None);
        assert!(project.trusted("ls").output(0).starts_with("a\nresults.csv\n["));
        project.escrow(&["discard", "--set-aside"]).exits(0);
        assert_eq!(project.escrow(&["status"]).stdout, "No turn is held.\n");
    }
}

#[test]
fn both_halves_of_a_move_land_or_neither() {
    for (script, landed) in [
        ("mkdir out; mv results.csv out/", "a out/results.csv"),
        ("mkdir out; mv results.csv out/; echo built > out/b", "a out/results.csv"),
        ("mkdir out; mv results.csv out/r.csv; echo 21 >> out/r.csv", "a results.csv"),
        ("mkdir node_modules; mv results.csv node_modules/", "a results.csv"),
    ] {
        for project in projects(BUILDS) {
            let run = project.tainted(script);
            assert_eq!(project.files(), landed, "{script}");
            if !run.set_aside().is_empty() {
                project.escrow(&["apply", "--set-aside"]).exits(0);
            }
            assert_eq!(
                project.sh("test ! -e results.csv; head -q -n 20 */*.csv | wc -l"),
                "20\n",
                "{script}"
            );
        }
    }
}

#[test]
fn a_turn_that_fails_keeps_its_caches_aside() {
    for project in projects(BUILDS) {
        let script = [
            Reply::shell("mkdir node_modules; touch node_modules/x"),
            Reply::text("cut").ending(End::Length),
        ];
        let run =
            project.play(script, &["--trust", "--retries", "0"]).ends("failed", Some("length"));
        assert!(run.set_aside() == ["node_modules"] && !project.has("node_modules"));
        project.escrow(&["apply", "--set-aside"]).exits(0);
        assert!(project.has("node_modules/x"));
    }
}

/// A program of the user's that runs each line of Python that it is sent.
struct DevServer(Child);

impl DevServer {
    fn start(project: &Project, line: &str) -> Self {
        let serve = "import sys, sqlite3\nfor line in sys.stdin: exec(line); print(flush=True)";
        let mut command = project.program("python3");
        command.args(["-c", serve]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut server = Self(command.spawn().unwrap());
        server.run(line);
        server
    }

    fn run(&mut self, line: &str) {
        writeln!(self.0.stdin.as_ref().unwrap(), "{line}").unwrap();
        let mut answer = String::new();
        BufReader::new(self.0.stdout.as_mut().unwrap()).read_line(&mut answer).unwrap();
        assert_eq!(answer, "\n");
    }
}

impl Drop for DevServer {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        self.0.wait().unwrap();
    }
}

#[test]
fn a_log_that_a_server_has_open_stays_its_own() {
    for project in projects(BUILDS) {
        let mut server = DevServer::start(
            &project,
            "log = open('dev.log', 'a'); print(1, file=log, flush=True)",
        );
        let run = project.trusted("echo 2 > a; echo turn >> dev.log").ends("applied", None);
        assert_eq!(
            (run.changes(), run.set_aside()),
            (vec!["modified a".into()], vec!["dev.log".into()])
        );
        project.escrow(&["apply", "--set-aside"]).exits(1).says("a running program has it open");
        server.run("print(2, file=log, flush=True)");
        assert!(project.trusted("cat dev.log").output(0).starts_with("1\n2\n"));

        drop(server);
        project.escrow(&["apply", "--set-aside"]).exits(1).says("--keep turn");
        assert_eq!(project.read("dev.log"), "1\n2\n");
        project.escrow(&["apply", "--set-aside", "--keep", "turn"]).exits(0);
        assert_eq!(project.read("dev.log"), "1\nturn\n");
    }
}

#[test]
fn a_local_file_or_a_cache_that_the_user_wrote_meanwhile_stays_theirs() {
    for project in projects(BUILDS) {
        let meanwhile =
            project.user("mkdir dist node_modules; echo mine | tee dist/a.js node_modules/x");
        let run = project.play([Reply::shell(BUILD), Reply::done().after(meanwhile)], &["--trust"]);
        assert_eq!(run.ends("applied", None).set_aside(), ["dist", "node_modules"]);
        assert_eq!(project.sh("cat a dist/a.js node_modules/x"), "2\nmine\nmine\n");
    }
}

#[test]
fn a_database_that_a_server_has_open_stays_its_own_when_the_turn_reads_it() {
    for project in projects(BUILDS).chain(projects("echo 1 > a")) {
        let open = "db = sqlite3.connect('dev.db', isolation_level=None); \
            db.executescript('pragma journal_mode=wal; create table t(n); insert into t values (1)')";
        let mut server = DevServer::start(&project, open);
        let count = "python3 -c \"import sqlite3; db = sqlite3.connect('dev.db'); print(*db.execute('select count(*) from t').fetchone()); db.close()\"";
        let run = project.trusted(&format!("{count}; echo 2 > a"));
        assert!(run.output(0).starts_with("1\n"), "{}", run.output(0));
        assert_eq!(run.ends("applied", None).changes(), ["modified a"]);
        server.run("db.execute('insert into t values (2)')");
        assert_eq!(project.sh(count), "2\n");
    }
}

#[test]
fn a_source_file_that_a_program_is_writing_holds_the_turn() {
    for project in projects("echo 1 > record") {
        let server = DevServer::start(&project, "record = open('record', 'a')");
        project
            .trusted("echo 2 > record")
            .ends("held", Some("conflict"))
            .says("is open in a program");
        drop(server);
        project.escrow(&["apply"]).exits(0);
    }
}
