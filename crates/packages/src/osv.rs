//! Asks OSV which releases are known malware.
//!
//! An advisory marks malware if its id starts with `MAL-`, or if it has the weakness CWE-506 (embedded malicious
//! code). GitHub files hijacked releases in the second way.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::http::{Http, HttpRequest};
use crate::package::Package;

/// The most queries that OSV takes at once.
const BATCH: usize = 1000;
const MAX_BYTES: usize = 32 << 20;
const SIDE_BY_SIDE: usize = 12;
const NOT_UNDERSTOOD: &str = "OSV's answer could not be understood";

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

/// What OSV says about some releases.
#[derive(Default)]
pub(crate) struct Advisories<'a> {
    /// Each release that is known malware, with the ids that say so.
    pub(crate) malware: Vec<String>,
    /// The releases that have an advisory which could not be read, with the reason.
    pub(crate) unread: Vec<(&'a Package, String)>,
}

/// Looks up `packages` at `address`. An error means that none of them was checked.
pub(crate) async fn look_up<'a>(
    address: &str,
    packages: &[&'a Package],
    http: &dyn Http,
) -> Result<Advisories<'a>, String> {
    let is_exact = |it: &&Package| it.version.starts_with(|first: char| first.is_ascii_digit());
    let exact: Vec<&Package> = packages.iter().copied().filter(is_exact).collect();
    if exact.is_empty() {
        return Ok(Advisories::default());
    }
    if address == "off" {
        return Err("OSV is turned off".into());
    }
    let api = format!("{}/v1", address.trim_end_matches('/').trim_end_matches("/v1"));
    let ids = advisory_ids(&api, exact, http).await?;
    let mut reads = Vec::new();
    for id in ids.values().flatten().collect::<BTreeSet<_>>() {
        let api = &api;
        reads.push(async move { (id, marks_malware(api, id, http).await) });
    }
    let verdicts: BTreeMap<_, _> =
        futures_util::stream::iter(reads).buffer_unordered(SIDE_BY_SIDE).collect().await;

    let mut found = Advisories::default();
    for (package, ids) in &ids {
        let marking = ids.iter().filter(|id| verdicts.get(id) == Some(&Ok(true)));
        let marking: Vec<&str> = marking.map(String::as_str).collect();
        if !marking.is_empty() {
            found.malware.push(format!("{package} ({})", marking.join(", ")));
        } else if let Some(why) = ids.iter().find_map(|id| verdicts.get(id)?.clone().err()) {
            found.unread.push((package, why));
        }
    }
    Ok(found)
}

async fn advisory_ids<'a>(
    api: &str,
    packages: Vec<&'a Package>,
    http: &dyn Http,
) -> Result<BTreeMap<&'a Package, BTreeSet<String>>, String> {
    let mut waiting: Vec<_> = packages.into_iter().map(|package| (package, None)).collect();
    let mut found = BTreeMap::<_, BTreeSet<String>>::new();
    while !waiting.is_empty() {
        let asked = waiting.split_off(waiting.len().saturating_sub(BATCH));
        let queries: Vec<_> = asked.iter().map(|(package, token)| query(package, token)).collect();
        let body = json!({"queries": queries}).to_string();
        let batch: Batch = request(format!("{api}/querybatch"), Some(body), http).await?;
        if batch.results.len() != asked.len() {
            return Err(NOT_UNDERSTOOD.into());
        }
        for ((package, last), page) in asked.into_iter().zip(batch.results) {
            found.entry(package).or_default().extend(page.vulns.into_iter().map(|it| it.id));
            let is_new = |token: &String| !token.is_empty() && Some(token) != last.as_ref();
            waiting.extend(page.next_page_token.filter(is_new).map(|token| (package, Some(token))));
        }
    }
    Ok(found)
}

/// The batch query returns only ids, so an ordinary advisory has to be fetched to see its weaknesses.
async fn marks_malware(api: &str, id: &str, http: &dyn Http) -> Result<bool, String> {
    if id.starts_with("MAL-") {
        return Ok(true);
    }
    if !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_:".contains(&byte)) {
        return Err(NOT_UNDERSTOOD.into());
    }
    let advisory: Value = request(format!("{api}/vulns/{id}"), None, http).await?;
    let weaknesses = advisory["database_specific"]["cwe_ids"].as_array();
    Ok(advisory["withdrawn"].is_null()
        && weaknesses.is_some_and(|all| all.contains(&"CWE-506".into())))
}

async fn request<T: serde::de::DeserializeOwned>(
    url: String,
    json: Option<String>,
    http: &dyn Http,
) -> Result<T, String> {
    let request = HttpRequest { url, accept: "application/json", json, max_bytes: MAX_BYTES };
    let body = http.send(request).await.map_err(|error| error.describe("OSV"))?;
    serde_json::from_reader(std::io::BufReader::new(body)).map_err(|_| NOT_UNDERSTOOD.into())
}

fn query(package: &Package, page_token: &Option<String>) -> Value {
    let name = json!({"name": package.name, "ecosystem": package.ecosystem.osv_name()});
    let mut query = json!({"package": name, "version": package.version});
    if let Some(token) = page_token {
        query["page_token"] = token.as_str().into();
    }
    query
}
