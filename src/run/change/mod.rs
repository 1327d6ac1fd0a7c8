//! What an attempt changed, as the difference between two git trees.

mod protection;
mod test_edits;
mod tracker;

use std::collections::HashSet;
use std::num::Saturating;

pub use protection::{Protection, ProtectionError};
pub use tracker::{Tracker, TrackerError};

use self::test_edits::FileEdit;
use super::files::is_test;
use crate::model::attempt::ChangeSize;
use crate::sys::git::{Git, GitError};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChangedFile {
    /// Relative to the repository's root. A rename counts as a deletion and a new file.
    pub path: String,
    pub is_new: bool,
    /// The file had tests before, or is the settings of such tests, and the change may have weakened them.
    pub edits_tests: bool,
    pub lines_added: u32,
    pub lines_removed: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WorkChange {
    pub files: Vec<ChangedFile>,
}

impl WorkChange {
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
        let new: HashSet<_> = new.iter().map(String::as_str).collect();
        let read = |line: &String| {
            let (added, rest) = line.split_once('\t')?;
            let (removed, path) = rest.split_once('\t')?;
            // A binary file has `-` for both numbers.
            let [lines_added, lines_removed] =
                [added, removed].map(|lines| lines.parse().unwrap_or(0));
            let is_new = new.contains(path);
            let edit = FileEdit {
                git,
                from,
                to,
                path,
            };
            let edits_own_tests =
                !is_new && (is_test(path) || (lines_removed > 0 && edit.changes_inline_tests()));
            let edits_tests = edits_own_tests || edit.changes_test_settings();
            Some(ChangedFile {
                path: path.to_owned(),
                is_new,
                edits_tests,
                lines_added,
                lines_removed,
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

    /// The existing tests that were edited or deleted. Such edits may be why a gate passes.
    pub fn edited_tests(&self) -> Vec<String> {
        self.only(|file| file.edits_tests).paths()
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

    /// Restores these files from the tree `from`, and returns a patch of the undone changes. The
    /// changed files must be staged.
    pub fn undo(&self, git: &Git, from: &str) -> Result<String, GitError> {
        let git = git.env("GIT_LITERAL_PATHSPECS", "1");
        let mut patch = String::new();
        // A command line has a length limit, so the files go in batches.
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

/// Our own git commands must not run the repository's hooks.
const NO_HOOKS: &str = "core.hooksPath=/dev/null";
