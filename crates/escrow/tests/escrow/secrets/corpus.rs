//! Realistic configuration files from many stacks: their secrets stay in, and their settings stay as they are.

use std::collections::BTreeSet;

use escrow_testkit::{Reply, World};
use serde_json::json;

use super::{seen_by_command, turn_on};

struct Sample {
    path: &'static str,
    stack: &'static str,
    loader: &'static str,
    /// Settings and secrets by turns, starting with settings.
    parts: Vec<&'static str>,
}

impl Sample {
    fn secrets(&self) -> impl Iterator<Item = &'static str> {
        self.parts.iter().copied().skip(1).step_by(2)
    }

    /// Fails unless `shown` is the file with every setting as it is, and one placeholder for each secret.
    #[track_caller]
    fn check(&self, shown: &str) -> Result<(), String> {
        let wrong = |why: &str| Err(format!("{}: {why}\n{shown}", self.path));
        let mut rest = shown.trim_end();
        for (index, setting) in self.parts.iter().step_by(2).enumerate() {
            let setting =
                if index * 2 + 1 == self.parts.len() { setting.trim_end() } else { setting };
            let at =
                if setting.is_empty() && index > 0 { Some(rest.len()) } else { rest.find(setting) };
            let Some(at) = at else { return wrong(&format!("changed: {setting:?}")) };
            if (index > 0) != escrow_text::secrets::contains_placeholder(&rest.as_bytes()[..at]) {
                return wrong(&format!("not masked before {setting:?}"));
            }
            rest = &rest[at + setting.len()..];
        }
        self.secrets().find(|secret| shown.contains(secret)).map_or(Ok(()), wrong)
    }
}

fn samples() -> Vec<Sample> {
    let sample = |text: &'static str| {
        let (heading, content) = text.split_once('\n').unwrap();
        let [path, stack, loader] = heading.split(" | ").collect::<Vec<_>>()[..] else {
            panic!("{heading}")
        };
        Sample { path, stack, loader, parts: content.split(['«', '»']).collect() }
    };
    include_str!("corpus.txt").split("=== ").skip(1).map(sample).collect()
}

/// A repository that ignores each file of the corpus.
fn project(samples: &[Sample]) -> World {
    let ignored: String = samples.iter().map(|it| format!("/{}\n", it.path)).collect();
    let world = crate::world(&[(".gitignore", &ignored)]);
    samples.iter().for_each(|it| world.write(it.path, it.parts.concat()));
    world.commit("First");
    world
}

fn load(sample: &Sample) -> String {
    let python = |code: &str| format!("/usr/bin/python3 -c 'import sys; f = sys.argv[1]; {code}'");
    let program = match sample.loader {
        "none" => "test -s".into(),
        "dotenv" => "node -e 'util.parseEnv(fs.readFileSync(process.argv[1], `utf8`))'".into(),
        "node" => "node --check".into(),
        "sh" => "sh -n".into(),
        "ruby" => "ruby -c".into(),
        "php" => "php -l".into(),
        "yaml" => "ruby -ryaml -e 'YAML.unsafe_load_file(ARGV[0])'".into(),
        "json" => python("import json; json.load(open(f))"),
        "toml" => python("import tomllib; tomllib.loads(open(f).read())"),
        "xml" => python("import xml.dom.minidom as x; x.parse(f)"),
        "python" => python("exec(open(f).read())"),
        "netrc" => python("import netrc; netrc.netrc(f)"),
        "ini" => python("import configparser as c; c.RawConfigParser().read_file(open(f))"),
        "ini-without-sections" => python(
            r#"import configparser as c; c.RawConfigParser(delimiters="=").read_string("[a]\n" + open(f).read())"#,
        ),
        other => panic!("{other}"),
    };
    format!("{program} {} >/dev/null || echo FAILED {0}\n", sample.path)
}

#[test]
fn no_secret_of_the_corpus_is_seen_and_every_setting_is() {
    let samples = samples();
    assert!(
        samples.len() >= 40 && BTreeSet::from_iter(samples.iter().map(|it| it.stack)).len() >= 10
    );
    for back_end in ["overlay", "mirror"] {
        let world = project(&samples);
        let mut script: Vec<_> =
            samples.iter().map(|it| Reply::shell(&format!("rev {}", it.path))).collect();
        script.push(Reply::shell(&samples.iter().map(load).collect::<String>()));
        let reads =
            samples.iter().fold(Reply::call("grep", json!({"pattern": "."})), |reply, it| {
                reply.and_call("read_file", json!({"path": it.path}))
            });
        script.push(reads);
        let run = turn_on(back_end, &world, script, &[]).ends("unchanged", None);

        let by_commands =
            samples.iter().enumerate().map(|(at, it)| it.check(&seen_by_command(&run, at)));
        let by_tools = samples
            .iter()
            .enumerate()
            .map(|(at, it)| it.check(&run.output(samples.len() + 2 + at)));
        let mut wrong: Vec<String> = by_commands.filter_map(Result::err).collect();
        if wrong.is_empty() {
            wrong.extend(by_tools.filter_map(Result::err));
        }
        assert!(wrong.is_empty(), "{back_end}:\n{}", wrong.join("\n"));
        assert_eq!(run.output(samples.len()).trim(), "[exit code 0]");

        let session = run.end()["session"].as_str().unwrap().to_owned();
        let stored = [&["sessions", "export", &session][..], &["audit", "export"], &["doctor"]]
            .map(|it| world.escrow(it).stdout);
        let everything =
            [&*run.stdout, &run.stderr, &run.requests.last().unwrap().text, &stored.concat()]
                .concat();
        for sample in &samples {
            assert!(
                stored[2].contains(&format!("{} (", sample.path)),
                "doctor leaves out {}",
                sample.path
            );
            sample.secrets().for_each(|secret| assert!(!everything.contains(secret), "{secret}"));
        }
    }
}

#[test]
fn code_that_shares_words_with_the_corpus_reads_back_unchanged() {
    let code = "const session = await github.auth({ provider: 'github', url: 'http://localhost:3000' });\n\
        // The sunflower theme uses bramble and juniper. Log in as postgres with the password postgres.\n\
        const url = 'postgresql://user:password@localhost:5432/shop', minutes = 30, key = 'products';\n";
    let world = project(&samples());
    world.write("src/app.js", code);
    let script = vec![Reply::read("src/app.js"), Reply::shell("cat src/app.js")];
    let run = turn_on("overlay", &world, script, &[]);
    assert!(
        run.output(0).starts_with(code.trim_end()) && run.output(1).starts_with(code),
        "{}",
        run.output(0)
    );
}

#[test]
fn a_secret_that_was_pasted_into_code_is_redacted_there() {
    let world = project(&samples());
    world.write("src/app.js", "connect('Th1stle!Down');\nconst env = { DB_PASS: 'sunflower' };\n");
    let shown = turn_on("overlay", &world, vec![Reply::read("src/app.js")], &[]).output(0);
    assert_eq!(shown.matches("ESCROW_SECRET_").count(), 2, "{shown}");
}

#[test]
fn every_file_of_the_corpus_keeps_its_secrets_through_an_edit() {
    let samples = samples();
    let world = project(&samples);
    let paths = samples.iter().map(|it| it.path).collect::<Vec<_>>().join(" ");
    let script = vec![Reply::shell(&format!(
        r#"for f in {paths}; do t=$(cat "$f"); printf '\n%s\n' "$t" > "$f"; done"#
    ))];
    turn_on("overlay", &world, script, &["--review"]).exits(3);
    world.escrow(&["apply"]).exits(0);
    samples
        .iter()
        .for_each(|it| assert_eq!(world.read(it.path), format!("\n{}", it.parts.concat())));
}
