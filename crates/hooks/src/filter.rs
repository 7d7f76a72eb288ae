//! Which calls a hook is for: its group's `matcher`, and its own `if`.

use regex::Regex;

use crate::programs::simple_commands;
use crate::tools::ToolView;

/// Picks tools, or other subjects, by name.
#[derive(Clone, Debug)]
pub(crate) enum Matcher {
    All,
    Names(Vec<String>),
    Pattern(Regex),
}

impl Matcher {
    /// Plain names joined by `|` or `,` match exactly. Anything else is a regular expression, with no anchors.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-|, ".contains(letter);
        Some(match text.trim() {
            "" | "*" => Self::All,
            text if text.chars().all(is_plain) => {
                Self::Names(text.split(['|', ',']).map(|name| name.trim().to_owned()).collect())
            }
            text => Self::Pattern(Regex::new(text).ok()?),
        })
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Names(names) => names.iter().any(|it| it == name),
            Self::Pattern(pattern) => pattern.is_match(name),
        }
    }
}

/// A rule such as `Bash(git push *)` or `Edit(*.ts)`. In doubt it matches, so that a guard runs.
#[derive(Clone, Debug)]
pub(crate) struct Condition {
    tool: String,
    pattern: Option<Regex>,
}

impl Condition {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let Some((tool, rest)) = text.trim().split_once('(') else {
            return Some(Self { tool: text.trim().to_owned(), pattern: None });
        };
        let rule = rest.strip_suffix(')')?;
        let wild = |text: &str| {
            let text = text.replace("**/", "*");
            text.split('*').map(regex::escape).collect::<Vec<_>>().join(".*")
        };
        let pattern = match (tool, rule.strip_suffix(":*").or(rule.strip_suffix(" *"))) {
            ("Bash", Some(start)) => format!(r"(?s)^{}(\s|$)", wild(start)),
            ("Bash", None) => format!("(?s)^{}$", wild(rule)),
            _ => {
                let rule = rule.trim_start_matches("./").trim_start_matches("~/");
                format!("(?s)(^|/){}($|/)", wild(rule.trim_matches('/')))
            }
        };
        Some(Self { tool: tool.to_owned(), pattern: Some(Regex::new(&pattern).ok()?) })
    }

    pub(crate) fn matches(&self, view: &ToolView) -> bool {
        // An `Edit` rule covers every tool that changes a file.
        let covers = |name: &str| name == self.tool || (self.tool == "Edit" && name == "Write");
        if !view.names().any(covers) {
            return false;
        }
        let Some(pattern) = &self.pattern else { return true };
        let field = |name: &str| view.input.get(name)?.as_str();
        match (field("command"), field("file_path")) {
            (Some(line), _) => {
                let tails = |words: Vec<String>| {
                    (0..words.len().min(8)).map(move |start| words[start..].join(" "))
                };
                pattern.is_match(line)
                    || simple_commands(line).flat_map(tails).any(|it| pattern.is_match(&it))
            }
            (None, Some(path)) => pattern.is_match(path),
            (None, None) => true,
        }
    }
}
