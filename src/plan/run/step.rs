//! The record of one run of an agent, whether implementer or reviewer.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::answer::Status;
use crate::catalog::{Setting, Usd};
use crate::model::Tally;
use crate::policy::Route;
use crate::review::ReviewVerdict;
use crate::run::FailureKind;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    /// `None` for the final review.
    pub task: Option<u32>,
    pub kind: StepKind,
    /// 0 before the first fix round.
    pub round: u32,
    pub route: String,
    pub asked: Setting,
    /// What Codex's log says.
    pub ran: Option<Setting>,
    pub thread: Option<String>,
    pub started: Timestamp,
    pub result: StepResult,
    pub usage: Tally,
    pub cost_on_main_model_usd: Option<Usd>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepKind {
    Implement,
    Fix,
    Review,
    FinalReview,
}

/// How the agent ended. Whether an implementer's work passed is in its attempt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum StepResult {
    Reported(Status),
    Reviewed(ReviewVerdict),
    Failed(FailureKind),
    Killed,
}

impl Step {
    pub(super) fn new(task: Option<u32>, kind: StepKind, round: u32, route: &Route) -> Self {
        Self {
            task,
            kind,
            round,
            route: route.name.clone(),
            asked: route.setting.clone(),
            ran: None,
            thread: None,
            started: Timestamp::now(),
            result: StepResult::Killed,
            usage: Tally::default(),
            cost_on_main_model_usd: None,
        }
    }

    /// `task_id` is what the plan calls its task.
    pub fn label(&self, task_id: &str) -> String {
        match self.kind {
            StepKind::Implement => format!("task {task_id} implement"),
            StepKind::Fix => format!("task {task_id} fix {}", self.round),
            StepKind::Review => format!("task {task_id} review"),
            StepKind::FinalReview => "final review".to_owned(),
        }
    }
}

impl fmt::Display for StepResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reported(status) => f.write_str(status.name()),
            Self::Reviewed(verdict) => verdict.fmt(f),
            Self::Failed(kind) => kind.fmt(f),
            Self::Killed => f.write_str("killed"),
        }
    }
}

impl From<StepResult> for String {
    fn from(result: StepResult) -> Self {
        result.to_string()
    }
}

impl TryFrom<String> for StepResult {
    type Error = String;

    fn try_from(words: String) -> Result<Self, String> {
        let verdicts = [
            ReviewVerdict::Yes,
            ReviewVerdict::WithFixes,
            ReviewVerdict::No,
        ];
        let mut all = (Status::ALL.map(Self::Reported).into_iter())
            .chain(verdicts.map(Self::Reviewed))
            .chain(FailureKind::ALL.map(Self::Failed))
            .chain([Self::Killed]);
        all.find(|result| result.to_string() == words)
            .ok_or_else(|| format!("`{words}` is not the result of a step"))
    }
}
