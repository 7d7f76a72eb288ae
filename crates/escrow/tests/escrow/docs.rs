//! The manual agrees with the code.

use std::fs;
use std::path::{Path, PathBuf};

use crate::world;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let below = |path: PathBuf| match path.is_dir() {
        true if !path.ends_with("node_modules") => files(&path, extension),
        _ => {
            Vec::from_iter(path.extension().is_some_and(|found| found == extension).then_some(path))
        }
    };
    entries.flat_map(below).collect()
}

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let top = ["README.md", "ARCHITECTURE.md", "AGENTS.md"].map(|name| root().join(name));
    files(&root().join("docs"), "md")
        .into_iter()
        .chain(top)
        .map(|page| (page.clone(), fs::read_to_string(page).unwrap()))
}

fn between<'a>(text: &'a str, start: &'a str, end: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(start).skip(1).filter_map(move |rest| Some(rest.split_once(end)?.0))
}

fn anchor(heading: &str) -> String {
    let kept = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    kept.chars()
        .filter(|character| character.is_alphanumeric() || "-_".contains(*character))
        .collect()
}

#[test]
fn the_docs_name_only_tests_and_files_that_exist() {
    let code: String = files(&root().join("crates"), "rs")
        .iter()
        .map(|file| fs::read_to_string(file).unwrap())
        .collect();
    let is_test_name = |word: &&str| {
        word.matches('_').count() >= 4
            && !word.starts_with('_')
            && word.chars().all(|character| matches!(character, 'a'..='z' | '0'..='9' | '_'))
    };
    let mut missing = Vec::new();
    for (page, text) in pages() {
        missing.extend(
            text.split('`')
                .filter(is_test_name)
                .filter(|name| !code.contains(&format!("fn {name}(")))
                .map(str::to_owned),
        );
        for link in between(&text, "](", ")").filter(|link| !link.contains("://")) {
            let (path, part) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() { page.clone() } else { page.with_file_name(path) };
            let has_part = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == part)
            };
            if !(target.exists() && (part.is_empty() || has_part())) {
                missing.push(format!("{link} in {}", page.display()));
            }
        }
    }
    assert_eq!(missing, [""; 0]);
}

#[test]
fn every_configuration_in_the_docs_loads() {
    let world = world(&[]);
    for (page, text) in pages() {
        for example in between(&text, "```toml\n", "```") {
            world.configure(example);
            let run = world.escrow(&["status"]);
            assert_eq!(run.code, 0, "{}: {}", page.display(), run.stderr);
        }
    }
}
