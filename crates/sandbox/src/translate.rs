//! Swaps a mirror's path and the project's, so that neither the model nor the user meets the mirror.

use std::ffi::OsString;
use std::path::Path;

/// Replaces paths with others in a stream, however the stream is cut.
#[derive(Clone, Debug)]
pub(crate) struct Translator(Vec<Replacer>);

impl Translator {
    pub(crate) fn new<'a>(pairs: impl IntoIterator<Item = (&'a Path, &'a Path)>) -> Self {
        Self(pairs.into_iter().map(|(from, to)| Replacer::new(from, to)).collect())
    }

    /// The translated bytes so far, without a tail that may be the start of a path.
    pub(crate) fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.0.iter_mut().fold(bytes.to_vec(), |bytes, replacer| replacer.push(&bytes))
    }

    pub(crate) fn finish(&mut self) -> Vec<u8> {
        self.0.iter_mut().fold(Vec::new(), |bytes, it| [it.push(&bytes), it.finish()].concat())
    }
}

#[derive(Clone, Debug)]
struct Replacer {
    from: Vec<u8>,
    to: Vec<u8>,
    held: Vec<u8>,
}

impl Replacer {
    fn new(from: &Path, to: &Path) -> Self {
        let bytes = |path: &Path| path.as_os_str().as_encoded_bytes().to_vec();
        Self { from: bytes(from), to: bytes(to), held: Vec::new() }
    }

    fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(bytes);
        let mut out = Vec::with_capacity(self.held.len());
        let mut done = 0;
        for at in memchr::memmem::find_iter(&self.held, &self.from) {
            let end = at + self.from.len();
            // Only the next byte shows whether this is the path, or a neighbour with a longer name.
            if self
                .held
                .get(end)
                .is_some_and(|&next| !next.is_ascii_alphanumeric() && !b"-_".contains(&next))
            {
                out.extend_from_slice(&self.held[done..at]);
                out.extend_from_slice(&self.to);
                done = end;
            }
        }
        let earliest = self.held.len().saturating_sub(self.from.len()).max(done);
        let partial =
            (earliest..self.held.len()).find(|&at| self.from.starts_with(&self.held[at..]));
        let keep = partial.unwrap_or(self.held.len());
        out.extend_from_slice(&self.held[done..keep]);
        self.held.drain(..keep);
        out
    }

    fn finish(&mut self) -> Vec<u8> {
        let rest = std::mem::take(&mut self.held);
        if rest == self.from { self.to.clone() } else { rest }
    }
}

/// Replaces `from` where it stands as a whole path or the start of one: `/app` in `cd /app/src`,
/// but not in `/application` or `src/app`.
pub(crate) fn replace_path(text: &str, from: &str, to: &Path) -> OsString {
    let in_name = |c: char| c.is_alphanumeric() || "._-~}".contains(c);
    let mut out = OsString::new();
    let mut done = 0;
    for (at, _) in text.match_indices(from) {
        let end = at + from.len();
        if !text[..at].ends_with(in_name) && !text[end..].starts_with(in_name) {
            out.push(&text[done..at]);
            out.push(to);
            done = end;
        }
    }
    out.push(&text[done..]);
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_translated_wherever_the_stream_is_cut() {
        let text = b"at /m/m/x: //m/m /m/ /m/m-2 /m/m";
        for size in 1..=text.len() {
            let mut translator = Replacer::new("/m/m".as_ref(), "/project".as_ref());
            let mut out: Vec<u8> =
                text.chunks(size).flat_map(|chunk| translator.push(chunk)).collect();
            out.extend(translator.finish());
            assert_eq!(out, b"at /project/x: //project /m/ /m/m-2 /project", "chunks of {size}");
        }
    }

    #[test]
    fn only_whole_paths_are_replaced_in_a_command() {
        let script = "cd /app && ls /app/src src/app /apple ./app '/app' ${X}/app";
        assert_eq!(
            replace_path(script, "/app", "/m".as_ref()),
            "cd /m && ls /m/src src/app /apple ./app '/m' ${X}/app"
        );
    }
}
