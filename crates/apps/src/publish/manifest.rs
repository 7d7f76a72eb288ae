//! What publishing reads in a `package.json` or a `vercel.json`.

use serde_json::Value;

/// One that is missing or broken says nothing.
pub(super) struct Manifest(Value);

impl Manifest {
    pub(super) fn parse(bytes: &[u8]) -> Self {
        let text = escrow_text::decode(bytes);
        Self(text.and_then(|it| serde_json::from_str(it.text()).ok()).unwrap_or_default())
    }

    pub(super) fn text(&self, field: &str) -> Option<&str> {
        self.0[field].as_str()
    }

    pub(super) fn has_script(&self, name: &str) -> bool {
        self.0["scripts"][name].is_string()
    }

    pub(super) fn depends_on(&self, package: &str) -> bool {
        ["dependencies", "devDependencies"].iter().any(|table| self.0[table][package].is_string())
    }
}
