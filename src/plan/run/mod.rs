//! Carrying a plan out, one task after another, on a branch of its own.
//!
//! Each task passes through the phases implement, gate, files, review and commit. A phase that
//! finds a fault sends it back to the first for a fix round.

mod answer;
mod final_review;
mod gates;
mod phases;
mod prompts;
mod protection;
mod rounds;
mod rules;
mod saved;
mod state;
mod step;
mod steps;
mod summary;
#[cfg(test)]
mod tests;
mod worktree;

use std::collections::BTreeSet;
use std::time::Duration;

pub use rules::{RuleChanges, Rules};
pub use saved::Saved;
pub use state::GateProof;
pub use summary::{Line, Noted, Stop, Summary, TaskStatus};

use self::state::{Phase, TaskRecord, Underway};
use self::worktree::Worktree;
use super::{Assessment, Plan, PlanError, Spec};
use crate::catalog::Setting;
use crate::policy::{Policy, Role};
use crate::run::Failure;
use crate::run::ladder::PLAN_ATTEMPTS;
use crate::run::runner::Runner;

pub const FIX_ROUNDS: u32 = PLAN_ATTEMPTS as u32 - 1;

/// What one call of `plan run` needs, apart from the saved state.
pub struct Sitting<'a> {
    pub plan: &'a Plan,
    pub spec: Option<&'a Spec>,
    pub assessment: &'a Assessment,
    pub policy: &'a Policy,
    pub runner: &'a Runner,
    /// From [`Saved::rules_with`].
    pub rules: Rules,
    /// A person's word on the task under way.
    pub answer: Option<String>,
    /// For each agent's run and each run of the gate.
    pub timeout: Duration,
    pub allow_subagents: bool,
}

/// How far a run got. An error that struck after tokens were spent comes with the account of them.
pub struct Ended {
    pub summary: Summary,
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
    sitting: Sitting<'a>,
    saved: Saved,
    worktree: Worktree,
}

pub fn run(sitting: Sitting, mut saved: Saved) -> Result<Ended, PlanError> {
    for setting in settings(sitting.assessment, sitting.policy) {
        sitting.runner.require_price(&setting.model)?;
    }
    let (_lock, worktree) = saved.open()?;
    let mut execution = Execution {
        sitting,
        saved,
        worktree,
    };
    execution.pick_up()?;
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
    Ok(Ended { summary, error })
}

/// All that a run may use, late fix rounds included.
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
    /// Takes in what has happened since the state was saved: a kill, edits by hand, an answer.
    fn pick_up(&mut self) -> Result<(), PlanError> {
        self.account_for_killed_step();
        let is_new_gate = self.adopt_rules();
        self.sitting.runner.charge(self.saved.state.usage().cost);
        if let Some(mut current) = self.saved.state.current.clone() {
            self.collect_change(
                &self.sitting.plan.tasks[self.saved.finished_tasks()],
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
        if let Some(answer) = self.sitting.answer.take() {
            state
                .current
                .as_mut()
                .ok_or(PlanError::NothingAsked)?
                .take_answer(answer);
        }
        self.saved.save()
    }

    /// Forgets what was shown under other rules, and returns whether the work must pass again.
    fn adopt_rules(&mut self) -> bool {
        let state = &mut self.saved.state;
        let (old, new) = (&state.rules, &self.sitting.rules);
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
        let (plan, assessment) = (self.sitting.plan, self.sitting.assessment);
        for (task, routed) in plan
            .tasks
            .iter()
            .zip(&assessment.tasks)
            .skip(self.saved.finished_tasks())
        {
            self.sitting
                .runner
                .note(&format!("Task {}: {}", task.id, task.title));
            let mut underway = match self.saved.state.current.clone() {
                Some(underway) => underway,
                None => {
                    let record = TaskRecord {
                        number: task.number,
                        title: task.title.clone(),
                        ..TaskRecord::default()
                    };
                    Underway::new(record, self.worktree.head()?)
                }
            };
            underway.record.route.clone_from(&routed.route);
            self.saved.state.final_review = None;
            self.checkpoint(&underway)?;
            while underway.phase != Phase::Finished {
                let advanced = self.advance(task, &mut underway);
                self.checkpoint(&underway)?;
                advanced?;
            }
        }
        let reviewed = self.review_branch();
        self.saved.save()?;
        reviewed
    }

    fn checkpoint(&mut self, underway: &Underway) -> Result<(), PlanError> {
        let state = &mut self.saved.state;
        state.current = (underway.phase != Phase::Finished).then(|| underway.clone());
        if state.current.is_none() {
            state.finished.push(underway.record.clone());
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
