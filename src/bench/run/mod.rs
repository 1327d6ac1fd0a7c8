//! Runs the trials that a results folder still lacks, saving each step as it ends.

mod attempt;
mod forecast;
mod pending;

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

pub use pending::{Pending, Preview};

use super::BenchError;
use super::schedule::Slot;
use super::store::{Store, Trials};
use super::trial::{Attempt, Conditions, Running, ScopeRule, Setback, Trial};
use crate::catalog::{Setting, Usd};
use crate::model::Tally;
use crate::run::runner::Runner;
use crate::run::{Failure, FailureKind};

/// The waits before an attempt that met an outage is made again. Codex has already retried by then.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(4)];
/// With this many trials left out in a row, the outage is taken to last.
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
    /// Those among the finished that an earlier run had saved.
    pub resumed: usize,
    pub stopped: Option<Failure>,
    /// All that the folder's trials have used, in this run and before.
    pub usage: Tally,
}

struct Execution<'a> {
    pending: &'a Pending<'a>,
    store: &'a Store,
    runner: &'a Runner,
    conditions: &'a Conditions,
    state: Mutex<State>,
}

struct State {
    trials: Trials,
    queue: VecDeque<Slot>,
    stopped: Option<Failure>,
    left_out_in_a_row: usize,
    /// What the attempts under way are expected to cost.
    reserved: Usd,
}

impl Pending<'_> {
    /// Runs the trials. The caller holds the store's lock, and `runner` has the frozen prices.
    pub fn run(
        &self,
        store: &Store,
        runner: &Runner,
        conditions: &Conditions,
        jobs: NonZeroUsize,
    ) -> Result<RunReport, BenchError> {
        for model in self.manifest.design.models() {
            runner.require_price(model)?;
        }
        store.save_manifest(&self.manifest)?;
        let mut trials = self.trials.clone();
        for trial in trials.values_mut() {
            if let Some(Running { thread, since }) = trial.running.take() {
                let cause = Failure::new(
                    FailureKind::Interrupted,
                    "spawnwise was killed during an attempt",
                );
                let requests = runner.spending(&thread).requests;
                trial.set_back(
                    cause,
                    requests.iter().filter(|request| request.at >= since).sum(),
                );
                store.save(trial)?;
            }
            runner.charge(trial.usage().cost);
        }
        let state = State {
            trials,
            queue: VecDeque::new(),
            stopped: None,
            left_out_in_a_row: 0,
            reserved: Usd::ZERO,
        };
        let execution = Execution {
            pending: self,
            store,
            runner,
            conditions,
            state: Mutex::new(state),
        };
        execution.work_through(self.planned(), jobs)?;
        let extra = self.extra(&execution.state().trials);
        execution.work_through(extra, jobs)?;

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
            stopped: state.stopped.clone().filter(|_| !ok),
            usage: state.trials.values().map(Trial::usage).sum(),
        })
    }
}

impl Execution<'_> {
    fn work_through(&self, slots: Vec<Slot>, jobs: NonZeroUsize) -> Result<(), BenchError> {
        let workers = jobs.get().min(slots.len());
        self.state().queue = slots.into();
        let work = || {
            while let Some(trial) = self.take_trial() {
                // The other workers finish what they have begun, and take nothing new.
                self.finish(trial)
                    .inspect_err(|_| self.state().queue.clear())?;
            }
            Ok(())
        };
        thread::scope(|scope| {
            let workers: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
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

    /// Makes the attempts that `trial` lacks, unless the run stops or an outage lasts.
    fn finish(&self, mut trial: Trial) -> Result<(), BenchError> {
        let mut pauses = PAUSES.iter();
        while let Some(step) = trial.next_step(&self.pending.manifest.design) {
            let Some(reserved) = self.reserve(step.setting) else {
                break;
            };
            let made = self.attempt(&trial, &step);
            self.state().reserved += Usd::ZERO - reserved;
            match made? {
                Ok(attempt) => {
                    self.state().left_out_in_a_row = 0;
                    let label = self.label(&trial, &step);
                    self.runner.note(&format!("{label}: {}", verdict(&attempt)));
                    trial.add(attempt);
                    self.save(&trial)?;
                }
                Err((cause, usage)) => {
                    trial.set_back(cause.clone(), usage);
                    self.save(&trial)?;
                    if !self.waits_out(cause, pauses.next().copied(), &trial.slot) {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    /// Decides whether to try again after a setback, and if so waits for that.
    fn waits_out(&self, cause: Failure, pause: Option<Duration>, slot: &Slot) -> bool {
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

    /// Sets aside the likely cost of an attempt, or stops the run. The runner would end an attempt
    /// that passed the budget, and its tokens would have bought nothing.
    fn reserve(&self, setting: &Setting) -> Option<Usd> {
        let mut state = self.state();
        let likely = forecast::from_trials(setting, &state.trials, &self.pending.manifest)
            .unwrap_or_default();
        let too_dear = self
            .runner
            .remaining()
            .filter(|left| state.reserved + likely > *left)
            .map(|left| {
                let message = format!(
                    "the {left} that is left would not pay for the next attempt, at about {likely}"
                );
                Failure::new(FailureKind::Budget, message)
            });
        state.stopped = state
            .stopped
            .take()
            .or_else(|| self.runner.halted())
            .or(too_dear);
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

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Trial {
    fn add(&mut self, attempt: Attempt) {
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

fn verdict(attempt: &Attempt) -> String {
    if attempt.axes.complete(ScopeRule::Strict) {
        "complete".to_owned()
    } else if attempt.axes.complete(ScopeRule::Related) {
        "complete if related files are allowed".to_owned()
    } else {
        let failed: Vec<_> = attempt.axes.failed().map(|axis| axis.to_string()).collect();
        format!("failed on {}", failed.join(", "))
    }
}
