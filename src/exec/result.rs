//! The result of a job, as it is printed and saved.

use std::time::Duration;

use serde::Serialize;

use super::edits::Reverted;
use crate::model::Tally;
use crate::model::attempt::{Attempt, Outcome};
use crate::run::change::WorkChange;
use crate::run::gate::GateResult;
use crate::run::runner::{Sandbox, Spending};
use crate::run::{Failure, seconds};

#[derive(Debug, Serialize)]
pub struct JobResult {
    pub ok: bool,
    /// The last attempt's final message.
    pub answer: String,
    /// The failure that ended the job early, if any.
    pub failure: Option<Failure>,
    /// Why further attempts were not worth making.
    pub stop: Option<Stop>,
    pub sandbox: Sandbox,
    /// The files that the attempts changed. `None` if changes could not be tracked.
    pub changed_files: Option<Vec<String>>,
    /// The changed files that hold existing tests.
    pub edited_tests: Vec<String>,
    /// The gate passes although no file has changed.
    pub gate_was_green: bool,
    pub attempts: Vec<JobAttempt>,
    pub usage: Tally,
    pub children_usage: Tally,
    #[serde(rename = "duration_seconds", with = "seconds")]
    pub duration: Duration,
}

/// Two routes in a row have made no progress, for this reason.
#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
pub enum Stop {
    Question {
        question: String,
    },
    /// The gate cannot find a file that its own command names.
    GateMissesFile {
        file: String,
    },
    NothingChanged,
}

/// An attempt, with the details that only the job's own result keeps.
#[derive(Debug, Serialize)]
pub struct JobAttempt {
    #[serde(flatten)]
    pub record: Attempt,
    result: ShortResult,
    pub failure: Option<Failure>,
    pub gate: Option<GateResult>,
    pub reverted: Option<Reverted>,
}

/// The `result` field of the JSON, which is older and coarser than `outcome`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum ShortResult {
    Passed,
    GateFailed,
    Finished,
    Failed,
}

impl JobAttempt {
    pub(super) fn new(record: Attempt, failure: Option<Failure>) -> Self {
        Self {
            record,
            result: ShortResult::Failed,
            failure,
            gate: None,
            reverted: None,
        }
    }

    pub(super) fn conclude(&mut self, outcome: Outcome) {
        self.record.outcome = outcome;
        self.result = match (outcome, &self.gate) {
            (Outcome::Failed(_) | Outcome::ChangedProtected, _) => ShortResult::Failed,
            (_, Some(gate)) if gate.passed => ShortResult::Passed,
            (_, Some(_)) => ShortResult::GateFailed,
            (_, None) => ShortResult::Finished,
        };
    }

    pub(super) fn changed_nothing(&self) -> bool {
        self.record.change.is_some_and(|change| change.files == 0)
    }
}

impl JobResult {
    pub(super) fn new(sandbox: Sandbox) -> Self {
        Self {
            ok: false,
            answer: String::new(),
            failure: None,
            stop: None,
            sandbox,
            changed_files: Some(Vec::new()),
            edited_tests: Vec::new(),
            gate_was_green: false,
            attempts: Vec::new(),
            usage: Tally::default(),
            children_usage: Tally::default(),
            duration: Duration::ZERO,
        }
    }

    /// Adds an attempt. `change` covers all attempts so far.
    pub(super) fn add(
        &mut self,
        attempt: JobAttempt,
        answer: String,
        spending: &Spending,
        change: Option<&WorkChange>,
    ) {
        self.ok = matches!(attempt.result, ShortResult::Passed | ShortResult::Finished);
        self.answer = answer;
        self.failure.clone_from(&attempt.failure);
        if self.sandbox != Sandbox::ReadOnly {
            self.changed_files = change.map(WorkChange::paths);
            self.edited_tests = change.map(WorkChange::edited_tests).unwrap_or_default();
        }
        self.usage += &spending.total;
        self.children_usage += &spending.children;
        self.attempts.push(attempt);
    }
}
