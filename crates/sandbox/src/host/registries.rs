//! The package registries as the user has configured them.
//!
//! A command gets copies of the user's configuration that hold listed settings only, so that no token
//! comes along. A project's own files are never read here: they must not widen a grant.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::{HostEnv, read_text, without_userinfo};
use crate::HostRule;
use crate::net::Upstream;

const PUBLIC: &str = "registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com pypi.org files.pythonhosted.org \
    index.crates.io static.crates.io proxy.golang.org sum.golang.org repo.maven.apache.org repo1.maven.org \
    rubygems.org index.rubygems.org";

const NPM: &str = "registry cafile ca ca[] strict-ssl ignore-scripts min-release-age minimum-release-age \
    legacy-peer-deps save-exact save-prefix fund audit update-notifier nodedir omit-lockfile-registry-resolved replace-registry-host";
const PIP: &str =
    "index-url extra-index-url find-links trusted-host cert timeout require-virtualenv";
const UV: &str = "index index-url extra-index-url find-links index-strategy native-tls allow-insecure-host exclude-newer";
const CARGO: &str =
    "source registries registry build target profile alias net http unstable resolver term";
const CARGO_LEFT_OUT: &str = "token secret-key credential-provider global-credential-providers proxy \
    target-dir build-dir rustc-wrapper";
const VARIABLES: &str = "COREPACK_NPM_REGISTRY YARN_REGISTRY YARN_NPM_REGISTRY_SERVER PIP_INDEX_URL \
    PIP_EXTRA_INDEX_URL PIP_FIND_LINKS PIP_TRUSTED_HOST UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL \
    UV_FIND_LINKS GOPROXY";

#[derive(Default)]
pub(crate) struct Registries {
    /// What the `packages` grant opens.
    pub hosts: Vec<HostRule>,
    /// Variables for the command.
    pub env: BTreeMap<String, String>,
    /// Configuration files for the private home, by their path in it.
    pub configs: Vec<(&'static str, String)>,
    /// Certificate bundles and local package folders that the settings name.
    pub files: Vec<PathBuf>,
    pub upstream: Upstream,
    /// pnpm's `store-dir`.
    pub pnpm_store: Option<String>,
}

fn listed(list: &str, key: &str) -> bool {
    list.split(' ').any(|name| name == key)
}

impl Registries {
    pub(super) fn read(env: &HostEnv, home: &Path, cargo_home: &Path) -> Self {
        let either = |name: &str| {
            env.get(name).or_else(|| env.get(&name.to_ascii_uppercase())).map(String::from)
        };
        let mut this = Self {
            hosts: PUBLIC.split(' ').filter_map(|host| HostRule::exact(host, 443)).collect(),
            upstream: Upstream {
                http: either("http_proxy").or_else(|| either("all_proxy")),
                https: either("https_proxy").or_else(|| either("all_proxy")),
                bypass: either("no_proxy").unwrap_or_default(),
            },
            ..Self::default()
        };
        for (name, value) in env.all() {
            let cargo_index = name.starts_with("CARGO_REGISTRIES_") && name.ends_with("_INDEX");
            if cargo_index || listed(VARIABLES, name) {
                let value = this.note(value);
                this.env.insert(name.clone(), value);
            }
        }
        let config = env.path("XDG_CONFIG_HOME").unwrap_or(home.join(".config"));
        this.npm(env, home, &config);
        this.yarn(home);
        this.pip(env, home, &config);
        this.uv(&config);
        this.cargo(cargo_home);
        this.go(&config);
        this.git(home, &config);
        this.hosts.sort();
        this.hosts.dedup();
        this
    }

    /// Records the hosts and files that a setting names, and returns it without credentials.
    fn note(&mut self, value: &str) -> String {
        let value = without_userinfo(value);
        for word in value.split(|c: char| c.is_whitespace() || ",|=\"'".contains(c)) {
            let word = word.trim_start_matches("sparse+").trim_start_matches("file://");
            if word.starts_with('/') {
                self.files.push(word.into());
            } else if word.starts_with("http")
                && let Ok(url) = url::Url::parse(word)
                && let (Some(host), Some(port)) = (url.host_str(), url.port_or_known_default())
            {
                self.hosts.extend(HostRule::exact(host, port));
            }
        }
        value
    }

    fn note_proxy(&mut self, proxy: &str) {
        if !matches!(proxy, "" | "false" | "null") {
            self.upstream.http.get_or_insert_with(|| proxy.into());
            self.upstream.https.get_or_insert_with(|| proxy.into());
        }
    }

    fn npm(&mut self, env: &HostEnv, home: &Path, config: &Path) {
        let variable = |name: &str| env.path(name).or_else(|| env.path(&name.to_ascii_uppercase()));
        let node = which::which_in_global("node", env.get("PATH")).into_iter().flatten().next();
        let global = variable("npm_config_globalconfig")
            .or(node.and_then(|node| Some(node.parent()?.with_file_name("etc").join("npmrc"))));
        let user = variable("npm_config_userconfig").unwrap_or(home.join(".npmrc"));
        let files = ["/etc/npmrc".into(), global.unwrap_or_default(), config.join("pnpm/rc"), user];
        let mut settings: Vec<_> = files.iter().flat_map(|file| settings(file, &['='])).collect();
        settings.extend(env.all().iter().filter_map(|(name, value)| {
            Some((
                name.to_ascii_lowercase().strip_prefix("npm_config_")?.replace('_', "-"),
                value.clone(),
            ))
        }));
        let mut text = String::new();
        for (key, value) in settings {
            if key == "proxy" || key == "https-proxy" {
                self.note_proxy(&value);
            } else if key == "store-dir" {
                self.pnpm_store = Some(value);
            } else if key == "noproxy" {
                self.upstream.bypass.push_str(&format!(",{value}"));
            } else if listed(NPM, &key) || (key.starts_with('@') && key.ends_with(":registry")) {
                let value = if key.starts_with("ca") && key != "cafile" {
                    value
                } else {
                    self.note(&value)
                };
                text.push_str(&format!("{key}={value}\n"));
            }
        }
        self.configs.push((".npmrc", text));
    }

    fn yarn(&mut self, home: &Path) {
        let classic = settings(&home.join(".yarnrc"), &[' ']);
        for (key, value) in classic.into_iter().chain(settings(&home.join(".yarnrc.yml"), &[':'])) {
            let name = match key.as_str() {
                "registry" => "YARN_REGISTRY",
                "npmRegistryServer" => "YARN_NPM_REGISTRY_SERVER",
                "httpsCaFilePath" => "YARN_HTTPS_CA_FILE_PATH",
                "proxy" | "https-proxy" | "httpProxy" | "httpsProxy" => {
                    self.note_proxy(&value);
                    continue;
                }
                _ => continue,
            };
            let value = self.note(&value);
            self.env.entry(name.into()).or_insert(value);
        }
    }

    fn pip(&mut self, env: &HostEnv, home: &Path, config: &Path) {
        let chosen = env.path("PIP_CONFIG_FILE").unwrap_or_default();
        let files = [
            "/etc/pip.conf".into(),
            home.join(".pip/pip.conf"),
            config.join("pip/pip.conf"),
            chosen,
        ];
        let found = files.iter().flat_map(|file| settings(file, &['=', ':']));
        let mut text = String::from("[global]\n");
        for (key, value) in
            found.map(|(key, value)| (key.replace('_', "-"), value)).collect::<BTreeMap<_, _>>()
        {
            if key == "proxy" {
                self.note_proxy(&value);
            } else if listed(PIP, &key) {
                text.push_str(&format!("{key} = {}\n", self.note(&value)));
            }
        }
        self.configs.push((".config/pip/pip.conf", text));
    }

    fn uv(&mut self, config: &Path) {
        let mut table = read_table(&[config.join("uv/uv.toml"), "/etc/uv/uv.toml".into()]);
        table.retain(|key, _| listed(UV, key));
        table.iter_mut().for_each(|(_, value)| self.note_all(value));
        self.configs.push((".config/uv/uv.toml", table.to_string()));
    }

    fn cargo(&mut self, cargo_home: &Path) {
        let mut table = read_table(&[cargo_home.join("config"), cargo_home.join("config.toml")]);
        if let Some(proxy) = table.get("http").and_then(|http| http.get("proxy")?.as_str()) {
            self.note_proxy(proxy);
        }
        table.retain(|key, _| listed(CARGO, key));
        for (key, value) in &mut table {
            leave_out(value);
            if listed("source registries http", key) {
                self.note_all(value);
            }
        }
        // A sparse registry names the host of its downloads in its own index.
        for index in
            std::fs::read_dir(cargo_home.join("registry/index")).into_iter().flatten().flatten()
        {
            let config = read_text(&index.path().join("config.json")).unwrap_or_default();
            let config: serde_json::Value = serde_json::from_str(&config).unwrap_or_default();
            let known = self.hosts.iter().any(|rule| {
                index.file_name().to_string_lossy().starts_with(&format!("{}-", rule.host()))
            });
            if let Some(downloads) =
                config["dl"].as_str().filter(|url| known && url.starts_with("http"))
            {
                self.note(downloads);
            }
        }
        self.configs.push((".cargo/config.toml", table.to_string()));
    }

    fn go(&mut self, config: &Path) {
        for (key, value) in settings(&config.join("go/env"), &['=']) {
            if listed("GOPROXY GOSUMDB GONOSUMDB GOPRIVATE GONOPROXY", &key) {
                let value = self.note(&value);
                self.env.entry(key).or_insert(value);
            }
        }
    }

    /// Tests often commit to repositories of their own, which takes a name.
    fn git(&mut self, home: &Path, config: &Path) {
        let mut text = String::new();
        for file in [config.join("git/config"), home.join(".gitconfig")] {
            let mut in_user = false;
            for line in read_text(&file).unwrap_or_default().lines().map(str::trim) {
                if line.starts_with('[') {
                    in_user = line == "[user]";
                } else if in_user && (line.starts_with("name") || line.starts_with("email")) {
                    text.push_str(&format!("[user]\n{line}\n"));
                }
            }
        }
        self.configs.push((".gitconfig", text));
        self.configs.push((
            ".config/git/ignore",
            read_text(&config.join("git/ignore")).unwrap_or_default(),
        ));
    }

    fn note_all(&mut self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.note(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.note_all(item)),
            Value::Table(table) => table.iter_mut().for_each(|(_, item)| self.note_all(item)),
            _ => {}
        }
    }
}

/// Drops cargo's credentials, and the settings that point outside the sandbox.
fn leave_out(value: &mut Value) {
    if let Value::Table(table) = value {
        table.retain(|key, _| !listed(CARGO_LEFT_OUT, key));
        table.iter_mut().for_each(|(_, item)| leave_out(item));
    }
}

fn read_table(candidates: &[PathBuf]) -> Table {
    candidates.iter().find_map(|path| read_text(path)?.parse().ok()).unwrap_or_default()
}

/// The `key = value` lines of a file, whatever their section. As in pip's format, an indented
/// address continues the value above it.
fn settings(file: &Path, separators: &[char]) -> Vec<(String, String)> {
    let mut found: Vec<(String, String)> = Vec::new();
    for line in read_text(file).unwrap_or_default().lines() {
        let text = line.trim();
        if text.is_empty() || text.starts_with(['#', ';', '[']) {
            continue;
        }
        let indented = line.starts_with([' ', '\t']);
        match (found.last_mut(), text.split_once(separators)) {
            (Some((_, value)), _)
                if indented
                    && !text.contains(' ')
                    && (text.contains("://") || !text.contains('=')) =>
            {
                value.push_str(&format!(" {text}"));
            }
            // In YAML, an indented key belongs to one scope or host.
            _ if indented && separators == [':'] => {}
            (_, Some((key, value))) => {
                let value = value.trim();
                let bare =
                    if value.contains("\\n") { value } else { value.trim_matches(['"', '\'']) };
                found.push((key.trim().into(), bare.into()));
            }
            (_, None) => {}
        }
    }
    found
}
