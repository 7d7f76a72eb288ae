//! `list_files` and `grep`, over the staged view. Both leave out what git ignores.

use std::collections::BTreeMap;
use std::fmt::Write;

use escrow_stage::{Kind, RelPath, WalkEntry};
use escrow_text::Redactor;
use globset::{GlobBuilder, GlobMatcher};
use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Failure, Output, Reach, Tool, object};
use crate::event::ToolKind;

const LISTED: usize = 500;
/// Past this many files, a listing stops counting.
const COUNTED: usize = 200_000;
const MATCHES: usize = 200;
const MATCH_BYTES: usize = 300;
const SEARCHED_FILE_BYTES: u64 = 16 << 20;

#[derive(Deserialize)]
pub(super) struct ListFiles {
    path: Option<String>,
    glob: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Grep {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
}

/// A glob as people write them: one without a slash matches a name at any depth.
pub(crate) fn glob(pattern: &str) -> Result<GlobMatcher, globset::Error> {
    let pattern = pattern.trim_start_matches("./");
    let anchored = if pattern.contains('/') { pattern.to_owned() } else { format!("**/{pattern}") };
    Ok(GlobBuilder::new(&anchored).literal_separator(true).build()?.compile_matcher())
}

/// Runs `look` over the files under `path` that `pattern` picks, on a thread where it cannot delay an interrupt.
async fn over_files(
    call: &Call<'_>,
    path: Option<&str>,
    pattern: Option<&str>,
    look: impl FnOnce(&RelPath, &mut dyn Iterator<Item = WalkEntry>) -> String + Send + 'static,
) -> Result<Output, Failure> {
    let open_turn = &call.turn.open_turn;
    let base = open_turn.project.path(path.unwrap_or_default())?;
    let matcher = pattern.filter(|pattern| !pattern.is_empty()).map(glob).transpose()?;
    let (stage, stop) = (open_turn.stage.clone(), open_turn.channel.stop().clone());
    let search = tokio::task::spawn_blocking(move || {
        let picked = |entry: &WalkEntry| {
            let path = entry.path.as_path();
            let below = path.strip_prefix(base.as_path()).unwrap_or(path);
            entry.kind != Kind::Folder
                && matcher.as_ref().is_none_or(|glob| glob.is_match(path) || glob.is_match(below))
        };
        let text = look(
            &base,
            &mut stage.walk(&base)?.take_while(|_| !stop.is_cancelled()).filter(picked),
        );
        if stop.is_cancelled() {
            Err(Failure("Interrupted.".into()))
        } else {
            Ok(Output::text(text))
        }
    });
    search.await?
}

impl Tool for ListFiles {
    const NAME: &'static str = "list_files";
    const KIND: ToolKind = ToolKind::Search;
    const REACH: Reach = Reach::Looks;
    const DESCRIPTION: &'static str = "List files recursively, except those that git ignores.";

    fn schema() -> Value {
        object(
            0,
            json!({"path": {"type": "string"}, "glob": {"type": "string", "description": "Such as *.rs or src/**/*.ts"}}),
        )
    }

    fn subject(&self) -> String {
        [self.path.as_deref().unwrap_or("."), self.glob.as_deref().unwrap_or_default()]
            .join(" ")
            .trim_end()
            .to_owned()
    }

    async fn run(self, call: Call<'_>) -> Result<Output, Failure> {
        let max_bytes = call.turn.result_bytes();
        over_files(&call, self.path.as_deref(), self.glob.as_deref(), move |base, files| {
            let paths: Vec<String> =
                files.take(COUNTED).map(|file| file.path.to_string()).collect();
            if paths.is_empty() {
                "No files.".into()
            } else {
                outline(&paths, base.as_path().components().count(), LISTED, max_bytes)
            }
        })
        .await
    }
}

/// Every path if they fit; else the tree to the greatest depth that does, with a count for each folder below it.
pub(crate) fn outline(
    paths: &[String],
    base_depth: usize,
    max_lines: usize,
    max_bytes: usize,
) -> String {
    let to_depth = |depth: usize| {
        let mut lines: BTreeMap<&str, usize> = BTreeMap::new();
        for path in paths {
            let end = path
                .match_indices('/')
                .nth(base_depth + depth)
                .map_or(path.len(), |(slash, _)| slash + 1);
            *lines.entry(path.get(..end).unwrap_or(path)).or_default() += 1;
        }
        let line = |(name, count): (&str, usize)| {
            if name.ends_with('/') {
                format!("{name} ({count} files)\n")
            } else {
                format!("{name}\n")
            }
        };
        lines.into_iter().map(line).collect::<Vec<_>>()
    };
    let fits = |lines: &[String]| {
        lines.len() <= max_lines && lines.iter().map(String::len).sum::<usize>() <= max_bytes
    };
    if fits(paths) {
        return paths.join("\n");
    }
    let lines =
        (1..32).map(to_depth).take_while(|lines| fits(lines)).last().unwrap_or_else(|| to_depth(0));
    let mut text = String::new();
    let mut shown = 0;
    for line in lines.iter().take(max_lines) {
        if text.len() + line.len() > max_bytes {
            break;
        }
        text.push_str(line);
        shown += 1;
    }
    let more = if paths.len() == COUNTED { " or more" } else { "" };
    let left_out = if shown < lines.len() {
        format!(", and {} entries are left out", lines.len() - shown)
    } else {
        String::new()
    };
    let _ = write!(
        text,
        "[{} files{more} are too many to list{left_out}. Narrow it with path or glob.]",
        paths.len()
    );
    text
}

impl Tool for Grep {
    const NAME: &'static str = "grep";
    const KIND: ToolKind = ToolKind::Search;
    const REACH: Reach = Reach::Looks;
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

    async fn run(self, call: Call<'_>) -> Result<Output, Failure> {
        let regex = RegexBuilder::new(&self.pattern).multi_line(true).build()?;
        call.turn.open_turn.learn_all_secrets()?;
        let (redactor, max_bytes) =
            (call.turn.open_turn.session.redactor(), call.turn.result_bytes());
        over_files(&call, self.path.as_deref(), self.glob.as_deref(), move |_, files| {
            search(files, &regex, &redactor, max_bytes)
        })
        .await
    }
}

fn search(
    files: &mut dyn Iterator<Item = WalkEntry>,
    regex: &Regex,
    redactor: &Redactor,
    max_bytes: usize,
) -> String {
    let (mut text, mut found, mut too_large) = (String::new(), 0, 0);
    for file in files.filter(|file| file.kind == Kind::File) {
        let bytes = match file.read(SEARCHED_FILE_BYTES) {
            Ok(bytes) => bytes,
            Err(error) => {
                too_large += usize::from(matches!(error, escrow_stage::Error::TooLarge { .. }));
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
                file.path,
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
