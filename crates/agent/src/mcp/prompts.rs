//! A server's prompts, as the slash commands `/mcp__SERVER__PROMPT`.

use escrow_events::{Cause, Reason};
use escrow_mcp::{McpRequest, PinnedPrompt, ServerOutput, render};
use escrow_model::Part;
use escrow_policy::{Confirmation, Effect};
use escrow_project::{Failure, OpenTurn};
use serde_json::{Map, Value};

use super::{McpServers, PREFIX, full_name};
use crate::options::Prompt;

const MAX_BYTES: usize = 256 << 10;

/// Fills in a leading command of a server's, and says whether there was one.
pub(crate) async fn expand_prompt(
    open_turn: &OpenTurn,
    servers: &McpServers,
    prompt: &mut Prompt,
    sees_images: bool,
) -> Result<bool, Cause> {
    let fetched = fetch(open_turn, servers, &prompt.text).await;
    let fetched = fetched.map_err(|why| Cause::new(Reason::Aborted, why.0))?;
    let Some(ServerOutput { text, images, .. }) = fetched else { return Ok(false) };
    prompt.text = text;
    prompt.attachments.extend(images.into_iter().filter(|_| sees_images).map(Part::Image));
    Ok(true)
}

async fn fetch(
    open_turn: &OpenTurn,
    servers: &McpServers,
    prompt: &str,
) -> Result<Option<ServerOutput>, Failure> {
    let Some(line) = prompt.strip_prefix('/') else { return Ok(None) };
    let (command, words) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let Some((name, _)) = command.strip_prefix(PREFIX).and_then(|rest| rest.split_once("__"))
    else {
        return Ok(None);
    };
    let server = servers.approved(name).map_err(Failure)?;
    let prompts = server.approval.lock().clone().map_err(Failure)?.offer.prompts;
    let (own_name, prompt) = (prompts.into_iter())
        .find(|(own, _)| full_name(name, own) == command)
        .ok_or_else(|| Failure(format!("The MCP server {name} has no such prompt.")))?;
    let arguments = fill(&prompt, words.trim())
        .ok_or_else(|| Failure(format!("Use it as /{command}{}", prompt.usage())))?;
    let effect = Effect::Mcp {
        server: name.to_owned(),
        tool: own_name.clone(),
        arguments: format!("{arguments:#}"),
        read_only: true,
    };
    // The prompt itself asks for it, but in an unattended run no person is there to have typed it.
    let by = match open_turn.channel.is_attended() {
        true => Confirmation::Person,
        false => Confirmation::Earlier("the prompt names it".into()),
    };
    let permit = open_turn.authority.confirm("prompt", vec![effect], by)?;
    let answer = server
        .request(open_turn, servers, &permit, McpRequest::Prompt(&own_name), arguments)
        .await?;
    let output = render(&answer.value);
    if output.text.len() > MAX_BYTES {
        return Err(Failure(format!("/{command} is over the limit of 256 KiB.")));
    }
    Ok(Some(output))
}

/// One word or quotation for each argument in turn. The last takes all that is left.
fn fill(prompt: &PinnedPrompt, mut words: &str) -> Option<Value> {
    let mut arguments = Map::new();
    for (index, (name, is_required)) in prompt.arguments.iter().enumerate() {
        let is_last = index + 1 == prompt.arguments.len();
        let (value, rest) = match words.strip_prefix('"').and_then(|rest| rest.split_once('"')) {
            Some((quoted, rest)) if !is_last || rest.is_empty() => (quoted, rest),
            _ if is_last => (words, ""),
            _ => words.split_once(char::is_whitespace).unwrap_or((words, "")),
        };
        if !value.is_empty() {
            arguments.insert(name.clone(), value.into());
        } else if *is_required {
            return None;
        }
        words = rest.trim_start();
    }
    words.is_empty().then(|| arguments.into())
}
