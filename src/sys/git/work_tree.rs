//! The state of a work tree as a whole, taken without touching the user's index.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::{Git, GitError};

/// Writing an index would run the repository's `post-index-change` hook.
const NO_HOOKS: [&str; 2] = ["-c", "core.hooksPath=/dev/null"];
const ADD_ALL: [&str; 4] = ["-c", "core.safecrlf=false", "add", "--all"];

impl Git {
    /// Stores the files as they are now, untracked ones included, and returns the id of that tree.
    /// A diff against it shows staged, unstaged and untracked work alike.
    pub fn snapshot(&self) -> Result<String, GitError> {
        self.with_scratch_index(|git| {
            git.run(NO_HOOKS.iter().chain(&ADD_ALL))?;
            git.run(NO_HOOKS.iter().chain(&["write-tree"]))
        })
    }

    /// Gives `work` a git that compares untracked files too, and the untracked repositories, which it
    /// cannot. Unlike a snapshot, this copies no file into the user's repository.
    pub fn with_untracked<T>(
        &self,
        work: impl FnOnce(&Self, &[String]) -> Result<T, GitError>,
    ) -> Result<T, GitError> {
        let untracked = self.paths(["ls-files", "-z", "--others", "--exclude-standard"])?;
        let (repositories, mut outputs): (Vec<_>, Vec<_>) =
            untracked.into_iter().partition(|path| path.ends_with('/'));
        outputs.retain(|file| is_own_output(&self.dir.join(file)));
        let skipped = repositories
            .iter()
            .chain(&outputs)
            .map(|path| format!(":(exclude,literal){}", path.trim_end_matches('/')));
        let add = [&NO_HOOKS[..], &ADD_ALL, &["--intent-to-add", "--", ":/"]].concat();
        self.with_scratch_index(|git| {
            git.run(add.into_iter().map(String::from).chain(skipped))?;
            // Otherwise a binary file that was merely touched would be listed as changed.
            git.run(
                NO_HOOKS
                    .iter()
                    .chain(&["update-index", "-q", "--unmerged", "--refresh"]),
            )?;
            work(git, &repositories)
        })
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

/// Whether our own output is redirected to this file, which makes it no part of anybody's work.
#[cfg(unix)]
pub(super) fn is_own_output(path: &Path) -> bool {
    use std::os::fd::{AsFd, BorrowedFd};
    use std::os::unix::fs::MetadataExt;

    let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
    let of_stream = |stream: BorrowedFd<'_>| {
        let file = File::from(stream.try_clone_to_owned().ok()?);
        file.metadata().ok().map(identity)
    };
    let streams = [io::stdout().as_fd(), io::stderr().as_fd()].map(of_stream);
    fs::metadata(path).is_ok_and(|metadata| streams.contains(&Some(identity(metadata))))
}

#[cfg(not(unix))]
pub(super) fn is_own_output(_: &Path) -> bool {
    false
}
