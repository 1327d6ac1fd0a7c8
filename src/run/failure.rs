//! The ways in which an agent's run can fail, whichever CLI it ran on.

use std::fmt;
use std::time::Duration;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use crate::error::Hinted;
use crate::sys::process::{Finished, ProcessError};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    MissingProgram,
    Login,
    /// A usage limit or a rate limit of the account.
    Quota,
    /// The provider is overloaded or broken.
    Capacity,
    Network,
    Timeout,
    Budget,
    Interrupted,
    UnusableAnswer,
    /// Files changed during a run that was to be read-only.
    TreeChanged,
    /// Anything else: the message is all that is known.
    Crashed,
}

impl FailureKind {
    /// Whether the model never had its chance, so that the failure says nothing about it.
    pub fn is_outage(self) -> bool {
        matches!(
            self,
            Self::MissingProgram | Self::Login | Self::Quota | Self::Capacity | Self::Network
        )
    }

    pub fn of_http_status(status: u16) -> Self {
        match status {
            401 | 403 => Self::Login,
            402 | 429 => Self::Quota,
            500.. => Self::Capacity,
            _ => Self::Crashed,
        }
    }
}

impl fmt::Display for FailureKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::MissingProgram => "missing program",
            Self::Login => "login refused",
            Self::Quota => "out of quota",
            Self::Capacity => "no capacity",
            Self::Network => "no connection",
            Self::Timeout => "timed out",
            Self::Budget => "over budget",
            Self::Interrupted => "interrupted",
            Self::UnusableAnswer => "unusable answer",
            Self::TreeChanged => "the work tree changed",
            Self::Crashed => "agent failed",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{kind}: {message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
        }
    }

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

    /// A program that ended badly without saying why in a form that we can read.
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
                "log in with that CLI itself, such as `codex login`, and run this again"
            }
            FailureKind::Quota => "wait for the limit to reset, then run this again",
            FailureKind::Capacity => "try again later, or on another model",
            FailureKind::Network => "check the connection and the provider's address",
            FailureKind::Timeout => "allow more time with --timeout, or split the job",
            FailureKind::Budget => "raise --budget-usd to go further",
            FailureKind::UnusableAnswer => "run it again, or use a more capable model",
            FailureKind::TreeChanged => {
                "see what happened with `git status`, and edit nothing during a review"
            }
            FailureKind::Interrupted | FailureKind::Crashed => return None,
        };
        Some(hint.into())
    }
}
