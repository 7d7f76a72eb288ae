//! Commands that fetch a package and run it, such as `npx` and `uvx`.

use std::path::Path;

use super::McpServer;

/// Options of these runners that take a value which is not the package.
const VALUED: [&str; 9] = [
    "--python",
    "--with",
    "--index",
    "--index-url",
    "--default-index",
    "--registry",
    "--cache",
    "--prefix",
    "--directory",
];

impl McpServer {
    /// The package that its command fetches from a registry, if it does.
    pub fn package(&self) -> Option<&str> {
        let program = Path::new(self.command.as_deref()?).file_name()?.to_str()?;
        let args: Vec<&str> = self.args.iter().map(String::as_str).collect();
        let rest = match (program, args.as_slice()) {
            ("npx" | "bunx" | "pnpx" | "uvx", rest)
            | ("pnpm" | "yarn", ["dlx", rest @ ..])
            | ("npm", ["exec", rest @ ..])
            | ("pipx", ["run", rest @ ..])
            | ("uv", ["tool", "run", rest @ ..]) => rest,
            _ => return None,
        };
        let is_python = matches!(program, "uvx" | "uv" | "pipx");
        let mut words = rest.iter().copied();
        while let Some(word) = words.next() {
            match word.split_once('=') {
                Some(("--package" | "--from" | "--spec", package)) => return Some(package),
                _ if VALUED.contains(&word) || (is_python && word == "-p") => drop(words.next()),
                _ if !word.starts_with('-') => return Some(word),
                _ => {}
            }
        }
        None
    }

    /// What the user should know before approving it.
    pub fn warnings(&self, name: &str) -> Vec<String> {
        let unversioned = self.package().filter(|package| !is_exact(package)).map(|package| {
            format!(
                "The MCP server {name} runs {package} without an exact version, so its code can change without your approval. Name one, as in PACKAGE@1.2.3."
            )
        });
        let unconfined = self
            .unconfined
            .then(|| format!("The MCP server {name} runs UNCONFINED, with all of your access."));
        unversioned.into_iter().chain(unconfined).collect()
    }
}

fn is_exact(package: &str) -> bool {
    let python = package.split_once("==").map(|(_, version)| (version, 1));
    // To npm, `1` and `1.2` are ranges.
    let version = python.or_else(|| Some((package.get(1..)?.split_once('@')?.1, 3)));
    package.starts_with(['.', '/'])
        || version.is_some_and(|(version, parts)| {
            let numbers = version.split('.').take(3);
            !version.contains(['*', ' ', '|'])
                && numbers.clone().count() >= parts
                && numbers.into_iter().all(|part| part.starts_with(|c: char| c.is_ascii_digit()))
        })
}
