//! Works out when the sandbox is why a command failed, and which grant would help.

use std::path::{Path, PathBuf};

use crate::{Backend, Connection, Hint, HostRule, Status};

const MOST_HINTS: usize = 6;

/// What one command was kept from.
pub(crate) struct Hints {
    pub backend: Backend,
    pub visible: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// The names of the host's variables that it did not get.
    pub withheld: Vec<String>,
    pub granted: Vec<HostRule>,
    pub registries: Vec<HostRule>,
    /// The home as the command saw it, and the user's own.
    pub homes: (PathBuf, PathBuf),
}

fn hint(message: impl Into<String>, grant: Option<String>) -> Option<Hint> {
    Some(Hint { message: message.into(), grant })
}

fn mentions(line: &str, phrases: &[&str]) -> bool {
    let line = line.to_ascii_lowercase();
    phrases.iter().any(|phrase| line.contains(phrase))
}

impl Hints {
    /// A refused connection is a fact, and is always told. Output is only evidence, and is read only
    /// after a failure.
    pub(crate) fn explain(
        &self,
        status: Status,
        connections: &[Connection],
        output: &str,
    ) -> Vec<Hint> {
        let refused = connections.iter().filter(|connection| !connection.allowed);
        let mut found: Vec<Hint> =
            refused.filter_map(|connection| self.refusal(connection)).collect();
        if matches!(status, Status::Code(1..) | Status::Signal(_)) {
            let network_explained = !found.is_empty();
            for line in output.lines().filter(|line| line.len() < 2000) {
                found.extend(self.variable(line));
                if self.backend != Backend::External {
                    found.extend(self.file(line));
                    found.extend(network(line, connections).filter(|_| !network_explained));
                }
            }
        }
        let mut hints: Vec<Hint> = Vec::new();
        for hint in found {
            let repeats =
                |told: &Hint| *told == hint || (told.grant.is_some() && told.grant == hint.grant);
            if hints.len() < MOST_HINTS && !hints.iter().any(repeats) {
                hints.push(hint);
            }
        }
        hints
    }

    fn refusal(&self, connection: &Connection) -> Option<Hint> {
        let rule = HostRule::exact(&connection.host, connection.port)?;
        if self.granted.iter().any(|granted| granted.covers(&rule)) {
            return hint(
                format!(
                    "{rule} is granted, but resolves to a private address; grant that address instead"
                ),
                None,
            );
        }
        let registry = self.registries.iter().any(|registry| registry.covers(&rule));
        let grant = if registry { "packages".into() } else { format!("net:{rule}") };
        hint(format!("the sandbox refused a connection to {rule}"), Some(grant))
    }

    fn variable(&self, line: &str) -> Option<Hint> {
        const MISSING: &[&str] = &[
            "not set",
            "unset",
            "unbound",
            "missing",
            "keyerror",
            "undefined",
            "not defined",
            "required",
            "must be set",
            "notpresent",
        ];
        let mut words = line
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .filter(|word| word.len() > 3);
        let name = mentions(line, MISSING)
            .then(|| words.find(|word| self.withheld.iter().any(|name| name == word)))??;
        hint(
            format!("{name} is set outside the sandbox, but not inside"),
            Some(format!("env:{name}")),
        )
    }

    fn file(&self, line: &str) -> Option<Hint> {
        let read_only = mentions(line, &["read-only file system", "erofs"]);
        let denied = mentions(line, &["permission denied", "eacces", "operation not permitted"]);
        if self.backend == Backend::Mirror
            && mentions(line, &["semlock", "/dev/shm", "shmget", "/dev/ptmx", "pty devices"])
        {
            return hint(
                "shared memory and pseudo-terminals need the overlay back end; see `escrow doctor`",
                None,
            );
        }
        if !read_only
            && !denied
            && !mentions(line, &["no such file", "enoent", "not found", "cannot find"])
        {
            return None;
        }
        if (read_only || denied) && line.contains(".git/") {
            return hint(
                "git's data is read-only in the sandbox; commit through Escrow, or run the command unconfined",
                None,
            );
        }
        let words = line.split(|c: char| c.is_whitespace() || "'\"`‘’:,()[]".contains(c));
        let mut paths = words.filter(|word| word.starts_with('/') && word.len() > 1).map(Path::new);
        let outside = paths.find_map(|path| {
            let path = path.strip_prefix(&self.homes.0).map_or(path.into(), |rest| self.homes.1.join(rest));
            let under = |roots: &[PathBuf]| roots.iter().any(|root| path.starts_with(root));
            let shown = path.display();
            if under(&self.hidden) {
                hint(format!("{shown} is hidden from the sandbox, as credentials and Escrow's own data are"), None)
            } else if path.starts_with("/proc") || path.starts_with("/dev") {
                None
            } else if let Ok(real) = path.canonicalize() {
                let visible = self.visible.iter().any(|root| real.starts_with(root) || root.starts_with(&real));
                (!visible).then(|| hint(format!("{shown} is outside the sandbox"), Some(format!("read:{shown}"))))?
            } else if denied && path.starts_with("/tmp") && !under(&self.visible) {
                hint("/tmp is not writable in this sandbox; use $TMPDIR", None)
            } else {
                None
            }
        });
        let unwritable =
            "only the project, the home and the temporary folder are writable in the sandbox";
        outside.or_else(|| hint(unwritable, None).filter(|_| read_only))
    }
}

/// Failures of programs that ignore the proxy.
fn network(line: &str, connections: &[Connection]) -> Option<Hint> {
    const NO_ROUTE: &[&str] = &[
        "network is unreachable",
        "enetunreach",
        "eai_again",
        "in name resolution",
        "could not resolve host",
        "unknownhostexception",
    ];
    if mentions(line, NO_ROUTE) {
        return hint(
            "the sandbox has no direct network; a program that ignores $HTTPS_PROXY needs a net:HOST:PORT grant",
            None,
        );
    }
    if !mentions(line, &["refused", "failed to connect"]) {
        return None;
    }
    let after_host = ["127.0.0.1", "localhost", "::1"]
        .iter()
        .filter_map(|host| line.rsplit_once(host))
        .map(|(_, rest)| rest);
    let rest = after_host.min_by_key(|rest| rest.len())?;
    let port: u16 = rest
        .split(|c: char| !c.is_ascii_digit())
        .find(|digits| !digits.is_empty())?
        .parse()
        .ok()?;
    let message = format!(
        "nothing listens on port {port} inside the sandbox, whose loopback is not the host's"
    );
    hint(message, Some(format!("net:127.0.0.1:{port}")))
        .filter(|_| connections.iter().all(|tried| tried.port != port))
}
