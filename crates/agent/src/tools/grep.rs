//! The `grep` tool.

use std::fmt::Write;
use std::sync::Arc;

use escrow_events::ToolKind;
use escrow_policy::Effect;
use escrow_project::Failure;
use escrow_text::Redactor;
use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::{Value, json};

use super::reading::effects_of_reading;
use super::walk::{Unread, Walked, over_files};
use crate::turn::{Output, Reach, Tool, ToolRun, Turn, object};

const MATCHES: usize = 200;

const MATCH_BYTES: usize = 300;

const SEARCHED_FILE_BYTES: u64 = 16 << 20;

#[derive(Deserialize)]
pub(super) struct Grep {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
}

impl Tool for Grep {
    const NAME: &'static str = "grep";
    const LABEL: &'static str = "Search";
    const KIND: ToolKind = ToolKind::Search;
    const REACH: Reach = Reach::ReadOnly;
    const ALIASES: &'static [(&'static str, &'static str)] =
        &[("directory", "path"), ("dir_path", "path"), ("regex", "pattern"), ("query", "pattern")];
    const DESCRIPTION: &'static str =
        "Find lines that match a regular expression. Start it with (?i) to ignore case.";

    fn schema() -> Value {
        object(
            1,
            json!({"pattern": {"type": "string"}, "path": {"type": "string"}, "glob": {"type": "string"}}),
        )
    }

    fn subject(&self) -> String {
        self.path
            .as_ref()
            .map_or_else(|| self.pattern.clone(), |path| format!("{} in {path}", self.pattern))
    }

    async fn effects(&self, turn: &Turn) -> Result<Vec<Effect>, Failure> {
        effects_of_reading(turn, Self::NAME, self.path.as_deref()).await
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let regex = RegexBuilder::new(&self.pattern).multi_line(true).build()?;
        call.turn.open_turn.learn_all_secrets()?;
        let (session, max_bytes) =
            (Arc::clone(&call.turn.open_turn.session), call.turn.result_bytes());
        over_files(&call, self.path.as_deref(), self.glob.as_deref(), move |_, files| {
            // Finding an outside folder teaches the redactor its secrets, so it is taken only now.
            search(files, &regex, &session.redactor(), max_bytes)
        })
        .await
    }
}

fn search(
    files: &mut dyn Iterator<Item = Walked>,
    regex: &Regex,
    redactor: &Redactor,
    max_bytes: usize,
) -> String {
    let (mut text, mut found, mut too_large) = (String::new(), 0, 0);
    for file in files {
        let bytes = match file.read(SEARCHED_FILE_BYTES) {
            Ok(bytes) => bytes,
            Err(error) => {
                too_large += usize::from(matches!(error, Unread::TooLarge));
                continue;
            }
        };
        let Some(document) = escrow_text::decode(&bytes) else { continue };
        let content = document.lf_text();
        if !regex.is_match(&content) {
            continue;
        }
        // Matching again after redaction keeps a pattern from spelling out a secret by trial.
        for (index, line) in redactor.redact(&content).lines().enumerate() {
            let Some(hit) = regex.find(line) else { continue };
            if found == MATCHES || text.len() > max_bytes {
                return text
                    + &format!(
                        "[Stopped after {found} matches. Narrow it with pattern, path or glob.]"
                    );
            }
            let start = if hit.end() > MATCH_BYTES {
                line.floor_char_boundary(hit.start().saturating_sub(MATCH_BYTES / 3))
            } else {
                0
            };
            let shown = escrow_text::ellipsize(line.get(start..).unwrap_or(line), MATCH_BYTES);
            let _ = writeln!(
                text,
                "{}:{}:{}{shown}",
                file.name(),
                index + 1,
                if start > 0 { "…" } else { "" }
            );
            found += 1;
        }
    }
    if found == 0 {
        text.push_str("No matches.\n");
    }
    if too_large > 0 {
        let _ = write!(
            text,
            "[{too_large} files over 16 MiB were not searched; a command can search them.]"
        );
    }
    text
}
