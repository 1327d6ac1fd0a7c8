//! The parts of a target that reviewers are not shown.

use indexmap::IndexMap;
use serde::Serialize;

/// A longer list of names is folded into a count and examples.
const MOST_NAMED: usize = 5;
const EXAMPLES: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LeftOut {
    /// A path, or the pattern that excludes it.
    pub path: String,
    pub reason: LeftOutReason,
}

/// Files that do not all fit are left out in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum LeftOutReason {
    Excluded,
    Binary,
    Generated,
    Deleted,
    Vendored,
    TooLarge,
    Submodule,
    Repository,
}

impl LeftOutReason {
    fn words(self) -> &'static str {
        match self {
            Self::Excluded => "excluded",
            Self::Binary => "binary",
            Self::Generated => "generated",
            Self::Deleted => "deleted, and the old text did not fit",
            Self::Vendored => "vendored, and did not fit",
            Self::TooLarge => "too large to fit",
            Self::Submodule => "a submodule, whose changes are not shown",
            Self::Repository => "a nested repository",
        }
    }
}

/// One line for each item, or one for all that share a reason if they are many.
pub fn lines(items: &[LeftOut]) -> Vec<String> {
    let mut groups: IndexMap<LeftOutReason, Vec<String>> = IndexMap::new();
    for item in items {
        groups
            .entry(item.reason)
            .or_default()
            .push(format!("`{}`", item.path));
    }
    let mut lines = Vec::new();
    for (reason, mut names) in groups {
        if names.len() > MOST_NAMED {
            names = vec![folded(&names)];
        }
        let lead = if reason == LeftOutReason::Excluded {
            "Files that match "
        } else {
            ""
        };
        lines.extend(
            names
                .iter()
                .map(|name| format!("{lead}{name}: {}", reason.words())),
        );
    }
    lines
}

/// `a, b, c and 211 more`
pub fn folded(names: &[String]) -> String {
    match names.len() {
        0..=MOST_NAMED => names.join(", "),
        all => format!(
            "{} and {} more",
            names[..EXAMPLES].join(", "),
            all - EXAMPLES
        ),
    }
}
