//! What the host has that a command needs: its environment, toolchains, caches and registries.

mod caches;
mod env;
mod git;
mod outbound;
mod registries;
mod system;
mod toolchains;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub(crate) use caches::{PNPM_STORE, locked_crates, locked_tarballs};
pub use env::HostEnv;
pub(crate) use git::configs_with_credentials;
pub use git::{enclosing_repository, git_folders};
pub use outbound::Outbound;
pub(crate) use registries::Registries;
pub(crate) use system::passwd_with_user;

/// One look at the host, shared by a sandbox's commands. Paths are free of symbolic links.
pub(crate) struct Host {
    pub home: PathBuf,
    pub cargo_home: PathBuf,
    /// As the user spells it, which may be through a link.
    pub pnpm_store: PathBuf,
    /// Shown read-only.
    pub shown: Vec<PathBuf>,
    /// Symbolic links that lead to what is shown: where each is, and its target.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Credential files and folders: hidden unless a grant names them.
    pub credentials: Vec<PathBuf>,
    /// Package caches: where each belongs in a home, and where the user keeps it.
    pub caches: Vec<(&'static str, PathBuf)>,
    /// Where in a home any package cache belongs, whether or not the user has it.
    pub cache_places: Vec<&'static str>,
    /// The allowlisted environment.
    pub env: BTreeMap<String, String>,
    pub registries: Registries,
}

impl Host {
    pub(crate) fn survey(env: &HostEnv, project: &Path) -> Self {
        let given_home = env
            .path("HOME")
            .filter(|home| home.parent().is_some())
            .unwrap_or("/home/escrow".into());
        let home = real(&given_home);
        let cargo_home = real(&env.path("CARGO_HOME").unwrap_or(home.join(".cargo")));
        let registries = Registries::read(env, &home, &cargo_home);
        let mut allowed = env.allowlisted();
        allowed.extend(registries.env.clone());

        let mut wanted = system::paths();
        wanted.extend(toolchains::find(env, &home, project, &mut allowed));
        wanted.extend(registries.files.iter().cloned());
        let (mut shown, mut links) = (Vec::new(), Vec::new());
        for path in wanted {
            let Some(target) = resolve(&path) else { continue };
            // A variable that names the home or the root must not open all of it.
            if home.starts_with(&target)
                || target.starts_with(project)
                || target == Path::new("/tmp")
            {
                continue;
            }
            if target != path {
                links.push((path, target.clone()));
            }
            shown.push(target);
        }
        let pnpm_store = caches::pnpm_store(env, &given_home, registries.pnpm_store.as_deref());
        let usual_store = home.join(PNPM_STORE);
        if pnpm_store != given_home.join(PNPM_STORE) && !usual_store.starts_with(&pnpm_store) {
            links.push((pnpm_store.clone(), usual_store));
        }
        if given_home != home {
            links.push((given_home, home.clone()));
        }
        shown.sort();
        let credentials = toolchains::credentials(&home, &cargo_home, &shown);
        shown.dedup_by(|inner, outer| inner.starts_with(outer) && !inner.starts_with(&cargo_home));
        let candidates = caches::candidates(env, &home, &cargo_home, &pnpm_store);
        let cache_places = candidates.iter().map(|(place, _)| *place).collect();
        let caches = caches::find(candidates, &home);
        Self {
            home,
            cargo_home,
            pnpm_store,
            shown,
            links,
            credentials,
            caches,
            cache_places,
            env: allowed,
            registries,
        }
    }

    /// Configuration that tools look for outside the private home, unless it may hold a secret.
    /// Landlock makes a file unreadable, not absent, and at that some tools stop.
    pub(crate) fn harmless_configs(&self) -> Vec<PathBuf> {
        const MARKS: &[&str] = &["token", "secret", "pass", "auth", "key", "@", "env", "header"];
        let system = [
            "/etc/gitconfig",
            "/etc/pip.conf",
            "/etc/uv/uv.toml",
            "/etc/npmrc",
            "/etc/maven/settings.xml",
            "/etc/maven/toolchains.xml",
        ];
        let harmless = |text: String| {
            let uncommented = text
                .split("<!--")
                .map(|part| part.split_once("-->").map_or(part, |(_, rest)| rest));
            let text = uncommented.collect::<String>().to_ascii_lowercase();
            !MARKS.iter().any(|mark| text.contains(mark))
        };
        // Yarn 1 searches every folder above a mirror for these.
        let own = [".npmrc", ".yarnrc"].map(|name| self.home.join(name));
        let files = system.map(PathBuf::from).into_iter().chain(own);
        let files = files.filter(|file| read_text(file).is_some_and(harmless));
        files
            .chain(self.plain_cargo_config().map(|(file, _)| file))
            .map(|file| real(&file))
            .collect()
    }

    /// The cargo configuration in the user's home, unless it may hold a secret. Cargo searches every
    /// folder above a mirror, the home is usually one of them, and it stops at a file that it cannot read.
    pub(crate) fn plain_cargo_config(&self) -> Option<(PathBuf, toml::Table)> {
        fn has_secret(table: &toml::Table) -> bool {
            table.iter().any(|(key, value)| {
                let named = |marks: &[&str]| {
                    marks.iter().any(|mark| key.to_ascii_lowercase().contains(mark))
                };
                let with_user =
                    key == "proxy" && value.as_str().is_some_and(|proxy| proxy.contains('@'));
                named(&["token", "secret", "pass", "auth", "key"])
                    || with_user
                    || value.as_table().is_some_and(has_secret)
            })
        }
        let files = ["config", "config.toml"].map(|name| self.home.join(".cargo").join(name));
        let (text, file) = files.into_iter().find_map(|file| Some((read_text(&file)?, file)))?;
        let table: toml::Table = text.parse().ok()?;
        let commented_out = text
            .lines()
            .filter_map(|line| line.split_once('#'))
            .any(|(_, comment)| comment.contains("token") && comment.contains('='));
        let without_ssh_user = text.replace("://git@", "://");
        let plain = !has_secret(&table)
            && !commented_out
            && without_userinfo(&without_ssh_user) == without_ssh_user;
        plain.then_some((file, table))
    }
}

/// The path without symbolic links, if it exists.
fn resolve(path: &Path) -> Option<PathBuf> {
    // Most candidates are absent, which one system call shows.
    path.exists().then(|| path.canonicalize().ok())?
}

/// The path without symbolic links, or as it is if it does not exist.
pub(crate) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// A small text file, in whatever encoding, without its byte-order mark.
fn read_text(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|meta| meta.is_file() && meta.len() <= 16 << 20)?;
    let bytes = std::fs::read(path).ok()?;
    Some(escrow_text::decode_even_if_binary(&bytes).text().to_owned())
}

/// The text with `user:password@` taken out of every URL in it.
fn without_userinfo(text: &str) -> String {
    let mut parts = text.split("://");
    let mut out = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let end =
            part.find(|c: char| c == '/' || c == '"' || c.is_whitespace()).unwrap_or(part.len());
        out.push_str("://");
        out.push_str(&part[part[..end].rfind('@').map_or(0, |at| at + 1)..]);
    }
    out
}

impl HostEnv {
    /// Where the user's credentials would be. A copy of a project that holds them must leave them out.
    pub fn credential_paths(&self) -> Vec<PathBuf> {
        let Some(home) = self.path("HOME").map(|home| real(&home)) else { return Vec::new() };
        let cargo_home = self.path("CARGO_HOME").map_or(home.join(".cargo"), |it| real(&it));
        toolchains::credentials_of_user(&home, &cargo_home)
    }
}
