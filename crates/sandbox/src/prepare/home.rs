//! A command's environment, and the configuration in its private home.

use std::collections::BTreeMap;
use std::sync::PoisonError;

use super::Places;
use crate::host::{PNPM_STORE, locked_crates, locked_tarballs};
use crate::plan::Seed;
use crate::sandbox::Ready;
use crate::{Backend, Command};

pub(super) fn environment(
    ready: &Ready,
    command: &Command,
    places: &Places,
) -> BTreeMap<String, String> {
    let host = ready.host();
    let mut env = host.env.clone();
    let mut set = |name: &str, value: &str| env.insert(name.into(), value.into());
    set("HOME", &places.home.to_string_lossy());
    set("CARGO_HOME", &places.cargo_home.to_string_lossy());
    set("TMPDIR", &places.temporary.to_string_lossy());
    set("ESCROW_CONFINED", ready.backend.name());
    // Git's data is read-only, and nobody is there to answer a prompt.
    set("GIT_OPTIONAL_LOCKS", "0");
    set("GIT_TERMINAL_PROMPT", "0");
    // Git stops at a system file that exists and cannot be read.
    set("GIT_CONFIG_NOSYSTEM", "1");
    set("GIT_ATTR_NOSYSTEM", "1");
    // The project is a mount of its own, and a granted repository may lie above it.
    set("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1");
    set("COREPACK_ENABLE_DOWNLOAD_PROMPT", "0");
    // A link from the cache into the project would cross mounts, or let the project rewrite the cache.
    set("UV_LINK_MODE", "copy");
    if rustix::process::geteuid().is_root() {
        // As root, tar would try to give files away, and cannot.
        set("TAR_OPTIONS", "--no-same-owner");
        // As root, Yarn 1 would keep its cache under /usr/local.
        set("XDG_CACHE_HOME", &places.home.join(".cache").to_string_lossy());
    }
    // Yarn 1 stops at a global npmrc that it may not read, and the private home has its settings.
    // Other tools heed this variable too, so it is set only where it is needed.
    if ready.backend == Backend::Mirror
        && host.credentials.iter().any(|file| file.ends_with("etc/npmrc"))
        && (command.argv.iter().any(|word| word.contains("yarn"))
            || places.root.join("yarn.lock").exists())
    {
        set("PREFIX", &places.home.to_string_lossy());
    }
    if ready.backend != Backend::Overlay {
        // Java takes the home from the user database, and has /tmp built in.
        let (home, temporary) = (places.home.display(), places.temporary.display());
        set(
            "JAVA_TOOL_OPTIONS",
            &format!("-Duser.home=\"{home}\" -Djava.io.tmpdir=\"{temporary}\""),
        );
        if let Some((_, cache)) = host.caches.iter().find(|(place, _)| *place == ".m2/repository") {
            set("MAVEN_OPTS", &format!("-Dmaven.repo.local.tail={}", cache.display()));
        }
    }
    if ready.backend != Backend::Overlay
        && let Some((_, modules)) = host.caches.iter().find(|(place, _)| *place == "go/pkg/mod")
    {
        let then =
            host.env.get("GOPROXY").map_or("https://proxy.golang.org,direct", String::as_str);
        set("GOPROXY", &format!("file://{}/cache/download,{then}", modules.display()));
    }
    if let Some(config) = cargo_config_above(ready, places) {
        // These lead outside the sandbox, and only a variable outranks that file.
        let target = places.root.join("target").display().to_string();
        let overrides = [
            ("rustc-wrapper", "CARGO_BUILD_RUSTC_WRAPPER", ""),
            ("target-dir", "CARGO_BUILD_TARGET_DIR", &target),
            ("build-dir", "CARGO_BUILD_BUILD_DIR", &target),
        ];
        for (key, name, value) in overrides {
            if config.get("build").is_some_and(|build| build.get(key).is_some()) {
                set(name, value);
            }
        }
    }
    env
}

pub(super) fn seeds(ready: &Ready, places: &Places) -> Vec<Seed> {
    let host = ready.host();
    let text = |place: &str, text: String| Seed::Text { at: places.in_home(place), text };
    let mut seeds: Vec<Seed> = host
        .registries
        .configs
        .iter()
        .map(|(place, content)| text(place, content.clone()))
        .collect();
    // Left alone, pnpm sees that the home is on another mount and puts its store in the project.
    let store = match ready.backend {
        Backend::Overlay if places.home == host.home => host.pnpm_store.clone(),
        _ => places.in_home(PNPM_STORE),
    };
    // So that a link to the store leads somewhere.
    seeds.push(text(&format!("{PNPM_STORE}/.keep"), "\n".into()));
    seeds.push(text(".config/pnpm/rc", format!("store-dir={}\n", store.display())));
    seeds.push(text(
        ".config/pnpm/config.yaml",
        format!("storeDir: {:?}\n", store.display().to_string()),
    ));
    if ready.backend != Backend::Overlay {
        seeds.extend(from_caches(ready, places));
    }
    // Cargo joins the lists of all the files that it finds, so it must not find one twice.
    if cargo_config_above(ready, places).is_some() {
        seeds.retain(
            |seed| !matches!(seed, Seed::Text { at, .. } if at.starts_with(&places.cargo_home)),
        );
        seeds.push(text(".cargo/config.toml", String::new()));
    }
    seeds
}

/// Where no layer can be mounted over the user's caches, what the lock files name is taken from them.
fn from_caches(ready: &Ready, places: &Places) -> Vec<Seed> {
    let host = ready.host();
    let locks = ["Cargo.lock", "package-lock.json"].map(|name| ready.config.project.join(name));
    let changed =
        locks.each_ref().map(|lock| lock.metadata().and_then(|meta| meta.modified()).ok());
    let mut seeded = ready.seeded_locks.lock().unwrap_or_else(PoisonError::into_inner);
    if std::mem::replace(&mut *seeded, changed) == changed {
        return Vec::new();
    }
    let [cargo_lock, npm_lock] = locks;
    // Cargo rewrites its index in place, and npm never changes a file.
    let copy =
        |file| Seed::Copy { at: places.cargo_home.join(&file), from: host.cargo_home.join(&file) };
    let mut seeds: Vec<Seed> =
        locked_crates(&cargo_lock, &host.cargo_home).into_iter().map(copy).collect();
    // The real project is hidden from a mirror, so a link into it could not be read.
    let mut caches = host.caches.iter().filter(|it| !it.1.starts_with(&ready.config.project));
    if let Some((place, cache)) = caches.find(|(place, _)| *place == ".npm/_cacache") {
        let link =
            |file| Seed::Link { at: places.in_home(place).join(&file), to: cache.join(&file) };
        seeds.extend(locked_tarballs(&npm_lock).into_iter().map(link));
    }
    seeds
}

/// The user's own cargo configuration, if cargo will find it above the workspace.
fn cargo_config_above(ready: &Ready, places: &Places) -> Option<toml::Table> {
    let above = ready.backend != Backend::Overlay && places.root.starts_with(&ready.host().home);
    above.then(|| ready.host().plain_cargo_config())?.map(|(_, table)| table)
}

impl Places {
    /// Where a path that tools look for in a home really is.
    pub(super) fn in_home(&self, place: &str) -> std::path::PathBuf {
        place
            .strip_prefix(".cargo/")
            .map_or_else(|| self.home.join(place), |rest| self.cargo_home.join(rest))
    }
}
