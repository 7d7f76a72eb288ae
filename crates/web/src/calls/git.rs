//! An app's branches, and its linked remote.

use escrow_publish::{CheckedOut, GitBranch, NewPullRequest, PullRequest, Pushed};
use serde::Deserialize;
use ts_rs::TS;

use super::{InApp, Table};
use crate::builder::Builder;
use crate::failure::Answer;

pub(super) fn list(table: &mut impl Table) {
    table.add("push", push);
    table.add("pull", pull);
    table.add("branches", branches);
    table.add("create_branch", create_branch);
    table.add("switch_branch", switch_branch);
    table.add("pull_request", pull_request);
}

#[derive(Deserialize, TS)]
struct OnBranch {
    app: String,
    name: String,
}

#[derive(Deserialize, TS)]
struct Proposing {
    app: String,
    request: NewPullRequest,
}

async fn push(builder: Builder, input: InApp) -> Answer<Pushed> {
    Ok(builder.publisher(&input.app)?.push(None).await?)
}

async fn pull(builder: Builder, input: InApp) -> Answer<CheckedOut> {
    Ok(builder.publisher(&input.app)?.pull(None).await?)
}

async fn branches(builder: Builder, input: InApp) -> Answer<Vec<GitBranch>> {
    Ok(builder.publisher(&input.app)?.branches().await?)
}

async fn create_branch(builder: Builder, input: OnBranch) -> Answer<CheckedOut> {
    Ok(builder.publisher(&input.app)?.create_branch(&input.name).await?)
}

async fn switch_branch(builder: Builder, input: OnBranch) -> Answer<CheckedOut> {
    Ok(builder.publisher(&input.app)?.switch_branch(&input.name).await?)
}

async fn pull_request(builder: Builder, input: Proposing) -> Answer<PullRequest> {
    Ok(builder.publisher(&input.app)?.pull_request(input.request).await?)
}
