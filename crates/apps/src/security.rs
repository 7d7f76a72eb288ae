//! The security review: a read-only turn that ends by reporting its findings.

use crate::app::App;
use crate::error::Result;
use crate::now;
use crate::types::{AppEvent, Finding, SecurityReview};

const STORED: &str = "security.json";

const PROMPT: &str = "Review this app's security. Read its code, and look for:
- pages, endpoints or data that need no sign-in or ownership check but should
- injection into SQL, commands, HTML, paths or URLs
- private keys in the source, or in anything that the browser is sent
- input that the server trusts, open redirects, loose CORS and unsafe uploads

Report only what the code shows. `critical` lets anyone take over or read everything; `high` exposes other users' data; \
`medium` needs unusual conditions; `low` is hardening. Finish by calling report_findings once with all findings, even if there are none.";

impl App {
    /// Asks for a review. Send it in ask mode, after [`App::announce`].
    pub fn security_prompt(&self) -> String {
        let has_rules = self.project().root().join("SECURITY_RULES.md").is_file();
        format!(
            "{PROMPT}{}",
            if has_rules { " Check the points in SECURITY_RULES.md too." } else { "" }
        )
    }

    /// Names the prompt that `conversation` is about to run, so that a review gets the tool that it reports with.
    pub fn announce(&self, conversation: &str, prompt: &str) {
        let mut reviewing = self.0.reviewing.lock();
        if prompt.starts_with(PROMPT) {
            reviewing.insert(conversation.to_owned());
        } else {
            reviewing.remove(conversation);
        }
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
