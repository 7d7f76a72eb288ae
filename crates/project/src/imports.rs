//! Follows the `@path` lines of rules files. An imported file is a rules file like any other.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use escrow_git::without_dots;
use escrow_text::secrets::is_private_key;
use pulldown_cmark::{Event, Parser, Tag};

use crate::project::OpenProject;
use crate::steering;

const MAX_DEPTH: usize = 5;
/// The limits on all that one rules file brings in.
const MAX_FILES: usize = 64;
const MAX_BYTES: u64 = 256 << 10;

/// One rules file and then what it imports, depth first and each once.
///
/// The caller says which text of each file counts, so that only approved text imports anything.
pub struct RulesAndImports<'a> {
    project: &'a OpenProject,
    /// The folder of a rules file that lies below the project's root.
    nested_in: Option<PathBuf>,
    /// Names relative to the project, each with the number of imports that led to it.
    waiting: Vec<(String, usize)>,
    current: (String, usize),
    seen: BTreeSet<String>,
    bytes: u64,
    /// These would be imported if they were smaller.
    too_large: Vec<String>,
}

impl<'a> RulesAndImports<'a> {
    /// Starts at the rules file `name`, which is relative to the project.
    pub fn new(project: &'a OpenProject, name: &str) -> Self {
        let folder =
            Path::new(name).parent().filter(|it| *it != Path::new("") && !it.starts_with(".."));
        Self {
            project,
            nested_in: folder.map(|folder| project.root().join(folder)),
            waiting: vec![(name.to_owned(), 0)],
            current: Default::default(),
            seen: BTreeSet::from([name.to_owned()]),
            bytes: 0,
            too_large: Vec::new(),
        }
    }

    /// Returns the next file's name. An imported one need not exist.
    pub fn next_name(&mut self) -> Option<String> {
        self.current = self.waiting.pop()?;
        Some(self.current.0.clone())
    }

    /// Queues what `text` imports, as the text of the file that was named last.
    pub fn follow(&mut self, text: &str, mut warn: impl FnMut(String)) {
        let (importer, depth) = self.current.clone();
        let mut found = Vec::new();
        for target in targets(text) {
            match self.admit(&importer, depth, target) {
                Ok(name) => found.extend(name.map(|name| (name, depth + 1))),
                Err(why) => warn(format!("{importer} does not import {target}: {why}.")),
            }
            if self.seen.len() > MAX_FILES {
                warn(format!("{importer} has reached the limit of {MAX_FILES} imports."));
                break;
            }
        }
        self.waiting.extend(found.into_iter().rev());
    }

    /// Returns the name of the file that `target` means, unless it has come up before.
    fn admit(
        &mut self,
        importer: &str,
        depth: usize,
        target: &str,
    ) -> Result<Option<String>, &'static str> {
        let (root, top) = (self.project.root(), &self.project.repository().top);
        let path = without_dots(&root.join(importer).with_file_name(target));
        let real = path.canonicalize().unwrap_or_else(|_| path.clone());
        if target.starts_with("~/") || !path.starts_with(top) || !real.starts_with(top) {
            return Err("it is outside the repository");
        }
        let name = steering::name_from_root(root, &path);
        if self.seen.len() > MAX_FILES || self.seen.contains(&name) || real.is_dir() {
            return Ok(None);
        }
        // Otherwise every landing would have to search the whole project for rules that import what it changes.
        let is_near = |folder: &PathBuf| path.starts_with(folder) && real.starts_with(folder);
        let is_far = !self.nested_in.as_ref().is_none_or(is_near);
        if is_far && [&path, &real].iter().any(|it| !is_markdown(it)) {
            return Err("a subfolder's rules import only Markdown from elsewhere");
        }
        if depth == MAX_DEPTH {
            return Err("imports go only 5 deep");
        }
        let size = real.metadata().map_or(0, |found| found.len());
        if self.bytes.saturating_add(size) > MAX_BYTES {
            self.too_large.push(name);
            return Err("the imports would be over the limit of 256 KiB");
        }
        if self.holds_secrets(&real) {
            return Err("it holds secrets");
        }
        self.bytes += size;
        self.seen.insert(name.clone());
        Ok(Some(name))
    }

    /// A repository at the user's home holds their credentials, and Escrow's own data.
    fn holds_secrets(&self, real: &Path) -> bool {
        let (profile, files) = (self.project.profile(), self.project.files());
        let own = [&profile.home().data, &profile.home().config].map(Clone::clone);
        let mut closed = profile.env().credential_paths().into_iter().chain(own);
        let start = || crate::files::read_at_most(real, 16 << 10).unwrap_or_default();
        closed.any(|it| real.starts_with(it.canonicalize().unwrap_or(it)))
            || files.path(real).is_ok_and(|path| files.is_masked(&path))
            || real.is_file() && !is_markdown(real) && is_private_key(&start())
    }
}

/// Returns the names of what the rules file `name` imports as things stand, directly or not.
pub(crate) fn imported_by(project: &OpenProject, name: &str) -> Vec<String> {
    follow_all(project, name).0
}

/// Works as [`imported_by`], with the files too that a change to their size would bring in.
pub(crate) fn importable_by(project: &OpenProject, name: &str) -> Vec<String> {
    let (imported, too_large) = follow_all(project, name);
    [imported, too_large].concat()
}

fn follow_all(project: &OpenProject, name: &str) -> (Vec<String>, Vec<String>) {
    let (mut files, mut names) = (RulesAndImports::new(project, name), Vec::new());
    while let Some(next) = files.next_name() {
        if let Some(text) = steering::read_in(project, &next, drop) {
            files.follow(&text, drop);
        }
        names.extend((next != name).then_some(next));
    }
    (names, files.too_large)
}

pub(crate) fn is_markdown(path: &Path) -> bool {
    let known = ["md", "mdx", "mdc", "markdown"];
    path.extension().is_some_and(|found| known.iter().any(|it| found.eq_ignore_ascii_case(it)))
}

/// The path of each line, or list item, that is only `@path`, outside code and comments.
fn targets(text: &str) -> Vec<&str> {
    if !text.contains('@') {
        return Vec::new();
    }
    let is_quoted = |(event, range): &(Event<'_>, Range<usize>)| match event {
        Event::Start(Tag::CodeBlock(_)) | Event::Code(_) => true,
        Event::Start(Tag::HtmlBlock) => {
            text.get(range.clone()).is_some_and(|it| it.trim_start().starts_with("<!--"))
        }
        _ => false,
    };
    let mut quoted =
        Parser::new(text).into_offset_iter().filter(is_quoted).map(|it| it.1).peekable();
    let (mut found, mut start) = (Vec::new(), 0);
    for line in text.split_inclusive('\n') {
        let at = start + line.find('@').unwrap_or_default();
        start += line.len();
        while quoted.next_if(|range| range.end <= at).is_some() {}
        let item = line.trim();
        let item = ["- ", "* ", "+ "].iter().find_map(|it| item.strip_prefix(it)).unwrap_or(item);
        let target = item.trim_start().strip_prefix('@');
        let is_path = |it: &&str| {
            !it.is_empty() && !it.contains(|c: char| c.is_whitespace() || c.is_control())
        };
        if !quoted.peek().is_some_and(|range| range.contains(&at)) {
            found.extend(target.filter(is_path));
        }
    }
    found
}
