//! The user's proxy and registries, for the requests that Escrow makes itself.

use url::Url;

use super::{HostEnv, Registries};

/// Where the user's own tools would send a request. It holds no registry credentials.
pub struct Outbound(Registries);

impl Outbound {
    /// Reads the same settings that a command's proxy follows.
    pub fn read(env: &HostEnv) -> Self {
        let home = env.path("HOME").unwrap_or("/home/escrow".into());
        Self(Registries::read(env, &home, &env.path("CARGO_HOME").unwrap_or(home.join(".cargo"))))
    }

    /// The address of the proxy to go through for `url`, with its password, if there is one.
    pub fn proxy(&self, url: &Url) -> Option<&str> {
        let host = url.host_str()?.trim_matches(['[', ']']);
        self.0.upstream.setting(host, url.port_or_known_default()?, url.scheme() == "https")
    }

    /// Whether the `packages` grant opens the host of `url`.
    pub fn is_registry(&self, url: &Url) -> bool {
        let place = url.host_str().zip(url.port_or_known_default());
        place.is_some_and(|(host, port)| self.has_registry_at(host, port))
    }

    /// Whether the `packages` grant opens this host and port.
    pub fn has_registry_at(&self, host: &str, port: u16) -> bool {
        self.0.hosts.iter().any(|rule| rule.allows(host, port))
    }

    /// The registry that serves the npm package `name`.
    pub fn npm_registry(&self, name: &str) -> &str {
        let scoped =
            name.split_once('/').and_then(|(scope, _)| self.npm(&format!("{scope}:registry")));
        let yarn = || self.variable(&["YARN_NPM_REGISTRY_SERVER", "YARN_REGISTRY"]);
        scoped.or(self.npm("registry")).or_else(yarn).unwrap_or("https://registry.npmjs.org")
    }

    /// One of the user's npm settings.
    pub fn npm(&self, key: &str) -> Option<&str> {
        self.config(".npmrc")
            .lines()
            .rev()
            .find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
    }

    /// The simple index that serves Python packages.
    pub fn python_index(&self) -> String {
        let pip = self
            .config(".config/pip/pip.conf")
            .lines()
            .find_map(|line| line.strip_prefix("index-url = "));
        let uv = || {
            let table: toml::Table = self.config(".config/uv/uv.toml").parse().ok()?;
            let indexes = table.get("index").and_then(toml::Value::as_array).into_iter().flatten();
            let mut default = indexes.filter(|index| index.get("default") == Some(&true.into()));
            let url = default.next().and_then(|index| index.get("url")).or(table.get("index-url"));
            Some(url?.as_str()?.to_owned())
        };
        let chosen = self.variable(&["PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"]).or(pip);
        chosen.map(str::to_owned).or_else(uv).unwrap_or("https://pypi.org/simple".into())
    }

    /// The sparse index that stands for crates.io.
    pub fn cargo_index(&self) -> String {
        let replaced = || {
            let table: toml::Table = self.config(".cargo/config.toml").parse().ok()?;
            let name = table.get("source")?.get("crates-io")?.get("replace-with")?.as_str()?;
            let address = |kind: &str, key: &str| table.get(kind)?.get(name)?.get(key)?.as_str();
            let index = address("source", "registry").or_else(|| address("registries", "index"))?;
            Some(index.strip_prefix("sparse+")?.to_owned())
        };
        replaced().unwrap_or("https://index.crates.io".into())
    }

    fn variable(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.0.env.get(*name)).map(String::as_str)
    }

    fn config(&self, name: &str) -> &str {
        self.0.configs.iter().find(|(path, _)| *path == name).map_or("", |(_, text)| text)
    }
}
