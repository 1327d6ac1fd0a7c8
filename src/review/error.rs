//! Why a review could not run.

use std::io;

use super::target::Target;
use crate::error::Hinted;
use crate::run::runner::RunError;
use crate::sys::git::GitError;
use crate::sys::text;
use crate::sys::versioned::JsonError;

#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    #[error("nothing to review: {}", why_empty(.0))]
    Empty(Target),
    #[error(
        "too large to review: {}{} KiB, and the limit is {} KiB{}",
        if *is_exact { "" } else { "at least " },
        bytes.div_ceil(1024),
        limit / 1024,
        largest.as_ref().map(|file| format!("; the largest file is `{file}`")).unwrap_or_default()
    )]
    TooLarge {
        bytes: u64,
        is_exact: bool,
        limit: usize,
        largest: Option<String>,
    },
    #[error("`{0}` and HEAD have no commit in common")]
    Unrelated(String),
    #[error("this clone is too shallow to have the parent of commit {0}")]
    Shallow(String),
    #[error(transparent)]
    Notes(#[from] JsonError),
    #[error("cannot write a temporary file")]
    Scratch(#[from] io::Error),
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Text(#[from] text::Error),

    #[error(transparent)]
    Run(#[from] RunError),
}

fn why_empty(target: &Target) -> String {
    match target {
        Target::Base(name) => format!("no changes since `{name}`"),
        Target::Uncommitted => "no uncommitted changes".to_owned(),
        Target::Commit(id) => format!("no changes in commit {id}"),
        Target::Plan(path) | Target::Docs(path) => format!("no text in {}", path.display()),
    }
}

impl Hinted for ReviewError {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Empty(Target::Plan(_) | Target::Docs(_)) => {
                "name a file with text in it; in a folder, files that git ignores are skipped"
            }
            Self::Empty(_) => {
                "name the branch that the work started from with --base, or one commit with --commit"
            }
            Self::TooLarge { .. } => {
                "leave out generated files with --exclude, or review it in parts with --commit"
            }
            Self::Unrelated(_) => "check the ref; a shallow clone needs `git fetch --unshallow`",
            Self::Shallow(_) => "fetch it with `git fetch --deepen=1`",
            Self::Notes(error) => return error.hint(),
            Self::Scratch(_) => "check that the system's temporary folder has room",
            Self::Git(error) => return error.hint(),
            Self::Text(error) => return error.hint(),

            Self::Run(error) => return error.hint(),
        };
        Some(hint.to_owned())
    }
}
