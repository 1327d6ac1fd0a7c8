//! Where things are in a Claude Code home.

use std::path::{Path, PathBuf};

/// The folder that holds a user's Claude Code settings and logs, usually `~/.claude`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home(PathBuf);

impl Home {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}
