//! A gate: the user's own command, whose exit status decides whether work is done.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::error::Hinted;
use crate::sys::process::{self, Cancel, Ending, ProcessError, Supervised};

/// About 4,000 tokens: the output goes into the next attempt's prompt.
const OUTPUT_LIMIT: usize = 16 << 10;

#[derive(Debug, Clone)]
pub struct Gate {
    command: String,
    timeout: Duration,
    env: Vec<(&'static str, OsString)>,
}

/// A gate that could never give a true answer.
#[derive(Debug, thiserror::Error)]
pub enum GateError {
    #[error("the gate is empty")]
    Empty,
    #[error("the gate starts with `{0}`, which the shell does not know")]
    UnknownProgram(String),
}

impl Hinted for GateError {
    fn hint(&self) -> Option<String> {
        Some("give --gate a command that works here, such as \"cargo test\"".into())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GateResult {
    pub passed: bool,
    /// Absent if the gate was stopped or killed.
    pub exit_code: Option<i32>,
    pub timed_out: bool,
    /// Both streams in the order written. Long output keeps its start and its end.
    pub output: String,
    #[serde(rename = "duration_seconds", with = "super::seconds")]
    pub duration: Duration,
}

impl GateResult {
    /// Whether the shell could not find or start the command, which is seldom an agent's fault.
    pub fn could_not_start(&self) -> bool {
        matches!(self.exit_code, Some(126 | 127 | 9009))
    }
}

impl Gate {
    pub fn new(command: impl Into<String>) -> Self {
        Self {
            command: command.into(),
            timeout: super::DEFAULT_TIMEOUT,
            env: Vec::new(),
        }
    }

    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    pub fn env(mut self, variable: &'static str, value: impl Into<OsString>) -> Self {
        self.env.push((variable, value.into()));
        self
    }

    /// Tells this gate from others without showing its command.
    pub fn digest(&self) -> String {
        format!("{:016x}", xxh3_64(self.command.trim().as_bytes()))
    }

    /// Catches a typo before attempts are paid for. A path is let through: the job may create it.
    pub fn check(&self) -> Result<(), GateError> {
        let first = self
            .command
            .split_whitespace()
            .next()
            .ok_or(GateError::Empty)?;
        let is_plain_name = first
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if is_plain_name && !process::shell_knows(first) {
            return Err(GateError::UnknownProgram(first.to_owned()));
        }
        Ok(())
    }

    /// The gate's first word, if all that came of `result` is that the shell could not start that.
    /// No further attempt can cure a mistyped gate, unless it names a script that the job is to write.
    pub fn unstartable(&self, result: &GateResult) -> Option<&str> {
        let program = self.command.split_whitespace().next()?;
        let is_sole_complaint =
            result.output.lines().count() == 1 && result.output.contains(&format!("{program}:"));
        (result.could_not_start() && is_sole_complaint).then(|| program.trim_start_matches("./"))
    }

    pub fn command(&self) -> &str {
        &self.command
    }

    pub fn run(&self, dir: &Path, cancel: &Cancel) -> Result<GateResult, ProcessError> {
        let mut command = process::shell(&self.command);
        command.current_dir(dir).envs(self.env.clone());
        let finished = Supervised::new(command)
            .merge_streams()
            .output_limit(OUTPUT_LIMIT)
            .timeout(self.timeout)
            .cancel(cancel)
            .run()?;
        Ok(GateResult {
            passed: finished.ending.success(),
            exit_code: finished.ending.code(),
            timed_out: finished.ending == Ending::TimedOut,
            output: anstream::adapter::strip_str(&finished.stdout).to_string(),
            duration: finished.elapsed,
        })
    }
}
