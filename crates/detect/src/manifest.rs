//! What Escrow reads in a `package.json` or a `vercel.json`.

use serde_json::Value;

const TABLES: [&str; 2] = ["dependencies", "devDependencies"];

/// One that is missing or broken says nothing.
pub struct JsonManifest(Value);

impl JsonManifest {
    pub fn parse(bytes: &[u8]) -> Self {
        let text = escrow_text::decode(bytes);
        Self(text.and_then(|it| serde_json::from_str(it.text()).ok()).unwrap_or_default())
    }

    pub fn text(&self, field: &str) -> Option<&str> {
        self.0[field].as_str()
    }

    pub fn has_script(&self, name: &str) -> bool {
        self.0["scripts"][name].is_string()
    }

    pub fn depends_on(&self, package: &str) -> bool {
        TABLES.iter().any(|table| self.0[table][package].is_string())
    }

    pub fn wants_local_database(&self) -> bool {
        self.0["escrow"]["database"] == "local"
    }

    /// The package manager that it names, or whose lock file the project `has`.
    pub fn manager(&self, has: impl Fn(&str) -> bool) -> &'static str {
        let named = self.text("packageManager").unwrap_or_default();
        let locks = [
            ("pnpm", "pnpm-lock.yaml"),
            ("yarn", "yarn.lock"),
            ("bun", "bun.lock"),
            ("bun", "bun.lockb"),
        ];
        let found = locks.into_iter().find(|(name, lock)| named.starts_with(name) || has(lock));
        found.map_or("npm", |(name, _)| name)
    }

    pub fn has_packages(&self) -> bool {
        let is_filled = |table: &&str| self.0[table].as_object().is_some_and(|it| !it.is_empty());
        TABLES.iter().any(is_filled) || !self.0["workspaces"].is_null()
    }

    pub fn is_broken(&self) -> bool {
        self.0.is_null()
    }
}
