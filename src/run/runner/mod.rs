//! The one way in which we run Codex: every setting explicit, every token counted, and an end
//! that a deadline, a budget or Ctrl-C can bring about.

mod job;
mod session;
mod trust;

use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use jiff::Timestamp;
use tempfile::NamedTempFile;

use job::Baseline;
pub use job::{Job, Run, Spending};
use session::Session;

use super::gate::{Gate, GateResult};
use super::progress::{Progress, Step, Update, Watcher};
use super::{Failure, FailureKind};
use crate::agents::codex::Home;
use crate::agents::codex::config::Config;
pub use crate::agents::codex::exec::Sandbox;
use crate::agents::codex::exec::{Invocation, account_overrides};
use crate::agents::codex::program::Program;
use crate::catalog::prices::price_day;
use crate::catalog::{PriceList, Usd};
use crate::error::Hinted;
use crate::ledger::Reader;
use crate::sys::process::{Cancel, ProcessError, Supervised};

/// Codex's standard output is read line by line as it comes; only the end of its errors is wanted.
const OUTPUT_KEPT: usize = 64 << 10;

/// Why a run could not even begin. Nothing was spent.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Process(#[from] ProcessError),
    #[error("a budget cannot be kept on `{0}`, which has no price")]
    Unpriced(String),
    #[error("cannot write a temporary file")]
    Scratch(#[from] io::Error),
}

impl Hinted for RunError {
    fn hint(&self) -> Option<String> {
        match self {
            Self::Process(error) => error.hint(),
            Self::Unpriced(_) => Some(
                "give it a price (see `spawnwise prices --help`), or leave out --budget-usd".into(),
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
    /// Absent where only other CLIs are to run.
    program: Option<Program>,
    home: Home,
    prices: PriceList,
    budget: Option<Usd>,
    cancel: Cancel,
    watcher: Watcher,
    spent: Mutex<Usd>,
    steps: AtomicUsize,
    version: OnceLock<Option<String>>,
}

impl Runner {
    pub fn new(program: impl Into<Option<Program>>, home: Home, prices: PriceList) -> Self {
        Self {
            program: program.into(),
            home,
            prices,
            budget: None,
            cancel: Cancel::default(),
            watcher: Box::new(|_| {}),
            spent: Mutex::default(),
            steps: AtomicUsize::new(0),
            version: OnceLock::new(),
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
        let ask = || self.program.as_ref()?.version().ok();
        self.version.get_or_init(ask).as_deref()
    }

    pub fn spent(&self) -> Usd {
        *self.purse()
    }

    /// Counts against the budget what was spent elsewhere, or before a resume.
    pub fn charge(&self, amount: Usd) {
        *self.purse() += amount;
    }

    /// What is left of the budget, if there is one.
    pub fn remaining(&self) -> Option<Usd> {
        Some((self.budget? - self.spent()).max(Usd::ZERO))
    }

    /// Why nothing more may be started, if that is so.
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

    /// Refuses a model whose cost the budget could not see.
    pub fn require_price(&self, model: &str) -> Result<(), RunError> {
        let today = price_day(Timestamp::now());
        if self.budget.is_some() && self.prices.price(model, today).is_none() {
            return Err(RunError::Unpriced(model.to_owned()));
        }
        Ok(())
    }

    pub fn run(&self, job: &Job) -> Result<Run, RunError> {
        self.run_with(job, |_| {})
    }

    /// Runs `job`, and calls `on_thread` as soon as its thread has an id. With that id,
    /// [`Self::spending`] can find the cost even if this process is killed.
    pub fn run_with(&self, job: &Job, mut on_thread: impl FnMut(&str)) -> Result<Run, RunError> {
        self.require_price(&job.setting.model)?;
        if let Some(failure) = self.halted() {
            return Ok(Run {
                failure: Some(failure),
                ..Run::default()
            });
        }
        let schema = job.schema.as_ref().map(schema_file).transpose()?;
        let invocation = Invocation {
            setting: &job.setting,
            sandbox: job.sandbox,
            dir: &job.dir,
            resume: job.resume.as_deref(),
            schema: schema.as_deref(),
            allow_subagents: job.allow_subagents,
            ignore_user_config: job.ignore_user_config,
            ignore_rules: job.ignore_rules || job.ignore_user_config,
            standard_tier: job.standard_tier,
            config: self.overrides_for(job),
        };
        let program = self
            .program
            .as_ref()
            .ok_or_else(|| ProcessError::NotFound {
                program: "codex".into(),
            })?;
        let mut command = program.command(&self.home);
        command.args(invocation.arguments()).current_dir(&job.dir);

        let mut session = Session::new(self, job, &mut on_thread);
        let finished = Supervised::new(command)
            .stdin(job.prompt.as_str())
            .timeout(job.timeout)
            .cancel(&self.cancel)
            .output_limit(OUTPUT_KEPT)
            .watch(|tick| session.follow(tick))?;
        Ok(session.finish(&finished))
    }

    fn overrides_for(&self, job: &Job) -> Vec<String> {
        let mut overrides = Vec::new();
        if job.ignore_user_config
            && let Ok(config) = Config::load(&self.home, &job.dir)
        {
            overrides = account_overrides(&config);
        }
        overrides.extend(job.config.iter().cloned().chain(self.trust_for(job)));
        overrides
    }

    /// Runs a gate as a step of the live progress.
    pub fn gate(&self, gate: &Gate, dir: &Path) -> Result<GateResult, ProcessError> {
        let step = self.begin("gate", gate.command());
        let result = gate.run(dir, &self.cancel)?;
        step.tell(Update::GateEnded {
            passed: result.passed,
            after: result.duration,
        });
        Ok(result)
    }

    /// All that `thread` and its children have ever spent.
    pub fn spending(&self, thread: &str) -> Spending {
        Baseline::default().spending(&self.logs(thread).read(&self.prices), thread)
    }

    pub fn begin(&self, label: &str, runs_on: &str) -> Step<'_> {
        let step = Step {
            number: self.steps.fetch_add(1, Ordering::Relaxed),
            watcher: &self.watcher,
        };
        step.tell(Update::Started { label, runs_on });
        step
    }

    fn logs(&self, thread: &str) -> Reader {
        Reader::session(&self.home, thread, None)
    }

    fn purse(&self) -> MutexGuard<'_, Usd> {
        self.spent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn schema_file(schema: &serde_json::Value) -> io::Result<tempfile::TempPath> {
    let mut file = NamedTempFile::with_suffix(".json")?;
    file.write_all(schema.to_string().as_bytes())?;
    Ok(file.into_temp_path())
}
