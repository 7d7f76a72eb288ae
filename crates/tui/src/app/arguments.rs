//! What may follow `/apply`, `/discard`, `/undo` and `/redo`.

use escrow_agent::{ApplyOptions, Keep, Side, UndoOrRedo};
use escrow_agent::{RelPath, Selection};

use super::App;
use crate::review::ReviewAction;

const SET_ASIDE: &str = "--set-aside";

impl App {
    pub(super) fn apply_command(&mut self, text: &str) {
        const USAGE: &str = "Nothing was changed. /apply takes paths or --set-aside, and --keep mine or --keep turn.";
        let (mut words, mut names) = (words(text), Vec::new());
        let (mut keep, mut is_set_aside) = (None, false);
        while let Some(word) = words.next() {
            match word {
                SET_ASIDE => is_set_aside = true,
                "--keep" => match words.next() {
                    Some("mine") => keep = Some(Side::Mine),
                    Some("turn") => keep = Some(Side::Turn),
                    _ => return self.chat.error(&USAGE),
                },
                _ if word.starts_with("--") => return self.chat.error(&USAGE),
                name => names.push(name),
            }
        }
        let Some(paths) = self.paths(names) else { return };
        let selection = match (is_set_aside, paths.is_empty()) {
            (true, true) => return self.land_set_aside(None, keep),
            (true, false) => return self.chat.error(&USAGE),
            (false, true) => Selection::All,
            (false, false) => Selection::Paths(paths),
        };
        let apply =
            ApplyOptions { selection, keep: keep.map(Keep::All), ..ApplyOptions::default() };
        self.settle_held(ReviewAction::Apply(apply));
    }

    pub(super) fn discard_command(&mut self, text: &str) {
        match text {
            "" => self.settle_held(ReviewAction::Discard),
            SET_ASIDE => self.confirm_discard_set_aside(),
            _ => self.chat.error(&"Nothing was dropped. /discard takes only --set-aside."),
        }
    }

    pub(super) fn reverse_command(&mut self, way: UndoOrRedo, text: &str) {
        // The command line spells it with `--only`.
        let names = words(text).filter(|word| *word != "--only").collect::<Vec<_>>();
        if names.is_empty() && !text.is_empty() {
            return self
                .chat
                .error(&"Nothing was changed. Name a path, or nothing for the whole turn.");
        }
        if let Some(only) = self.paths(names)
            && self.is_free()
        {
            self.reverse(escrow_agent::ReverseTarget::LatestIn(self.id), way, only);
        }
    }

    /// Completion puts `@` before a name. One that the project has with its `@` is meant as it is.
    fn paths(&mut self, names: Vec<&str>) -> Option<Vec<RelPath>> {
        let path = |name: &str| {
            let is_literal = self.project.root().join(name).symlink_metadata().is_ok();
            let bare = name.strip_prefix('@').filter(|bare| !is_literal && !bare.is_empty());
            self.project.path(bare.unwrap_or(name))
        };
        let paths = names.into_iter().map(path).collect::<Result<_, _>>();
        self.or_report(paths)
    }
}

/// Splits at spaces, except inside double quotes. Completion writes `@"a b"`.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split('"').enumerate();
    pieces
        .flat_map(|(at, piece)| piece.split(move |it: char| at % 2 == 0 && it.is_whitespace()))
        .filter(|word| !matches!(*word, "" | "@"))
}
