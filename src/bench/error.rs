//! Why an experiment could not be read, made, run or reported.

use std::io;
use std::path::{Path, PathBuf};

use super::experiment::ExperimentError;
use crate::error::Hinted;
use crate::run::gate_probe::ProbeError;
use crate::run::runner::RunError;
use crate::sys::edit::EditError;
use crate::sys::git::GitError;
use crate::sys::process::ProcessError;
use crate::sys::versioned::JsonError;

#[derive(Debug, thiserror::Error)]
pub enum BenchError {
    #[error(transparent)]
    Experiment(#[from] ExperimentError),
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Edit(#[from] EditError),
    #[error(transparent)]
    Process(#[from] ProcessError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    Probe(#[from] ProbeError),
    #[error("cannot use {}", .path.display())]
    Io { path: PathBuf, source: io::Error },

    #[error("cannot create a temporary folder")]
    Scratch(#[source] io::Error),
    #[error("cannot prepare the task `{task}`")]
    Task { task: String, source: Box<Self> },
    #[error(transparent)]
    NoRepository(GitError),
    #[error("the commit has no files in {}, other than the experiment's own", .0.display())]
    NothingThere(PathBuf),
    #[error("cannot copy the starting files")]
    Unpackable(#[source] GitError),
    #[error("a check of `{task}` starts with `{program}`, which the shell does not know")]
    UnknownProgram { task: String, program: String },
    #[error("{} holds more than {most_mib} MiB", .folder.display())]
    HiddenTooLarge { folder: PathBuf, most_mib: u64 },
    #[error("the setup command of `{task}` failed:\n{output}")]
    Setup { task: String, output: String },
    #[error("the patch does not apply to the task's start")]
    Patch(#[source] GitError),
    #[error("interrupted")]
    Interrupted,

    #[error("{} holds no results of an experiment", .0.display())]
    NoResults(PathBuf),
    #[error("{} is not empty, and holds no results of an experiment", .0.display())]
    Occupied(PathBuf),
    #[error("another `bench run` is writing to {}", .0.display())]
    Busy(PathBuf),
    #[error(transparent)]
    Record(#[from] JsonError),
    #[error("the trials in {} ran with a different value of {what}", .folder.display())]
    Changed { folder: PathBuf, what: String },
    #[error("{} and {} hold experiments that differ in {what}", .first.display(), .second.display())]
    Unrelated {
        first: PathBuf,
        second: PathBuf,
        what: String,
    },
    #[error("the trial {0} was run in more than one of these folders")]
    RunTwice(String),

    #[error("{} already exists", .0.display())]
    Exists(PathBuf),
    #[error("a task of that name already exists in {}", .0.display())]
    TaskExists(PathBuf),
    #[error("{0} has no parent to start from")]
    RootCommit(String),
    #[error("{0} adds or changes no file that looks like a test")]
    NoTests(String),
    #[error("{0} changes only tests")]
    OnlyTests(String),
    #[error("the experiment has no task called `{0}`")]
    UnknownTask(String),
}

impl BenchError {
    /// For `map_err`: names the file that an I/O error is about.
    pub(super) fn at<E: Into<io::Error>>(path: &Path) -> impl FnOnce(E) -> Self {
        move |source| Self::Io {
            path: path.to_owned(),
            source: source.into(),
        }
    }
}

impl Hinted for BenchError {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Experiment(error) => return error.hint(),
            Self::Git(error) => return error.hint(),
            Self::Edit(error) => return error.hint(),
            Self::Process(error) => return error.hint(),
            Self::Run(error) => return error.hint(),
            Self::Probe(error) => return error.hint(),
            Self::Task { source, .. } => return source.hint(),
            Self::Io { .. } => "check the path, its permissions and the room on its disk",
            Self::Scratch(_) => "check that the system's temporary folder has room",
            Self::NoRepository(_) => {
                "check that git is installed and correct `repo`, or use `folder` for files that are not in git"
            }
            Self::NothingThere(_) => {
                "point `repo` at the top of the repository, or use `folder` for files that are not committed"
            }
            Self::Unpackable(_) => {
                "in a partial clone, check that commit out once to download its files"
            }
            Self::UnknownProgram { .. } => "correct its `run`, or install the program",
            Self::HiddenTooLarge { .. } => {
                "keep only the tests there, and let `setup` fetch the rest"
            }
            Self::Setup { .. } => {
                "correct `setup`; `spawnwise bench validate` tests it without spending tokens"
            }
            Self::Patch(_) => {
                "create the patch again with `git diff --binary`, against the task's starting commit"
            }
            Self::Interrupted => "run the same command again",
            Self::NoResults(_) => "name a folder that `spawnwise bench run --out` wrote",
            Self::Occupied(_) => "give --out a new or empty folder",
            Self::Busy(_) => "wait for it to end, or give --out another folder",
            Self::Record(error) => return error.hint(),
            Self::Changed { .. } => {
                "undo the change, give the task or arm a new name, or give --out a new folder"
            }
            Self::Unrelated { .. } => {
                "run every shard on the same experiment file, or report on each folder by itself"
            }
            Self::RunTwice(_) => "merge only the shards of one run",
            Self::Exists(_) => "name another file, or remove what is there",
            Self::TaskExists(_) => "give --name another name, or remove that folder",
            Self::RootCommit(_) => {
                "choose a later commit; a shallow clone needs `git fetch --unshallow` first"
            }
            Self::UnknownTask(_) => "give --task the `name` of one of its tasks",
            Self::NoTests(_) => "name its tests with --hide GLOB, or choose another commit",
            Self::OnlyTests(_) => {
                "choose a commit that changes code, or name its tests with --hide GLOB"
            }
        };
        Some(hint.to_owned())
    }
}
