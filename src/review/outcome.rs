//! What came of a review: of each part, and of all together.

use std::time::Duration;

use serde::Serialize;

use super::finding::{Answer, Claim, Finding, Verdict};
use super::merge;
use super::packet::Packet;
use crate::catalog::Setting;
use crate::model::Tally;
use crate::run::runner::Spending;
use crate::run::{Failure, FailureKind, seconds};

/// One reviewer's work through one lens.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Part {
    /// `reviewer` or `reviewer/lens`.
    pub name: String,
    pub reviewer: String,
    pub lens: Option<String>,
    /// Absent exactly when there is a `failure`.
    pub verdict: Option<Verdict>,
    pub failure: Option<Failure>,
    pub summary: String,
    /// What really ran, as far as the reviewer's CLI says.
    pub model: Option<String>,
    pub effort: Option<String>,
    pub version: Option<String>,
    pub thread: Option<String>,
    /// From Codex's logs, or as another CLI reports it. Absent where nothing is known.
    pub usage: Option<Tally>,
    #[serde(rename = "duration_seconds", with = "seconds")]
    pub duration: Duration,
    /// Empty unless the reviewer is Codex.
    #[serde(skip)]
    pub spending: Spending,
    /// An answer that could not be read. It was paid for, and a person may make sense of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unread_answer: Option<String>,
    #[serde(skip)]
    pub(super) claims: Vec<Claim>,
    #[serde(skip)]
    pub(super) fixed: Vec<String>,
    #[serde(skip)]
    pub(super) not_examined: Vec<String>,
}

impl Part {
    pub fn ran(&self) -> Option<Setting> {
        Some(Setting::new(self.model.as_ref()?, self.effort.as_ref()?))
    }

    /// Takes in the reviewer's answer, which refers to its `earlier` findings by number.
    pub(super) fn accept(&mut self, answer: Answer, earlier: &[Claim], packet: &Packet) {
        self.verdict = Some(answer.standing_verdict());
        self.summary = answer.summary;
        self.not_examined = answer.not_examined;
        self.claims = answer.findings;
        for claim in &mut self.claims {
            claim.file = claim
                .file
                .take()
                .map(|file| packet.normalise(&file))
                .filter(|file| !file.is_empty());
            claim.line = claim.line.filter(|line| *line > 0);
            claim.repeats = claim
                .repeats
                .filter(|number| (1..=earlier.len()).contains(number));
        }
        for (number, old) in (1..).zip(earlier) {
            if self
                .claims
                .iter()
                .any(|claim| claim.repeats == Some(number))
            {
                continue;
            }
            if answer.fixed.contains(&number) {
                self.fixed.push(old.title.clone());
            } else {
                self.not_examined.push(format!(
                    "Whether this earlier finding is fixed: {}",
                    old.title
                ));
            }
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    /// The worst of the parts' verdicts, and `no` after any failure.
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    /// The titles of earlier findings that no longer hold.
    pub fixed: Vec<String>,
    pub not_examined: Vec<String>,
    pub disagreements: Vec<String>,
    /// Present if the work tree's fingerprint was not the same afterwards.
    pub tree_changed: Option<Failure>,
    /// Over every Codex thread. Other CLIs' figures are in their parts.
    pub usage: Tally,
    pub root_usage: Tally,
    pub children_usage: Tally,
    #[serde(rename = "reviewers")]
    pub parts: Vec<Part>,
    #[serde(rename = "duration_seconds", with = "seconds")]
    pub duration: Duration,
}

impl Outcome {
    pub(super) fn new(
        parts: Vec<Part>,
        packet: &Packet,
        changes: &[String],
        duration: Duration,
    ) -> Self {
        let mut findings = merge::findings(&parts);
        for finding in &mut findings {
            finding.missing_place = finding
                .file
                .as_ref()
                .and_then(|file| packet.missing_place(file, finding.line));
        }
        let tree_changed = (!changes.is_empty())
            .then(|| Failure::new(FailureKind::TreeChanged, changes.join(", ")));
        let worst = parts
            .iter()
            .map(|part| part.verdict.unwrap_or(Verdict::No))
            .max();
        let credited = |list: fn(&Part) -> &Vec<String>| -> Vec<String> {
            let credit = |part: &Part, text: &String| match parts.len() {
                1 => text.clone(),
                _ => format!("{text} ({})", part.name),
            };
            parts
                .iter()
                .flat_map(|part| list(part).iter().map(move |text| credit(part, text)))
                .collect()
        };
        let sum =
            |share: fn(&Spending) -> &Tally| parts.iter().map(|part| share(&part.spending)).sum();
        Self {
            verdict: worst
                .filter(|_| tree_changed.is_none())
                .unwrap_or(Verdict::No),
            fixed: credited(|part| &part.fixed),
            not_examined: [credited(|part| &part.not_examined), packet.left_out.clone()].concat(),
            disagreements: merge::disagreements(&parts, &findings),
            findings,
            tree_changed,
            usage: sum(|spending| &spending.total),
            root_usage: sum(|spending| &spending.root),
            children_usage: sum(|spending| &spending.children),
            parts,
            duration,
        }
    }

    /// The first reason why the verdict is not a judgement of the work.
    pub fn failure(&self) -> Option<&Failure> {
        let of_parts = self.parts.iter().filter_map(|part| part.failure.as_ref());
        self.tree_changed.iter().chain(of_parts).next()
    }
}
