//! The loop over trials: workers, the budget, and what to do after a setback.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::attempt::{AgentRun, Worker};
use super::forecast;
use super::pending::Pending;
use crate::bench::results_folder::ResultsFolder;
use crate::bench::trial::{
    Conditions, NextAttempt, ScopeRule, Setback, Slot, Trial, TrialAttempt, Trials,
};
use crate::bench::{BenchError, PreparedTasks};
use crate::catalog::{Setting, Usd};
use crate::model::Tally;
use crate::model::attempt::{AttemptedTask, Dispatcher};
use crate::run::runner::Runner;
use crate::run::{Failure, FailureKind};
use crate::sys::git::Git;

/// The waits before retrying an attempt after an outage. Codex has already made its own retries.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(4)];
/// After this many skipped trials in a row, the run stops, since the outage is not ending.
const MOST_LEFT_OUT_IN_A_ROW: usize = 3;

/// How a `bench run` ended.
#[derive(Debug, Serialize)]
pub struct RunReport {
    /// Whether every trial of this shard is finished.
    pub ok: bool,
    pub out: PathBuf,
    /// The trials of this shard, with the extra ones that are known to be due.
    pub planned: usize,
    pub finished: usize,
    /// How many of the finished trials an earlier run had saved.
    pub resumed: usize,
    /// The attempts whose saved diffs this run judged again, because their task's rules had changed.
    pub judged_again: usize,
    pub stopped: Option<Failure>,
    /// The usage of all trials in the folder, from this run and earlier ones.
    pub usage: Tally,
}

struct Execution<'a> {
    pending: &'a Pending,
    prepared_tasks: &'a PreparedTasks<'a>,
    store: &'a ResultsFolder,
    runner: &'a Runner,
    conditions: &'a Conditions,
    state: Mutex<ExecutionState>,
}

struct ExecutionState {
    trials: Trials,
    queue: VecDeque<Slot>,
    stopped: Option<Failure>,
    left_out_in_a_row: usize,
    judged_again: usize,
    /// The expected cost of the attempts in progress.
    reserved: Usd,
}

/// What a pass over trials may do.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    JudgeOnly,
    Run,
}

/// The result of trying to advance a trial by one step.
enum Progress {
    Made,
    SetBack(Failure),
    Ended,
}

impl Pending {
    /// Runs the trials. The caller holds the store's lock and has validated the open tasks, and
    /// `runner` has the frozen prices.
    pub fn run(
        &self,
        prepared_tasks: &PreparedTasks,
        store: &ResultsFolder,
        runner: &Runner,
        conditions: &Conditions,
        jobs: NonZeroUsize,
    ) -> Result<RunReport, BenchError> {
        for model in self.manifest.design.models() {
            runner.require_price(model)?;
        }
        store.save_manifest(&self.manifest)?;
        let state = ExecutionState {
            trials: self.trials.clone(),
            judged_again: 0,
            queue: VecDeque::new(),
            stopped: None,
            left_out_in_a_row: 0,
            reserved: Usd::ZERO,
        };
        let execution = Execution {
            pending: self,
            prepared_tasks,
            store,
            runner,
            conditions,
            state: Mutex::new(state),
        };
        execution.recover()?;
        execution.work_through(self.to_judge(), Pass::JudgeOnly, jobs)?;
        execution.work_through(self.planned(), Pass::Run, jobs)?;
        let extra = self.extra(&execution.state().trials);
        execution.work_through(extra, Pass::Run, jobs)?;

        let state = execution.state();
        let all = self.all(&state.trials);
        let finished = |trials| {
            all.iter()
                .filter(|slot| self.is_finished(slot, trials))
                .count()
        };
        let ok = finished(&state.trials) == all.len();
        Ok(RunReport {
            ok,
            out: store.folder().to_owned(),
            planned: all.len(),
            finished: finished(&state.trials),
            resumed: finished(&self.trials),
            judged_again: state.judged_again,
            stopped: state.stopped.clone().filter(|_| !ok),
            usage: state.trials.values().map(Trial::usage).sum(),
        })
    }
}

impl Execution<'_> {
    /// Records the cost of runs that a kill interrupted, and charges all earlier spending to the
    /// budget.
    fn recover(&self) -> Result<(), BenchError> {
        let design = &self.pending.manifest.design;
        for mut trial in self.pending.trials.values().cloned() {
            if let Some(running) = trial.running.take() {
                let run = self.runner.recover(&running);
                if let Some((worker, step)) =
                    self.worker(0, &trial.slot).zip(trial.next_attempt(design))
                {
                    worker.record_recovered(&trial, &step, &running, &run);
                }
                let cause = Failure::new(
                    FailureKind::Interrupted,
                    "spawnwise was killed during an attempt",
                );
                trial.set_back(cause, run.spending.total);
                self.save(&trial)?;
            }
            self.runner.charge(trial.usage().cost);
        }
        Ok(())
    }

    fn work_through(
        &self,
        slots: Vec<Slot>,
        pass: Pass,
        jobs: NonZeroUsize,
    ) -> Result<(), BenchError> {
        let workers = jobs.get().min(slots.len());
        self.state().queue = slots.into();
        let work = |number| {
            while let Some(trial) = self.take_trial() {
                // The other workers finish what they have begun, and take nothing new.
                self.finish(trial, pass, number)
                    .inspect_err(|_| self.state().queue.clear())?;
            }
            Ok(())
        };
        thread::scope(|scope| {
            let workers: Vec<_> = (0..workers)
                .map(|number| scope.spawn(move || work(number)))
                .collect();
            workers.into_iter().try_for_each(|worker| {
                worker
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        })
    }

    fn take_trial(&self) -> Option<Trial> {
        let mut state = self.state();
        let slot = state.queue.pop_front()?;
        Some(
            state
                .trials
                .get(&slot)
                .cloned()
                .unwrap_or_else(|| Trial::new(slot)),
        )
    }

    /// `None` for a task that is no longer in the experiment.
    fn worker(&self, number: usize, slot: &Slot) -> Option<Worker<'_>> {
        let manifest = &self.pending.manifest;
        let design = manifest.design.task(&slot.task)?;
        let prepared = self.prepared_tasks.named(&slot.task);
        let project = Git::discover(&prepared.origin)
            .map_or(prepared.origin.clone(), |git| git.dir().to_owned());
        Some(Worker {
            number,
            experiment: self.prepared_tasks.experiment,
            prepared,
            design,
            slot: slot.clone(),
            task: AttemptedTask {
                source: Dispatcher::Bench,
                id: format!("bench/{}/{}", manifest.begun_at, slot.id()),
                project,
                first_route: None,
            },
            store: self.store,
            runner: self.runner,
            conditions: self.conditions,
        })
    }

    /// Takes `trial` as far as `pass` allows, unless the run stops or an outage lasts.
    fn finish(&self, mut trial: Trial, pass: Pass, number: usize) -> Result<(), BenchError> {
        let is_finished = self.pending.is_finished(&trial.slot, &self.state().trials);
        let Some(worker) = (!is_finished)
            .then(|| self.worker(number, &trial.slot))
            .flatten()
        else {
            return Ok(());
        };
        let mut pauses = PAUSES.iter();
        loop {
            let cause = match self.advance(&worker, &mut trial, pass) {
                Ok(Progress::Made) => continue,
                Ok(Progress::Ended) => return Ok(()),
                Ok(Progress::SetBack(cause)) => cause,
                // Ctrl-C in a terminal reaches git too, which then fails in any number of ways.
                Err(_) if self.runner.cancellation().is_cancelled() => Failure::interrupted(),
                // The same setup worked in validation, so whatever it downloads from is probably
                // down.
                Err(error @ BenchError::Setup { .. }) => {
                    Failure::new(FailureKind::Crashed, error.to_string())
                }
                Err(error) => return Err(error),
            };
            if !self.should_retry(cause, pauses.next().copied(), &trial.slot) {
                return Ok(());
            }
        }
    }

    /// Takes the trial's next step, and saves it.
    fn advance(
        &self,
        worker: &Worker,
        trial: &mut Trial,
        pass: Pass,
    ) -> Result<Progress, BenchError> {
        let is_cancelled = self.runner.cancellation().is_cancelled();
        let revision = worker.design.revision;
        let mut attempts = trial.first.iter_mut().chain(&mut trial.repairs);
        if is_cancelled {
            return Ok(Progress::SetBack(Failure::interrupted()));
        } else if let Some(attempt) = attempts.find(|attempt| attempt.revision != revision) {
            worker.judge_again(attempt)?;
            self.state().judged_again += 1;
            self.runner.note(&format!(
                "{}, judged again: {}",
                worker.slot.id(),
                verdict(attempt)
            ));
        } else if let Some(mut attempt) = trial.unverified.clone() {
            worker.judge(&mut attempt)?;
            self.state().left_out_in_a_row = 0;
            self.runner
                .note(&format!("{}: {}", self.label(trial), verdict(&attempt)));
            trial.add(attempt);
        } else {
            let step = trial
                .next_attempt(&self.pending.manifest.design)
                .filter(|_| pass == Pass::Run);
            match step
                .map(|step| self.run_agent(worker, trial, &step))
                .transpose()?
                .flatten()
            {
                None => return Ok(Progress::Ended),
                Some(AgentRun::Work(attempt)) => trial.unverified = Some(*attempt),
                Some(AgentRun::SetBack(cause, usage)) => {
                    trial.set_back(cause.clone(), usage);
                    self.save(trial)?;
                    return Ok(Progress::SetBack(cause));
                }
            }
        }
        self.save(trial)?;
        Ok(Progress::Made)
    }

    /// `None` once the run has stopped.
    fn run_agent(
        &self,
        worker: &Worker,
        trial: &Trial,
        step: &NextAttempt,
    ) -> Result<Option<AgentRun>, BenchError> {
        let Some(reserved) = self.reserve(step.setting) else {
            return Ok(None);
        };
        let ran = worker.run_agent(trial, step, self.label(trial));
        self.state().reserved += Usd::ZERO - reserved;
        ran.map(Some)
    }

    /// What the live progress calls the trial's next attempt.
    fn label(&self, trial: &Trial) -> String {
        let (numbers, slot) = (&self.pending.numbers, &trial.slot);
        let place = numbers
            .get(&slot.id())
            .map_or("extra".to_owned(), |number| {
                format!("{number}/{}", numbers.len())
            });
        let arm = slot
            .arm
            .name
            .as_ref()
            .map_or(String::new(), |name| format!(" +{name}"));
        let repair = if trial.first.is_some() { " repair" } else { "" };
        format!("[{place}] {}{arm} #{}{repair}", slot.task, slot.repeat)
    }

    /// Decides whether to try again after a setback, and if so waits for that.
    fn should_retry(&self, cause: Failure, pause: Option<Duration>, slot: &Slot) -> bool {
        let may_pass = matches!(
            cause.kind,
            FailureKind::Capacity
                | FailureKind::Network
                | FailureKind::Quota
                | FailureKind::Crashed
        );
        if let Some(pause) = pause.filter(|_| may_pass) {
            self.runner
                .note(&format!("{}: {cause}; trying again", slot.id()));
            thread::sleep(pause);
            return true;
        }
        if !matches!(cause.kind, FailureKind::Budget | FailureKind::Interrupted) {
            self.runner
                .note(&format!("{}: {cause}; left out", slot.id()));
        }
        let mut state = self.state();
        state.left_out_in_a_row += 1;
        // A quota that has outlasted the pauses will fail every other trial too.
        if !may_pass
            || cause.kind == FailureKind::Quota
            || state.left_out_in_a_row >= MOST_LEFT_OUT_IN_A_ROW
        {
            state.stopped.get_or_insert(cause);
        }
        false
    }

    /// Reserves an attempt's expected cost, or stops the run if the budget cannot cover it. An
    /// attempt that the budget interrupts wastes its tokens.
    fn reserve(&self, setting: &Setting) -> Option<Usd> {
        let mut state = self.state();
        let likely = forecast::from_trials(setting, &state.trials, &self.pending.manifest)
            .unwrap_or_default();
        let too_expensive = self
            .runner
            .remaining()
            .filter(|left| state.reserved + likely > *left)
            .map(|left| {
                let message = format!(
                    "the remaining {left} is less than the next attempt's expected cost of {likely}"
                );
                Failure::new(FailureKind::Budget, message)
            });
        state.stopped = state
            .stopped
            .take()
            .or_else(|| self.runner.halted())
            .or(too_expensive);
        state.stopped.is_none().then(|| {
            state.reserved += likely;
            likely
        })
    }

    fn save(&self, trial: &Trial) -> Result<(), BenchError> {
        self.state()
            .trials
            .insert(trial.slot.clone(), trial.clone());
        self.store.save(trial)
    }

    fn state(&self) -> MutexGuard<'_, ExecutionState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Trial {
    fn add(&mut self, attempt: TrialAttempt) {
        self.unverified = None;
        match self.first {
            None => self.first = Some(attempt),
            Some(_) => self.repairs.push(attempt),
        }
    }

    fn set_back(&mut self, cause: Failure, usage: Tally) {
        self.setbacks.push(Setback {
            at: Timestamp::now(),
            cause,
            usage,
        });
    }
}

fn verdict(attempt: &TrialAttempt) -> String {
    if attempt.axes.complete(ScopeRule::Strict) {
        "complete".to_owned()
    } else if attempt.axes.complete(ScopeRule::Related) {
        "complete if related files are allowed".to_owned()
    } else {
        let failed: Vec<_> = attempt.axes.failed().map(|axis| axis.to_string()).collect();
        format!("failed on {}", failed.join(", "))
    }
}
