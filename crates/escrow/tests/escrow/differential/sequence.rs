//! A random sequence of turns, made up while it is played in a plain folder.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use escrow_testkit::{Dice, bare_command};

use super::tree::Tree;

/// Each file has a time of its own, long ago.
pub(super) const SET_UP: &str = r#"
    umask 022; mkdir -p src/build lib out/deep node_modules/p links
    printf 'out\nbuild\n*.log\nnode_modules\n' > .gitignore; seq 12 > notes
    n=0; for f in src/a src/b src/build/a lib/a lib/x.log out/a out/deep/b out/tracked x.log node_modules/p/a links/1; do
        n=$((n + 1)); echo "first $f" > $f; touch -d @$((1600000000 + n)) $f
    done; touch -d @1600000000 .gitignore notes"#;
pub(super) const TRACK: &str =
    "git init -q --template=; git add -A; git add -f src/build/a out/tracked";

const TOPS: [&str; 9] =
    ["src", "src", "lib", "out", "out", "build", "node_modules", "x.log", "new"];
const BELOW: [&str; 7] = ["a", "a", "b", "build", "deep", "p", "x.log"];
const RULES: [&str; 5] = ["src", "new", "a", "!out", "!x.log"];

#[derive(Clone, Debug)]
pub(super) enum Step {
    /// A script, and what it printed.
    Shell(String, String),
    Read(String),
    Write(String, String),
    Delete(String),
    Rename(String, String),
    /// A script that the user runs in the project itself.
    User(String),
}

pub(super) struct Sequence {
    pub(super) turns: Vec<Vec<Step>>,
    /// The files that the user wrote.
    pub(super) edited: BTreeSet<String>,
    /// The user wrote a file that a build may have written, so the turn's sources get new times.
    pub(super) may_have_built: bool,
}

pub(super) fn sh(folder: &Path, script: &str) -> String {
    let mut shell = bare_command("/bin/bash");
    shell.args(["-c", script]).current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
    String::from_utf8(shell.output().unwrap().stdout).unwrap()
}

struct Player {
    dice: Dice,
    plain: PathBuf,
    /// The plain folder as the user last left it.
    untouched: Tree,
    sequence: Sequence,
    count: usize,
}

impl Sequence {
    pub(super) fn play(seed: u64, plain: &Path) -> Self {
        let sequence = Self { turns: Vec::new(), edited: BTreeSet::new(), may_have_built: false };
        let mut player = Player {
            dice: Dice(seed),
            plain: plain.into(),
            untouched: Tree::of(plain),
            sequence,
            count: 0,
        };
        for left in (0..player.dice.pick(&[1, 1, 2])).rev() {
            let steps =
                (0..2 + player.dice.below(6)).flat_map(|_| player.steps(left == 0)).collect();
            player.sequence.turns.push(steps);
        }
        player.sequence
    }
}

impl Player {
    /// Few names, so that steps meet each other. Half of the time it is one that exists.
    fn path(&mut self) -> String {
        if self.dice.below(2) == 0 {
            return self.existing();
        }
        let below: Vec<_> = (0..self.dice.below(3)).map(|_| self.dice.pick(&BELOW)).collect();
        [&[self.dice.pick(&TOPS)], &below[..]].concat().join("/")
    }

    fn existing(&mut self) -> String {
        let tree = Tree::of(&self.plain);
        let is_in_play = |path: &&String| TOPS.iter().any(|top| path.starts_with(top));
        let paths: Vec<_> =
            tree.0.keys().filter(is_in_play).map(String::as_str).chain(["src"]).collect();
        self.dice.pick(&paths).to_owned()
    }

    /// No two texts are alike, so that a copy is told from a file that only looks the same.
    fn text(&mut self) -> String {
        self.count += 1;
        format!("text {}", self.count)
    }

    fn steps(&mut self, is_last_turn: bool) -> Vec<Step> {
        match self.dice.below(12) {
            0..6 => {
                let (mut script, mut output) = (String::new(), String::new());
                for _ in 0..=self.dice.below(3) {
                    let line = format!("({}) 2>/dev/null; echo $?\n", self.command(is_last_turn));
                    output += &sh(&self.plain, &line);
                    script += &line;
                }
                vec![Step::Shell(script, output)]
            }
            6..10 => self.tool(is_last_turn),
            _ => self.user(),
        }
    }

    fn command(&mut self, is_last_turn: bool) -> String {
        let (from, to, text) = (self.existing(), self.path(), self.text());
        let room = format!("mkdir -p $(dirname {to})");
        match self.dice.below(21) {
            0 | 1 => format!("{room} && echo {text} > {to}"),
            2 => format!("echo {text} >> {from}"),
            3 | 4 => format!("rm -r {from}"),
            5..8 => format!("{room} && test ! -e {to} -a ! -L {to} && mv -T {from} {to}"),
            8 => format!("test -f {from} -a ! -d {to} && mv -T {from} {to}"),
            9 => format!(
                "{room} && test ! -e {to} -a ! -L {to} && [[ {to}/ != {from}/* ]] && cp -aT {from} {to}"
            ),
            10 => format!("test -f {from} && cp -T {from} {to}"),
            11 => format!("mkdir -p {to}"),
            12 => format!("rm -rf {from} && mkdir {from} && echo {text} > {from}/a"),
            13 => format!("rm -rf {from} && echo {text} > {from}"),
            14 => format!("test ! -L {from} && chmod {} {from}", self.dice.pick(&[700, 750, 755])),
            15 => format!("test ! -d {from} && touch -h -c {from}"),
            16 => format!("{room} && ln -sT nowhere {to}"),
            17 => {
                format!("find {from} -type f | sort | xargs -r sed -i 's/first src.[ab]/{text}/'")
            }
            18 => format!("echo '{}' >> .gitignore", self.dice.pick(&RULES)),
            // A later turn would part a hard link that has landed, and say so.
            19 if is_last_turn => {
                let [a, b] = [(); 2].map(|()| self.dice.pick(&["links/1", "links/2", "links/3"]));
                [format!("ln {a} {b}"), format!("ln links/1 {b}; echo {text} >> {a}")]
                    [self.dice.below(2)]
                .clone()
            }
            _ => format!("sed -i '{}s/.*/{text}/' notes", 1 + self.dice.below(3)),
        }
    }

    /// Only calls that work are made, and none through a symlink, which a tool follows in its own way.
    fn tool(&mut self, is_last_turn: bool) -> Vec<Step> {
        let (from, to, text) = (self.existing(), self.path(), self.text() + "\n");
        let [source, target] = [&from, &to].map(|path| self.plain.join(path));
        // What a tool writes in a cache is source, and undo would stop at a later turn's change to it.
        let is_reachable = (is_last_turn || !to.starts_with("node_modules"))
            && !target.ancestors().any(Path::is_symlink)
            && !target.ancestors().skip(1).any(Path::is_file);
        let exists = source.symlink_metadata().is_ok();
        let make_room = || fs::create_dir_all(target.parent().unwrap()).unwrap();
        match self.dice.below(6) {
            0..3 if is_reachable && !target.is_dir() => {
                let read = target.exists().then(|| Step::Read(to.clone()));
                make_room();
                fs::write(&target, &text).unwrap();
                read.into_iter().chain([Step::Write(to, text)]).collect()
            }
            3 if exists => {
                fs::remove_file(&source).or_else(|_| fs::remove_dir_all(&source)).unwrap();
                vec![Step::Delete(from)]
            }
            4 if exists && is_reachable && !target.exists() && !target.starts_with(&source) => {
                make_room();
                fs::rename(&source, &target).unwrap();
                vec![Step::Rename(from, to)]
            }
            _ if source.is_file() && !source.is_symlink() => vec![Step::Read(from)],
            _ => Vec::new(),
        }
    }

    /// The user edits far from the turn's lines in `notes`, or a file that no turn has touched yet.
    fn user(&mut self) -> Vec<Step> {
        let (path, text, now) = (self.existing(), self.text(), Tree::of(&self.plain));
        let changed = |tree: &Tree| tree.0.get(&path).map(|it| it.changed);
        let is_free = self.plain.join(&path).is_file()
            && !path.contains("node_modules")
            && changed(&now) == changed(&self.untouched)
            && Path::new(&path).ancestors().skip(1).filter_map(Path::to_str).all(|folder| {
                now.0.get(folder).map(|it| it.changed)
                    == self.untouched.0.get(folder).map(|it| it.changed)
            });
        let (path, script) = match self.dice.below(4) {
            0 | 1 if is_free => (path.clone(), format!("echo {text} >> {path}")),
            2 if is_free => (
                path.clone(),
                format!("echo {text} >> {path}; truncate -s -{} {path}", text.len() + 1),
            ),
            _ => ("notes".into(), format!("sed -i '{}s/.*/{text}/' notes", 8 + self.dice.below(4))),
        };
        sh(&self.plain, &script);
        self.untouched.0.extend(Tree::of(&self.plain).0.remove_entry(&path));
        self.sequence.may_have_built |= path.starts_with("out") && path != "out/tracked";
        self.sequence.edited.insert(path);
        vec![Step::User(script)]
    }
}
