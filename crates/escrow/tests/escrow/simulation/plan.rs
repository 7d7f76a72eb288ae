//! A random turn, and what the project must hold after it.

use std::collections::BTreeMap;

use escrow_testkit::{Dice, Reply, World};
use serde_json::{Value, json};

pub(super) const PATHS: [&str; 8] = ["a", "b", "c", "d/e", "d/f", "d/deep/g", "h/i", "h/j"];
/// Files that git ignores. A tainted turn's are set aside in the build folder.
pub(super) const LOCAL: [&str; 5] = ["dist/k", "dist/l", "dist/deep/m", "d/n.local", "o.local"];
pub(super) const USER: &str = "user: ";
const BODY: &str = "1\n2\n3\n4\n5\n6\n7\n8\n";

/// The project's files, without the lines that the user or another turn wrote.
pub(super) type Tree = BTreeMap<String, String>;

pub(super) fn is_cache(path: &str) -> bool {
    path.starts_with("node_modules/")
}

/// Whether a tainted turn's change to `path` is set aside.
pub(super) fn waits(path: &str) -> bool {
    is_cache(path) || path.starts_with("dist/")
}

/// `tree`, but with the files that `is_taken` as `other` has them.
pub(super) fn mixed(tree: &Tree, other: &Tree, is_taken: fn(&str) -> bool) -> Tree {
    let own = tree.iter().filter(|(path, _)| !is_taken(path));
    let all = own.chain(other.iter().filter(|(path, _)| is_taken(path)));
    all.map(|(path, text)| (path.clone(), text.clone())).collect()
}

fn files(world: &World) -> impl Iterator<Item = (String, String)> {
    let root = world.project();
    world.snapshot().into_iter().map(move |(path, bytes)| {
        (path.strip_prefix(&root).unwrap().display().to_string(), String::from_utf8(bytes).unwrap())
    })
}

pub(super) fn tree(world: &World) -> Tree {
    let own = |text: &str| {
        text.split_inclusive('\n').filter(|line| !line.starts_with(USER)).collect::<String>()
    };
    files(world)
        .filter(|(_, text)| !text.starts_with(USER))
        .map(|(path, text)| (path, own(&text)))
        .collect()
}

pub(super) fn user_lines(world: &World) -> String {
    files(world).map(|(_, text)| text).collect()
}

/// Clears what the last round's faults left, and makes sure that there is something to edit.
pub(super) fn furnish(world: &World) {
    let kept = tree(world);
    for (path, _) in files(world) {
        let is_usual = PATHS.iter().chain(&LOCAL).any(|usual| path == *usual);
        match kept.get(&path).filter(|text| is_usual && text.ends_with(BODY)) {
            Some(text) => world.write(&path, text),
            None => std::fs::remove_file(world.path(&path)).unwrap(),
        }
    }
    world.write(PATHS[0], format!("first\n{BODY}"));
    world.write(".gitignore", "dist\nnode_modules\n*.local\n");
    world.write("node_modules/package/index", BODY);
    // These rules taint every turn that does not trust the project.
    world.write("AGENTS.md", "Rhyme.\n");
}

/// One call, and the files that it leaves: `None` for one that is gone.
#[derive(Debug)]
struct Step {
    tool: &'static str,
    arguments: Value,
    leaves: Vec<(String, Option<String>)>,
}

impl Step {
    /// A command that changes some local `files`, the first two in the build folder, and some `packages`.
    fn build(dice: &mut Dice, before: &Tree, turn: &str, files: usize, packages: usize) -> Self {
        let (mut free, mut commands, mut leaves) = (LOCAL.to_vec(), Vec::new(), Vec::new());
        let head = format!("turn {turn} built\n");
        // Two files with one content could be taken for the halves of a move.
        let new = |path: &str| format!("{head}{path}\n{BODY}");
        let write =
            |path: &str| format!("mkdir -p $(dirname {path}) && printf '{}' > {path}", new(path));
        for number in 0..files {
            let path = free.remove(dice.below(if number < 2 { 3 - number } else { free.len() }));
            let (command, left) = match (before.get(path), dice.below(4)) {
                (Some(old), 0 | 1) => (
                    format!("sed -i '1i {}' {path}", head.trim_end()),
                    Some(format!("{head}{old}")),
                ),
                (Some(_), 2) if number > 0 => (format!("rm {path}"), None),
                _ => (write(path), Some(new(path))),
            };
            commands.push(command);
            leaves.push((path.to_owned(), left));
        }
        for number in 0..packages {
            let path = format!("node_modules/{}/{turn}-{number}", dice.pick(&["package", "new"]));
            commands.push(write(&path));
            leaves.push((path.clone(), Some(new(&path))));
        }
        Self { tool: "shell", arguments: json!({"command": commands.join(" && ")}), leaves }
    }
}

/// Steps that share no file, so that each can be checked alone.
#[derive(Debug)]
pub(super) struct Plan {
    pub(super) prompt: String,
    pub(super) tainted: bool,
    steps: Vec<Step>,
}

impl Plan {
    pub(super) fn random(dice: &mut Dice, before: &Tree, turn: usize, tainted: bool) -> Self {
        let mut free = PATHS.to_vec();
        let mut steps = Vec::new();
        for number in 0..=dice.below(4) {
            let path = free.swap_remove(dice.below(free.len()));
            let head = format!("turn {turn} step {number}\n");
            let new = format!("{head}{BODY}");
            let vacant = free.iter().position(|path| !before.contains_key(*path));
            let written = vec![(path.to_owned(), Some(new.clone()))];
            let (tool, arguments, leaves) = match (before.get(path), dice.below(6), vacant) {
                (Some(old), 0 | 1, _) => (
                    "edit_file",
                    json!({"path": path, "old_string": old.strip_suffix(BODY), "new_string": head}),
                    written,
                ),
                (Some(_), 2, _) => {
                    ("delete_file", json!({"path": path}), vec![(path.to_owned(), None)])
                }
                (Some(old), 3, Some(index)) => {
                    let to = free.swap_remove(index);
                    (
                        "rename_file",
                        json!({"from": path, "to": to}),
                        vec![(path.to_owned(), None), (to.to_owned(), Some(old.clone()))],
                    )
                }
                (_, 4, _) => (
                    "shell",
                    json!({"command": format!("mkdir -p $(dirname {path}) && printf '{new}' > {path}")}),
                    written,
                ),
                _ => ("write_file", json!({"path": path, "content": new}), written),
            };
            steps.push(Step { tool, arguments, leaves });
        }
        if tainted || dice.below(2) == 0 {
            let (files, packages) = (1 + dice.below(4), dice.below(3));
            steps.push(Step::build(dice, before, &turn.to_string(), files, packages));
        }
        Self { prompt: format!("Turn {turn}"), tainted, steps }
    }

    /// A tainted turn that sets aside both a build folder and a cache.
    pub(super) fn earlier(dice: &mut Dice, before: &Tree, turn: usize) -> Self {
        let turn = format!("before-{turn}");
        let steps = vec![Step::build(dice, before, &turn, 3, 1)];
        Self { prompt: format!("Turn {turn}"), tainted: true, steps }
    }

    pub(super) fn options(&self) -> &'static [&'static str] {
        if self.tainted { &[] } else { &["--trust"] }
    }

    pub(super) fn steps(&self) -> usize {
        self.steps.len()
    }

    /// The replies, and which of them is cut. `cut` picks the reply and the byte, anywhere before its finish.
    pub(super) fn script(&self, cut: Option<(usize, usize)>) -> (Vec<Reply>, Option<usize>) {
        let calls = self.steps.iter().map(|step| {
            let function = json!({"name": step.tool, "arguments": step.arguments.to_string()});
            (json!({"tool_calls": [{"index": 0, "id": "call", "type": "function", "function": function}]}), "tool_calls")
        });
        let cut = cut.map(|(reply, byte)| (reply % (self.steps() + 1), byte));
        let render = |(index, (delta, finish)): (usize, (Value, &str))| {
            let event = |choice: Value| format!("data: {}\n\n", json!({"choices": [choice]}));
            let mut body = event(json!({"index": 0, "delta": delta}))
                + &event(json!({"index": 0, "delta": {}, "finish_reason": finish}));
            match cut.filter(|(reply, _)| *reply == index) {
                // Between two events a cut leaves nothing torn, so it is the hardest to notice.
                Some((_, byte)) if byte % 3 == 0 => body.truncate(body.find("\n\n").unwrap() + 2),
                Some((_, byte)) => body.truncate(byte % (body.len() - "}\n\n".len())),
                None => body.push_str("data: [DONE]\n\n"),
            }
            Reply::http(200, "text/event-stream", body)
        };
        (
            calls.chain([(json!({"content": "Done."}), "stop")]).enumerate().map(render).collect(),
            cut.map(|(reply, _)| reply),
        )
    }

    /// The project after the steps that worked.
    pub(super) fn after(&self, before: &Tree, worked: &[bool]) -> Tree {
        let mut tree = before.clone();
        for (path, content) in self
            .steps
            .iter()
            .zip(worked)
            .filter(|(_, ok)| **ok)
            .flat_map(|(step, _)| step.leaves.clone())
        {
            match content {
                Some(content) => tree.insert(path, content),
                None => tree.remove(&path),
            };
        }
        tree
    }

    /// The files of a command that failed, and of a step that was under way when Escrow stopped: either may have run in part.
    pub(super) fn unsure(&self, worked: &[bool], was_cut: bool) -> Vec<String> {
        let in_part = |(index, step): &(usize, &Step)| {
            worked
                .get(*index)
                .map_or(*index == worked.len() && !was_cut, |ok| !ok && step.tool == "shell")
        };
        self.steps
            .iter()
            .enumerate()
            .filter(in_part)
            .flat_map(|(_, step)| step.leaves.iter().map(|(path, _)| path.clone()))
            .collect()
    }
}
