//! When a release came out, as the user's own registry tells it.

use parking_lot::Mutex;
use std::collections::{BTreeMap, HashMap};
use std::io::BufReader;

use escrow_sandbox::Outbound;
use futures_util::StreamExt;
use serde::Deserialize;

use crate::http::{Http, HttpError, HttpRequest, HttpResponse};
use crate::package::{Ecosystem, Package};
use crate::python_locks::{is_same_version, release_of_file};

const SIDE_BY_SIDE: usize = 12;
/// The longest-lived npm packages have documents of tens of megabytes.
const MAX_BYTES: usize = 256 << 20;

/// Why a release does not pass.
pub(crate) enum Age {
    Young(String),
    Unknown(String),
}

/// Versions with their dates. A version has one for each of its files.
type Dates = Vec<(String, String)>;

/// The user's registries.
struct Registries<'a> {
    outbound: &'a Outbound,
    http: &'a dyn Http,
    /// The registries that could not be reached, with the reason. They are not asked again.
    unreachable: Mutex<HashMap<String, String>>,
}

/// Those of `packages` that came out after `cutoff`, or whose date is not known.
pub(crate) async fn check<'a>(
    packages: &[&'a Package],
    cutoff: &str,
    outbound: &Outbound,
    http: &dyn Http,
) -> Vec<(&'a Package, Age)> {
    let mut by_name = BTreeMap::<_, Vec<&Package>>::new();
    for package in packages {
        by_name.entry((package.ecosystem, package.name.as_str())).or_default().push(package);
    }
    let registries = Registries { outbound, http, unreachable: Mutex::default() };
    let mut checks = Vec::new();
    for ((ecosystem, name), releases) in by_name {
        let registries = &registries;
        checks.push(async move {
            let dates = registries.dates(ecosystem, name).await;
            let judged = releases
                .into_iter()
                .filter_map(|release| Some((release, judge(release, &dates, cutoff)?)));
            judged.collect::<Vec<_>>()
        });
    }
    let failed: Vec<_> =
        futures_util::stream::iter(checks).buffer_unordered(SIDE_BY_SIDE).collect().await;
    let mut failed: Vec<_> = failed.into_iter().flatten().collect();
    failed.sort_by_key(|(package, _)| *package);
    failed
}

fn judge(release: &Package, dates: &Result<Dates, String>, cutoff: &str) -> Option<Age> {
    let dates = match dates {
        Ok(dates) => dates.iter(),
        Err(why) => return Some(Age::Unknown(why.clone())),
    };
    let is_date =
        |date: &&String| date.len() >= cutoff.len() && date.as_bytes().get(4) == Some(&b'-');
    // A file that was added to an old release is as new as any.
    let newest = dates
        .filter(|(version, _)| is_same_version(version, &release.version))
        .map(|(_, date)| date)
        .filter(is_date)
        .max();
    match newest {
        Some(date) => {
            (date.as_str() > cutoff).then(|| Age::Young(escrow_text::truncate(date, 10).to_owned()))
        }
        None => Some(Age::Unknown("the registry gives no date".into())),
    }
}

impl Registries<'_> {
    async fn dates(&self, ecosystem: Ecosystem, name: &str) -> Result<Dates, String> {
        let (base, path, accept) = match ecosystem {
            Ecosystem::Npm => (
                self.outbound.npm_registry(name).to_owned(),
                name.replace('/', "%2f"),
                "application/json",
            ),
            Ecosystem::Python => (
                self.outbound.python_index(),
                format!("{name}/"),
                "application/vnd.pypi.simple.v1+json",
            ),
            Ecosystem::Cargo => (self.outbound.cargo_index(), index_path(name), "text/plain"),
        };
        if let Some(why) = self.unreachable.lock().get(&base) {
            return Err(why.clone());
        }
        let url = format!("{}/{path}", base.trim_end_matches('/'));
        let sent = self.http.send(HttpRequest { url, accept, json: None, max_bytes: MAX_BYTES });
        let body = sent.await.map_err(|error| {
            if let HttpError::Unreachable(why) = &error {
                self.unreachable.lock().insert(base, why.clone());
            }
            error.describe("the registry")
        })?;
        let dates = tokio::task::spawn_blocking(move || read(ecosystem, body)).await;
        dates.ok().flatten().ok_or("the registry gives no date".into())
    }
}

/// A crate's file in a sparse index.
fn index_path(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    let part = |range| name.get::<std::ops::Range<usize>>(range).unwrap_or_default();
    match name.len() {
        length @ ..=2 => format!("{length}/{name}"),
        3 => format!("3/{}/{name}", part(0..1)),
        _ => format!("{}/{}/{name}", part(0..2), part(2..4)),
    }
}

fn read(ecosystem: Ecosystem, body: HttpResponse) -> Option<Dates> {
    #[derive(Deserialize)]
    struct NpmDocument {
        time: BTreeMap<String, serde_json::Value>,
    }
    #[derive(Deserialize)]
    struct SimplePage {
        files: Vec<File>,
    }
    #[derive(Deserialize)]
    struct File {
        filename: String,
        #[serde(rename = "upload-time")]
        time: Option<String>,
    }
    #[derive(Deserialize)]
    struct IndexLine {
        vers: String,
        pubtime: Option<String>,
    }
    let reader = BufReader::new(body);
    Some(match ecosystem {
        Ecosystem::Npm => {
            let times = serde_json::from_reader::<_, NpmDocument>(reader).ok()?.time.into_iter();
            times.filter_map(|(version, date)| Some((version, date.as_str()?.to_owned()))).collect()
        }
        Ecosystem::Python => {
            let files = serde_json::from_reader::<_, SimplePage>(reader).ok()?.files.into_iter();
            files
                .filter_map(|file| {
                    Some((release_of_file(&file.filename)?.1.to_owned(), file.time?))
                })
                .collect()
        }
        Ecosystem::Cargo => {
            let lines = serde_json::Deserializer::from_reader(reader).into_iter::<IndexLine>();
            lines
                .map_while(Result::ok)
                .filter_map(|line| Some((line.vers, line.pubtime?)))
                .collect()
        }
    })
}
