//! One question to one reviewer, and what is common to putting it.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use crate::run::runner::Runner;
use crate::run::{Failure, answer};
use crate::sys::process::{Ending, Finished, Supervised};

/// Left alone, Claude Code retries even a refused login for three minutes.
pub const DEFAULT_VARIABLES: [(&str, &str); 1] = [("CLAUDE_CODE_MAX_RETRIES", "4")];

/// Gemini takes seconds merely to start.
const VERSION_TIMEOUT: Duration = Duration::from_secs(60);
/// With `"verbose": true`, Claude Code prints every file that it read in the same JSON as its answer.
const MOST_OUTPUT: usize = 128 << 20;

/// What the other CLIs need from the environment.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    /// Those of [`DEFAULT_VARIABLES`] that the user has not set.
    pub variables: Vec<(&'static str, &'static str)>,
    /// The folder of Claude Code's user settings.
    pub claude_home: Option<PathBuf>,
    /// The folder of Gemini CLI's settings and logs.
    pub gemini_home: Option<PathBuf>,
}

pub type OnThread<'a> = &'a (dyn Fn(&str) + Sync);

pub struct Assignment<'a> {
    pub environment: &'a Environment,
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

    /// Runs `command` to its own end, whatever its exit status. `meter` is called as it runs, and
    /// breaks when the budget is spent.
    pub fn supervise(
        &self,
        mut command: Command,
        input: String,
        mut meter: impl FnMut() -> ControlFlow<()>,
    ) -> Result<Finished, Failure> {
        command.envs(self.environment.variables.iter().copied());
        let finished = Supervised::new(command)
            .stdin(input)
            .timeout(self.timeout)
            .output_limit(MOST_OUTPUT)
            .cancel(self.runner.cancellation())
            .watch(|_| meter())?;
        match finished.ending {
            Ending::Exited(_) => Ok(finished),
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
