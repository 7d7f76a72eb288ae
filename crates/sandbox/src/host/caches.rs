//! The user's package caches.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{HostEnv, read_text, resolve};

/// Where pnpm keeps its store in a home, by default.
pub(crate) const PNPM_STORE: &str = ".local/share/pnpm/store";

/// The user's pnpm store, spelt as pnpm records it in a project.
pub(super) fn pnpm_store(env: &HostEnv, home: &Path, configured: Option<&str>) -> PathBuf {
    let configured =
        configured.map(|path| path.strip_prefix("~/").map_or(path.into(), |rest| home.join(rest)));
    let moved = env.path("PNPM_HOME").or(env.path("XDG_DATA_HOME").map(|data| data.join("pnpm")));
    let store =
        configured.filter(|path| path.is_absolute()).or(moved.map(|pnpm| pnpm.join("store")));
    store.unwrap_or(home.join(PNPM_STORE))
}

/// Where the user's caches would be, each with the place in a home where its tool looks by default.
pub(super) fn candidates(
    env: &HostEnv,
    home: &Path,
    cargo_home: &Path,
    pnpm_store: &Path,
) -> Vec<(&'static str, PathBuf)> {
    let cache = env.path("XDG_CACHE_HOME").unwrap_or(home.join(".cache"));
    let or = |name: &str, usual: PathBuf| env.path(name).unwrap_or(usual);
    vec![
        (".cargo/registry", cargo_home.join("registry")),
        (".cargo/git", cargo_home.join("git")),
        (
            ".npm/_cacache",
            or("npm_config_cache", or("NPM_CONFIG_CACHE", home.join(".npm"))).join("_cacache"),
        ),
        (PNPM_STORE, pnpm_store.to_owned()),
        (".cache/pnpm", cache.join("pnpm")),
        (".cache/node/corepack", or("COREPACK_HOME", cache.join("node/corepack"))),
        (".cache/yarn", cache.join("yarn")),
        (".yarn/berry/cache", home.join(".yarn/berry/cache")),
        (".bun/install/cache", home.join(".bun/install/cache")),
        (".cache/pip", or("PIP_CACHE_DIR", cache.join("pip"))),
        (".cache/pre-commit", or("PRE_COMMIT_HOME", cache.join("pre-commit"))),
        (".cache/uv", or("UV_CACHE_DIR", cache.join("uv"))),
        ("go/pkg/mod", or("GOMODCACHE", or("GOPATH", home.join("go")).join("pkg/mod"))),
        (".cache/go-build", or("GOCACHE", cache.join("go-build"))),
        (".m2/repository", home.join(".m2/repository")),
        (".gradle/caches/modules-2", home.join(".gradle/caches/modules-2")),
        (".gradle/wrapper", home.join(".gradle/wrapper")),
    ]
}

/// Those of the `caches` that exist.
pub(super) fn find(
    caches: Vec<(&'static str, PathBuf)>,
    home: &Path,
) -> Vec<(&'static str, PathBuf)> {
    let usable = |path: &PathBuf| path.is_dir() && !home.starts_with(path);
    caches
        .into_iter()
        .filter_map(|(name, path)| Some((name, resolve(&path).filter(usable)?)))
        .collect()
}

/// The files in cargo's cache that a lock file needs, relative to cargo's home. Where no layer can be
/// mounted over the cache, copies of these let a build work offline.
pub(crate) fn locked_crates(lock_file: &Path, cargo_home: &Path) -> Vec<PathBuf> {
    let Some(lock) = read_text(lock_file) else { return Vec::new() };
    let registries =
        std::fs::read_dir(cargo_home.join("registry/index")).into_iter().flatten().flatten();
    let registries: Vec<_> =
        registries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let mut files: Vec<String> =
        registries.iter().map(|name| format!("registry/index/{name}/config.json")).collect();
    for package in lock.split("[[package]]") {
        let field = |key: &str| {
            let value =
                package.lines().find_map(|line| line.strip_prefix(key))?.trim().trim_matches('"');
            value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c)).then_some(value)
        };
        let (Some(name), Some(version)) = (field("name = "), field("version = ")) else { continue };
        let lower = name.to_ascii_lowercase();
        let shard = match lower.len() {
            _ if name.contains('.') => continue,
            length @ 0..=2 => length.to_string(),
            3 => format!("3/{}", &lower[..1]),
            _ => format!("{}/{}", &lower[..2], &lower[2..4]),
        };
        for registry in &registries {
            files.push(format!("registry/index/{registry}/.cache/{shard}/{lower}"));
            files.push(format!("registry/cache/{registry}/{name}-{version}.crate"));
        }
    }
    files.into_iter().map(PathBuf::from).collect()
}

/// The files in npm's cache that a lock file needs, relative to the cache. npm finds a package by
/// its digest, with no index.
pub(crate) fn locked_tarballs(lock_file: &Path) -> Vec<PathBuf> {
    let lock = read_text(lock_file).unwrap_or_default();
    let file = |rest: &str| {
        let digest: [u8; 64] = STANDARD.decode(rest.get(..88)?).ok()?.try_into().ok()?;
        let hex = hex::encode(digest);
        Some(format!("content-v2/sha512/{}/{}/{}", &hex[..2], &hex[2..4], &hex[4..]).into())
    };
    lock.split("\"sha512-").skip(1).filter_map(file).collect()
}
