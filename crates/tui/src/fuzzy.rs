//! Ranking names against a few typed letters.

/// The places of the `names` that have the letters of `query` in order, best first. Ties keep their order.
pub(crate) fn rank<'a>(query: &str, names: impl Iterator<Item = &'a str>) -> Vec<usize> {
    let query = query.to_lowercase();
    let mut ranked: Vec<_> =
        names.enumerate().filter_map(|(at, name)| Some((distance(&query, name)?, at))).collect();
    ranked.sort_unstable();
    ranked.into_iter().map(|(_, at)| at).collect()
}

fn distance(query: &str, name: &str) -> Option<(u8, usize)> {
    if query.is_empty() {
        return Some((0, 0));
    }
    let name = name.to_lowercase();
    let (mut letters, mut gaps) = (name.chars().rev(), 0);
    // From the end, where a path has its file's name.
    for (index, wanted) in query.chars().rev().enumerate() {
        let skipped = letters.position(|letter| letter == wanted)?;
        gaps += usize::from(index > 0 && skipped > 0);
    }
    let last = name.rsplit('/').next().unwrap_or_default();
    let places =
        [name == query, last.starts_with(query), last.contains(query), name.contains(query)];
    Some(match (0..).zip(places).find(|(_, found)| *found) {
        Some((class, _)) => (class, name.len()),
        None => (u8::MAX, gaps * 16 + name.len()),
    })
}
