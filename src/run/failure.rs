//! Why an agent's run failed, and what to do about it.

use std::time::Duration;

use jiff::SignedDuration;

use crate::error::Hinted;
use crate::model::attempt::{Failure, FailureKind};
use crate::sys::process::{Finished, ProcessError};

impl Failure {
    pub fn interrupted() -> Self {
        Self::new(FailureKind::Interrupted, "stopped by a signal")
    }

    pub fn timed_out(limit: Duration) -> Self {
        let limit = SignedDuration::try_from(limit).unwrap_or(SignedDuration::MAX);
        Self::new(
            FailureKind::Timeout,
            format!("not finished after {limit:#}"),
        )
    }

    /// The failure of a program that printed no error in a format that we can read.
    pub fn crashed(finished: &Finished) -> Self {
        const LINES_QUOTED: usize = 5;
        let lines: Vec<_> = finished.stderr.trim().lines().collect();
        let status = finished
            .ending
            .code()
            .map_or("killed by a signal".to_owned(), |code| {
                format!("exit status {code}")
            });
        let message = match &lines[lines.len().saturating_sub(LINES_QUOTED)..] {
            [] => status,
            last => format!("{} ({status})", last.join(" ")),
        };
        Self::new(FailureKind::Crashed, message)
    }
}

impl From<ProcessError> for Failure {
    fn from(error: ProcessError) -> Self {
        match &error {
            ProcessError::NotFound { .. } => {
                Self::new(FailureKind::MissingProgram, error.to_string())
            }
            ProcessError::Io { source, .. } => {
                Self::new(FailureKind::Crashed, format!("{error}: {source}"))
            }
        }
    }
}

impl Hinted for Failure {
    fn hint(&self) -> Option<String> {
        let hint = match self.kind {
            FailureKind::MissingProgram => "install it, or check its name and PATH",
            FailureKind::Login => {
                "log in to that CLI (`codex login`, or `/login` in Claude Code), and run this again"
            }
            FailureKind::Quota => "wait for the limit to reset, then run this again",
            FailureKind::Capacity => "try again later, or on another model",
            FailureKind::Network => "check the connection and the provider's address",
            FailureKind::Unavailable => {
                "use another route or ask the account's administrator; if a hook refused, see `spawnwise explain`"
            }
            FailureKind::Sandbox => {
                "ask your administrator about `allowed_sandbox_modes` in Codex's requirements.toml; on Windows, set up Codex's sandbox first"
            }
            FailureKind::Timeout => "allow more time with --timeout, or split the job",
            FailureKind::Budget => "raise --budget-usd to continue",
            FailureKind::UnusableAnswer => "run it again, or use a more capable model",
            FailureKind::TreeChanged => "check `git status`, and do not edit files during a review",
            FailureKind::Interrupted | FailureKind::Crashed => return None,
        };
        Some(hint.into())
    }
}
