//! Telling a shell command that installs packages from one that does anything else.

/// Each manager's words for installing, removing or updating packages.
const MANAGERS: &[(&[&str], &[&str])] = &[
    (
        &["npm", "pnpm", "yarn", "bun"],
        &["install", "i", "ci", "add", "update", "uninstall", "remove"],
    ),
    (&["pip", "pip3"], &["install", "uninstall"]),
    (&["uv", "poetry", "pdm", "pipenv"], &["install", "sync", "add", "remove"]),
];

const RUNNERS: &[&str] = &["npx", "pnpx", "dlx", "uvx", "pipx"];

/// Programs that only choose a place, stop or print.
const INERT: &[&str] = &["cd", "exit", "echo", "ls", "pwd", "true", "tail", "head", "grep"];

/// What a shell script does with packages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Installing {
    /// It runs a package manager's install, or makes a virtual environment.
    pub at_all: bool,
    /// It does nothing else that could write a file.
    pub only: bool,
    /// It names a program that fetches a package in order to run it, such as `npx`.
    pub runs_package: bool,
}

impl Installing {
    /// For an install whose command Escrow wrote itself.
    pub const OWN: Self = Self { at_all: true, only: true, runs_package: false };

    /// Whatever is not understood counts as something else, and then its work is only set aside.
    pub fn of(script: &str) -> Self {
        let quiet = ["2>&1", "2>/dev/null", "2> /dev/null", ">/dev/null", "> /dev/null"];
        let script = quiet.iter().fold(script.to_owned(), |script, it| script.replace(it, " "));
        let commands = script.split([';', '&', '|', '\n']);
        let commands: Vec<Vec<&str>> = commands.map(|it| it.split_whitespace().collect()).collect();
        let at_all = commands.iter().any(|words| installs(words));
        // A quoted `>` is part of a version, as in "requests>=2".
        let is_plain = |word: &&str| {
            let is_quoted = ['"', '\''].iter().any(|&quote| {
                word.len() > 1
                    && word.starts_with(quote)
                    && word.ends_with(quote)
                    && word.matches(quote).count() == 2
            });
            !word.contains(['$', '`'])
                && (is_quoted || !word.contains(['>', '<', '(', '"', '\'', '\\']))
        };
        let is_harmless = |words: &Vec<&str>| match words[..] {
            [] => true,
            ["source" | ".", file] => file.ends_with("/bin/activate"),
            [program, ..] => INERT.contains(&program) || installs(words),
        };
        let only =
            at_all && commands.iter().all(|words| is_harmless(words) && words.iter().all(is_plain));
        let runs_package = commands.iter().flatten().any(|word| RUNNERS.contains(word));
        Self { at_all, only, runs_package }
    }
}

fn installs(words: &[&str]) -> bool {
    let [program, rest @ ..] = words else { return false };
    let name = match program.rsplit_once('/') {
        Some((folder, name)) if folder.ends_with("bin") => name,
        _ => program,
    };
    match (name, rest) {
        (python, ["-m", module @ ..]) if python.starts_with("python") => installs(module),
        ("venv" | "virtualenv", _) | ("uv", ["venv", ..]) | ("yarn", []) => true,
        ("uv", ["pip", "install" | "sync" | "uninstall", ..]) => true,
        _ => {
            // An option may have a value, as in `npm --prefix web install`.
            let follows_option = |at: usize| at > 0 && rest[at - 1].starts_with('-');
            let plain =
                |(at, word): &(usize, &&str)| !word.starts_with('-') && !follows_option(*at);
            let end = rest.iter().enumerate().find(plain).map_or(rest.len(), |(at, _)| at + 1);
            let runs = rest[..end].iter().any(|word| ["run", "exec", "x", "dlx"].contains(word));
            !runs
                && MANAGERS.iter().any(|(names, verbs)| {
                    names.contains(&name) && rest[..end].iter().any(|it| verbs.contains(it))
                })
        }
    }
}
