//! Python's lock files, pinned requirements, and pip's report of what it would install.

use escrow_sandbox::Outbound;
use serde_json::Value;

use crate::package::python_name;
use crate::package::{Ecosystem, Package};
use url::Url;

/// The project's name and the version in the name of a wheel or a source archive.
pub(crate) fn release_of_file(file: &str) -> Option<(String, &str)> {
    let (name, version) = match file.strip_suffix(".whl") {
        Some(wheel) => wheel.split('-').next().zip(wheel.split('-').nth(1))?,
        None => [".tar.gz", ".zip", ".tar.bz2", ".tgz"]
            .iter()
            .find_map(|ending| file.strip_suffix(ending))?
            .rsplit_once('-')?,
    };
    Some((python_name(name), version))
}

/// `1.0` and `1.0.0` are one version.
pub(crate) fn is_same_version(one: &str, other: &str) -> bool {
    one.trim_end_matches(".0").eq_ignore_ascii_case(other.trim_end_matches(".0"))
}

/// uv, Poetry, PDM and `pylock.toml`.
pub(crate) fn in_toml(text: &str, outbound: &Outbound) -> Option<Vec<Package>> {
    let lock: toml::Table = text.parse().ok()?;
    let mut packages = Vec::new();
    for entry in lock
        .get("package")
        .or(lock.get("packages"))
        .map_or(Some(&Vec::new()), toml::Value::as_array)?
    {
        let source = entry.get("source").unwrap_or(entry);
        let text = |key: &str| {
            source
                .get(key)
                .map(|value| value.get("url").unwrap_or(value))
                .and_then(toml::Value::as_str)
        };
        let is_local = ["editable", "virtual", "directory", "path"]
            .iter()
            .any(|key| source.get(key).is_some_and(|value| !value.is_bool()))
            || matches!(text("type"), Some("directory" | "file"));
        if is_local {
            continue;
        }
        let version = entry.get("version").and_then(toml::Value::as_str).unwrap_or_default();
        let package = Package::new(Ecosystem::Python, entry.get("name")?.as_str()?, version);
        let origin =
            ["git", "vcs", "archive", "url", "registry", "index"].into_iter().find_map(text);
        let wheels = entry.get("wheels").and_then(toml::Value::as_array).into_iter().flatten();
        // The files' addresses count, not the name and version beside them.
        let stray = wheels
            .chain(entry.get("sdist"))
            .filter_map(|file| file.get("url")?.as_str())
            .find(|url| {
                let file = url.rsplit('/').next().unwrap_or_default().replace("%2B", "+");
                let is_this = release_of_file(&file).is_some_and(|(name, named)| {
                    name == package.name && is_same_version(named, version)
                });
                !(is_this && is_registry(url, outbound) && !url.contains(['#', '?']))
            });
        packages.push(match origin.filter(|url| !is_registry(url, outbound)).or(stray) {
            Some(url) => package.at(url),
            None => package,
        });
    }
    Some(packages)
}

pub(crate) fn pipenv(text: &str, _: &Outbound) -> Option<Vec<Package>> {
    let lock: serde_json::Map<String, Value> = serde_json::from_str(text).ok()?;
    let groups = lock
        .iter()
        .filter(|(group, _)| *group != "_meta")
        .filter_map(|(_, group)| group.as_object());
    let packages =
        groups.flatten().filter(|(_, entry)| entry["path"].is_null()).map(|(name, entry)| {
            let version = entry["version"].as_str().unwrap_or_default().trim_start_matches('=');
            let package = Package::new(Ecosystem::Python, name, version);
            entry["git"].as_str().or(entry["file"].as_str()).into_iter().fold(package, Package::at)
        });
    Some(packages.collect())
}

/// Only a pinned line or an address names a release; a range is left to whoever installs it.
pub(crate) fn requirements(text: &str, outbound: &Outbound) -> Option<Vec<Package>> {
    let text = text.replace("\\\n", "");
    let packages = text.lines().filter_map(|line| {
        let line = line.split(" #").next()?.trim();
        if line.starts_with('#') {
            return None;
        }
        if let Some(url) = line.split([' ', '=']).find(|word| word.contains("://")) {
            let is_own_index =
                line.starts_with("-") && !line.starts_with("-e") && is_registry(url, outbound);
            return (!is_own_index)
                .then(|| Package::new(Ecosystem::Python, "requirement", "").at(line));
        }
        let requirement: String =
            line.split(';').next()?.split(" --").next()?.split_whitespace().collect();
        let name = requirement.split(['[', '(', '=', '<', '>', '!', '~']).next()?;
        let version =
            requirement.split_once("==")?.1.trim_start_matches('=').split([',', ')']).next()?;
        (!version.contains('*')).then(|| Package::new(Ecosystem::Python, name, version))
    });
    Some(packages.collect())
}

/// What `pip install --dry-run --report -` would install.
pub(crate) fn pip_report(report: &[u8], outbound: &Outbound) -> Option<Vec<Package>> {
    let report: Value = serde_json::from_slice(report).ok()?;
    let release = |item: &Value| {
        let (facts, url) = (&item["metadata"], item["download_info"]["url"].as_str()?);
        let package =
            Package::new(Ecosystem::Python, facts["name"].as_str()?, facts["version"].as_str()?);
        Some(if is_registry(url, outbound) { package } else { package.at(url) })
    };
    report["install"].as_array()?.iter().map(release).collect()
}

fn is_registry(url: &str, outbound: &Outbound) -> bool {
    Url::parse(url).is_ok_and(|url| outbound.is_registry(&url))
}
