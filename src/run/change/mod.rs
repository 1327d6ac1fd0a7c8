//! What an attempt changed, as the difference between two git trees.

mod protection;
mod tracker;

use std::num::Saturating;

pub use protection::{Protection, ProtectionError};
pub use tracker::{Tracker, TrackerError};

use super::files::is_test;
use crate::model::attempt::ChangeSize;
use crate::sys::git::{Git, GitError};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChangedFile {
    /// Relative to the repository's root. A renamed file is one that was deleted and one that is new.
    pub path: String,
    pub is_new: bool,
    pub lines_added: u32,
    pub lines_removed: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    pub files: Vec<ChangedFile>,
}

impl Change {
    pub fn between(git: &Git, from: &str, to: &str) -> Result<Self, GitError> {
        let diff = |options: &[&str]| {
            git.paths(
                [
                    &["diff-tree", "-r", "-z", "--no-renames"],
                    options,
                    &[from, to],
                ]
                .concat(),
            )
        };
        let new = diff(&["--name-only", "--diff-filter=A"])?;
        let new: std::collections::HashSet<_> = new.iter().map(String::as_str).collect();
        let read = |line: &String| {
            let (added, rest) = line.split_once('\t')?;
            let (removed, path) = rest.split_once('\t')?;
            Some(ChangedFile {
                path: path.to_owned(),
                is_new: new.contains(path),
                // A binary file has `-` for both.
                lines_added: added.parse().unwrap_or(0),
                lines_removed: removed.parse().unwrap_or(0),
            })
        };
        let files = diff(&["--numstat"])?.iter().filter_map(read).collect();
        Ok(Self { files })
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// The part of the change for which `is_wanted` holds.
    pub fn only(&self, is_wanted: impl Fn(&ChangedFile) -> bool) -> Self {
        let files = self.files.iter().filter(|file| is_wanted(file));
        Self {
            files: files.cloned().collect(),
        }
    }

    pub fn paths(&self) -> Vec<String> {
        self.files.iter().map(|file| file.path.clone()).collect()
    }

    /// The tests that were there before and were edited or deleted. A pass may be due to that.
    pub fn edited_tests(&self) -> Vec<String> {
        self.only(|file| !file.is_new && is_test(&file.path))
            .paths()
    }

    pub fn size(&self) -> ChangeSize {
        let total = |count: fn(&ChangedFile) -> u32| {
            let counts = self.files.iter().map(count).map(Saturating);
            counts.sum::<Saturating<u32>>().0
        };
        ChangeSize {
            files: total(|_| 1),
            lines_added: total(|file| file.lines_added),
            lines_removed: total(|file| file.lines_removed),
        }
    }

    /// Puts these files back as they are in the tree `from`, and returns the patch that would make
    /// the change again. The index must hold the changed files.
    pub fn undo(&self, git: &Git, from: &str) -> Result<String, GitError> {
        let git = git.env("GIT_LITERAL_PATHSPECS", "1");
        let mut patch = String::new();
        // In batches, since a command line has a limit.
        for paths in self.paths().chunks(100) {
            let with_paths = |words: &[&'static str]| {
                let paths = paths.iter().map(String::as_str);
                words
                    .iter()
                    .copied()
                    .chain([from, "--"])
                    .chain(paths)
                    .collect::<Vec<_>>()
            };
            let diff = git.bytes(with_paths(&[
                "diff-index",
                "--cached",
                "--patch",
                "--binary",
            ]))?;
            patch += &String::from_utf8_lossy(&diff);
            git.run(with_paths(&[
                "-c",
                NO_HOOKS,
                "restore",
                "--staged",
                "--worktree",
                "--source",
            ]))?;
        }
        Ok(patch)
    }
}

/// Our own bookkeeping must not set off the repository's hooks.
const NO_HOOKS: &str = "core.hooksPath=/dev/null";
