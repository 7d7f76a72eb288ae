//! What may follow `/apply`, `/undo` and `/redo`.

use escrow_agent::Side;

pub(crate) const SET_ASIDE: &str = "--set-aside";

#[derive(Default)]
pub(crate) struct Arguments<'a> {
    pub(crate) paths: Vec<&'a str>,
    /// One side for all, or one for each place.
    pub(crate) keep: Vec<Side>,
    pub(crate) set_aside: bool,
    pub(crate) run: bool,
}

impl<'a> Arguments<'a> {
    /// `None` if a flag is unknown, or lacks its value.
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let (mut words, mut found) = (words(text), Self::default());
        while let Some(word) = words.next() {
            match word {
                SET_ASIDE => found.set_aside = true,
                "--run" => found.run = true,
                "--keep" => {
                    found.keep = words.next()?.split(',').map(side).collect::<Option<_>>()?
                }
                "--only" => found.paths.push(words.next()?),
                _ if word.starts_with("--") => return None,
                path => found.paths.push(path),
            }
        }
        Some(found)
    }

    pub(crate) fn has_flags(&self) -> bool {
        self.set_aside || self.run || !self.keep.is_empty()
    }
}

fn side(name: &str) -> Option<Side> {
    match name {
        "mine" => Some(Side::Mine),
        "turn" => Some(Side::Turn),
        _ => None,
    }
}

/// Splits at spaces, except inside double quotes.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split('"').enumerate();
    pieces
        .flat_map(|(at, piece)| piece.split(move |it: char| at % 2 == 0 && it.is_whitespace()))
        .filter(|word| !word.is_empty())
}
