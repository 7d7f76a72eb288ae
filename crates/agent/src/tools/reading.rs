//! What the tools that read files have in common. They reach outside the project as far as policy allows.

use escrow_policy::Effect;
use escrow_project::{Failure, Named, Place, locate};

use crate::turn::{ToolRun, Turn};

/// The effects of `tool` reading `path`.
pub(super) async fn effects_of_reading(
    turn: &Turn,
    tool: &str,
    path: Option<&str>,
) -> Result<Vec<Effect>, Failure> {
    Ok(vec![match locate(&turn.open_turn, path.unwrap_or_default()).await?.found {
        Place::Inside(_) => Effect::Read,
        Place::Outside(outside) => outside.read_effect(turn.authority(), tool)?,
    }])
}

/// Finds `path` for a call whose permit covers it. Every secret that could be in an outside place is then known.
pub(super) async fn source(
    call: &ToolRun<'_>,
    path: Option<&str>,
) -> Result<Named<Place>, Failure> {
    let open_turn = &call.turn.open_turn;
    let named = locate(open_turn, path.unwrap_or_default()).await?;
    if let Place::Outside(outside) = &named.found {
        outside.check(&call.permit)?;
        open_turn.learn_secrets_near(&escrow_stage::RelPath::root());
        outside.learn_secrets();
    }
    Ok(named)
}
