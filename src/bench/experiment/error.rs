//! Why an experiment file cannot be used.

use std::path::PathBuf;

use crate::error::Hinted;
use crate::sys::text::{self, Place};

#[derive(Debug, thiserror::Error)]
pub enum ExperimentError {
    #[error(transparent)]
    Text(#[from] text::Error),
    #[error("there is no experiment at {}", .0.display())]
    NotFound(PathBuf),
    #[error("{place}: {mistake}")]
    Invalid { place: Place, mistake: Mistake },
    #[error("{} has no tasks", .0.display())]
    NoTasks(PathBuf),
}

impl Hinted for ExperimentError {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Text(error) => return error.hint(),
            Self::NotFound(_) => "name its file, or write one with `spawnwise bench init`",
            Self::Invalid { mistake, .. } => mistake.remedy(),
            Self::NoTasks(_) => {
                "make one with `spawnwise bench add --from-commit SHA --test CMD`, or many with `--scan 50`"
            }
        };
        Some(hint.to_owned())
    }
}

/// Far above what anybody could pay for.
pub const MOST_TRIALS: usize = 100_000;

/// What is wrong with an experiment that parses.
#[derive(Debug, thiserror::Error)]
pub enum Mistake {
    #[error("`{0}` is empty")]
    Empty(&'static str),
    #[error("`{0}` is listed twice")]
    Twice(String),
    #[error("`extend_to` is below `repeats`")]
    ExtendsToFewer,
    #[error("the experiment would have more than {MOST_TRIALS} trials")]
    TooManyTrials,
    #[error("one conversation cannot be continued by several repairs")]
    SharedThread,
    #[error("`{0}` is not of the form KEY=VALUE")]
    Override(String),
    #[error("the task has both `{0}` and `{1}`")]
    Both(&'static str, &'static str),
    #[error("the arm has neither `config` nor `instructions`")]
    PlainArm,
    #[error("the suite does not say where its report goes")]
    NoReport,
    #[error("the suite's `report` is not inside the copy")]
    ReportOutside,
    #[error("an arm's `config` cannot change `{0}`")]
    Pinned(String),
    #[error("there is no {kind} {}", .path.display())]
    Missing { kind: &'static str, path: PathBuf },
}

impl Mistake {
    fn remedy(&self) -> &'static str {
        match self {
            Self::Empty(_) => "fill it in; `spawnwise bench init --dry-run` shows an example",
            Self::Twice(_) => "remove or rename one of them",
            Self::ExtendsToFewer => "raise it, or leave it out",
            Self::TooManyTrials => "lower `repeats`",
            Self::SharedThread => "keep one entry in `repair`, or set `repair_thread = \"fresh\"`",
            Self::Override(_) => "write it as you would after `codex -c`",
            Self::Both(..) => "keep one of them",
            Self::PlainArm => "give it one of them, or list its setting in `settings`",
            Self::NoReport => {
                "write {report} in `run` for the file's name, or name the file in `report`"
            }
            Self::ReportOutside => "give a relative path without `..`, such as target/junit.xml",
            Self::Pinned(_) => {
                "give the arm a `setting` for its model and effort; the tier, the sandbox and subagents are fixed"
            }
            Self::Missing { .. } => "paths are relative to the experiment's file",
        }
    }
}
