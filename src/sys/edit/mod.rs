//! Edits the user's files atomically, with a preview, and keeps their encoding and line ends.

mod atomic;
mod change;
mod style;

use std::io;
use std::path::PathBuf;

pub use atomic::{create_new, write};
pub use change::{Action, Change, Changes, keeping_style};

use super::text;
use crate::error::Hinted;

#[derive(Debug, thiserror::Error)]
pub enum EditError {
    #[error(transparent)]
    Read(#[from] text::Error),
    #[error("cannot write {}", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error("{} is read-only", path.display())]
    ReadOnly { path: PathBuf },
    #[error("{} already exists", path.display())]
    Exists { path: PathBuf },
    #[error("{} changed while the edit was being prepared", path.display())]
    Stale { path: PathBuf },
}

impl Hinted for EditError {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Read(error) => return error.hint(),
            Self::Write { .. } => "check the folder's permissions and the free disk space",
            Self::ReadOnly { .. } => "make it writable, then run the command again",
            Self::Exists { .. } => "edit that file, or move it away first",
            Self::Stale { .. } => "that file was left as it is; run the command again",
        };
        Some(hint.to_owned())
    }
}
