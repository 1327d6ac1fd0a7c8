//! The steps that take time or money: an implementer, a reviewer, the gate. Each agent's step is on
//! record from the moment that it has a thread, so that not even a kill hides what it spent.

use std::sync::{Mutex, PoisonError};

use super::answer::Account;
use super::prompts::ReviewPrompt;
use super::saved::Saved;
use super::state::Step;
use super::{Execution, Halt};
use crate::catalog::Setting;
use crate::model::Request;
use crate::plan::files::is_lock_file;
use crate::review::{Outcome, Packet, Review};
use crate::run::gate::{Gate, GateResult};
use crate::run::runner::{Job, Sandbox};
use crate::run::{Failure, answer};

impl Execution<'_> {
    /// Gives the implementer's thread and its account of the work.
    pub(super) fn run_implementer(
        &mut self,
        step: Step,
        resume: Option<String>,
        prompt: String,
    ) -> Result<(Option<String>, Account), Halt> {
        self.check_not_halted()?;
        let job = Job {
            schema: Some(answer::schema::<Account>()),
            resume,
            // Plans often end with a push, and users often have a rule that allows one.
            ignore_rules: true,
            allow_web: true,
            allow_subagents: self.setup.allow_subagents,
            timeout: self.setup.timeout,
            ..Job::new(
                step.label(),
                step.asked.clone(),
                Sandbox::WorkspaceWrite,
                self.worktree.path(),
                prompt,
            )
        };
        let run = self
            .setup
            .runner
            .run_with(&job, |thread| self.saved.mark_running(&step, thread))?;
        let account = match &run.failure {
            Some(failure) => Err(failure.clone()),
            None => Ok(run
                .parse()
                .unwrap_or_else(|_| Account::from_prose(&run.answer))),
        };
        let result = result_of(account.as_ref().map(|account| account.status.name()));
        self.record(
            Step {
                thread: run.thread.clone(),
                ran: run.ran,
                result,
                ..step
            },
            &run.spending.requests,
        );
        Ok((run.thread, account?))
    }

    /// Reviews all that has changed since `base`. A review that fails is no verdict, and stops the run.
    pub(super) fn run_review(
        &mut self,
        step: Step,
        base: String,
        prompt: ReviewPrompt,
    ) -> Result<Outcome, Halt> {
        self.check_not_halted()?;
        let packet = Packet::abridged(self.worktree.git()?, base, prompt.brief, is_lock_file)?;
        let review = Review {
            label: Some(step.label()),
            instructions: Some(prompt.instructions.to_owned()),
            allow_subagents: self.setup.allow_subagents,
            timeout: self.setup.timeout,
            ..Review::new(packet, step.asked.clone())
        };
        let saved = Mutex::new(&mut self.saved);
        let outcome = review.run_with(self.setup.runner, |thread| {
            saved
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .mark_running(&step, thread);
        })?;
        let verdict = outcome.failure().map_or(Ok(outcome.verdict), Err);
        for part in &outcome.parts {
            let step = Step {
                thread: part.thread.clone(),
                ran: part.ran(),
                result: result_of(verdict),
                ..step.clone()
            };
            self.record(step, &part.spending.requests);
        }
        verdict.map_err(Failure::clone)?;
        Ok(outcome)
    }

    pub(super) fn run_gate(&self) -> Result<GateResult, Halt> {
        self.worktree.stage()?;
        let gate = Gate::new(&self.saved.state.gate).timeout(self.setup.timeout);
        let result = self.setup.runner.gate(&gate, self.worktree.path())?;
        self.worktree.tidy_after_gate()?;
        // A gate that Ctrl-C ended has judged nothing, and must not cost a fix round.
        if self.setup.runner.cancellation().is_cancelled() {
            self.check_not_halted()?;
        }
        Ok(result)
    }

    pub(super) fn account_for_killed_step(&mut self) {
        let Some(step) = self.saved.state.running.take() else {
            return;
        };
        let spending = step
            .thread
            .as_ref()
            .map(|thread| self.setup.runner.spending(thread));
        let mut requests = spending.unwrap_or_default().requests;
        // A fix round continues a thread whose earlier requests are on record.
        requests.retain(|request| request.at >= step.started);
        let ran = requests
            .first()
            .map(|request| Setting::new(request.model(), request.effort()));
        self.record(Step { ran, ..step }, &requests);
    }

    fn check_not_halted(&self) -> Result<(), Failure> {
        self.setup.runner.halted().map_or(Ok(()), Err)
    }

    /// The caller saves it, in one write with the phase that follows.
    fn record(&mut self, step: Step, requests: &[Request]) {
        let state = &mut self.saved.state;
        let on_main_model = |request: &Request| {
            let price = self
                .setup
                .runner
                .prices()
                .price(state.main_model.as_ref()?, request.price_day())?;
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

impl Saved {
    fn mark_running(&mut self, step: &Step, thread: &str) {
        self.state.running = Some(Step {
            thread: Some(thread.to_owned()),
            ..step.clone()
        });
        // The agent is at work already. If saving is broken, the save after its step says so.
        let _ = self.save();
    }
}

fn result_of(result: Result<impl ToString, &Failure>) -> String {
    result.map_or_else(|failure| failure.kind.to_string(), |word| word.to_string())
}
