//! Lists many paths within a limit of size.

use std::collections::BTreeMap;
use std::fmt::Write;

/// Past this many files, a listing stops counting.
pub(crate) const COUNTED: usize = 200_000;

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
