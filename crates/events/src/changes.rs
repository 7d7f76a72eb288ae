//! The paths that a turn changes or sets aside.

use escrow_stage::{AsideReason, ChangeKind, ChangeSet};
use serde::{Deserialize, Serialize};

/// A path that a turn changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Changed {
    /// Relative to the project.
    pub path: String,
    /// What happens to it.
    pub kind: ChangeKind,
    /// Where a renamed file was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Git ignores it and no file tool wrote it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub local: bool,
}

/// A file or a folder that a turn made, and that is kept instead of landing with it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetAside {
    /// Relative to the project.
    pub path: String,
    /// Why it does not land.
    pub reason: AsideReason,
}

impl SetAside {
    const NAMED: usize = 8;

    pub fn list(paths: &[escrow_stage::SetAside]) -> Vec<Self> {
        paths.iter().map(|it| Self { path: it.path.to_string(), reason: it.reason }).collect()
    }

    /// The first few paths for each reason, in one line: `dist, out (why); dev.log (why)`.
    pub fn describe(all: &[Self]) -> String {
        let mut by_reason = std::collections::BTreeMap::<_, Vec<&str>>::new();
        all.iter().for_each(|it| by_reason.entry(it.reason).or_default().push(&it.path));
        let describe = |(reason, paths): (AsideReason, Vec<&str>)| {
            let (named, rest) = paths.split_at(paths.len().min(Self::NAMED));
            let more =
                if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
            format!("{}{more} ({reason})", named.join(", "))
        };
        by_reason.into_iter().map(describe).collect::<Vec<_>>().join("; ")
    }
}

/// The paths of a change set: source first, then local files with their deletions first.
pub fn listed(changes: &ChangeSet) -> Vec<Changed> {
    let list = changes.source().chain(changes.local());
    list.map(|change| Changed {
        path: change.path.to_string(),
        kind: change.kind,
        from: change.from.as_ref().map(ToString::to_string),
        local: change.local,
    })
    .collect()
}

/// One line for each change.
pub fn describe(changes: &[Changed]) -> String {
    changes
        .iter()
        .map(|change| format!("{} {}", change.kind.as_str(), change.path))
        .collect::<Vec<_>>()
        .join("\n")
}
