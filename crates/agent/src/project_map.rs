//! For a model with no tools: a map of the project, and the files that matter most, within a token budget.

use std::collections::BTreeSet;
use std::fmt::Write;

use escrow_events::{Cause, Reason};
use escrow_project::{consult_editor, glob};
use escrow_stage::{Kind, RelPath};
use globset::GlobMatcher;

use crate::outline::outline;
use crate::turn::Turn;

const DEFAULT_TOKENS: u64 = 40_000;
const MAPPED_FILES: usize = 100_000;
const MAP_LINES: usize = 1000;
/// Only this many files, the best by name, are read to be ranked by content.
const READ_FILES: usize = 1500;
const FILE_BYTES: u64 = 256 << 10;
const MAX_WORDS: usize = 48;
const ENTRY_POINTS: &[&str] = &[
    "package.json",
    "cargo.toml",
    "pyproject.toml",
    "go.mod",
    "readme",
    "main.",
    "index.",
    "app.",
    "lib.rs",
];
const NOISE: &[&str] =
    &[".lock", "-lock.json", "-lock.yaml", ".sum", ".min.js", ".map", ".svg", ".snap"];

/// A file's text, marked off for the model.
pub(crate) fn quote_file(path: &str, text: &str) -> String {
    format!("<file path={path:?}>\n{text}{}</file>\n", if text.ends_with('\n') { "" } else { "\n" })
}

/// The text for the end of the system prompt, and the files that it shows. `recent` files were changed by the last turn.
pub(crate) async fn describe(
    turn: &Turn,
    prompt: &str,
    recent: &BTreeSet<String>,
) -> Result<(String, Vec<RelPath>), Cause> {
    let open_turn = &turn.open_turn;
    open_turn
        .learn_all_secrets()
        .map_err(|error| Cause::new(Reason::Aborted, error.to_string()))?;
    let (own, project) =
        (&open_turn.project.config().context, &open_turn.session.project_config().context);
    let (include, exclude) = (
        globs(own.include.iter().chain(&project.include))?,
        globs(own.exclude.iter().chain(&project.exclude))?,
    );
    let tokens =
        project.tokens.or(own.tokens).unwrap_or(DEFAULT_TOKENS).min(turn.model.window() / 2);
    let mut room = usize::try_from(tokens * 18 / 5).unwrap_or(usize::MAX);

    let walk = open_turn.project.files().path("").and_then(|root| open_turn.stage.walk(&root));
    let walk = walk.map_err(|error| Cause::new(Reason::Aborted, error.to_string()))?;
    let files: Vec<_> = walk
        .filter(|entry| entry.kind == Kind::File && !matches(&exclude, &entry.path))
        .take(MAPPED_FILES)
        .collect();
    let names: Vec<String> = files.iter().map(|file| file.path.to_string()).collect();
    let mut text = format!(
        "\n\nThe project's files:\n{}\n\nThe most relevant of them, as they are now:\n",
        outline(&names, 0, MAP_LINES, room / 5)
    );
    room = room.saturating_sub(text.len());

    let prompt = prompt.to_lowercase();
    let words = words_of(&prompt);
    let by_name = |(file, name): (&escrow_stage::WalkEntry, &String)| {
        let steered = if matches(&include, &file.path) { 1000 } else { 0 };
        steered
            + name_score(&name.to_lowercase(), &prompt, &words)
            + if recent.contains(name) { 30 } else { 0 }
    };
    let mut ranked: Vec<(i64, usize)> = files.iter().zip(&names).map(by_name).zip(0..).collect();
    ranked.sort_by_key(|(score, index)| (-score, *index));
    ranked.truncate(READ_FILES);
    for (score, index) in &mut ranked {
        let content =
            files.get(*index).and_then(|file| file.read(FILE_BYTES).ok()).unwrap_or_default();
        let content = escrow_text::decode(&content)
            .map(|document| document.text().to_lowercase())
            .unwrap_or_default();
        *score += 4 * words.iter().filter(|word| content.contains(*word)).count() as i64;
    }
    ranked.sort_by_key(|(score, index)| (-score, *index));

    let mut shown = Vec::new();
    ranked.retain(|(score, _)| *score > -100);
    for (_, index) in ranked {
        let Some(file) = files.get(index) else { continue };
        let Ok(mut bytes) = file.read(room as u64) else { continue };
        if open_turn.channel.editor().is_some() && !escrow_text::is_binary(&bytes) {
            consult_editor(open_turn, &file.path).await;
            bytes = open_turn.stage.peek(&file.path, room as u64).unwrap_or(bytes);
        }
        let Some(document) = escrow_text::decode(&bytes) else { continue };
        let quoted =
            quote_file(&file.path.to_string(), &open_turn.session.redact(&document.lf_text()));
        if quoted.len() <= room
            && open_turn.stage.read(&file.path, room as u64).is_ok_and(|pinned| pinned == bytes)
        {
            room -= quoted.len();
            open_turn.seen.saw(&file.path, &bytes);
            shown.push((file.path.clone(), quoted));
        }
    }
    // In path order, the text stays the same from turn to turn as far as the files do, and so stays cached.
    shown.sort();
    shown.iter().for_each(|(_, quoted)| text.push_str(quoted));
    if shown.len() < files.len() {
        let _ = write!(
            text,
            "Do not change a file that is not shown here. If you need one, ask the user to name it."
        );
    }
    Ok((text, shown.into_iter().map(|(path, _)| path).collect()))
}

fn globs<'a>(patterns: impl Iterator<Item = &'a String>) -> Result<Vec<GlobMatcher>, Cause> {
    let compiled = patterns.map(|pattern| glob(pattern.trim_end_matches('/')));
    compiled.collect::<Result<_, _>>().map_err(|error| {
        Cause::new(Reason::Aborted, format!("[context] in config.toml is wrong: {error}."))
    })
}

/// A glob that names a folder stands for everything in it.
fn matches(globs: &[GlobMatcher], path: &RelPath) -> bool {
    globs.iter().any(|glob| path.as_path().ancestors().any(|part| glob.is_match(part)))
}

fn words_of(prompt: &str) -> BTreeSet<&str> {
    prompt
        .split(|character: char| !character.is_alphanumeric() && character != '_')
        .filter(|word| word.len() > 3)
        .take(MAX_WORDS)
        .collect()
}

fn name_score(path: &str, prompt: &str, words: &BTreeSet<&str>) -> i64 {
    let name = path.rsplit('/').next().unwrap_or(path);
    if name.len() > 3 && escrow_text::truncate(prompt, 8192).contains(name) {
        return if prompt.contains(path) { 2000 } else { 500 };
    }
    if NOISE.iter().any(|end| name.ends_with(end)) {
        return -500;
    }
    let entry_point = if ENTRY_POINTS.iter().any(|start| name.starts_with(start)) { 8 } else { 0 };
    entry_point + 12 * words.iter().filter(|word| path.contains(*word)).count() as i64
        - path.matches('/').count().min(20) as i64
}
