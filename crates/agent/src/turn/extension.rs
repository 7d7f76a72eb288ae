//! How another crate adds tools, instructions and checks to turns, under the same policy as the built-in ones.

use std::any::Any;
use std::sync::Arc;

use escrow_policy::Mode;
use escrow_project::{Failure, ProjectExtension};
use futures_util::future::BoxFuture;

use super::Turn;
use super::tool::ToolEntry;

/// Something that takes part in the turns of some projects. It must not own an `Engine`, which owns it.
pub trait Extension: ProjectExtension {
    /// Returns its tools. A turn has them if the extension joins it.
    fn tools(&self) -> &'static [ToolEntry];

    /// Returns its part in a turn that is beginning. Every turn asks, so saying no must be cheap.
    fn join(&self, turn: &Turn) -> Option<Arc<dyn TurnExtension>>;
}

/// An extension's part in one turn. It is dropped when the turn is over.
pub trait TurnExtension: Any + Send + Sync {
    /// Text for the system prompt. It must not change within the turn.
    fn instructions(&self, _turn: &Turn) -> String {
        String::new()
    }

    /// Text for the system prompt of a model that writes action tags, and so cannot look anything up.
    fn briefing<'a>(&'a self, _turn: &'a Turn) -> BoxFuture<'a, Option<String>> {
        Box::pin(async { None })
    }

    /// Runs when the model has finished in build mode, before the landing. Text sends the model back to work,
    /// at most twice in a turn; after that, the user is shown its first line.
    fn check<'a>(&'a self, _turn: &'a Turn) -> BoxFuture<'a, Option<String>> {
        Box::pin(async { None })
    }
}

/// How often a turn's checks can send the model back to work.
const MAX_CHECKS: u32 = 2;

impl Turn {
    /// Returns the part that the extension `T` has in this turn.
    pub fn extension<T: TurnExtension>(&self) -> Result<&T, Failure> {
        let found = self.extensions.iter().find_map(|it| (&**it as &dyn Any).downcast_ref());
        found.ok_or_else(|| Failure("This tool is not available in this project.".into()))
    }

    /// Lets `extension` take part, if it wants to.
    pub(crate) fn join(&mut self, extension: &dyn Extension) {
        if let Some(part) = extension.join(self) {
            self.extensions.push(part);
            self.tools.extend(extension.tools());
        }
    }

    pub(crate) fn extension_instructions(&self) -> String {
        let texts = self.extensions.iter().map(|extension| extension.instructions(self));
        texts.filter(|text| !text.is_empty()).map(|text| format!("\n\n{text}")).collect()
    }

    pub(crate) async fn extension_briefings(&self) -> String {
        let mut text = String::new();
        for extension in &self.extensions {
            if let Some(briefing) = extension.briefing(self).await {
                let briefing = self.open_turn.session.redact(&briefing);
                text.extend(["\n\n", escrow_text::truncate(&briefing, self.result_bytes())]);
            }
        }
        text
    }

    /// What the extensions find wrong with the finished work, if the model is to hear of it.
    pub(crate) async fn objection(&self, sent_back: &mut u32) -> Option<String> {
        if self.mode != Mode::Build || self.open_turn.channel.is_interrupted() {
            return None;
        }
        for extension in &self.extensions {
            let Some(text) = extension.check(self).await else { continue };
            let first = text.lines().next().unwrap_or_default();
            if *sent_back == MAX_CHECKS {
                self.warn(first);
                continue;
            }
            *sent_back += 1;
            self.warn(&format!("{first} The model was asked to put that right."));
            return Some(escrow_text::truncate(&text, self.result_bytes()).to_owned());
        }
        None
    }
}
