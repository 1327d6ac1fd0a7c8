//! Reconstructs attempts from the jobs and plans that the first release saved. That release had no
//! record of attempts.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::Error;
use serde_json::Value;

use crate::catalog::Setting;
use crate::model::Tally;
use crate::model::attempt::{Attempt, FailureKind, Outcome, seconds};
use crate::run::Failure;
use crate::run::gate::Gate;
use crate::run::project_folder::{self, PLAN_STATE_FORMAT, job_task, plan_task};
use crate::sys::versioned::JsonError;

#[derive(Deserialize)]
struct SavedAttempt {
    route: Option<String>,
    setting: Setting,
    ran: Option<Setting>,
    thread: Option<String>,
    result: String,
    failure: Option<Failure>,
    usage: Tally,
    #[serde(with = "seconds")]
    duration_seconds: Duration,
}

#[derive(Deserialize)]
struct SavedPlan {
    started: Timestamp,
    gate: String,
    finished: Vec<FinishedTask>,
    current: Option<Value>,
    steps: Vec<SavedStep>,
    running: Option<SavedStep>,
}

#[derive(Deserialize)]
struct FinishedTask {
    number: u32,
    decisions: Vec<String>,
    unexplained_files: Vec<String>,
}

#[derive(Deserialize)]
struct SavedStep {
    task: Option<u32>,
    kind: String,
    round: u32,
    route: String,
    asked: Setting,
    ran: Option<Setting>,
    thread: Option<String>,
    started: Timestamp,
    result: String,
    usage: Tally,
}

/// The attempts of a saved job. It has no gate command, and its time is only in the name of `file`.
pub fn job_attempts(
    result: &Value,
    file: &Path,
    project: &Path,
) -> serde_json::Result<Vec<Attempt>> {
    let saved = Vec::<SavedAttempt>::deserialize(&result["attempts"])?;
    let started =
        project_folder::time_in_name(file).ok_or_else(|| Error::custom("its name has no time"))?;
    let first_route = saved.first().and_then(|first| first.route.as_deref());
    let task = job_task(file, project, first_route);
    let convert = |((position, number), saved): ((usize, u32), SavedAttempt)| Attempt {
        ran: saved.ran,
        thread: saved.thread,
        started,
        duration: Some(saved.duration_seconds),
        outcome: match (saved.failure, saved.result.as_str()) {
            (Some(failure), _) => Outcome::Failed(failure.kind),
            (None, "passed") => Outcome::Passed,
            (None, "gate-failed") => Outcome::GateFailed,
            (None, _) => Outcome::Unchecked,
        },
        usage: saved.usage,
        ..task.attempt(position, number, saved.route.as_deref(), &saved.setting)
    };
    Ok((0..).zip(1..).zip(saved).map(convert).collect())
}

/// The implementers' attempts in plan state of version 1.
pub fn plan_attempts(file: &Path, project: &Path) -> Result<Vec<Attempt>, JsonError> {
    let state: SavedPlan = PLAN_STATE_FORMAT.read(file)?.body;
    let steps: Vec<_> = state.steps.iter().chain(&state.running).collect();
    let mut attempts: Vec<Attempt> = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let Some(number) = step.task.filter(|_| step.is_implementer()) else {
            continue;
        };
        let first = steps.iter().find(|first| first.task == step.task);
        let first_route = first.map(|first| first.route.as_str());
        let task = plan_task(state.started, number, project, first_route);
        let position = attempts
            .iter()
            .filter(|earlier| earlier.task == task)
            .count();
        let next = steps[index + 1..]
            .iter()
            .copied()
            .filter(|next| next.task == step.task);
        attempts.push(Attempt {
            ran: step.ran.clone(),
            thread: step.thread.clone(),
            started: step.started,
            gate_digest: Some(Gate::new(&state.gate).digest()),
            outcome: state.outcome_of(step, next),
            usage: step.usage.clone(),
            ..task.attempt(position, step.round + 1, Some(&step.route), &step.asked)
        });
    }
    Ok(attempts)
}

impl SavedPlan {
    /// A step records only what the implementer said, so its outcome is inferred from the `next`
    /// steps.
    fn outcome_of<'a>(
        &self,
        step: &SavedStep,
        next: impl Iterator<Item = &'a SavedStep>,
    ) -> Outcome {
        match step.result.as_str() {
            "done" | "done-with-concerns" => {}
            "needs-context" | "blocked" => return Outcome::Asked,
            other => {
                return FailureKind::described_as(other)
                    .map_or(Outcome::Unfinished, Outcome::Failed);
            }
        }
        let mut was_reviewed = false;
        for next in next {
            match (next.is_implementer(), was_reviewed) {
                (false, _) => was_reviewed = true,
                (true, _) if next.round <= step.round => return Outcome::Unchecked,
                (true, true) => return Outcome::Rejected,
                // The check of the changed files may have failed instead. The state does not say
                // which.
                (true, false) => return Outcome::GateFailed,
            }
        }
        let finished = self
            .finished
            .iter()
            .find(|task| Some(task.number) == step.task);
        let current = self.current.as_ref().unwrap_or(&Value::Null);
        match finished {
            Some(task) if !task.was_approved() => Outcome::Rejected,
            Some(_) if was_reviewed => Outcome::Passed,
            Some(_) => Outcome::Unchecked,
            None if current["record"]["fix_rounds"].as_u64() <= Some(step.round.into()) => {
                Outcome::Unfinished
            }
            None if was_reviewed => Outcome::Rejected,
            None => Outcome::GateFailed,
        }
    }
}

impl FinishedTask {
    fn was_approved(&self) -> bool {
        let is_forced =
            |line: &String| line.starts_with("committed without its reviewer's approval");
        self.unexplained_files.is_empty() && !self.decisions.iter().any(is_forced)
    }
}

impl SavedStep {
    fn is_implementer(&self) -> bool {
        matches!(self.kind.as_str(), "implement" | "fix")
    }
}
