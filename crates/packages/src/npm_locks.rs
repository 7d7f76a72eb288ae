//! The lock files of npm, pnpm, yarn and bun.
//!
//! Yarn 1 and bun have formats of their own, which are read only in the layout that those tools write. Any other
//! layout counts as unreadable.

use escrow_sandbox::Outbound;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::collections::BTreeMap;
use url::Url;

use crate::package::{Ecosystem, Package};

/// Ways to name code that is in the project, or is listed by itself elsewhere in the file.
const LOCAL: &[&str] = &["file:", "link:", "workspace:", "portal:", "patch:"];

const MAX_YAML_NODES: usize = 20_000_000;

/// Splits `name@rest`, where the name may begin with a scope.
fn split(text: &str) -> Option<(&str, &str)> {
    let at = text.get(1..)?.find('@')? + 1;
    Some((&text[..at], &text[at + 1..]))
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}

/// The release that an entry installs. Its address counts, not the name and version beside it.
fn release(
    name: &str,
    version: &str,
    address: Option<&str>,
    outbound: &Outbound,
) -> Option<Package> {
    if LOCAL.iter().any(|local| address.unwrap_or(version).starts_with(local)) {
        return None;
    }
    let (name, version) = match version.strip_prefix("npm:") {
        Some(real) => split(real).unwrap_or((name, real)),
        None => (name, version),
    };
    let claimed = Package::new(Ecosystem::Npm, name, version);
    Some(match address {
        Some(address) => tarball(address, outbound).unwrap_or_else(|| claimed.at(address)),
        None => claimed,
    })
}

/// Reads `…/@scope/name/-/name-1.2.3.tgz` at one of the user's registries.
fn tarball(address: &str, outbound: &Outbound) -> Option<Package> {
    let url = Url::parse(address).ok().filter(|url| outbound.is_registry(url))?;
    let path = percent_decode_str(url.path()).decode_utf8_lossy();
    let (folder, file) = path.split_once("/-/")?;
    let (above, base) = folder.rsplit_once('/')?;
    let scope = above.rsplit('/').next().filter(|scope| scope.starts_with('@'));
    let name = scope.map_or(base.to_owned(), |scope| format!("{scope}/{base}"));
    let version = file
        .strip_prefix(&name)
        .or(file.strip_prefix(base))?
        .strip_prefix('-')?
        .strip_suffix(".tgz")?;
    Some(Package::new(Ecosystem::Npm, &name, version))
}

pub(crate) fn npm(text: &str, outbound: &Outbound) -> Option<Vec<Package>> {
    fn members<'a>(
        value: &'a Value,
        key: &str,
    ) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
        value[key].as_object().into_iter().flatten().map(|(name, entry)| (name.as_str(), entry))
    }
    let lock: Value = serde_json::from_str(text).ok().filter(Value::is_object)?;
    let installed = members(&lock, "packages").filter(|(_, entry)| entry["link"] != true);
    let mut entries: Vec<_> = installed
        .filter_map(|(path, entry)| {
            let folder = path.rsplit_once("node_modules/")?.1;
            Some((entry["name"].as_str().unwrap_or(folder), entry))
        })
        .collect();
    // The tree that npm 6 reads.
    let mut nested: Vec<_> = members(&lock, "dependencies").collect();
    while let Some((name, entry)) = nested.pop() {
        nested.extend(members(entry, "dependencies"));
        entries.push((name, entry));
    }
    let releases = entries.into_iter().filter_map(|(name, entry)| {
        release(
            name,
            entry["version"].as_str().unwrap_or_default(),
            entry["resolved"].as_str(),
            outbound,
        )
    });
    Some(releases.collect())
}

/// The lines that hold something.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| {
        !line.trim().is_empty() && !line.trim_start().starts_with('#') && *line != "---"
    })
}

/// Returns each line that is not indented, less its colon, with the indented lines below it.
fn blocks(text: &str) -> Option<Vec<(&str, Vec<&str>)>> {
    let mut blocks: Vec<(&str, Vec<&str>)> = Vec::new();
    for line in lines(text) {
        if line.starts_with(' ') {
            blocks.last_mut()?.1.push(line);
        } else {
            blocks.push((line.trim_end().trim_end_matches(':'), Vec::new()));
        }
    }
    Some(blocks)
}

/// Parses each document of a YAML file. The parser's default limits are too low for a monorepo's lock file.
fn yaml<T: DeserializeOwned>(text: &str) -> Option<Vec<T>> {
    let budget = serde_saphyr::budget! { max_events: MAX_YAML_NODES, max_nodes: MAX_YAML_NODES };
    serde_saphyr::from_multiple_with_options(text, serde_saphyr::options! { budget: budget }).ok()
}

#[derive(Deserialize)]
struct PnpmLock {
    packages: Option<BTreeMap<String, PnpmEntry>>,
}

#[derive(Deserialize)]
struct PnpmEntry {
    #[serde(default)]
    resolution: PnpmResolution,
}

#[derive(Default, Deserialize)]
struct PnpmResolution {
    tarball: Option<String>,
    repo: Option<String>,
}

pub(crate) fn pnpm(text: &str, outbound: &Outbound) -> Option<Vec<Package>> {
    let entries = yaml::<PnpmLock>(text)?.into_iter().filter_map(|lock| lock.packages).flatten();
    let releases = entries.filter_map(|(key, PnpmEntry { resolution })| {
        let key = key
            .trim_start_matches('/')
            .split('(')
            .next()
            .filter(|key| !key.starts_with("file:"))?;
        // Before version 6 of the format, a key was `name/1.2.3_peer@4.5.6`.
        let old = key.rsplit_once('/').filter(|(name, rest)| {
            rest.starts_with(|first: char| first.is_ascii_digit())
                && name.starts_with('@') == name.contains('/')
        });
        let old = old.and_then(|(name, rest)| Some((name, rest.split('_').next()?)));
        let (name, version) = old.or(split(key)).unwrap_or((key, ""));
        release(name, version, resolution.tarball.or(resolution.repo).as_deref(), outbound)
    });
    Some(releases.collect())
}

#[derive(Deserialize)]
struct YarnEntry {
    resolution: Option<String>,
}

/// Yarn 2 and later write YAML with a `__metadata` entry, by which yarn itself tells the two formats apart.
pub(crate) fn yarn(text: &str, outbound: &Outbound) -> Option<Vec<Package>> {
    const METADATA: &str = "__metadata";
    if !lines(text).any(|line| line.starts_with(METADATA)) {
        return yarn_1(text, outbound);
    }
    let mut packages = Vec::new();
    let entries = yaml::<BTreeMap<String, YarnEntry>>(text)?.into_iter().flatten();
    for (_, entry) in entries.filter(|(key, _)| key != METADATA) {
        let resolution = entry.resolution?;
        let (name, reference) = split(&resolution)?;
        let (version, archive) = reference.split_once("::__archiveUrl=").unzip();
        let archive = archive.map(|url| percent_decode_str(url).decode_utf8_lossy());
        packages.extend(release(name, version.unwrap_or(reference), archive.as_deref(), outbound));
    }
    Some(packages)
}

fn yarn_1(text: &str, outbound: &Outbound) -> Option<Vec<Package>> {
    let mut packages = Vec::new();
    for (heading, body) in blocks(text)? {
        let field = |name: &str| {
            let value = body.iter().rev().find_map(|line| {
                line.strip_prefix("  ")?.strip_prefix(name)?.strip_prefix([' ', ':'])
            });
            value.map(unquoted)
        };
        let (name, range) = split(unquoted(heading.split(", ").next()?))?;
        let local = LOCAL.iter().any(|local| range.starts_with(local)).then_some(range);
        packages.extend(release(name, field("version")?, field("resolved").or(local), outbound));
    }
    Some(packages)
}

pub(crate) fn bun(text: &str, outbound: &Outbound) -> Option<Vec<Package>> {
    let mut packages = Vec::new();
    let listed = text.split_once("\n  \"packages\": {")?.1;
    for line in lines(listed).take_while(|line| !line.trim_start().starts_with('}')) {
        let entry = line.split_once("\": ")?.1.trim_end_matches(',');
        let entry: Value = serde_json::from_str(entry).ok()?;
        let (name, version) = split(entry[0].as_str()?)?;
        packages.extend(release(
            name,
            version,
            entry[1].as_str().filter(|url| !url.is_empty()),
            outbound,
        ));
    }
    Some(packages)
}

/// Reads the `.yarn-integrity` file in which yarn 1 lists what it has installed.
pub(crate) fn yarn_integrity(text: &str, outbound: &Outbound) -> Option<Vec<Package>> {
    let record: Value = serde_json::from_str(text).ok()?;
    let entries = record["lockfileEntries"].as_object()?.iter();
    let installed = entries.filter_map(|(pattern, address)| {
        let address = address.as_str().filter(|address| !address.is_empty())?;
        release(split(pattern)?.0, "", Some(address), outbound)
    });
    Some(installed.collect())
}
