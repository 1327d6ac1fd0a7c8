//! One job, tried again and then on more capable routes until its gate passes.

mod edits;
mod result;
mod stall;
#[cfg(test)]
mod tests;

use std::io::Write;
use std::time::Instant;

use tempfile::NamedTempFile;

use self::edits::{Edits, Reverted};
pub use self::result::{JobAttempt, JobResult, Stop};
use self::stall::Stall;
use crate::error::Hinted;
use crate::model::attempt::{AttemptedTask, Outcome};
use crate::run::change::{ProtectionError, TrackerError, WorkChange};
use crate::run::gate::{Gate, GateResult};
use crate::run::ladder::Rung;
use crate::run::runner::{Job, RunError, Runner, Sandbox};
use crate::run::{Failure, FailureKind, answer};

/// The variable that gives the gate the path of the agent's answer. A read-only job produces
/// nothing else to check.
const ANSWER_VARIABLE: &str = "SPAWNWISE_ANSWER";

pub struct Exec {
    /// The first attempt. Later attempts change only the setting and the prompt, never the sandbox.
    pub job: Job,
    /// Every attempt that may be made, in order.
    pub schedule: Vec<Rung>,
    pub gate: Option<Gate>,
    /// Patterns for the files that an attempt must leave alone.
    pub protect: Vec<String>,
}

/// Why a job could not begin.
#[derive(Debug, thiserror::Error)]
pub enum ExecError {
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    Protection(#[from] ProtectionError),
    #[error("--protect cannot track the changed files: {0}")]
    Untracked(#[from] TrackerError),
}

impl Hinted for ExecError {
    fn hint(&self) -> Option<String> {
        match self {
            Self::Run(error) => error.hint(),
            Self::Protection(error) => error.hint(),
            Self::Untracked(error) => error.hint(),
        }
    }
}

impl Exec {
    /// Checks the `protect` patterns without running anything.
    pub fn check(&self) -> Result<(), ExecError> {
        if self.protect.is_empty() {
            return Ok(());
        }
        Edits::start(&self.job.dir, &self.protect).map(drop)
    }

    /// Runs the job, and calls `on_attempt` with the result so far after each attempt.
    pub fn run(
        &self,
        runner: &Runner,
        task: &AttemptedTask,
        mut on_attempt: impl FnMut(&JobResult),
    ) -> Result<JobResult, ExecError> {
        for rung in &self.schedule {
            runner.require_price(&rung.setting.model)?;
        }
        let started = Instant::now();
        let mut edits = self.track_edits(runner)?;
        let mut result = JobResult::new(self.job.sandbox);
        let mut stall = Stall::default();
        for rung in &self.schedule {
            result.failure = runner.halted();
            if result.failure.is_none() {
                self.attempt(rung, runner, task, &mut edits, &mut result)?;
                result.stop = stall.after(self, &result);
            }
            result.duration = started.elapsed();
            on_attempt(&result);
            // Retry only after a failed check. An outage or a timeout would just happen again.
            if result.ok || result.failure.is_some() || result.stop.is_some() {
                break;
            }
        }
        Ok(result)
    }

    /// `None` if the job cannot write, or if its changes cannot be tracked and no file is
    /// protected.
    fn track_edits(&self, runner: &Runner) -> Result<Option<Edits>, ExecError> {
        if self.job.sandbox == Sandbox::ReadOnly {
            return Ok(None);
        }
        match Edits::start(&self.job.dir, &self.protect) {
            Err(ExecError::Untracked(error)) if self.protect.is_empty() => {
                runner.note(&format!(
                    "warning: changed files will not be listed: {error}"
                ));
                Ok(None)
            }
            started => started.map(Some),
        }
    }

    fn attempt(
        &self,
        rung: &Rung,
        runner: &Runner,
        task: &AttemptedTask,
        edits: &mut Option<Edits>,
        result: &mut JobResult,
    ) -> Result<(), RunError> {
        let position = result.attempts.len();
        let number = u32::try_from(position + 1).unwrap_or(u32::MAX);
        let job = Job {
            label: format!("attempt {number}"),
            setting: rung.setting.clone(),
            prompt: self.prompt(result),
            ..self.job.clone()
        };
        let mut record = task.attempt(position, number, rung.route.as_deref(), &rung.setting);
        record.gate_digest = self.gate.as_ref().map(Gate::digest);
        let run = runner.attempt(&job, &mut record, |_| {})?;

        let mut attempt = JobAttempt::new(record, run.failure);
        let mut total = None;
        match edits.as_mut().map(Edits::collect) {
            Some(Ok(collected)) => {
                attempt.record.change = Some(collected.own.size());
                attempt.reverted = collected.reverted;
                total = Some(collected.total);
            }
            Some(Err(error)) if !self.protect.is_empty() => {
                let why = format!("the protected files could not be checked: {error}");
                attempt
                    .failure
                    .get_or_insert(Failure::new(FailureKind::Crashed, why));
            }
            Some(Err(error)) => {
                runner.note(&format!("warning: cannot list the changed files: {error}"))
            }
            None => {}
        }
        if attempt.failure.is_none() && attempt.reverted.is_none() {
            match self.judge(&run.answer, runner) {
                Ok(gate) => attempt.gate = gate,
                Err(failure) => attempt.failure = Some(failure),
            }
        }
        let is_first_gate = result.attempts.iter().all(|earlier| earlier.gate.is_none());
        let changed_nothing = is_first_gate && total.as_ref().is_some_and(WorkChange::is_empty);
        let was_green = changed_nothing
            && !self.gate_reads_answer()
            && attempt.gate.as_ref().is_some_and(|gate| gate.passed);
        let outcome = match (&attempt.failure, &attempt.gate) {
            (Some(failure), _) => Outcome::Failed(failure.kind),
            _ if attempt.reverted.is_some() => Outcome::ChangedProtected,
            (_, Some(gate)) if gate.passed && !was_green => Outcome::Passed,
            _ if self.only_asked(&attempt, &run.answer) => Outcome::Asked,
            (_, Some(gate)) if !gate.passed => Outcome::GateFailed,
            _ => Outcome::Unchecked,
        };
        attempt.conclude(outcome);
        runner.record(&attempt.record);

        if let Some(edits) = edits.as_mut().filter(|_| attempt.gate.is_some()) {
            edits.skip_gate_output();
        }
        result.gate_was_green = was_green;
        result.add(attempt, run.answer, &run.spending, total.as_ref());
        Ok(())
    }

    /// The gate's result, if there is a gate.
    fn judge(&self, answer: &str, runner: &Runner) -> Result<Option<GateResult>, Failure> {
        let Some(gate) = &self.gate else {
            // The answer is the only product of a read-only job.
            if self.job.sandbox == Sandbox::ReadOnly && answer.trim().is_empty() {
                return Err(answer::unusable("the answer was empty"));
            }
            return Ok(None);
        };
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
            _ => Ok(Some(result)),
        }
    }

    fn gate_reads_answer(&self) -> bool {
        self.gate
            .as_ref()
            .is_some_and(|gate| gate.command().contains(ANSWER_VARIABLE))
    }

    /// Whether the job's product is its answer, so that it can make progress and change no file.
    fn is_about_answer(&self) -> bool {
        self.job.sandbox == Sandbox::ReadOnly || self.gate_reads_answer()
    }

    fn only_asked(&self, attempt: &JobAttempt, answer: &str) -> bool {
        if self.is_about_answer() {
            answer::is_only_a_question(answer)
        } else {
            attempt.changed_nothing() && answer::has_question(answer)
        }
    }

    /// The user's prompt, the protected files, and what was wrong with the attempts so far.
    fn prompt(&self, so_far: &JobResult) -> String {
        let mut parts = vec![self.job.prompt.clone()];
        if !self.protect.is_empty() {
            parts.push(format!(
                "Do not edit, add or delete any file that matches one of these:\n\n{}",
                answer::fenced(&self.protect.join("\n"))
            ));
        }
        let last_gate = so_far
            .attempts
            .iter()
            .rev()
            .find_map(|attempt| attempt.gate.as_ref());
        if let Some((gate, last)) = self.gate.as_ref().zip(last_gate) {
            let leftovers = match self.job.sandbox {
                Sandbox::ReadOnly => "",
                Sandbox::WorkspaceWrite => " Its edits are still in the files.",
            };
            let ending = if last.timed_out {
                "ran out of time"
            } else {
                "failed"
            };
            parts.push(format!(
                "An earlier attempt at this task did not pass.{leftovers} This check decides:\n\n{}\n\n\
                 It {ending}, with this output:\n\n{}\n\nPut the cause right. Do not weaken the check.",
                answer::fenced(gate.command()),
                answer::fenced(&last.output),
            ));
        }
        if let Some(Reverted { files, .. }) = so_far
            .attempts
            .last()
            .and_then(|last| last.reverted.as_ref())
        {
            parts.push(format!(
                "The last attempt failed because it changed these protected files. They have been put \
                 back, and its other edits are still there.\n\n{}",
                answer::fenced(&files.join("\n"))
            ));
        }
        parts.join("\n\n")
    }
}
