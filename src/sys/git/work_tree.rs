//! The state of a work tree as a whole, taken without touching the user's index.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::{Git, GitError};

/// All that git can see of a work tree. Ignored files are not part of it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fingerprint {
    head: Option<String>,
    staged: String,
    files: String,
}

impl Git {
    /// Stores the files as they are now, untracked ones included, and returns the id of that tree.
    /// A diff against it shows staged, unstaged and untracked work alike.
    pub fn snapshot(&self) -> Result<String, GitError> {
        self.with_scratch_index(Self::store_files)
    }

    pub fn fingerprint(&self) -> Result<Fingerprint, GitError> {
        self.with_scratch_index(|git| {
            Ok(Fingerprint {
                head: git.head()?,
                // Unlike `write-tree`, this also works in the middle of a merge.
                staged: git.run(["ls-files", "--stage", "-z"])?,
                files: git.store_files()?,
            })
        })
    }

    /// What has changed since `before` was taken: file names, `HEAD` and `the index`.
    pub fn changes_since(&self, before: &Fingerprint) -> Result<Vec<String>, GitError> {
        let now = self.fingerprint()?;
        let mut changes = self.paths([
            "diff-tree",
            "-r",
            "--name-only",
            "-z",
            &before.files,
            &now.files,
        ])?;
        if now.head != before.head {
            changes.push("HEAD".into());
        } else if now.staged != before.staged {
            changes.push("the index".into());
        }
        Ok(changes)
    }

    fn store_files(&self) -> Result<String, GitError> {
        // Both commands write the index, which would run the repository's `post-index-change` hook.
        let no_hooks = "core.hooksPath=/dev/null";
        self.run(["-c", no_hooks, "-c", "core.safecrlf=false", "add", "--all"])?;
        self.run(["-c", no_hooks, "write-tree"])
    }

    fn with_scratch_index<T>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, GitError>,
    ) -> Result<T, GitError> {
        let index = self
            .dir
            .join(self.run(["rev-parse", "--git-path", "index"])?);
        let scratch = tempfile::tempdir().map_err(|source| self.io_error(source))?;
        let copy = scratch.path().join("index");
        // Starting from the real index spares git from reading the files that have not changed.
        if index.exists() {
            copy_index(&index, &copy).map_err(|source| self.io_error(source))?;
        }
        work(&self.env("GIT_INDEX_FILE", copy))
    }
}

/// git rereads a file that is as new as the index, since it may have changed within the same
/// clock tick. A copy with a later time would hide such a change.
fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    let written = fs::metadata(from)?.modified()?;
    fs::copy(from, to)?;
    File::options().write(true).open(to)?.set_modified(written)
}
