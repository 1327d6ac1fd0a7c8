//! The combined result of all reviewers.

use std::time::Duration;

use serde::Serialize;

use super::finding::{ReviewFinding, ReviewVerdict};
use super::merge;
use super::packet::Packet;
use super::packet::left_out::{LeftOut, folded};
use super::reviewer_run::ReviewerRun;
use crate::model::Tally;
use crate::run::runner::Spending;
use crate::run::{Failure, FailureKind, seconds};

#[derive(Clone, Debug, Serialize)]
pub struct ReviewResult {
    /// The worst of the reviewers' verdicts, and `no` after any failure.
    pub verdict: ReviewVerdict,
    pub findings: Vec<ReviewFinding>,
    /// The titles of earlier findings that no longer hold.
    pub fixed: Vec<String>,
    pub not_examined: Vec<String>,
    /// Every file that the reviewers were not shown. `not_examined` folds long lists of them.
    pub left_out: Vec<LeftOut>,
    pub disagreements: Vec<String>,
    /// Present if the work tree changed during the review.
    pub tree_changed: Option<Failure>,
    /// The usage of all reviewers except the `uncounted` ones.
    pub total_usage: Tally,
    /// The reviewers that ran but whose usage is unknown.
    pub uncounted: Vec<String>,
    /// The usage of the Codex threads only.
    pub usage: Tally,
    pub root_usage: Tally,
    pub children_usage: Tally,
    #[serde(rename = "reviewers")]
    pub runs: Vec<ReviewerRun>,
    #[serde(rename = "duration_seconds", with = "seconds")]
    pub duration: Duration,
}

impl ReviewResult {
    pub(super) fn new(
        runs: Vec<ReviewerRun>,
        packet: &Packet,
        changes: &[String],
        duration: Duration,
    ) -> Self {
        let mut findings = merge::findings(&runs);
        for finding in &mut findings {
            finding.missing_place = finding
                .file
                .as_ref()
                .and_then(|file| packet.missing_place(file, finding.line));
        }
        let tree_changed =
            (!changes.is_empty()).then(|| Failure::new(FailureKind::TreeChanged, folded(changes)));
        let worst = runs
            .iter()
            .map(|run| run.verdict.unwrap_or(ReviewVerdict::No))
            .max();
        let credited = |list: fn(&ReviewerRun) -> &Vec<String>| -> Vec<String> {
            let credit = |run: &ReviewerRun, text: &String| match runs.len() {
                1 => text.clone(),
                _ => format!("{text} ({})", run.name),
            };
            runs.iter()
                .flat_map(|run| list(run).iter().map(move |text| credit(run, text)))
                .collect()
        };
        let sum =
            |share: fn(&Spending) -> &Tally| runs.iter().map(|run| share(&run.spending)).sum();
        Self {
            verdict: worst
                .filter(|_| tree_changed.is_none())
                .unwrap_or(ReviewVerdict::No),
            fixed: credited(|run| &run.fixed),
            not_examined: [credited(|run| &run.not_examined), packet.left_out_lines()].concat(),
            left_out: packet.left_out.clone(),
            disagreements: merge::disagreements(&runs, &findings),
            findings,
            tree_changed,
            total_usage: runs.iter().filter_map(|run| run.usage.as_ref()).sum(),
            uncounted: runs
                .iter()
                .filter(|run| run.usage.is_none() && !run.duration.is_zero())
                .map(|run| run.name.clone())
                .collect(),
            usage: sum(|spending| &spending.total),
            root_usage: sum(|spending| &spending.root),
            children_usage: sum(|spending| &spending.children),
            runs,
            duration,
        }
    }

    /// The first failure, if any. With one, the verdict is `no` whatever the quality of the work.
    pub fn failure(&self) -> Option<&Failure> {
        let of_runs = self.runs.iter().filter_map(|run| run.failure.as_ref());
        self.tree_changed.iter().chain(of_runs).next()
    }
}
