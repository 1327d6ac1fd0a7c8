//! The result of one reviewer.

use std::time::Duration;

use serde::Serialize;

use super::finding::{Answer, Claim, ReviewVerdict};
use super::packet::Packet;
use crate::catalog::Setting;
use crate::model::Tally;
use crate::run::runner::Spending;
use crate::run::{Failure, seconds};

/// One reviewer's run with one lens.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ReviewerRun {
    /// `reviewer` or `reviewer/lens`.
    pub name: String,
    pub reviewer: String,
    pub lens: Option<String>,
    /// `None` exactly when there is a `failure`.
    pub verdict: Option<ReviewVerdict>,
    pub failure: Option<Failure>,
    pub summary: String,
    /// The model that really ran, if the reviewer's CLI reports it.
    pub model: Option<String>,
    pub effort: Option<String>,
    pub version: Option<String>,
    pub thread: Option<String>,
    /// From the CLI's logs or its output. `None` if it is unknown.
    pub usage: Option<Tally>,
    #[serde(rename = "duration_seconds", with = "seconds")]
    pub duration: Duration,
    /// Empty unless the reviewer is Codex.
    #[serde(skip)]
    pub spending: Spending,
    /// An answer that could not be parsed. It is kept because it was paid for and may still help a
    /// person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unread_answer: Option<String>,
    /// How many bytes of its input a command left unread.
    #[serde(skip)]
    pub(super) unread_input: u64,
    /// The shell commands that it ran. Only Codex's are known.
    #[serde(skip)]
    pub(super) commands: Vec<String>,
    #[serde(skip)]
    pub(super) claims: Vec<Claim>,
    #[serde(skip)]
    pub(super) fixed: Vec<String>,
    #[serde(skip)]
    pub(super) not_examined: Vec<String>,
}

impl ReviewerRun {
    pub fn ran(&self) -> Option<Setting> {
        Some(Setting::new(self.model.as_ref()?, self.effort.as_ref()?))
    }

    /// Records the reviewer's answer, which refers to its `earlier` findings by number.
    pub(super) fn accept(&mut self, answer: Answer, earlier: &[Claim], packet: &Packet) {
        self.verdict = Some(answer.consistent_verdict());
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
                // A serious finding stands until its reviewer says that it is fixed.
                if old.blocks_approval() {
                    self.verdict = self.verdict.max(Some(ReviewVerdict::WithFixes));
                    self.claims.push(Claim {
                        repeats: Some(number),
                        ..old.clone()
                    });
                }
            }
        }
    }
}
