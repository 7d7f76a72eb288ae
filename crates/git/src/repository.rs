//! Which repository a project belongs to, found without running git.

use std::io::Read;
use std::path::{Component, Path, PathBuf};

/// A project's place in git, and the identity under which its trust and grants are kept.
#[derive(Clone, Debug)]
pub struct Repository {
    /// The same for the same folder of every worktree.
    pub key: PathBuf,
    /// The top of the working tree, or the project itself outside git.
    pub top: PathBuf,
    /// Where the configuration and the hooks are. It need not exist.
    pub common: PathBuf,
}

impl Repository {
    pub fn of(root: &Path) -> Self {
        let top = root
            .ancestors()
            .find(|folder| folder.join(".git").symlink_metadata().is_ok())
            .unwrap_or(root);
        let common = common_folder_of_worktree(top).unwrap_or_else(|| top.join(".git"));
        let main = common.parent().filter(|_| common.ends_with(".git")).unwrap_or(&common);
        let within = root.strip_prefix(top).unwrap_or(Path::new(""));
        Self { key: main.join(within).components().collect(), top: top.to_owned(), common }
    }

    /// The hooks folder and the included files that the repository's configuration names.
    pub fn configured_paths(&self) -> Vec<PathBuf> {
        let config = read_start(&self.common.join("config"), 1 << 20).unwrap_or_default();
        let mut section = String::new();
        let mut paths = Vec::new();
        for line in String::from_utf8_lossy(&config).lines().map(str::trim) {
            if line.starts_with('[') {
                section = line.to_lowercase();
            }
            let Some((key, value)) = line.split_once('=') else { continue };
            let base = match key.trim().to_lowercase().as_str() {
                "hookspath" => &self.top,
                "path" if section.starts_with("[include") => &self.common,
                _ => continue,
            };
            paths.push(without_dots(&base.join(value.trim().trim_matches('"'))));
        }
        paths
    }
}

/// The place may not exist yet, so the file system cannot be asked.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}

/// Any download can hold a `.git` file that names a trusted repository, so the repository must name it back.
fn common_folder_of_worktree(worktree: &Path) -> Option<PathBuf> {
    let follow = |file: &Path, prefix: &str| {
        file.symlink_metadata().ok().filter(std::fs::Metadata::is_file)?;
        let text = String::from_utf8(read_start(file, 4096).ok()?).ok()?;
        file.parent()?.join(text.strip_prefix(prefix)?.trim()).canonicalize().ok()
    };
    let link = worktree.join(".git");
    let private = follow(&link, "gitdir:")?;
    let common = follow(&private.join("commondir"), "")?;
    (private.parent()? == common.join("worktrees") && follow(&private.join("gitdir"), "")? == link)
        .then_some(common)
}

/// Reads at most `limit` bytes, because these files come with the project and could be of any size.
fn read_start(path: &Path, limit: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The host of a remote's address, which may be written as for `scp`.
pub fn host_of(url: &str) -> Option<escrow_sandbox::HostRule> {
    let with_scheme = match (url.contains("://"), url.split_once(':')) {
        (false, Some((host, _))) if !host.contains('/') => format!("ssh://{host}"),
        _ => url.to_owned(),
    };
    let url = url::Url::parse(&with_scheme).ok()?;
    let usual = if url.scheme() == "git" { 9418 } else { 22 };
    format!("{}:{}", url.host_str()?, url.port_or_known_default().unwrap_or(usual)).parse().ok()
}
