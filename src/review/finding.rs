//! What a reviewer answers. The doc comments of `Answer` and `Claim` are shown to the model.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

// Ordered from best to worst, so the maximum of several verdicts is the overall one.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum ReviewVerdict {
    #[serde(alias = "Yes")]
    Yes,
    #[serde(alias = "with fixes", alias = "with_fixes", alias = "With fixes")]
    WithFixes,
    #[serde(alias = "No")]
    No,
}

// Ordered from most to least severe, as in the report.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    #[serde(alias = "Critical")]
    Critical,
    #[serde(alias = "Important")]
    Important,
    #[serde(alias = "Minor")]
    Minor,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Certainty {
    #[serde(alias = "Confirmed")]
    Confirmed,
    #[default]
    #[serde(alias = "Guess")]
    Guess,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Category {
    #[default]
    Correctness,
    Security,
    Requirements,
    Tests,
    MockOnlyTest,
    Compatibility,
    Performance,
    Maintainability,
    Docs,
    // Without an enforced schema, models invent categories. The review is still usable.
    #[serde(other)]
    Other,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Answer {
    pub findings: Vec<Claim>,
    /// What you did not or could not judge, each with the reason.
    #[serde(default)]
    pub not_examined: Vec<String>,
    /// The numbers of earlier findings that no longer hold. Empty in a first review.
    #[serde(default)]
    pub fixed: Vec<usize>,
    /// Your judgement, in two or three sentences.
    #[serde(default)]
    pub summary: String,
    pub verdict: ReviewVerdict,
}

/// One problem, in one place.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    /// The problem in one line.
    pub title: String,
    /// The path from the repository's root, or null if no file is to blame.
    pub file: Option<String>,
    /// The line in the file as it is after the change.
    pub line: Option<u32>,
    /// What you saw that shows the problem, and the input or state that brings it about.
    pub evidence: String,
    /// The smallest change that would cure it.
    #[serde(default)]
    pub fix: String,
    #[serde(default)]
    pub category: Category,
    #[serde(default)]
    pub certainty: Certainty,
    pub severity: Severity,
    /// The number of the earlier finding that this one repeats, or null.
    pub repeats: Option<usize>,
}

impl Claim {
    pub fn blocks_approval(&self) -> bool {
        self.certainty == Certainty::Confirmed && self.severity != Severity::Minor
    }
}

impl Answer {
    /// The stated verdict, lowered to `with-fixes` if the reviewer also confirmed a serious
    /// finding.
    pub fn consistent_verdict(&self) -> ReviewVerdict {
        if self.findings.iter().any(Claim::blocks_approval) {
            self.verdict.max(ReviewVerdict::WithFixes)
        } else {
            self.verdict
        }
    }
}

/// A problem, as one or more reviewers saw it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewFinding {
    pub severity: Severity,
    pub certainty: Certainty,
    pub category: Category,
    pub title: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// Why the cited file or line does not exist, if it does not.
    pub missing_place: Option<String>,
    pub evidence: String,
    pub fix: String,
    /// Whether the previous review reported it too.
    pub remains: bool,
    pub found_by: Vec<String>,
    /// How the other reviewers described it, so that merging loses nothing.
    pub also: Vec<OtherReport>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OtherReport {
    pub reviewer: String,
    pub severity: Severity,
    pub certainty: Certainty,
    pub title: String,
    pub evidence: String,
}

impl ReviewFinding {
    /// `file:line`, as far as they are known.
    pub fn place(&self) -> Option<String> {
        place(self.file.as_deref(), self.line)
    }
}

impl Claim {
    pub fn place(&self) -> Option<String> {
        place(self.file.as_deref(), self.line)
    }
}

fn place(file: Option<&str>, line: Option<u32>) -> Option<String> {
    let file = file?;
    Some(line.map_or_else(|| file.to_owned(), |line| format!("{file}:{line}")))
}

impl fmt::Display for ReviewVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Yes => "yes",
            Self::WithFixes => "with-fixes",
            Self::No => "no",
        })
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Critical => "Critical",
            Self::Important => "Important",
            Self::Minor => "Minor",
        })
    }
}
