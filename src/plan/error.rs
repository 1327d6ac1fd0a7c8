//! Why a plan could not be read or run.

use std::io;
use std::path::PathBuf;

use crate::error::Hinted;
use crate::policy::PolicyError;
use crate::review::ReviewError;
use crate::run::change::ProtectionError;
use crate::run::gate_probe::ProbeError;
use crate::run::project_folder::FolderError;
use crate::run::runner::RunError;
use crate::sys::edit::EditError;
use crate::sys::git::GitError;
use crate::sys::process::ProcessError;
use crate::sys::versioned::JsonError;

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("{} has no tasks", path.display())]
    NoTasks { path: PathBuf },
    #[error("{} has more than {most} {what}", path.display())]
    TooLarge {
        path: PathBuf,
        most: usize,
        what: &'static str,
    },
    #[error("task {task} needs the route `{route}`, which is read-only")]
    ReadOnlyRoute { task: u32, route: String },
    #[error("the repository has no commit to start a branch from")]
    NoCommit,
    #[error("`{0}` cannot be the name of a branch")]
    BadBranch(String),
    #[error("the branch `{0}` exists already")]
    BranchExists(String),
    #[error("a run on the branch `{0}` exists already")]
    AlreadyStarted(String),
    #[error("there is no run of {} to resume", plan.display())]
    NothingToResume { plan: PathBuf },
    #[error("another process is working on the branch `{0}`")]
    Busy(String),
    #[error(
        "task {number}, \"{title}\", has already started, but the plan no longer has it in that position"
    )]
    PlanChanged { number: u32, title: String },
    #[error("--task-gates found no `Run:` line that is expected to pass and stays in the worktree")]
    NoTaskGates,
    #[error("no task is in progress, so there is no question to answer")]
    NothingAsked,
    #[error("{} is no longer a worktree on the branch `{branch}`", path.display())]
    OffBranch { path: PathBuf, branch: String },
    #[error(transparent)]
    State(#[from] JsonError),
    #[error("cannot use {}", path.display())]
    Folder { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Policy(#[from] PolicyError),
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    ProjectFolder(#[from] FolderError),
    #[error(transparent)]
    Edit(#[from] EditError),
    #[error(transparent)]
    Gate(#[from] ProcessError),
    #[error(transparent)]
    Probe(#[from] ProbeError),
    #[error(transparent)]
    Protection(#[from] ProtectionError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    Review(#[from] ReviewError),
}

impl Hinted for PlanError {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NoTasks { .. } => {
                "start each task with a heading `### Task N: name`, outside any code block"
            }
            Self::TooLarge { .. } => "split it into several plans",
            Self::ReadOnlyRoute { .. } => {
                "give the task a `**Route:**` line with a route that may write"
            }
            Self::NoCommit => "make a first commit",
            Self::BadBranch(_) | Self::BranchExists(_) => "choose another name with --branch",
            Self::AlreadyStarted(_) => {
                "continue it with --resume, or start a new run with --branch NAME"
            }
            Self::NothingToResume { .. } => "start one by leaving out --resume",
            Self::Busy(_) => "wait for it to end, or stop it",
            Self::PlanChanged { .. } => {
                "keep the titles and order of the tasks that have started, or start a new run with --branch NAME"
            }
            Self::NoTaskGates => {
                "give tasks a ``Run: `COMMAND` `` line with `Expected: PASS`, or leave the flag out"
            }
            Self::NothingAsked => "leave out --answer",
            Self::OffBranch { .. } => {
                "switch it back to that branch, or move the folder away so that it is created again"
            }
            Self::State(error) => return error.hint(),
            Self::Folder { .. } => "check its permissions",
            Self::Policy(error) => return error.hint(),
            Self::Git(error) => return error.hint(),
            Self::ProjectFolder(error) => return error.hint(),
            Self::Edit(error) => return error.hint(),
            Self::Gate(error) => return error.hint(),
            Self::Probe(error) => return error.hint(),
            Self::Protection(error) => return error.hint(),
            Self::Run(error) => return error.hint(),
            Self::Review(error) => return error.hint(),
        };
        Some(hint.to_owned())
    }
}
