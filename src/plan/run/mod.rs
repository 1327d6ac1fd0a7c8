//! Runs a plan's tasks in order, on a new branch.
//!
//! Each task goes through five phases: implement, gate, files, review and commit. If a phase finds
//! a problem, the task returns to the first phase for a fix round.

mod agents;
mod answer;
mod final_review;
mod gates;
mod ignored;
mod phases;
mod prompts;
mod protection;
mod rounds;
mod rules;
mod saved;
mod state;
mod step;
mod summary;
#[cfg(test)]
mod tests;
mod worktree;

use std::collections::BTreeSet;
use std::time::Duration;

pub use rules::{RuleChanges, Rules};
pub use saved::SavedRun;
pub use state::GateProof;
pub use summary::{FromTask, PlanSummary, Remark, Stop, TaskStatus};

use self::state::{CurrentTask, Phase, TaskRecord};
use self::worktree::Worktree;
use super::{Assessment, Plan, PlanError, Spec};
use crate::catalog::Setting;
use crate::policy::{Policy, Role};
use crate::run::Failure;
use crate::run::ladder::PLAN_ATTEMPTS;
use crate::run::runner::Runner;

pub const FIX_ROUNDS: u32 = PLAN_ATTEMPTS as u32 - 1;

/// What one call of `plan run` needs, apart from the saved state.
pub struct Inputs<'a> {
    pub plan: &'a Plan,
    pub spec: Option<&'a Spec>,
    pub assessment: &'a Assessment,
    pub policy: &'a Policy,
    pub runner: &'a Runner,
    /// From [`SavedRun::rules_with`].
    pub rules: Rules,
    /// A person's answer or advice for the current task.
    pub answer: Option<String>,
    /// The time limit for each run of an agent or the gate.
    pub timeout: Duration,
    pub allow_subagents: bool,
}

/// How a run ended. An error after tokens were spent comes with a summary, so that the cost is
/// still reported.
pub struct RunEnd {
    pub summary: PlanSummary,
    pub error: Option<PlanError>,
}

/// Why the work cannot go on.
enum Halt {
    Stop(Stop),
    Error(PlanError),
}

impl<E: Into<PlanError>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Stop(Stop::Failure(failure))
    }
}

struct Execution<'a> {
    inputs: Inputs<'a>,
    saved: SavedRun,
    worktree: Worktree,
}

pub fn run(inputs: Inputs, mut saved: SavedRun) -> Result<RunEnd, PlanError> {
    for setting in settings(inputs.assessment, inputs.policy) {
        inputs.runner.require_price(&setting.model)?;
    }
    let (_lock, worktree) = saved.open()?;
    let mut execution = Execution {
        inputs,
        saved,
        worktree,
    };
    execution.resume_state()?;
    let (stop, error) = match execution.carry_out() {
        Ok(()) => (None, None),
        Err(Halt::Stop(stop)) => (Some(stop), None),
        Err(Halt::Error(error)) => (
            Some(Stop::Error {
                message: error.to_string(),
            }),
            Some(error),
        ),
    };
    let summary = execution.summary(stop);
    Ok(RunEnd { summary, error })
}

/// Every setting that a run may use, including those of late fix rounds.
pub fn settings<'a>(assessment: &'a Assessment, policy: &'a Policy) -> BTreeSet<&'a Setting> {
    let firsts = assessment
        .tasks
        .iter()
        .filter_map(|task| policy.route(&task.route).ok());
    let implementers = firsts.flat_map(|first| {
        (0..=FIX_ROUNDS).map(|round| rounds::route_of_round(policy, first, round))
    });
    let reviewers = [Role::TaskReviewer, Role::FinalReviewer].map(|role| policy.route_for(role));
    implementers
        .chain(reviewers)
        .map(|route| &route.setting)
        .collect()
}

impl Execution<'_> {
    /// Updates the state for what happened since it was saved: a kill, manual edits or an answer.
    fn resume_state(&mut self) -> Result<(), PlanError> {
        self.account_for_killed_step();
        let is_new_gate = self.apply_rules();
        self.inputs.runner.charge(self.saved.state.usage().cost);
        if let Some(mut current) = self.saved.state.current.clone() {
            self.collect_change(
                &self.inputs.plan.tasks[self.saved.finished_tasks()],
                &mut current,
            )?;
            let is_past_gate =
                matches!(current.phase, Phase::Files | Phase::Review | Phase::Commit);
            if is_past_gate
                && (is_new_gate || current.gated_tree != Some(self.worktree.git()?.snapshot()?))
            {
                current.phase = Phase::Gate;
            }
            self.saved.state.current = Some(current);
        }
        let state = &mut self.saved.state;
        if let Some(answer) = self.inputs.answer.take() {
            state
                .current
                .as_mut()
                .ok_or(PlanError::NothingAsked)?
                .take_answer(answer);
        }
        self.saved.save()
    }

    /// Switches to this call's rules and discards results from other rules. Returns whether the
    /// current task must pass the gate again.
    fn apply_rules(&mut self) -> bool {
        let state = &mut self.saved.state;
        let (old, new) = (&state.rules, &self.inputs.rules);
        let is_new_setup = old.setup != new.setup;
        let is_new_gate = is_new_setup || old.gate != new.gate;
        let are_new_task_gates = old.task_gates != new.task_gates;
        state.is_set_up &= !is_new_setup;
        if is_new_gate {
            state.gate_proof = GateProof::Untried;
            state.whole_gate_tree = None;
        }
        state.rules = new.clone();
        is_new_gate || are_new_task_gates
    }

    fn carry_out(&mut self) -> Result<(), Halt> {
        self.prepare_worktree()?;
        let (plan, assessment) = (self.inputs.plan, self.inputs.assessment);
        for (task, routed) in plan
            .tasks
            .iter()
            .zip(&assessment.tasks)
            .skip(self.saved.finished_tasks())
        {
            self.inputs
                .runner
                .note(&format!("Task {}: {}", task.id, task.title));
            let mut current = match self.saved.state.current.clone() {
                Some(current) => current,
                None => {
                    let record = TaskRecord {
                        number: task.number,
                        title: task.title.clone(),
                        ..TaskRecord::default()
                    };
                    CurrentTask::new(record, self.worktree.head()?)
                }
            };
            current.record.route.clone_from(&routed.route);
            self.saved.state.final_review = None;
            self.checkpoint(&current)?;
            while current.phase != Phase::Finished {
                let advanced = self.advance(task, &mut current);
                self.checkpoint(&current)?;
                advanced?;
            }
        }
        let reviewed = self.review_branch();
        self.saved.save()?;
        reviewed
    }

    fn checkpoint(&mut self, current: &CurrentTask) -> Result<(), PlanError> {
        let state = &mut self.saved.state;
        state.current = (current.phase != Phase::Finished).then(|| current.clone());
        if state.current.is_none() {
            state.finished.push(current.record.clone());
        }
        self.saved.save()
    }
}

/// Appends each of `more` that is neither blank nor in `lines` yet.
fn add_new(lines: &mut Vec<String>, more: impl IntoIterator<Item = String>) {
    for line in more {
        if !line.trim().is_empty() && !lines.contains(&line) {
            lines.push(line);
        }
    }
}
