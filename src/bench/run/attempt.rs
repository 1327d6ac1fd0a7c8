//! One attempt: a fresh copy, the agent's run, the collection of its changes and their verification.

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use jiff::Timestamp;

use super::Execution;
use crate::bench::BenchError;
use crate::bench::checkout::{Checkout, Diff};
use crate::bench::experiment::RepairThread;
use crate::bench::hidden::Hidden;
use crate::bench::judge::{Evidence, Known};
use crate::bench::schedule::slug;
use crate::bench::stage::Stage;
use crate::bench::trial::{Attempt, Axis, Running, Step, Trial};
use crate::model::Tally;
use crate::run::runner::{Job, Run, Sandbox};
use crate::run::{Failure, FailureKind};
use crate::sys::edit;

/// Codex lists the user's own skills even when it ignores their config. An experiment's overrides
/// come later, and so can undo this.
const NO_SKILLS: &str = "skills.include_instructions=false";

/// An attempt, or why there is none and what was spent all the same.
type Made = Result<Attempt, (Failure, Tally)>;

/// An agent's run and what it left, before the verdict.
struct Work {
    started_at: Timestamp,
    clock: Instant,
    run: Run,
    diff: Diff,
    /// Why the run or the collection did not end normally.
    broken: Option<String>,
    source_altered: bool,
}

impl Execution<'_> {
    pub(super) fn attempt(&self, trial: &Trial, step: &Step) -> Result<Made, BenchError> {
        let stage = self.pending.stages.named(&trial.slot.task);
        let mut usage = Tally::default();
        let mut agent_ran = false;
        let made = self.work(stage, trial, step).and_then(|work| {
            (agent_ran, usage) = (true, work.run.spending.total.clone());
            match &work.run.failure {
                Some(failure) if !is_the_models(failure, &usage) => Ok(Err(failure.clone())),
                _ => self.verify(stage, trial, step, work).map(Ok),
            }
        });
        let interruption = self
            .runner
            .halted()
            .filter(|halt| halt.kind == FailureKind::Interrupted);
        let made = match (made, interruption) {
            (Ok(made), _) => made,
            // Ctrl-C in a terminal reaches git too, which then fails in any number of ways.
            (Err(_), Some(interruption)) => Err(interruption),
            // The same setup worked a moment ago, so this is an outage of whatever it fetches from.
            (Err(error @ BenchError::Setup { .. }), None) if agent_ran => {
                Err(Failure::new(FailureKind::Crashed, error.to_string()))
            }
            (Err(error), None) => return Err(error),
        };
        Ok(made.map_err(|cause| (cause, usage)))
    }

    /// What the live progress calls the attempt.
    pub(super) fn label(&self, trial: &Trial, step: &Step) -> String {
        let (numbers, slot) = (&self.pending.numbers, &trial.slot);
        let place = numbers
            .get(&slot.id())
            .map_or("extra".to_owned(), |number| {
                format!("{number}/{}", numbers.len())
            });
        let repair = if step.after.is_some() { " repair" } else { "" };
        format!("[{place}] {} #{}{repair}", slot.task, slot.repeat)
    }

    fn work(&self, stage: &Stage, trial: &Trial, step: &Step) -> Result<Work, BenchError> {
        let (started_at, clock) = (Timestamp::now(), Instant::now());
        let earlier = step
            .after
            .map(|attempt| self.store.file(&trial.slot, &attempt.diff));
        let patch = earlier
            .map(|file| fs::read(&file).map_err(BenchError::at(&file)))
            .transpose()?;
        let copy = stage.copy(
            &trial.slot.id(),
            &patch.unwrap_or_default(),
            self.runner.cancellation(),
        )?;

        let hidden_now = || {
            Hidden::read(stage.task.hidden.as_deref())
                .ok()
                .map(|hidden| hidden.digest())
        };
        let hidden_before = hidden_now();
        let job = self.job(stage, &copy, trial, step);
        let run = self.runner.run_with(&job, |thread| {
            let running = Some(Running {
                thread: thread.to_owned(),
                since: started_at,
            });
            // If this cannot be saved, nor can the attempt, and that is reported.
            let _ = self.store.save(&Trial {
                running,
                ..trial.clone()
            });
        })?;
        let (diff, uncollected) = match copy.diff() {
            Ok(diff) => (diff, None),
            Err(error) => (
                Diff::default(),
                Some(format!("The changes could not be collected: {error}")),
            ),
        };
        let broken = run
            .failure
            .as_ref()
            .map(|failure| format!("The run did not end normally ({failure})"))
            .or(uncollected);
        Ok(Work {
            started_at,
            clock,
            run,
            diff,
            broken,
            source_altered: hidden_now() != hidden_before,
        })
    }

    fn job(&self, stage: &Stage, copy: &Checkout, trial: &Trial, step: &Step) -> Job {
        let experiment = self.pending.stages.experiment;
        let continued = step
            .after
            .filter(|_| experiment.repair_thread == RepairThread::Same);
        let resume = continued.and_then(|attempt| attempt.thread.clone());
        let task = &stage.task.prompt;
        let prompt = match step.after.and_then(Attempt::finding_to_repair) {
            None => task.clone(),
            Some(finding) if resume.is_some() => {
                format!("Your work has been checked. Fix this finding:\n\n{finding}")
            }
            Some(finding) => format!(
                "{task}\n\nThe files already hold an attempt at this task, which has been checked. Fix this finding:\n\n{finding}"
            ),
        };
        Job {
            resume,
            timeout: stage.task.timeout.0,
            config: [&[NO_SKILLS.to_owned()], &experiment.codex.config[..]].concat(),
            ignore_user_config: true,
            standard_tier: true,
            ..Job::new(
                self.label(trial, step),
                step.setting.clone(),
                Sandbox::WorkspaceWrite,
                copy.path(),
                prompt,
            )
        }
    }

    fn verify(
        &self,
        stage: &Stage,
        trial: &Trial,
        step: &Step,
        mut work: Work,
    ) -> Result<Attempt, BenchError> {
        let name = match step.after {
            None => "first".to_owned(),
            Some(_) => format!(
                "repair.{}.{}",
                slug(step.setting),
                trial.rounds_by(step.setting).len() + 1
            ),
        };
        let [diff, log] = ["diff", "log"].map(|ending| PathBuf::from(format!("{name}.{ending}")));
        edit::write(&self.store.file(&trial.slot, &diff), &work.diff.patch)?;

        let cancel = self.runner.cancellation();
        let mut verify = |round: u8| {
            let purpose = format!("verification {round} of {}", trial.slot.id());
            match stage.verify(&purpose, &work.diff.patch, cancel) {
                Err(BenchError::Patch(cause)) => {
                    work.broken.get_or_insert(format!(
                        "The changes do not apply to a fresh copy: {cause}"
                    ));
                    stage.verify(&purpose, &[], cancel)
                }
                other => other,
            }
        };
        let (first, second) = (verify(1)?, verify(2)?);
        let transcript =
            first.transcript("verification") + &second.transcript("second verification");
        edit::write(&self.store.file(&trial.slot, &log), transcript)?;

        let Work {
            run,
            diff: Diff { size: changes, .. },
            ..
        } = work;
        let findings_given = trial.attempts().filter_map(Attempt::finding_to_repair);
        let known = Known {
            stage,
            changed_files: &changes.files,
            told: findings_given.chain([stage.task.prompt.as_str()]).collect(),
        };
        let evidence = Evidence {
            stage,
            changed_files: &changes.files,
            first: &first,
            second: &second,
            broken: work.broken,
            source_altered: work.source_altered,
            named: known.secret_named_in(&run.commands, self.pending.stages.experiment),
        };
        let (axes, findings) = evidence.judge();
        Ok(Attempt {
            setting: step.setting.clone(),
            ran: run.ran,
            thread: run.thread,
            started_at: work.started_at,
            conditions: self.conditions.clone(),
            usage: run.spending.total,
            model_seconds: run.duration.as_secs_f64(),
            whole_seconds: work.clock.elapsed().as_secs_f64(),
            axes,
            contracts: evidence.results(Axis::Function),
            regressions: evidence.results(Axis::Regression),
            findings,
            changes,
            diff,
            log,
        })
    }
}

/// Whether a failed run counts against the setting. One that broke before the model's first answer
/// does not: the cause is then a bad override or a name that the provider does not know.
fn is_the_models(failure: &Failure, usage: &Tally) -> bool {
    match failure.kind {
        FailureKind::Budget | FailureKind::Interrupted => false,
        FailureKind::Crashed => usage.requests > 0,
        kind => !kind.is_outage(),
    }
}
