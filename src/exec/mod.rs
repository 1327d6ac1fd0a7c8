//! One job, tried again and then on dearer routes until its gate passes.

use std::io::Write;
use std::iter;
use std::time::{Duration, Instant};

use serde::Serialize;
use tempfile::NamedTempFile;

use crate::catalog::Setting;
use crate::model::Tally;
use crate::policy::{Policy, Route};
use crate::run::gate::{Gate, GateResult};
use crate::run::runner::{Job, RunError, Runner, Sandbox};
use crate::run::{Failure, FailureKind, answer, seconds};

/// Names the file that holds the agent's answer, which is all that a read-only job leaves to check.
const ANSWER_VARIABLE: &str = "SPAWNWISE_ANSWER";

/// A setting to try, and the route that it comes from.
#[derive(Clone, Debug, Serialize)]
pub struct Rung {
    pub route: Option<String>,
    pub setting: Setting,
}

impl Rung {
    /// `first`, and each route that it escalates to.
    pub fn ladder(policy: &Policy, first: &Route) -> Vec<Self> {
        iter::successors(Some(first), |route| policy.escalation(route))
            .take(policy.routes.len())
            .map(|route| Self {
                route: Some(route.name.clone()),
                setting: route.setting.clone(),
            })
            .collect()
    }
}

pub struct Exec {
    /// The first attempt. Later ones keep all of it, its sandbox too, but for setting and prompt.
    pub job: Job,
    pub ladder: Vec<Rung>,
    pub gate: Option<Gate>,
    pub attempts_per_rung: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum AttemptResult {
    Passed,
    GateFailed,
    /// The agent ended normally, and there was no gate to say more.
    Finished,
    /// The agent did not end normally: see the attempt's `failure`.
    Failed,
}

#[derive(Debug, Serialize)]
pub struct Attempt {
    #[serde(flatten)]
    pub rung: Rung,
    /// What the log says that it ran on.
    pub ran: Option<Setting>,
    pub thread: Option<String>,
    pub result: AttemptResult,
    pub failure: Option<Failure>,
    pub gate: Option<GateResult>,
    pub usage: Tally,
    #[serde(rename = "duration_seconds", with = "seconds")]
    pub duration: Duration,
}

#[derive(Debug, Serialize)]
pub struct Outcome {
    pub ok: bool,
    /// The last attempt's final message.
    pub answer: String,
    /// What cut the job short, if anything did.
    pub failure: Option<Failure>,
    pub sandbox: Sandbox,
    pub attempts: Vec<Attempt>,
    pub usage: Tally,
    pub children_usage: Tally,
    #[serde(rename = "duration_seconds", with = "seconds")]
    pub duration: Duration,
}

impl Exec {
    /// Every attempt that may be made, in order. Without a gate nothing could call for a second.
    pub fn schedule(&self) -> impl Iterator<Item = &Rung> {
        let most = if self.gate.is_some() { usize::MAX } else { 1 };
        self.ladder
            .iter()
            .flat_map(|rung| iter::repeat_n(rung, self.attempts_per_rung))
            .take(most)
    }

    /// Runs the job, and shows `on_attempt` the outcome so far after each attempt.
    pub fn run(
        &self,
        runner: &Runner,
        mut on_attempt: impl FnMut(&Outcome),
    ) -> Result<Outcome, RunError> {
        for rung in self.schedule() {
            runner.require_price(&rung.setting.model)?;
        }
        let started = Instant::now();
        let mut outcome = Outcome {
            ok: false,
            answer: String::new(),
            failure: None,
            sandbox: self.job.sandbox,
            attempts: Vec::new(),
            usage: Tally::default(),
            children_usage: Tally::default(),
            duration: Duration::ZERO,
        };
        for rung in self.schedule() {
            outcome.failure = runner.halted();
            if outcome.failure.is_none() {
                self.attempt(rung, runner, &mut outcome)?;
            }
            outcome.duration = started.elapsed();
            on_attempt(&outcome);
            // Only a gate's verdict is worth another attempt: an outage or a deadline would recur.
            if outcome.ok || outcome.failure.is_some() {
                break;
            }
        }
        Ok(outcome)
    }

    fn attempt(&self, rung: &Rung, runner: &Runner, outcome: &mut Outcome) -> Result<(), RunError> {
        let last_gate = outcome
            .attempts
            .last()
            .and_then(|attempt| attempt.gate.as_ref());
        let run = runner.run_with(
            &Job {
                label: format!("attempt {}", outcome.attempts.len() + 1),
                setting: rung.setting.clone(),
                prompt: self.prompt(last_gate),
                ..self.job.clone()
            },
            |_| {},
        )?;
        let (gate, failure) = match (&self.gate, run.failure) {
            (Some(gate), None) => match self.judge(gate, &run.answer, runner) {
                Ok(result) => (Some(result), None),
                Err(failure) => (None, Some(failure)),
            },
            (None, None) => (None, self.unanswered(&run.answer)),
            (_, failure) => (None, failure),
        };
        let result = match (&failure, &gate) {
            (Some(_), _) => AttemptResult::Failed,
            (None, Some(gate)) if gate.passed => AttemptResult::Passed,
            (None, Some(_)) => AttemptResult::GateFailed,
            (None, None) => AttemptResult::Finished,
        };
        outcome.ok = matches!(result, AttemptResult::Passed | AttemptResult::Finished);
        outcome.answer = run.answer;
        outcome.failure = failure.clone();
        outcome.usage += &run.spending.total;
        outcome.children_usage += &run.spending.children;
        outcome.attempts.push(Attempt {
            rung: rung.clone(),
            ran: run.ran,
            thread: run.thread,
            result,
            failure,
            gate,
            usage: run.spending.total,
            duration: run.duration,
        });
        Ok(())
    }

    fn judge(&self, gate: &Gate, answer: &str, runner: &Runner) -> Result<GateResult, Failure> {
        let mut file = NamedTempFile::new().map_err(RunError::from)?;
        file.write_all(answer.as_bytes()).map_err(RunError::from)?;
        let result = runner.gate(
            &gate.clone().env(ANSWER_VARIABLE, file.path()),
            &self.job.dir,
        )?;
        if runner.cancellation().is_cancelled() {
            return Err(Failure::interrupted());
        }
        match gate.unstartable(&result) {
            Some(program) if !self.job.prompt.contains(program) => {
                let why = format!("the gate could not be started: {}", result.output.trim());
                Err(Failure::new(FailureKind::MissingProgram, why))
            }
            _ => Ok(result),
        }
    }

    /// A job that may not write has nothing to show but its answer.
    fn unanswered(&self, answer: &str) -> Option<Failure> {
        (self.job.sandbox == Sandbox::ReadOnly && answer.trim().is_empty())
            .then(|| Failure::new(FailureKind::UnusableAnswer, "the answer was empty"))
    }

    /// The user's prompt, and what the gate made of the attempt before.
    fn prompt(&self, last: Option<&GateResult>) -> String {
        let Some((gate, last)) = self.gate.as_ref().zip(last) else {
            return self.job.prompt.clone();
        };
        let leftovers = match self.job.sandbox {
            Sandbox::ReadOnly => "",
            Sandbox::WorkspaceWrite => " Its edits are still in the files.",
        };
        let ending = if last.timed_out {
            "ran out of time"
        } else {
            "failed"
        };
        format!(
            "{}\n\nAn earlier attempt at this task did not pass.{leftovers} This check decides:\n\n{}\n\n\
             It {ending}, with this output:\n\n{}\n\nPut the cause right. Do not weaken the check.",
            self.job.prompt,
            answer::fenced(gate.command()),
            answer::fenced(&last.output),
        )
    }
}
