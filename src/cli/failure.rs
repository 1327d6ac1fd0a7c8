//! How a command ends: its exit status, and why it could not run.

use std::error::Error;
use std::io;
use std::process::ExitCode;

use crate::error::Hinted;

/// The result of a command that ran: exit status 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Yes,
    No,
}

pub type CommandResult = Result<Answer, Failure>;

impl From<bool> for Answer {
    fn from(ok: bool) -> Self {
        if ok { Self::Yes } else { Self::No }
    }
}

impl From<Answer> for ExitCode {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Yes => Self::SUCCESS,
            Answer::No => Self::from(1),
        }
    }
}

/// Why a command could not run, and what to do about it.
#[derive(Debug)]
pub struct Failure {
    cause: Box<dyn Error + Send + Sync>,
    pub hint: Option<String>,
}

impl Failure {
    pub const EXIT_STATUS: u8 = 2;

    /// For an error of the command line itself, such as flags that contradict each other.
    pub fn new(cause: impl Into<Box<dyn Error + Send + Sync>>, hint: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            hint: Some(hint.into()),
        }
    }

    /// The error followed by its causes.
    pub fn message(&self) -> String {
        let first: &(dyn Error + 'static) = &*self.cause;
        let chain = std::iter::successors(Some(first), |&error| error.source());
        chain
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(": ")
    }
}

impl<E: Hinted> From<E> for Failure {
    fn from(error: E) -> Self {
        Self {
            hint: error.hint(),
            cause: Box::new(error),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot write the output")]
pub struct OutputError(#[from] pub io::Error);

impl Hinted for OutputError {
    fn hint(&self) -> Option<String> {
        Some("check that its folder exists and has room".to_owned())
    }
}
