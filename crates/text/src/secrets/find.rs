//! Finds the secrets in a whole file, by its format.

use super::assignments::{Syntax, assignments};
use super::files::{Format, SecretFile};
use super::judge::{Evidence, Known, Part, embedded, known, parts};
use super::names::{NameKind, among, is_secret_group, kind_of};
use super::placeholder::contains_placeholder;
use super::shapes;
use super::values::{is_no_value, is_ordinary, is_random};
use crate::document::decode;
use crate::env::{entries, unquote};
use crate::lines::lines;

/// Returns the secrets in a file's content, for a redactor to learn.
pub fn secrets_in_file(file: SecretFile, bytes: &[u8]) -> Vec<Known> {
    decode(bytes)
        .map_or_else(Vec::new, |document| known(document.text(), find(file, document.text())))
}

/// Returns a git configuration with a word in place of each credential, or `None` if it has none.
pub fn git_config_without_credentials(text: &str) -> Option<String> {
    let found = Some(find(SecretFile::GIT_CONFIG, text)).filter(|found| !found.is_empty())?;
    let (mut clean, mut done) = (String::new(), 0);
    for Part { range, .. } in found {
        clean.extend([&text[done..range.start], "hidden"]);
        done = range.end;
    }
    Some(clean + &text[done..])
}

/// Returns the secret parts of `text`, in order and without overlap.
pub(super) fn find(file: SecretFile, text: &str) -> Vec<Part<'_>> {
    let evidence =
        if file.is_for_credentials { Evidence::NameOrRandomness } else { Evidence::Name };
    let mut found = match file.format {
        Format::Env => in_env(text, evidence),
        Format::Settings(syntax) => in_settings(text, syntax, evidence),
        Format::Netrc => in_netrc(text),
        Format::Pgpass => in_pgpass(text),
        Format::Single => in_single(text, evidence),
    };
    // A key that is spread over several lines belongs to no single value.
    let keys = shapes::find(text).into_iter().filter(|range| text[range.clone()].starts_with('-'));
    found.extend(keys.map(|range| Part { name: "", range }));
    found.retain(|part| {
        !part.range.is_empty() && !contains_placeholder(text[part.range.clone()].as_bytes())
    });
    found.sort_by_key(|part| (part.range.start, std::cmp::Reverse(part.range.end)));
    found.dedup_by(|next, part| {
        let overlaps = next.range.start < part.range.end;
        part.range.end = if overlaps { part.range.end.max(next.range.end) } else { part.range.end };
        overlaps
    });
    found
}

fn in_env(text: &str, evidence: Evidence) -> Vec<Part<'_>> {
    let mut found = Vec::new();
    for entry in entries(text) {
        let mut remark = entry.value.start;
        if let Some(name) = entry.variable {
            let (written, kind) = (&text[entry.value.clone()], kind_of(name));
            let start = entry.value.start + usize::from(unquote(written).len() < written.len());
            let own = parts(name, kind, unquote(written), evidence);
            found.extend(own.into_iter().map(|part| part.shifted(start)));
            remark = entry.value.end;
        }
        let prose = text[remark..entry.range.end].trim_end();
        found.extend(in_prose(prose).into_iter().map(|part| part.shifted(remark)));
    }
    found
}

/// Finds random words, and all that follows the likes of "password:" or "the key was".
fn in_prose(prose: &str) -> Vec<Part<'_>> {
    let mut found = embedded(prose, Evidence::Name, false);
    let (mut at, mut topic, mut is_announced) = (0, None, false);
    for piece in prose.split_inclusive([' ', '\t']) {
        let (start, word) = (at, piece.trim_end());
        at += piece.len();
        let is_url = word.contains("://");
        if is_announced && !word.is_empty() && !is_url && (!is_ordinary(word) || at == prose.len())
        {
            found.push(Part { name: topic.unwrap_or_default(), range: start..start + word.len() });
        } else if is_random(word) && !is_url {
            found.push(Part { name: "", range: start..start + word.len() });
        }
        let bare = word.trim_matches(|it: char| !it.is_alphanumeric());
        topic = topic
            .or(matches!(kind_of(bare), NameKind::Secret | NameKind::Doubtful).then_some(bare));
        is_announced |= topic.is_some() && (word.ends_with([':', '=']) || among("is was", word));
    }
    found
}

fn in_settings(text: &str, syntax: Syntax, evidence: Evidence) -> Vec<Part<'_>> {
    let mut found = Vec::new();
    for assignment in assignments(text, syntax) {
        let (name, value) = (assignment.name, &text[assignment.value.clone()]);
        let kind = match kind_of(name) {
            // A translation, or a constant, has its own name as its value.
            _ if evidence == Evidence::Name && value.eq_ignore_ascii_case(name) => {
                NameKind::Setting
            }
            NameKind::Neutral if is_secret_group(assignment.parent) => NameKind::Doubtful,
            kind => kind,
        };
        // An npm setting is named after its registry, as in `//registry.example.com/:_authToken`.
        let own_name = name.rsplit(':').next().unwrap_or(name);
        found.extend(
            parts(own_name, kind, value, evidence)
                .into_iter()
                .map(|part| part.shifted(assignment.value.start)),
        );
        // Git's `[url "…"]` sections and their like have a credential in the name itself.
        found.extend(in_name(text, name).chain(in_name(text, assignment.parent)));
    }
    found
}

/// `name` must be a slice of `text`, or empty.
fn in_name<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = Part<'a>> {
    let offset = name.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
    let inside = if name.contains('@') && name.len() <= 1024 {
        embedded(name, Evidence::Name, false)
    } else {
        Vec::new()
    };
    inside.into_iter().map(move |part| part.shifted(offset))
}

fn in_netrc(text: &str) -> Vec<Part<'_>> {
    let (mut found, mut at, mut previous) = (Vec::new(), 0, "");
    for piece in text.split_inclusive(|it: char| it.is_ascii_whitespace()) {
        let word = piece.trim_end();
        if among("password account", previous)
            || previous == "login" && word.len() >= 16 && is_random(word)
        {
            found.push(Part { name: previous, range: at..at + word.len() });
        }
        previous = if word.is_empty() { previous } else { word };
        at += piece.len();
    }
    found
}

/// Each line is `host:port:database:user:password`.
fn in_pgpass(text: &str) -> Vec<Part<'_>> {
    let (mut found, mut at) = (Vec::new(), 0);
    for line in lines(text) {
        if let [_, _, _, user, password] = line.content.splitn(5, ':').collect::<Vec<_>>()[..]
            && !line.content.starts_with('#')
        {
            let end = at + line.content.len();
            found.push(Part { name: user, range: end - password.len()..end });
        }
        at = line.end();
    }
    found
}

/// A file with no telling extension is one value if it is one word. Otherwise it is read as settings.
fn in_single(text: &str, evidence: Evidence) -> Vec<Part<'_>> {
    let (value, start) = (text.trim(), text.len() - text.trim_start().len());
    let is_one_word =
        !value.contains(char::is_whitespace) && !value.trim_end_matches('=').contains('=');
    if !is_one_word || value.contains("://") || value.starts_with('{') {
        let syntax =
            if text.contains(": ") && !text.contains(" = ") { Syntax::Yaml } else { Syntax::Ini };
        // Without a sign between names and values, a file such as `tokens.txt` is a list of words.
        let is_list = evidence == Evidence::Name
            && text.lines().any(|it| !it.is_empty() && !it.contains(['=', ':', '#', '[']));
        return if is_list { Vec::new() } else { in_settings(text, syntax, evidence) };
    }
    let is_secret =
        !is_no_value(value) && (evidence == Evidence::NameOrRandomness || !is_ordinary(value));
    Vec::from_iter(is_secret.then(|| Part { name: "", range: start..start + value.len() }))
}
