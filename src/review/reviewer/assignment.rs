//! The request to one reviewer, and helpers for running its program.

use std::ops::ControlFlow;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use crate::run::runner::Runner;
use crate::run::{Failure, answer};
use crate::sys::process::{Ending, Finished, ProcessError, Supervised};

/// Gemini takes seconds just to start.
const VERSION_TIMEOUT: Duration = Duration::from_secs(60);
/// With `"verbose": true`, Claude Code prints every file that it read in the same JSON as its answer.
const MOST_OUTPUT: usize = 128 << 20;

pub type OnThread<'a> = &'a (dyn Fn(&str) + Sync);

pub struct Assignment<'a> {
    pub allow_subagents: bool,
    pub allow_web: bool,
    pub timeout: Duration,
    pub runner: &'a Runner,
    pub label: &'a str,
    pub repository: &'a Path,
    /// Holds a copy of the packet, and nothing else.
    pub packet_folder: &'a Path,
    pub prompt: String,
    pub schema: Value,
    pub resume: Option<&'a str>,
    pub on_thread: OnThread<'a>,
}

impl Assignment<'_> {
    /// For a CLI that has no flag for a schema.
    pub fn prompt_with_schema(&self) -> String {
        let schema = answer::fenced(&self.schema.to_string());
        format!("{}\n\nThe schema:\n\n{schema}\n", self.prompt)
    }

    /// Runs `command` with `input` on its standard input. `meter` is called many times a second,
    /// and breaks when the budget is spent.
    pub fn supervise(
        &self,
        command: Command,
        input: String,
        mut meter: impl FnMut() -> ControlFlow<()>,
    ) -> Result<Finished, ProcessError> {
        Supervised::new(command)
            .stdin(input)
            .timeout(self.timeout)
            .output_limit(MOST_OUTPUT)
            .cancel(self.runner.cancellation())
            .watch(|_| meter())
    }

    /// Fails if the timeout, the budget or Ctrl-C ended the program.
    pub fn check_not_stopped(&self, finished: &Finished) -> Result<(), Failure> {
        match finished.ending {
            Ending::Exited(_) => Ok(()),
            Ending::TimedOut => Err(Failure::timed_out(self.timeout)),
            Ending::Cancelled | Ending::Stopped => {
                Err(self.runner.halted().unwrap_or_else(Failure::interrupted))
            }
        }
    }

    /// The first word that `program --version` prints.
    pub fn version_of(&self, program: &Path) -> Option<String> {
        let mut command = Command::new(program);
        command.arg("--version").current_dir(self.packet_folder);
        let asked = Supervised::new(command)
            .timeout(VERSION_TIMEOUT)
            .cancel(self.runner.cancellation());
        let finished = asked
            .run()
            .ok()
            .filter(|finished| finished.ending.success())?;
        finished.stdout.split_whitespace().next().map(str::to_owned)
    }
}
