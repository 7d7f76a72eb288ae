//! Finds the scripts that a hook's command runs, without running it.

/// What stands for the project's root in a command.
const ROOTS: [&str; 8] = [
    "${CLAUDE_PROJECT_DIR:-.}",
    "${CLAUDE_PROJECT_DIR:-$PWD}",
    "${CLAUDE_PROJECT_DIR:-$(pwd)}",
    "${CLAUDE_PROJECT_DIR}",
    "$CLAUDE_PROJECT_DIR",
    "$(git rev-parse --show-toplevel)",
    "$(pwd)",
    "$PWD",
];

/// Words after which the next one is still a program.
const LEADERS: &str =
    "if then else elif while until do ! { exec command env time timeout nice nohup xargs run npx";

/// Programs that take a script as their first argument.
const INTERPRETERS: &str = ". source sh bash zsh dash fish python node deno bun tsx ts-node uv ruby perl php lua awk jq go";

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

/// The words of each command in a line. Quoted separators split it too, which only finds more.
pub(crate) fn simple_commands(line: &str) -> impl Iterator<Item = Vec<String>> {
    let loosely = |part: &str| {
        part.split_whitespace().map(|word| word.replace(['"', '\''], "")).collect::<Vec<_>>()
    };
    line.split([';', '&', '|', '(', ')', '`', '\n'])
        .map(move |part| shlex::split(part).unwrap_or_else(|| loosely(part)))
}

/// Each path that `command` runs: relative to the project, absolute, or beginning with `~/`. It may not exist.
///
/// A file that is only an argument, as in `prettier --write src/a.ts`, is the turn's to change and is left out.
pub fn programs(command: &str) -> Vec<String> {
    let command = ROOTS.iter().fold(command.to_owned(), |text, root| text.replace(root, "@ROOT@"));
    let command = command.replace("${HOME}", "~").replace("$HOME", "~");
    let (mut found, mut folder) = (Vec::new(), String::new());
    for words in simple_commands(&command) {
        let located = |word: &str| match word.strip_prefix("@ROOT@") {
            Some(rest) => rest.trim_start_matches('/').to_owned(),
            None if word.starts_with(['/', '~']) || folder.is_empty() => word.to_owned(),
            None => format!("{folder}/{word}"),
        };
        match &words[..] {
            [cd, target, ..] if cd == "cd" => folder = located(target),
            words => found.extend(program_in(words).as_deref().map(located)),
        }
    }
    found.retain(|path| !path.is_empty() && !path.contains('$'));
    found
}

fn program_in(words: &[String]) -> Option<String> {
    let (mut words, mut is_interpreted) = (words.iter(), false);
    while let Some(word) = words.next() {
        let name = word.rsplit('/').next().unwrap_or(word);
        let unversioned = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
        let is_own = word.contains('/') && !word.starts_with('/') && !word.contains("venv/");
        if word == "-c" {
            return program_in(&simple_commands(words.next()?).next()?);
        } else if !is_own && (is_in(INTERPRETERS, name) || is_in(INTERPRETERS, unversioned)) {
            is_interpreted = true;
        } else if word.starts_with('-') || word.contains('=') || word.parse::<f64>().is_ok() {
            continue;
        } else if word.contains('/') || (is_interpreted && word.contains('.')) {
            return Some(word.clone());
        } else if !is_interpreted && !is_in(LEADERS, word) {
            return None;
        } else if is_interpreted && !is_in(LEADERS, word) && words.len() > 0 {
            // A module or a subcommand takes files as data, unless it is an option's value.
            let mut rest = words.clone();
            return rest.find(|it| it.contains(".claude/") || it.contains(".escrow/")).cloned();
        }
    }
    None
}
