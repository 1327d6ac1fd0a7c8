//! Runs an agent with explicit settings, counts its tokens, and stops it at a timeout, at the
//! budget or on Ctrl-C.

mod attempts;
mod codex;
mod job;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;

pub use attempts::{LEDGER_WAIT, Running};
pub use codex::Codex;
pub use job::{Job, Run, Spending};

use super::gate::{Gate, GateResult};
use super::progress::{Progress, StepReporter, Update, Watcher};
use super::{Failure, FailureKind};
use crate::agents::codex::Home;
pub use crate::agents::codex::exec::Sandbox;
use crate::agents::codex::program::Program;
use crate::catalog::prices::price_day;
use crate::catalog::{PriceList, Usd};
use crate::error::Hinted;
use crate::sys::process::{Cancel, ProcessError};

/// Runs a job: Codex, or a script in unit tests.
pub trait Backend: Send + Sync {
    /// Charges `runner` as the job spends, and ends the job when `runner` is halted.
    fn run(
        &self,
        runner: &Runner,
        job: &Job,
        on_thread: &mut dyn FnMut(&str),
    ) -> Result<Run, RunError>;

    /// What `thread` and its subagents have spent from `since` on.
    fn spending(&self, thread: &str, since: Timestamp, prices: &PriceList) -> Spending;

    fn version(&self) -> Option<&str>;
}

/// Why a run could not start. Nothing was spent.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Process(#[from] ProcessError),
    #[error("--budget-usd cannot be enforced, because `{0}` has no price")]
    Unpriced(String),
    #[error("cannot write a temporary file")]
    Scratch(#[from] io::Error),
}

impl Hinted for RunError {
    fn hint(&self) -> Option<String> {
        match self {
            Self::Process(error) => error.hint(),
            Self::Unpriced(_) => Some(
                "add a price for it (see `spawnwise prices --help`), or leave out --budget-usd"
                    .into(),
            ),
            Self::Scratch(_) => Some("check that the system's temporary folder has room".into()),
        }
    }
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Self {
        match error {
            RunError::Process(error) => error.into(),
            other => Self::new(FailureKind::Crashed, other.to_string()),
        }
    }
}

/// Runs jobs, from any number of threads, under one budget and one Ctrl-C.
pub struct Runner {
    backend: Box<dyn Backend>,
    prices: PriceList,
    budget: Option<Usd>,
    cancel: Cancel,
    watcher: Watcher,
    spent: Mutex<Usd>,
    steps: AtomicUsize,
    /// The folder of the database in which attempts are recorded.
    data_folder: Option<PathBuf>,
    has_warned_of_store: AtomicBool,
}

impl Runner {
    pub fn new(program: impl Into<Option<Program>>, home: Home, prices: PriceList) -> Self {
        Self::with_backend(Codex::new(program.into(), home), prices)
    }

    pub fn with_backend(backend: impl Backend + 'static, prices: PriceList) -> Self {
        Self {
            backend: Box::new(backend),
            prices,
            budget: None,
            cancel: Cancel::default(),
            watcher: Box::new(|_| {}),
            spent: Mutex::default(),
            steps: AtomicUsize::new(0),
            data_folder: None,
            has_warned_of_store: AtomicBool::new(false),
        }
    }

    pub fn data_folder(self, data_folder: Option<PathBuf>) -> Self {
        Self {
            data_folder,
            ..self
        }
    }

    pub fn budget(self, budget: Option<Usd>) -> Self {
        Self { budget, ..self }
    }

    pub fn cancel(self, cancel: Cancel) -> Self {
        Self { cancel, ..self }
    }

    pub fn progress(self, watcher: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Self {
        Self {
            watcher: Box::new(watcher),
            ..self
        }
    }

    pub fn prices(&self) -> &PriceList {
        &self.prices
    }

    /// The flag that Ctrl-C sets, for other processes that should end with the agents.
    pub fn cancellation(&self) -> &Cancel {
        &self.cancel
    }

    pub fn codex_version(&self) -> Option<&str> {
        self.backend.version()
    }

    pub fn spent(&self) -> Usd {
        *self.lock_spent()
    }

    /// Adds `amount` to the spending that counts against the budget.
    pub fn charge(&self, amount: Usd) {
        *self.lock_spent() += amount;
    }

    /// What is left of the budget, if there is one.
    pub fn remaining(&self) -> Option<Usd> {
        Some((self.budget? - self.spent()).max(Usd::ZERO))
    }

    /// Why no more work may start: Ctrl-C, or a spent budget.
    pub fn halted(&self) -> Option<Failure> {
        if self.cancel.is_cancelled() {
            return Some(Failure::interrupted());
        }
        let spent = self.spent();
        let budget = self.budget.filter(|budget| spent >= *budget)?;
        let message = format!("{spent} spent of a budget of {budget}");
        Some(Failure::new(FailureKind::Budget, message))
    }

    /// Adds a line to the live progress.
    pub fn note(&self, text: &str) {
        (self.watcher)(Progress::Note(text));
    }

    /// Fails if there is a budget and `model` has no price.
    pub fn require_price(&self, model: &str) -> Result<(), RunError> {
        let today = price_day(Timestamp::now());
        if self.budget.is_some() && self.prices.price(model, today).is_none() {
            return Err(RunError::Unpriced(model.to_owned()));
        }
        Ok(())
    }

    /// Runs `job`, and calls `on_thread` as soon as its thread has an id. With that id,
    /// [`Self::recover`] can find the cost even if this process is killed.
    pub fn run(&self, job: &Job, mut on_thread: impl FnMut(&str)) -> Result<Run, RunError> {
        self.require_price(&job.setting.model)?;
        if let Some(failure) = self.halted() {
            return Ok(Run {
                failure: Some(failure),
                ..Run::default()
            });
        }
        self.backend.run(self, job, &mut on_thread)
    }

    /// Runs a gate as a step of the live progress.
    pub fn gate(&self, gate: &Gate, dir: &Path) -> Result<GateResult, ProcessError> {
        self.command("gate", gate, dir)
    }

    /// Runs one of the user's commands, such as a setup, as a step of the live progress.
    pub fn command(
        &self,
        label: &str,
        gate: &Gate,
        dir: &Path,
    ) -> Result<GateResult, ProcessError> {
        let step = self.begin(label, gate.command());
        let result = gate.run(dir, &self.cancel)?;
        step.report(Update::GateEnded {
            passed: result.passed,
            after: result.duration,
        });
        Ok(result)
    }

    /// Everything that `thread` and its subagents have spent.
    pub fn spending(&self, thread: &str) -> Spending {
        self.backend.spending(thread, Timestamp::MIN, &self.prices)
    }

    pub fn begin(&self, label: &str, runs_on: &str) -> StepReporter<'_> {
        let step = StepReporter {
            number: self.steps.fetch_add(1, Ordering::Relaxed),
            watcher: &self.watcher,
        };
        step.report(Update::Started { label, runs_on });
        step
    }

    fn lock_spent(&self) -> MutexGuard<'_, Usd> {
        self.spent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
