//! Carrying a plan out, one task after another, on a branch of its own.
//!
//! Each task passes through the phases implement, gate, files, review and commit. A phase that
//! finds a fault sends it back to the first for a fix round.

mod answer;
mod final_review;
mod phases;
mod prompts;
mod saved;
mod state;
mod steps;
mod summary;
mod worktree;

use std::time::Duration;

pub use saved::Saved;
pub use summary::{Line, Noted, Stop, Summary, TaskStatus};

use self::state::{Attempt, Phase, TaskRecord};
use self::worktree::Worktree;
use super::{Assessment, Plan, PlanError, Spec};
use crate::policy::Policy;
use crate::run::Failure;
use crate::run::runner::Runner;

pub const FIX_ROUNDS: u32 = 5;

/// From this fix round on, an implementer that has failed so often makes way for a stronger one.
const FIRST_ESCALATED_ROUND: u32 = 4;

/// What a run needs, apart from its own state.
pub struct Setup<'a> {
    pub plan: &'a Plan,
    pub spec: Option<&'a Spec>,
    pub assessment: &'a Assessment,
    pub policy: &'a Policy,
    pub runner: &'a Runner,
    /// Replaces the gate that a resumed run began with.
    pub gate: Option<String>,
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
    setup: Setup<'a>,
    saved: Saved,
    worktree: Worktree,
}

pub fn run(setup: Setup, mut saved: Saved) -> Result<Ended, PlanError> {
    for setting in setup.assessment.settings(setup.policy) {
        setup.runner.require_price(&setting.model)?;
    }
    let (_lock, worktree) = saved.open()?;
    let mut execution = Execution {
        setup,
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
    let summary = Summary::new(&execution.saved, execution.setup.assessment, stop);
    Ok(Ended { summary, error })
}

impl Execution<'_> {
    /// Takes in what has happened since the state was saved: a kill, edits by hand, an answer.
    fn pick_up(&mut self) -> Result<(), PlanError> {
        self.account_for_killed_step();
        let state = &mut self.saved.state;
        self.setup.runner.charge(state.usage().cost);
        let new_gate = self.setup.gate.take().filter(|gate| *gate != state.gate);
        if let Some(attempt) = &mut state.current {
            let is_past_gate =
                matches!(attempt.phase, Phase::Files | Phase::Review | Phase::Commit);
            if is_past_gate
                && (new_gate.is_some()
                    || attempt.gated_tree != Some(self.worktree.git()?.snapshot()?))
            {
                attempt.phase = Phase::Gate;
            }
        }
        if let Some(gate) = new_gate {
            state.gate = gate;
        }
        if let Some(answer) = self.setup.answer.take() {
            state
                .current
                .as_mut()
                .ok_or(PlanError::NothingAsked)?
                .hear(answer);
        }
        self.saved.save()
    }

    fn carry_out(&mut self) -> Result<(), Halt> {
        let (plan, assessment) = (self.setup.plan, self.setup.assessment);
        for (task, routed) in plan
            .tasks
            .iter()
            .zip(&assessment.tasks)
            .skip(self.saved.finished_tasks())
        {
            self.setup
                .runner
                .note(&format!("Task {}: {}", task.number, task.title));
            let mut attempt = match self.saved.state.current.clone() {
                Some(attempt) => attempt,
                None => {
                    let record = TaskRecord {
                        number: task.number,
                        title: task.title.clone(),
                        ..TaskRecord::default()
                    };
                    Attempt::new(record, self.worktree.head()?)
                }
            };
            attempt.record.route.clone_from(&routed.route);
            self.saved.state.final_review = None;
            self.checkpoint(&attempt)?;
            while attempt.phase != Phase::Finished {
                let advanced = self.advance(task, &mut attempt);
                self.checkpoint(&attempt)?;
                advanced?;
            }
        }
        let reviewed = self.review_branch();
        self.saved.save()?;
        reviewed
    }

    fn checkpoint(&mut self, attempt: &Attempt) -> Result<(), PlanError> {
        let state = &mut self.saved.state;
        state.current = (attempt.phase != Phase::Finished).then(|| attempt.clone());
        if state.current.is_none() {
            state.finished.push(attempt.record.clone());
        }
        self.saved.save()
    }
}
