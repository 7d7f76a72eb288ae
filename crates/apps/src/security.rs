//! The security review: a read-only turn that ends by reporting its findings.

use crate::app::App;
use crate::error::Result;
use crate::types::{AppEvent, Finding, SecurityReview};
use crate::{locked, now};

const STORED: &str = "security.json";

const PROMPT: &str = "Review this app's security. Read its code, and look for:
- pages, endpoints or data that need no sign-in or ownership check but should
- injection into SQL, commands, HTML, paths or URLs
- private keys in the source, or in anything that the browser is sent
- input that the server trusts, open redirects, loose CORS and unsafe uploads

Report only what the code shows. `critical` lets anyone take over or read everything; `high` exposes other users' data; \
`medium` needs unusual conditions; `low` is hardening. Finish by calling report_findings once with all findings, even if there are none.";

impl App {
    /// Asks for a review. Send it as the next prompt of `conversation`, in ask mode.
    pub fn security_prompt(&self, conversation: &str) -> String {
        locked(&self.0.reviewing).insert(conversation.to_owned());
        let has_rules = self.workspace().root().join("SECURITY_RULES.md").is_file();
        format!(
            "{PROMPT}{}",
            if has_rules { " Check the points in SECURITY_RULES.md too." } else { "" }
        )
    }

    /// The latest review.
    pub fn security_review(&self) -> Result<Option<SecurityReview>> {
        self.entry().read(STORED)
    }

    pub(crate) fn store_review(&self, mut findings: Vec<Finding>) -> Result<()> {
        findings.sort_by_key(|finding| finding.level);
        let review = SecurityReview { time: now(), findings };
        self.entry().write(STORED, &review)?;
        self.emit(|app| AppEvent::Security { app, review });
        Ok(())
    }
}
