//! OSV's batch query. An advisory whose id starts with `MAL-` marks malware.

use std::collections::{BTreeMap, BTreeSet};

use escrow_sandbox::Outbound;
use reqwest::Url;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::json;

use super::{Ecosystem, Package};
use crate::tools::Failure;
use crate::web::{self, Body};

/// The most queries that OSV takes at once.
const BATCH: usize = 1000;
const MAX_BYTES: usize = 32 << 20;

#[derive(Deserialize)]
struct Batch {
    results: Vec<Page>,
}

#[derive(Deserialize)]
struct Page {
    #[serde(default)]
    vulns: Vec<Advisory>,
    next_page_token: Option<String>,
}

#[derive(Deserialize)]
struct Advisory {
    id: String,
}

/// Each of `packages` that is known malware, with its advisories.
pub(super) async fn malware(
    address: &str,
    packages: &[&Package],
    outbound: &Outbound,
) -> Result<Vec<String>, Failure> {
    let exact = packages
        .iter()
        .filter(|package| package.version.starts_with(|first: char| first.is_ascii_digit()));
    let mut waiting: Vec<(&Package, Option<String>)> =
        exact.map(|package| (*package, None)).collect();
    if waiting.is_empty() {
        return Ok(Vec::new());
    }
    if address == "off" {
        return Err(Failure("OSV is turned off".into()));
    }
    let url = Url::parse(&format!(
        "{}/v1/querybatch",
        address.trim_end_matches('/').trim_end_matches("/v1")
    ));
    let url = url.map_err(|_| Failure("osv_url is not a URL".into()))?;
    let client = web::client(&url, outbound)?.build()?;
    let mut found = BTreeMap::<&Package, BTreeSet<String>>::new();
    while !waiting.is_empty() {
        let asked = waiting.split_off(waiting.len().saturating_sub(BATCH));
        let queries: Vec<_> =
            asked.iter().map(|(package, token)| query(package, token.as_deref())).collect();
        let request = client.post(url.clone()).header(CONTENT_TYPE, "application/json");
        let sent = request.body(json!({"queries": queries}).to_string()).send().await;
        let response = sent.map_err(|error| web::unreachable(&url, error))?;
        if !response.status().is_success() {
            return Err(Failure(format!("OSV answered {}", response.status())));
        }
        let batch =
            serde_json::from_reader::<_, Batch>(Body::of(response, MAX_BYTES).await?.reader()).ok();
        let batch = batch.filter(|batch| batch.results.len() == asked.len());
        let batch = batch.ok_or_else(|| Failure("OSV's answer could not be understood".into()))?;
        for ((package, last), page) in asked.into_iter().zip(batch.results) {
            for advisory in
                page.vulns.into_iter().filter(|advisory| advisory.id.starts_with("MAL-"))
            {
                found.entry(package).or_default().insert(advisory.id);
            }
            let next = page
                .next_page_token
                .filter(|token| !token.is_empty() && Some(token) != last.as_ref());
            waiting.extend(next.map(|token| (package, Some(token))));
        }
    }
    Ok(found
        .into_iter()
        .map(|(package, ids)| format!("{package} ({})", Vec::from_iter(ids).join(", ")))
        .collect())
}

fn query(package: &Package, page_token: Option<&str>) -> serde_json::Value {
    let ecosystem = match package.ecosystem {
        Ecosystem::Npm => "npm",
        Ecosystem::Python => "PyPI",
        Ecosystem::Cargo => "crates.io",
    };
    let mut query = json!({"package": {"name": package.name, "ecosystem": ecosystem}, "version": package.version});
    if let Some(token) = page_token {
        query["page_token"] = token.into();
    }
    query
}
