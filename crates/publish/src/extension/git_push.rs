//! The `git_push` tool. It only queues the push, which is approved with the landing.

use escrow_agent::GitWork;
use escrow_agent::{Output, Reach, Tool, ToolRun, Turn, object};
use escrow_events::{Pending, ToolKind};
use escrow_project::Failure;
use escrow_store::Actor;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::git;
use crate::links::Links;
use crate::publisher::Publisher;

#[derive(Deserialize)]
pub(super) struct GitPush {}

impl Tool for GitPush {
    const NAME: &'static str = "git_push";
    const LABEL: &'static str = "Push";
    const KIND: ToolKind = ToolKind::Other;
    const REACH: Reach = Reach::BuildMode;
    const DESCRIPTION: &'static str = "Push the current branch to the linked remote, once this turn has landed. Only commits are pushed. Use it only when the user asks.";

    fn schema() -> Value {
        object(0, json!({}))
    }

    fn is_offered(turn: &Turn) -> bool {
        turn.extension::<Links>().is_ok_and(|links| links.remote.is_some())
    }

    fn subject(&self) -> String {
        String::new()
    }

    async fn run(self, call: ToolRun<'_>) -> Result<Output, Failure> {
        let publisher =
            Publisher::under(call.turn.project(), Actor::Tool(Self::NAME.into()), &call.permit);
        let remote = publisher.links()?.remote;
        let remote = remote
            .ok_or_else(|| Failure("No remote is linked. The user can link one.".into()))?
            .url;
        let branch = match GitWork::of(call.turn.stage().changes()?.git()).new_head() {
            Some(head) => head.strip_prefix("refs/heads/").map(str::to_owned),
            None => publisher.with_git(|_, git| Ok(git::current_branch(git))).await?,
        };
        let branch = branch.ok_or_else(|| Failure("The project is on no git branch.".into()))?;
        let said = format!("{branch} will be pushed once the turn has landed, if the user agrees.");
        call.turn.queue(Pending::Push { remote, branch });
        Ok(Output::text(said))
    }
}
