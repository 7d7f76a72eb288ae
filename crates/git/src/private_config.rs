//! The configuration of a private git folder: the user's, without credentials, and without what
//! could not work in the sandbox.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use escrow_sandbox::HostEnv;
use escrow_text::secrets::git_config_without_credentials;

use crate::command::{Git, Setting};
use crate::error::Result;
use crate::plain;
use crate::work_tree::WorkTree;

/// The sections that shape local commands. A personal file's others may hold any tool's keys.
const PERSONAL: &str = "add advice alias am apply author blame branch checkout clean column commit \
    committer core diff feature filter format grep hook i18n index init log mailmap merge notes pretty pull \
    rebase rerere revert stash status submodule tag user versionsort";
/// The sections that say how to reach a remote or a key, and those that are already followed.
const NEVER: &str = "credential http url sendemail imap gpg include includeif maintenance";
/// Keys that would point outside the private folder, or wait for a person.
const DROPPED: &str = "core.worktree core.bare core.editor core.pager core.askpass core.sshcommand \
    core.gitproxy sequence.editor user.signingkey commit.template extensions.refstorage \
    extensions.worktreeconfig extensions.relativeworktrees";
/// Escrow signs at landing, and reads the index itself.
const FIXED: &str = "commit.gpgsign=false tag.gpgsign=false tag.forcesignannotated=false \
    log.showsignature=false core.fsmonitor=false core.splitindex=false index.sparse=false gc.auto=0 \
    maintenance.auto=false core.bare=false";
/// Keys that name a personal file, of which the private folder gets a copy.
const FILES: [(&str, &str); 2] =
    [("core.excludesfile", "ignore"), ("core.attributesfile", "attributes")];
const IDENTITY: [(&str, &str); 4] = [
    ("GIT_AUTHOR_NAME", "author.name"),
    ("GIT_AUTHOR_EMAIL", "author.email"),
    ("GIT_COMMITTER_NAME", "committer.name"),
    ("GIT_COMMITTER_EMAIL", "committer.email"),
];

pub(crate) struct PrivateConfig {
    pub(crate) text: String,
    /// The folder whose hooks the private folder gets.
    pub(crate) hooks: PathBuf,
    /// The personal files to copy, each with its name in the private folder.
    pub(crate) files: Vec<(PathBuf, &'static str)>,
}

fn lists(words: &str, word: &str) -> bool {
    words.split(' ').any(|it| it == word)
}

impl PrivateConfig {
    /// Commands see the private folder at `seen_at`.
    pub(crate) fn new(tree: &WorkTree, git: &Git, env: &HostEnv, seen_at: &Path) -> Self {
        let mut made =
            Self { text: String::new(), hooks: tree.common.join("hooks"), files: Vec::new() };
        let expand = |path: &str| match path.strip_prefix("~/").zip(env.get("HOME")) {
            Some((rest, home)) => Path::new(home).join(rest),
            None => path.into(),
        };
        made.add("user.name", "Escrow");
        made.add("user.email", env.get("EMAIL").unwrap_or("escrow@localhost"));
        for Setting { key, value, is_personal, file } in &git.config {
            let section = key.split('.').next().unwrap_or_default();
            let is_the_repositorys = file
                .canonicalize()
                .is_ok_and(|file| file.starts_with(&tree.common) || file.starts_with(&tree.top));
            let is_wanted =
                lists(PERSONAL, section) || is_the_repositorys && !lists(NEVER, section);
            let copied = FILES.iter().find(|(it, _)| it == key).filter(|_| *is_personal);
            if let Some((_, name)) = copied {
                made.files.extend(expand(value).canonicalize().ok().map(|file| (file, *name)));
                made.add(key, &seen_at.join(name).to_string_lossy());
            } else if key == "core.hookspath" {
                made.add_hooks(tree, &expand(value), *is_personal, seen_at);
            } else if is_wanted && !lists(DROPPED, key) {
                made.add(key, value);
            }
        }
        for (name, key) in IDENTITY {
            env.get(name).into_iter().for_each(|value| made.add(key, value));
        }
        FIXED
            .split(' ')
            .filter_map(|it| it.split_once('='))
            .for_each(|(key, value)| made.add(key, value));
        made.text = git_config_without_credentials(&made.text).unwrap_or(made.text);
        made
    }

    fn add_hooks(&mut self, tree: &WorkTree, folder: &Path, is_personal: bool, seen_at: &Path) {
        let shown = match folder.strip_prefix(&tree.top) {
            _ if folder.starts_with(&tree.common) || is_personal && folder.is_absolute() => {
                self.hooks =
                    folder.canonicalize().ok().filter(|_| is_personal).unwrap_or(folder.into());
                seen_at.join("hooks")
            }
            // A mirror has the working tree at another path.
            Ok(inside) => inside.to_owned(),
            Err(_) => folder.to_owned(),
        };
        self.add("core.hookspath", &shown.to_string_lossy());
    }

    fn add(&mut self, key: &str, value: &str) {
        self.text.push_str(&entry(key, value));
    }
}

/// One setting, as git-config(1) spells it in a file.
pub(crate) fn entry(key: &str, value: &str) -> String {
    let quoted = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let (sections, name) = key.rsplit_once('.').unwrap_or_default();
    let header = match sections.split_once('.') {
        Some((section, inner)) => format!("{section} \"{}\"", quoted(inner)),
        None => sections.to_owned(),
    };
    format!("[{header}]\n\t{name} = \"{}\"\n", quoted(value))
}

/// The last value of each key in the `config` of `folder`. No include is followed.
pub(crate) fn settings(folder: &Path) -> Result<BTreeMap<String, String>> {
    let bytes = plain::read(folder, "config")?.unwrap_or_default();
    let mut all = BTreeMap::new();
    let Ok(file) = gix_config::File::from_bytes_no_includes(
        &bytes,
        gix_config::file::Metadata::api(),
        Default::default(),
    ) else {
        return Ok(all);
    };
    for section in file.sections() {
        let header = section.header();
        let inner = header.subsection_name().map_or(String::new(), |name| format!(".{name}"));
        let prefix = header.name().to_string().to_lowercase() + &inner;
        for name in section.value_names() {
            let value = section.value(&name).map_or("true".into(), |it| it.to_string());
            all.insert(format!("{prefix}.{}", name.to_lowercase()), value);
        }
    }
    Ok(all)
}
