//! The ways in which an agent's run can fail, whichever CLI it ran on.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::Tally;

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
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    MissingProgram,
    Login,
    /// A usage, rate or spend limit of the account.
    Quota,
    /// The provider is overloaded or broken.
    Capacity,
    Network,
    /// The provider does not have the model, or an administrator or a hook blocks the request.
    Unavailable,
    /// The agent ran in another sandbox than the one asked for.
    Sandbox,
    Timeout,
    Budget,
    Interrupted,
    UnusableAnswer,
    /// Files changed during a run that was to be read-only.
    TreeChanged,
    /// Any other failure. Only its message is known.
    Crashed,
}

impl FailureKind {
    pub const ALL: [Self; 13] = [
        Self::MissingProgram,
        Self::Login,
        Self::Quota,
        Self::Capacity,
        Self::Network,
        Self::Unavailable,
        Self::Sandbox,
        Self::Timeout,
        Self::Budget,
        Self::Interrupted,
        Self::UnusableAnswer,
        Self::TreeChanged,
        Self::Crashed,
    ];

    /// The kind that is displayed as `words`.
    pub fn described_as(words: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.to_string() == words)
    }

    /// Whether the failure is outside the model's control, and so says nothing about the model.
    pub fn is_outage(self) -> bool {
        matches!(
            self,
            Self::MissingProgram
                | Self::Login
                | Self::Quota
                | Self::Capacity
                | Self::Network
                | Self::Unavailable
                | Self::Sandbox
        )
    }

    /// Whether this counts as the model's failure. A crash before the first request does not: its
    /// cause is a bad override, or a model name that the provider does not know.
    pub fn counts_against_model(self, usage: &Tally) -> bool {
        match self {
            Self::Budget | Self::Interrupted => false,
            Self::Crashed => usage.requests > 0,
            kind => !kind.is_outage(),
        }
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

/// Saved plan state holds these words, so they must not change.
impl fmt::Display for FailureKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::MissingProgram => "missing program",
            Self::Login => "login refused",
            Self::Quota => "out of quota",
            Self::Capacity => "no capacity",
            Self::Network => "no connection",
            Self::Unavailable => "model unavailable",
            Self::Sandbox => "wrong sandbox",
            Self::Timeout => "timed out",
            Self::Budget => "over budget",
            Self::Interrupted => "interrupted",
            Self::UnusableAnswer => "unusable answer",
            Self::TreeChanged => "the work tree changed",
            Self::Crashed => "agent failed",
        })
    }
}
