//! The lock files of npm, pnpm, yarn and bun. Those that are not JSON are read only in the layout that
//! their tools write; any other counts as unreadable.

use escrow_sandbox::Outbound;
use serde_json::Value;
use url::Url;

use crate::package::{Ecosystem, Package};

/// Ways to name code that is in the project, or is listed by itself elsewhere in the file.
const LOCAL: &[&str] = &["file:", "link:", "workspace:", "portal:", "patch:"];

/// `name@rest`, where the name may begin with a scope.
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
    let path = url.path().replace("%2f", "/").replace("%2F", "/").replace("%40", "@");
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

/// Each line that is indented by `indent`, less its colon, with the deeper lines below it.
fn blocks<'a>(
    lines: impl IntoIterator<Item = &'a str>,
    indent: usize,
) -> Option<Vec<(&'a str, Vec<&'a str>)>> {
    let mut blocks: Vec<(&str, Vec<&str>)> = Vec::new();
    for line in lines {
        let rest =
            line.get(indent..).filter(|_| line.bytes().take(indent).all(|byte| byte == b' '))?;
        if rest.starts_with(' ') {
            blocks.last_mut()?.1.push(line);
        } else {
            blocks.push((rest.trim_end().trim_end_matches(':'), Vec::new()));
        }
    }
    Some(blocks)
}

pub(crate) fn pnpm(text: &str, outbound: &Outbound) -> Option<Vec<Package>> {
    let mut packages = Vec::new();
    for (section, body) in blocks(lines(text), 0)? {
        let (key, value) = section.split_once(':').unwrap_or((section, ""));
        if !key.bytes().all(|byte| byte.is_ascii_alphanumeric())
            || key == "packages" && !matches!(value.trim(), "" | "{}")
        {
            return None;
        }
        for (key, body) in if key == "packages" { blocks(body, 2)? } else { Vec::new() } {
            let key = unquoted(key).trim_start_matches('/').split('(').next()?;
            let field = |name: &str| {
                let value = body.iter().find_map(|line| Some(line.split_once(name)?.1))?;
                value.split([',', '}']).next().map(unquoted)
            };
            if body.is_empty() {
                return None;
            }
            if key.starts_with("file:") {
                continue;
            }
            // Before version 6 of the format, a key was `name/1.2.3_peer@4.5.6`.
            let old = key.rsplit_once('/').filter(|(name, rest)| {
                rest.starts_with(|first: char| first.is_ascii_digit())
                    && name.starts_with('@') == name.contains('/')
            });
            let old = old.and_then(|(name, rest)| Some((name, rest.split('_').next()?)));
            let (name, version) = old.or(split(key)).unwrap_or((key, ""));
            packages.extend(release(
                name,
                version,
                field("tarball: ").or(field("repo: ")),
                outbound,
            ));
        }
    }
    Some(packages)
}

pub(crate) fn yarn(text: &str, outbound: &Outbound) -> Option<Vec<Package>> {
    let mut packages = Vec::new();
    for (heading, body) in blocks(lines(text), 0)? {
        let field = |name: &str| {
            let value = body.iter().rev().find_map(|line| {
                line.strip_prefix("  ")?.strip_prefix(name)?.strip_prefix([' ', ':'])
            });
            value.map(unquoted)
        };
        if heading == "__metadata" {
            continue;
        }
        if let Some(resolution) = field("resolution") {
            let (name, reference) = split(resolution)?;
            let (version, archive) = reference.split_once("::__archiveUrl=").unzip();
            let archive =
                archive.map(|url| url.replace("%3A", ":").replace("%2F", "/").replace("%25", "%"));
            packages.extend(release(
                name,
                version.unwrap_or(reference),
                archive.as_deref(),
                outbound,
            ));
        } else {
            let (name, range) = split(unquoted(heading.split(", ").next()?))?;
            let local = LOCAL.iter().any(|local| range.starts_with(local)).then_some(range);
            packages.extend(release(
                name,
                field("version")?,
                field("resolved").or(local),
                outbound,
            ));
        }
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
