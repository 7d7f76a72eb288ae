//! From a tag's attributes and body to its action. Errors are reasons to give the model.

use super::attributes::Attributes;
use super::{Action, Command, Event, Kind};

const PATH: &[&str] = &["path", "file", "filename", "filepath", "file_path"];
const FROM: &[&str] = &["from", "source", "old_path"];
const TO: &[&str] = &["to", "destination", "new_path"];
const PACKAGES: &[&str] = &["packages", "package"];
/// These only label a tag for its reader.
const LABELS: &[&str] = &["description", "title", "language", "lang"];
/// The modes that say what a write does anyway.
const WHOLE: &[&str] = &["overwrite", "write", "replace", "create", "w"];
/// A model that writes these means to change part of a file; ignoring them would lose the rest.
const PARTIAL: &[&str] = &["append", "line", "lines", "start", "start_line", "offset", "position"];

/// The action, as yet without its body, and the event that announces it.
pub(super) fn open(kind: Kind, attributes: &str) -> Result<(Action, Event), String> {
    let attributes = Attributes::parse(attributes)?;
    let description = attributes.get("description").map(str::to_owned);
    let partial = PARTIAL.iter().any(|name| attributes.get(name).is_some())
        || attributes.get("mode").is_some_and(|mode| !WHOLE.contains(&mode));
    let action = match kind {
        Kind::Write | Kind::Delete if partial => return Err("it acts on whole files only".into()),
        Kind::Write => Action::Write { path: attributes.path(PATH)?, content: String::new() },
        Kind::SearchReplace => {
            Action::SearchReplace { path: attributes.path(PATH)?, blocks: String::new() }
        }
        Kind::Copy => Action::Copy { from: attributes.path(FROM)?, to: attributes.path(TO)? },
        Kind::Rename => Action::Rename { from: attributes.path(FROM)?, to: attributes.path(TO)? },
        Kind::Delete => Action::Delete { path: attributes.path(PATH)? },
        Kind::AddDependency => Action::AddDependency {
            packages: packages(attributes.require(PACKAGES)?)?,
            dev: attributes.is_on("dev")?,
        },
        Kind::ExecuteSql => {
            Action::ExecuteSql { sql: String::new(), description: description.clone() }
        }
        Kind::ChatSummary => Action::ChatSummary { summary: String::new() },
        Kind::Command => Action::Command(match attributes.require(&["type"])? {
            "rebuild" => Command::Rebuild,
            "restart" => Command::Restart,
            "refresh" => Command::Refresh,
            "add-typescript" => Command::AddTypescript,
            _ => return Err("`type` must be rebuild, restart, refresh or add-typescript".into()),
        }),
    };
    attributes.refuse_all_but(match kind {
        Kind::Write => &[PATH, &["mode"], LABELS],
        Kind::SearchReplace | Kind::Delete => &[PATH, LABELS],
        Kind::Copy | Kind::Rename => &[FROM, TO, LABELS],
        Kind::AddDependency => &[PACKAGES, &["dev"], LABELS],
        Kind::Command => &[&["type"], LABELS],
        Kind::ExecuteSql | Kind::ChatSummary => &[LABELS],
    })?;
    let target = match &action {
        Action::Write { path, .. } | Action::SearchReplace { path, .. } => path.clone(),
        Action::Delete { path } => path.clone(),
        Action::Copy { to, .. } | Action::Rename { to, .. } => to.clone(),
        Action::AddDependency { packages, .. } => packages.join(" "),
        Action::Command(_) => attributes.require(&["type"])?.to_owned(),
        Action::ExecuteSql { .. } | Action::ChatSummary { .. } => String::new(),
    };
    Ok((action, Event::Started { kind, target, description }))
}

/// Gives `action` its body, which a self-closing tag lacks.
pub(super) fn close(mut action: Action, body: Option<&str>) -> Result<Action, String> {
    let body = || body.ok_or("it needs a body and a closing tag");
    match &mut action {
        Action::Write { path, content } => *content = content_of(body()?, is_prose(path)).into(),
        Action::SearchReplace { blocks, .. } => *blocks = content_of(body()?, false).into(),
        Action::ExecuteSql { sql, .. } => {
            *sql = content_of(body()?, false).into();
            if sql.trim().is_empty() {
                return Err("it holds no SQL".into());
            }
        }
        Action::ChatSummary { summary } => {
            *summary = body()?.split_whitespace().collect::<Vec<_>>().join(" ");
        }
        _ => {}
    }
    Ok(action)
}

/// Commas separate too, except in the likes of `a[b,c]` and `a>=1,<2`.
fn packages(list: &str) -> Result<Vec<String>, String> {
    let names = list.split_whitespace().flat_map(|word| {
        let has_own_commas = word.contains(['[', '<', '>']);
        word.trim_end_matches(',').split(move |it| it == ',' && !has_own_commas)
    });
    let names: Vec<_> = names.filter(|name| !name.is_empty()).map(str::to_owned).collect();
    if names.is_empty() { Err("it names no package".into()) } else { Ok(names) }
}

/// Whether a file of this name could itself begin with a code fence.
fn is_prose(path: &str) -> bool {
    let prose = ["md", "mdx", "mdc", "markdown", "qmd", "rmd", "txt"];
    path.rsplit_once('.').is_none_or(|(_, it)| prose.contains(&it.to_ascii_lowercase().as_str()))
}

/// A body without the newline after the opening tag, or a fence around all of it.
fn content_of(body: &str, prose: bool) -> &str {
    unfenced(body.trim(), prose)
        .or_else(|| body.strip_prefix('\n'))
        .or_else(|| body.strip_prefix("\r\n"))
        .unwrap_or(body)
}

fn unfenced(body: &str, prose: bool) -> Option<&str> {
    let (first, rest) = body.split_once('\n')?;
    let (inside, last) = rest.split_at(rest.rfind('\n').map_or(0, |at| at + 1));
    let ((ticks, language), closing) = (fence(first)?, fence(last)?);
    if closing.0 < ticks || !closing.1.is_empty() {
        return None;
    }
    // A document may start with one code block and end with another.
    let mut inner = inside.lines().filter_map(fence).filter(|&(length, _)| length >= ticks);
    let depth = inner.try_fold(0usize, |depth, (_, language)| match language {
        "" => depth.checked_sub(1),
        _ => Some(depth + 1),
    });
    (!prose || matches!(language, "md" | "markdown" | "mdx") || depth == Some(0)).then_some(inside)
}

/// The number of backticks and the language, if `line` is a code fence.
pub(super) fn fence(line: &str) -> Option<(usize, &str)> {
    let line = line.trim();
    let language = line.trim_start_matches('`');
    let ticks = line.len() - language.len();
    (ticks >= 3 && !language.contains('`')).then(|| (ticks, language.trim()))
}
