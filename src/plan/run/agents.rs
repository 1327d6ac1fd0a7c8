//! Runs implementers and reviewers. Each step is saved as soon as it has a thread, so its cost can
//! be recovered after a kill.

use std::sync::{Mutex, PoisonError};

use super::answer::ImplementerReport;
use super::prompts::ReviewPrompt;
use super::saved::SavedRun;
use super::step::{Step, StepResult};
use super::{Execution, Halt};
use crate::model::Request;
use crate::model::attempt::{Attempt, Outcome};
use crate::plan::files::is_lock_file;
use crate::plan::task::Task;
use crate::review::{self, Packet, Review};
use crate::run::gate::Gate;
use crate::run::project_folder::plan_task;
use crate::run::runner::{Job, Run, Running, Sandbox};
use crate::run::{Failure, answer, build_folder};

impl Execution<'_> {
    /// Makes an attempt at `task`. [`Self::judge`] sets its outcome later.
    pub(super) fn run_implementer(
        &mut self,
        task: &Task,
        step: Step,
        resume: Option<String>,
        prompt: String,
    ) -> Result<Run, Halt> {
        let job = Job {
            schema: Some(answer::schema::<ImplementerReport>()),
            resume,
            // Plans often end with a push, and a user's rule might allow that outside the sandbox.
            ignore_rules: true,
            allow_web: true,
            config: build_folder::prepare_for_agent(self.worktree.path()),
            allow_subagents: self.inputs.allow_subagents,
            timeout: self.inputs.timeout,
            ..Job::new(
                step.label(&task.id),
                step.asked.clone(),
                Sandbox::WorkspaceWrite,
                self.worktree.path(),
                prompt,
            )
        };
        let mut attempt = self.next_attempt(task, &step);
        let run = self.inputs.runner.attempt(&job, &mut attempt, |attempt| {
            self.saved.state.put_attempt(attempt);
            self.saved.mark_running(&step, attempt.thread.clone());
        })?;
        self.saved.state.put_attempt(&attempt);
        let result = match &run.failure {
            Some(failure) => StepResult::Failed(failure.kind),
            None => StepResult::Reported(ImplementerReport::of(&run.answer).status),
        };
        let (thread, ran) = (run.thread.clone(), run.ran.clone());
        self.record(
            Step {
                thread,
                ran,
                result,
                ..step
            },
            &run.spending.requests,
        );
        Ok(run)
    }

    fn next_attempt(&self, task: &Task, step: &Step) -> Attempt {
        let state = &self.saved.state;
        let first_route = state
            .current
            .as_ref()
            .map(|current| current.record.route.as_str());
        let identity = plan_task(
            state.started,
            task.number,
            self.saved.repository(),
            first_route,
        );
        let earlier = state
            .attempts
            .iter()
            .filter(|attempt| attempt.task.id == identity.id);
        let gates = state.rules.gates_of(task, self.inputs.plan);
        Attempt {
            started: step.started,
            gate_digest: (!gates.is_empty()).then(|| Gate::new(gates.join("\n")).digest()),
            ..identity.attempt(
                earlier.count(),
                step.round + 1,
                Some(&step.route),
                &step.asked,
            )
        }
    }

    /// Sets the last attempt's outcome, unless it has one. A person's later fix must not turn it
    /// into a pass.
    pub(super) fn judge(&mut self, outcome: Outcome) {
        let last = self.saved.state.attempts.last_mut();
        if let Some(attempt) = last.filter(|attempt| attempt.outcome == Outcome::Unfinished) {
            attempt.outcome = outcome;
            self.inputs.runner.record(attempt);
        }
    }

    /// Reviews everything that changed since `base`. If the reviewer fails, the run stops.
    pub(super) fn run_review(
        &mut self,
        label: String,
        step: Step,
        base: String,
        prompt: ReviewPrompt,
    ) -> Result<review::ReviewResult, Halt> {
        self.check_not_halted()?;
        let packet = Packet::abridged(&self.worktree.git()?, base, prompt.brief, is_lock_file)?;
        let review = Review {
            label: Some(label),
            instructions: Some(prompt.instructions.to_owned()),
            allow_subagents: self.inputs.allow_subagents,
            timeout: self.inputs.timeout,
            ..Review::new(packet, step.asked.clone())
        };
        let saved = Mutex::new(&mut self.saved);
        let outcome = review.run(self.inputs.runner, |thread| {
            let mut saved = saved.lock().unwrap_or_else(PoisonError::into_inner);
            saved.mark_running(&step, Some(thread.to_owned()));
        })?;
        let failure = outcome.failure();
        let result = failure.map_or(StepResult::Reviewed(outcome.verdict), |failure| {
            StepResult::Failed(failure.kind)
        });
        for run in &outcome.runs {
            let step = Step {
                thread: run.thread.clone(),
                ran: run.ran(),
                result,
                ..step.clone()
            };
            self.record(step, &run.spending.requests);
        }
        match failure {
            Some(failure) => Err(failure.clone().into()),
            None => Ok(outcome),
        }
    }

    pub(super) fn account_for_killed_step(&mut self) {
        let Some(step) = self.saved.state.running.take() else {
            return;
        };
        let (runner, since) = (self.inputs.runner, step.started);
        let running = step.thread.clone().map(|thread| Running { thread, since });
        let run = running
            .map(|running| runner.recover(&running))
            .unwrap_or_default();
        let last = self.saved.state.attempts.last_mut();
        if let Some(attempt) = last.filter(|attempt| attempt.started == since) {
            run.fill(attempt);
            runner.record(attempt);
        }
        self.record(
            Step {
                ran: run.ran,
                ..step
            },
            &run.spending.requests,
        );
    }

    pub(super) fn check_not_halted(&self) -> Result<(), Failure> {
        self.inputs.runner.halted().map_or(Ok(()), Err)
    }

    /// Adds a finished step to the state. The caller saves it together with the next phase.
    fn record(&mut self, step: Step, requests: &[Request]) {
        let state = &mut self.saved.state;
        let on_main_model = |request: &Request| {
            let prices = self.inputs.runner.prices();
            let price = prices.price(state.main_model.as_ref()?, request.price_day())?;
            Some(price.cost(request.tokens, request.tier()))
        };
        let cost_on_main_model_usd = requests.iter().map(on_main_model).sum();
        state.steps.push(Step {
            usage: requests.iter().sum(),
            cost_on_main_model_usd,
            ..step
        });
        state.running = None;
    }
}

impl SavedRun {
    fn mark_running(&mut self, step: &Step, thread: Option<String>) {
        self.state.running = Some(Step {
            thread,
            ..step.clone()
        });
        // The agent is already running. If saving fails, the save after this step reports it.
        let _ = self.save();
    }
}
