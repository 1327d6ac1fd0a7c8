//! The programs that can review.

pub mod assignment;
mod choice;
mod claude;
mod codex;
mod command;
mod gemini;

use std::fmt;
use std::path::PathBuf;
use std::time::Instant;

use assignment::Assignment;
pub use choice::Homes;

use super::reviewer_run::ReviewerRun;
use crate::agents::claude::Home as ClaudeHome;
use crate::catalog::Setting;
use crate::run::Failure;
use crate::run::progress::{StepReporter, Update};
use crate::run::runner::{RunError, Runner};

#[derive(Clone, Debug)]
pub enum Reviewer {
    Codex(Setting),
    Claude {
        program: PathBuf,
        home: ClaudeHome,
        setting: Setting,
    },
    Gemini {
        program: PathBuf,
        home: PathBuf,
        model: String,
    },
    /// Any program that reads a prompt and prints an answer.
    Command {
        name: String,
        program: PathBuf,
        arguments: Vec<String>,
    },
}

impl Reviewer {
    pub fn name(&self) -> &str {
        match self {
            Self::Codex(_) => "codex",
            Self::Claude { .. } => "claude",
            Self::Gemini { .. } => "gemini",
            Self::Command { name, .. } => name,
        }
    }

    pub fn is_codex(&self) -> bool {
        matches!(self, Self::Codex(_))
    }

    /// The setting, model or program that is asked for.
    pub fn runs_on(&self) -> String {
        match self {
            Self::Codex(setting) | Self::Claude { setting, .. } => setting.to_string(),
            Self::Gemini { model, .. } => model.clone(),
            Self::Command { program, .. } => program.display().to_string(),
        }
    }

    /// Whether the reviewer reports its cost only when it ends. Under a budget, it must then run
    /// alone.
    pub(super) fn reports_cost_at_end(&self) -> bool {
        matches!(self, Self::Claude { .. })
    }

    pub(super) fn check_budget(&self, runner: &Runner) -> Result<(), RunError> {
        match self {
            Self::Codex(setting) => runner.require_price(&setting.model)?,
            Self::Command { .. } if runner.remaining().is_some() => {
                runner.note(&format!(
                    "{} reports no cost, so the budget does not cover it",
                    self.name()
                ));
            }
            _ => {}
        }
        Ok(())
    }

    /// Returns the text of the answer. The model, usage and time go into `record`, even after a
    /// failure.
    pub(super) fn ask(
        &self,
        assignment: &Assignment<'_>,
        record: &mut ReviewerRun,
    ) -> Result<String, Failure> {
        match self {
            Self::Codex(setting) => codex::ask(setting, assignment, record),
            Self::Claude {
                program,
                home,
                setting,
            } => self.as_step(assignment, record, |record, _| {
                claude::ask(program, home, setting, assignment, record)
            }),
            Self::Gemini {
                program,
                home,
                model,
            } => self.as_step(assignment, record, |record, step| {
                gemini::ask(program, home, model, assignment, step, record)
            }),
            Self::Command {
                program, arguments, ..
            } => self.as_step(assignment, record, |record, _| {
                command::ask(program, arguments, assignment, record)
            }),
        }
    }

    /// Reports progress and measures the time of another CLI, as the runner does for Codex.
    fn as_step(
        &self,
        assignment: &Assignment<'_>,
        record: &mut ReviewerRun,
        ask: impl FnOnce(&mut ReviewerRun, &StepReporter<'_>) -> Result<String, Failure>,
    ) -> Result<String, Failure> {
        let runner = assignment.runner;
        if let Some(failure) = runner.halted() {
            return Err(failure);
        }
        let step = runner.begin(assignment.label, &self.runs_on());
        let started = Instant::now();
        let answer = ask(record, &step);
        record.duration = started.elapsed();
        if let Some(usage) = &record.usage {
            step.report(Update::Spent(usage));
        }
        let failure = answer.as_ref().err().map(|failure| failure.kind);
        step.report(Update::Ended {
            failure,
            after: record.duration,
        });
        answer
    }
}

impl fmt::Display for Reviewer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.name(), self.runs_on())
    }
}
