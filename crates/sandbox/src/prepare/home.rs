//! A command's environment, and the configuration in its private home.

use std::collections::BTreeMap;
use std::path::Path;

use super::Places;
use crate::Backend;
use crate::host::locked_crates;
use crate::plan::Seed;
use crate::sandbox::Ready;

pub(super) fn environment(ready: &Ready, places: &Places) -> BTreeMap<String, String> {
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
    set("COREPACK_ENABLE_DOWNLOAD_PROMPT", "0");
    // A link from the cache into the project would cross mounts, or let the project rewrite the cache.
    set("UV_LINK_MODE", "copy");
    if rustix::process::geteuid().is_root() {
        // As root, tar would try to give files away, and cannot.
        set("TAR_OPTIONS", "--no-same-owner");
    }
    if ready.backend != Backend::Overlay {
        // Java takes the home from the user database, and has /tmp built in.
        let folders = format!(
            "-Duser.home={} -Djava.io.tmpdir={}",
            places.home.display(),
            places.temporary.display()
        );
        let cache = host.caches.iter().find(|(place, _)| *place == ".m2/repository");
        let tail = cache.map(|(_, cache)| format!(" -Dmaven.repo.local.tail={}", cache.display()));
        set("MAVEN_OPTS", &format!("{folders}{}", tail.unwrap_or_default()));
        set("GRADLE_OPTS", &folders);
    }
    if ready.backend != Backend::Overlay
        && let Some((_, modules)) = host.caches.iter().find(|(place, _)| *place == "go/pkg/mod")
    {
        let then =
            host.env.get("GOPROXY").map_or("https://proxy.golang.org,direct", String::as_str);
        set("GOPROXY", &format!("file://{}/cache/download,{then}", modules.display()));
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
    let store = places.in_home(".local/share/pnpm/store");
    seeds.push(text(".config/pnpm/rc", format!("store-dir={}\n", store.display())));
    seeds.push(text(
        ".config/pnpm/config.yaml",
        format!("storeDir: {:?}\n", store.display().to_string()),
    ));
    if ready.backend != Backend::Overlay {
        let copy = |file: &Path| Seed::Copy {
            at: places.cargo_home.join(file),
            from: host.cargo_home.join(file),
        };
        seeds.extend(
            locked_crates(&ready.config.project.join("Cargo.lock"), &host.cargo_home)
                .iter()
                .map(|file| copy(file)),
        );
    }
    seeds
}

impl Places {
    /// Where a path that tools look for in a home really is.
    pub(super) fn in_home(&self, place: &str) -> std::path::PathBuf {
        place
            .strip_prefix(".cargo/")
            .map_or_else(|| self.home.join(place), |rest| self.cargo_home.join(rest))
    }
}
