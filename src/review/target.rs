//! What is reviewed.

use std::fmt;
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// Everything that changed since HEAD branched from this ref, committed or not.
    Base(String),
    Uncommitted,
    Commit(String),
    Plan(PathBuf),
    /// A document, or a folder of them.
    Docs(PathBuf),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Base(name) => write!(f, "base {name}"),
            Self::Uncommitted => write!(f, "uncommitted"),
            Self::Commit(name) => write!(f, "commit {name}"),
            Self::Plan(path) => write!(f, "plan {}", path.display()),
            Self::Docs(path) => write!(f, "docs {}", path.display()),
        }
    }
}
