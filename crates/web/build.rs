//! Bundles the page with npm and Vite, and lists the result for `include_bytes!`.
//!
//! Nothing is written into the source tree. The install and the bundle are kept in a cache folder under the hash
//! of what they were made from, so another checkout or profile runs no npm. Where the page cannot be built, the
//! crate still is, and `escrow web` says why it has no page.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, io};

const MANIFESTS: [&str; 2] = ["package.json", "package-lock.json"];
const SOURCES: [&str; 4] = ["index.html", "src", "tsconfig.json", "vite.config.ts"];
const KEEP_BUNDLES: Duration = Duration::from_secs(7 * 24 * 3600);

fn main() -> io::Result<()> {
    let folder = |name| env::var_os(name).map(PathBuf::from).ok_or(io::ErrorKind::NotFound);
    let (page, out) = (folder("CARGO_MANIFEST_DIR")?.join("page"), folder("OUT_DIR")?);
    for name in MANIFESTS.iter().chain(&SOURCES) {
        println!("cargo::rerun-if-changed=page/{name}");
    }
    let mut table = String::new();
    let mut missing = None;
    match bundle(&page, &cache(&out)) {
        Ok(bundle) => {
            let copy = out.join("page");
            drop(fs::remove_dir_all(&copy));
            for name in files(&bundle, &[""])? {
                copy_file(&bundle.join(&name), &copy.join(&name))?;
                let _ = writeln!(table, "({name:?}, include_bytes!({:?})),", copy.join(&name));
            }
        }
        Err(why) => {
            let why = why.to_string();
            println!("cargo::warning=`escrow web` will have no page: {}", why.replace('\n', " "));
            // A file that never exists: the next build tries again.
            println!("cargo::rerun-if-changed={}", out.join("retry").display());
            missing = Some(why);
        }
    }
    let code = format!(
        "const FILES: &[(&str, &[u8])] = &[\n{table}];\npub(crate) const MISSING: Option<&str> = {missing:?};\n"
    );
    fs::write(out.join("page.rs"), code)
}

fn cache(out: &Path) -> PathBuf {
    let base = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let shared = base.or_else(|| Some(env::home_dir()?.join(".cache")));
    let usable = |cache: &PathBuf| {
        fs::create_dir_all(cache).is_ok() && File::create(cache.join("lock")).is_ok()
    };
    shared.map(|base| base.join("escrow-build")).filter(usable).unwrap_or(out.join("cache"))
}

fn bundle(page: &Path, cache: &Path) -> io::Result<PathBuf> {
    let (manifests, sources) = (files(page, &MANIFESTS)?, files(page, &SOURCES)?);
    let install = cache.join(format!("install-{}", hash(page, &manifests)?));
    let bundle =
        cache.join(format!("bundle-{}", hash(page, &[&manifests[..], &sources].concat())?));
    if bundle.exists() {
        return Ok(bundle);
    }
    fs::create_dir_all(&install)?;
    let lock = File::create(cache.join("lock"))?;
    lock.lock()?;
    if bundle.exists() {
        return Ok(bundle);
    }
    for stale in ["src", "dist"] {
        drop(fs::remove_dir_all(install.join(stale)));
    }
    for name in manifests.iter().chain(&sources) {
        copy_file(&page.join(name), &install.join(name))?;
    }
    if !install.join("installed").exists() {
        npm(&install, &["ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"])?;
        File::create(install.join("installed"))?;
    }
    npm(&install, &["run", "build"])?;
    fs::rename(install.join("dist"), &bundle)?;
    for entry in fs::read_dir(cache)?.flatten() {
        let age = entry.metadata()?.modified()?.elapsed().unwrap_or_default();
        if age > KEEP_BUNDLES && entry.path().is_dir() {
            drop(fs::remove_dir_all(entry.path()));
        }
    }
    Ok(bundle)
}

fn npm(folder: &Path, arguments: &[&str]) -> io::Result<()> {
    let output = Command::new("npm").args(arguments).current_dir(folder).output();
    let output = output.map_err(|error| io::Error::other(format!("npm did not start: {error}")))?;
    if output.status.success() {
        return Ok(());
    }
    let said: String = String::from_utf8_lossy(&output.stderr).chars().take(1500).collect();
    Err(io::Error::other(format!("`npm {}` failed: {}", arguments.join(" "), said.trim())))
}

/// The files at or below `names`, relative to `root` and sorted.
fn files(root: &Path, names: &[&str]) -> io::Result<Vec<PathBuf>> {
    let mut waiting: Vec<PathBuf> = names.iter().map(PathBuf::from).collect();
    let mut found = Vec::new();
    while let Some(name) = waiting.pop() {
        if root.join(&name).is_dir() {
            for entry in fs::read_dir(root.join(&name))? {
                waiting.push(name.join(entry?.file_name()));
            }
        } else {
            found.push(name);
        }
    }
    found.sort();
    Ok(found)
}

fn hash(root: &Path, names: &[PathBuf]) -> io::Result<String> {
    let mut hasher = DefaultHasher::new();
    for name in names {
        (name, fs::read(root.join(name))?).hash(&mut hasher);
    }
    Ok(format!("{:016x}", hasher.finish()))
}

fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::copy(from, to).map(drop)
}
