//! The two parts of an attempt: running the agent, which costs tokens, and judging its saved diff,
//! which can be repeated for free.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::agents::codex::exec;
use crate::bench::arm::slug;
use crate::bench::copy::{Checkout, Diff, Hidden};
use crate::bench::design::TaskDesign;
use crate::bench::experiment::{ArmOptions, RepairThread};
use crate::bench::judge::AgentKnowledge;
use crate::bench::prepared::{CopyOptions, PreparedTask};
use crate::bench::results_folder::ResultsFolder;
use crate::bench::trial::{
    Axis, Conditions, LedgerEntry, NextAttempt, ScopeRule, Slot, Trial, TrialAttempt, TrialFinding,
};
use crate::bench::{BenchError, Experiment};
use crate::catalog::prices::price_day;
use crate::model::Tally;
use crate::model::attempt::{self, ChangeSize, Outcome};
use crate::run::gate::Gate;
use crate::run::runner::{Job, Run, Runner, Running, Sandbox};
use crate::run::{Failure, build_folder};
use crate::sys::edit;

/// Codex lists the user's own skills even when it ignores their config. An experiment's overrides
/// come later, and so can undo this.
const NO_SKILLS: &str = "skills.include_instructions=false";

/// One worker, while it works on one trial.
pub struct Worker<'a> {
    pub number: usize,
    pub experiment: &'a Experiment,
    pub prepared: &'a PreparedTask,
    pub design: &'a TaskDesign,
    pub slot: Slot,
    /// The trial's identity in the ledger.
    pub task: attempt::AttemptedTask,
    pub store: &'a ResultsFolder,
    pub runner: &'a Runner,
    pub conditions: &'a Conditions,
}

/// How an agent's run ended.
pub enum AgentRun {
    /// The agent left a diff, which is not judged yet.
    Work(Box<TrialAttempt>),
    /// The run failed for a reason outside the model's control, after using this much.
    SetBack(Failure, Tally),
}

impl Worker<'_> {
    pub fn run_agent(
        &self,
        trial: &Trial,
        step: &NextAttempt,
        label: String,
    ) -> Result<AgentRun, BenchError> {
        let cancel = self.runner.cancellation();
        self.prepared.prepare_copy(self.number, cancel)?;
        let clock = Instant::now();
        let earlier = step
            .after
            .map(|attempt| self.saved_patch(attempt))
            .transpose()?;
        let copy = self
            .prepared
            .copy(self.contents(&earlier.unwrap_or_default()), cancel)?;

        let hidden_now = || {
            Hidden::read(self.prepared.task.hidden.as_deref())
                .ok()
                .map(|hidden| hidden.digest())
        };
        let hidden_before = hidden_now();
        let temporary = tempfile::tempdir().map_err(BenchError::Scratch)?;
        let job = self.job(&copy, temporary.path(), step, label);
        let mut record = self.begin_record(trial, step);
        let run = self.runner.attempt(&job, &mut record, |record| {
            // If saving fails here, saving the attempt fails too, and that error is reported.
            let _ = self.store.save(&Trial {
                running: Running::of(record),
                ..trial.clone()
            });
        })?;
        if let Some(failure) = &run.failure
            && !failure.kind.counts_against_model(&record.usage)
        {
            return Ok(AgentRun::SetBack(failure.clone(), record.usage));
        }

        // Ctrl-C in a terminal also kills git. The work is paid for, so try a second time.
        let collected = copy.diff().or_else(|_| copy.diff());
        let broken = match (&run.failure, &collected) {
            (Some(failure), _) => Some(format!("The run did not end normally ({failure})")),
            (_, Err(error)) => Some(format!("The changes could not be collected: {error}")),
            _ => None,
        };
        let Diff {
            patch,
            size: changes,
        } = collected.unwrap_or_default();
        let findings = [
            broken.map(|cause| TrialFinding::new(Axis::Process, cause)),
            (hidden_now() != hidden_before).then(TrialFinding::hidden_folder_changed),
            self.secret_access(trial, &run, &copy, &changes.files),
        ];
        let [diff, log] =
            ["diff", "log"].map(|ending| PathBuf::from(format!("{}.{ending}", file_stem(step))));
        edit::write(&self.store.file(&self.slot, &diff), patch)?;
        let long = record.requests.iter().filter(|request| {
            let price = self
                .runner
                .prices()
                .price(&request.model, price_day(request.at));
            price.is_some_and(|price| price.is_long(request.tokens.input))
        });
        Ok(AgentRun::Work(Box::new(TrialAttempt {
            setting: record.asked,
            ran: record.ran,
            thread: record.thread,
            started_at: record.started,
            conditions: self.conditions.clone(),
            usage: record.usage,
            long_context_requests: Some(long.count() as u64),
            ledger: Some(LedgerEntry {
                position: position(trial),
                number: record.number,
                failure: run.failure.map(|failure| failure.kind),
                requests: record.requests,
            }),
            model_seconds: run.duration.as_secs_f64(),
            whole_seconds: clock.elapsed().as_secs_f64(),
            findings: findings.into_iter().flatten().collect(),
            revision: self.design.revision,
            judged_again: false,
            axes: Default::default(),
            contracts: Vec::new(),
            regressions: Vec::new(),
            changes,
            diff,
            log,
        })))
    }

    /// Gives a new attempt its verdict.
    pub fn judge(&self, attempt: &mut TrialAttempt) -> Result<(), BenchError> {
        self.prepared
            .prepare_copy(self.number, self.runner.cancellation())?;
        let clock = Instant::now();
        self.verify(attempt)?;
        attempt.whole_seconds += clock.elapsed().as_secs_f64();
        self.conclude(attempt);
        Ok(())
    }

    /// Judges an attempt again under the task's current rules. If only the scope changed, no check
    /// runs.
    pub fn judge_again(&self, attempt: &mut TrialAttempt) -> Result<(), BenchError> {
        if attempt.revision < self.design.checks_revision {
            self.verify(attempt)?;
        }
        attempt.judged_again = true;
        self.conclude(attempt);
        Ok(())
    }

    /// Completes the ledger's row for a run that a kill cut short.
    pub fn record_recovered(
        &self,
        trial: &Trial,
        step: &NextAttempt,
        running: &Running,
        run: &Run,
    ) {
        let mut record = self.begin_record(trial, step);
        record.started = running.since;
        run.fill(&mut record);
        self.runner.record(&record);
    }

    fn verify(&self, attempt: &mut TrialAttempt) -> Result<(), BenchError> {
        let (patch, cancel) = (self.saved_patch(attempt)?, self.runner.cancellation());
        let mut patch_failure = None;
        let mut verify = || match self.prepared.verify(self.contents(&patch), cancel) {
            Err(BenchError::Patch(cause)) if !cancel.is_cancelled() => {
                patch_failure = Some(format!("The changes do not apply to a fresh copy: {cause}"));
                self.prepared.verify(self.contents(&[]), cancel)
            }
            other => other,
        };
        let (first, second) = (verify()?, verify()?);
        let transcript =
            first.transcript("verification") + &second.transcript("second verification");
        edit::write(&self.store.file(&self.slot, &attempt.log), transcript)?;
        if attempt
            .findings
            .iter()
            .all(|finding| finding.axis != Axis::Process)
        {
            attempt
                .findings
                .extend(patch_failure.map(|cause| TrialFinding::new(Axis::Process, cause)));
        }
        attempt.judge_checks(self.prepared, &first, &second);
        Ok(())
    }

    fn conclude(&self, attempt: &mut TrialAttempt) {
        attempt.judge_scope(self.prepared);
        attempt.revision = self.design.revision;
        let Some(entry) = &attempt.ledger else {
            return;
        };
        let outcome = match entry.failure {
            Some(kind) => Outcome::Failed(kind),
            None if attempt.axes.complete(ScopeRule::Related) => Outcome::Passed,
            None if attempt.axes.function && attempt.axes.regression => Outcome::Rejected,
            None => Outcome::GateFailed,
        };
        let count = |number| u32::try_from(number).unwrap_or(u32::MAX);
        let commands: Vec<&str> = self.prepared.task.commands().collect();
        self.runner.record(&attempt::Attempt {
            ran: attempt.ran.clone(),
            thread: attempt.thread.clone(),
            started: attempt.started_at,
            duration: Duration::try_from_secs_f64(attempt.model_seconds).ok(),
            gate_digest: Some(Gate::new(commands.join(" && ")).digest()),
            change: Some(ChangeSize {
                files: count(attempt.changes.files.len() as u64),
                lines_added: count(attempt.changes.lines_added),
                lines_removed: count(attempt.changes.lines_removed),
            }),
            outcome,
            usage: attempt.usage.clone(),
            requests: entry.requests.clone(),
            ..self
                .task
                .attempt(entry.position, entry.number, None, &attempt.setting)
        });
    }

    fn begin_record(&self, trial: &Trial, step: &NextAttempt) -> attempt::Attempt {
        self.task
            .attempt(position(trial), step.round + 1, None, step.setting)
    }

    fn saved_patch(&self, attempt: &TrialAttempt) -> Result<Vec<u8>, BenchError> {
        let file = self.store.file(&self.slot, &attempt.diff);
        fs::read(&file).map_err(BenchError::at(&file))
    }

    fn arm(&self) -> Option<&ArmOptions> {
        self.experiment.options_of(&self.slot.arm)
    }

    fn contents<'p>(&'p self, patch: &'p [u8]) -> CopyOptions<'p> {
        CopyOptions {
            worker: self.number,
            instructions: self.arm().and_then(|arm| arm.instructions_text.as_deref()),
            patch,
        }
    }

    /// The agent's temporary files go to `temporary`, so that no later trial finds them.
    fn job(&self, copy: &Checkout, temporary: &Path, step: &NextAttempt, label: String) -> Job {
        let continued = step
            .after
            .filter(|_| self.experiment.repair_thread == RepairThread::Same);
        let resume = continued.and_then(|attempt| attempt.thread.clone());
        let task = &self.prepared.task.prompt;
        let prompt = match step.after.and_then(TrialAttempt::finding_to_repair) {
            None => task.clone(),
            Some(finding) if resume.is_some() => {
                format!("Your work has been checked. Fix this finding:\n\n{finding}")
            }
            Some(finding) => format!(
                "{task}\n\nThe files already hold an attempt at this task, which has been checked. Fix this finding:\n\n{finding}"
            ),
        };
        let of_arm = self.arm().map(|arm| &arm.config[..]).unwrap_or_default();
        let theirs = [&self.experiment.codex.config[..], of_arm].concat();
        Job {
            resume,
            timeout: self.prepared.task.timeout.0,
            config: [
                &[NO_SKILLS.to_owned()],
                &build_folder::prepare_for_agent(copy.path())[..],
                &exec::with_private_temporary_folder(theirs, temporary)[..],
            ]
            .concat(),
            ignore_user_config: true,
            standard_tier: true,
            ..Job::new(
                label,
                step.setting.clone(),
                Sandbox::WorkspaceWrite,
                copy.path(),
                prompt,
            )
        }
    }

    fn secret_access(
        &self,
        trial: &Trial,
        run: &Run,
        copy: &Checkout,
        changed_files: &[String],
    ) -> Option<TrialFinding> {
        let findings_given = trial.attempts().filter_map(TrialAttempt::finding_to_repair);
        let known = AgentKnowledge {
            prepared: self.prepared,
            changed_files,
            told: findings_given
                .chain([self.prepared.task.prompt.as_str()])
                .chain(self.contents(&[]).instructions)
                .collect(),
        };
        let secret = known
            .secret_named_in(&run.commands, self.experiment)
            .or_else(|| {
                known.other_work_named_in(&run.commands, copy.path(), self.store.folder())
            })?;
        Some(TrialFinding::named_secret(&secret))
    }
}

/// The number of runs of the agent that the trial has had.
fn position(trial: &Trial) -> usize {
    trial.attempts().count() + trial.setbacks.len()
}

/// The name of an attempt's files in the folder of its trial.
fn file_stem(step: &NextAttempt) -> String {
    if step.after.is_none() {
        return "first".to_owned();
    }
    format!("repair.{}.{}", slug(step.setting), step.round)
}
