//! The state of a work tree as a whole, taken without touching the user's index.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::TempDir;

use super::{Git, GitError};

/// Writing an index would run the repository's `post-index-change` hook, and a split index would
/// put its shared half into the repository.
const INDEX_ONLY: [&str; 4] = [
    "-c",
    "core.hooksPath=/dev/null",
    "-c",
    "core.splitIndex=false",
];
const ADD_ALL: [&str; 4] = ["-c", "core.safecrlf=false", "add", "--all"];

impl Git {
    /// Stores the files as they are now, untracked ones included, and returns the id of that tree.
    /// A diff against it shows staged, unstaged and untracked work alike.
    pub fn snapshot(&self) -> Result<String, GitError> {
        self.with_scratch_index(|git| {
            git.run(INDEX_ONLY.iter().chain(&ADD_ALL))?;
            git.run(INDEX_ONLY.iter().chain(&["write-tree"]))
        })
    }

    /// Calls `work` with a git whose diffs include untracked files, and with the untracked
    /// repositories, which a diff cannot include. Unlike a snapshot, this writes nothing to the
    /// repository, so it works in a read-only sandbox.
    pub fn with_untracked<T, E: From<GitError>>(
        &self,
        work: impl FnOnce(&Self, &[String]) -> Result<T, E>,
    ) -> Result<T, E> {
        let untracked = self.paths(["ls-files", "-z", "--others", "--exclude-standard"])?;
        let (repositories, mut outputs): (Vec<_>, Vec<_>) =
            untracked.into_iter().partition(|path| path.ends_with('/'));
        outputs.retain(|file| is_own_output(&self.dir.join(file)));
        let skipped = repositories
            .iter()
            .chain(&outputs)
            .map(|path| format!(":(exclude,literal){}", path.trim_end_matches('/')));
        let add = [&INDEX_ONLY[..], &ADD_ALL, &["--intent-to-add", "--", ":/"]].concat();
        let objects = self.scratch_objects()?;
        self.env("GIT_OBJECT_DIRECTORY", objects.path())
            .with_scratch_index(|git| {
                git.run(add.into_iter().map(String::from).chain(skipped))?;
                // Otherwise a binary file that was merely touched would be listed as changed.
                git.run(INDEX_ONLY.iter().chain(&[
                    "update-index",
                    "-q",
                    "--unmerged",
                    "--refresh",
                ]))?;
                work(git, &repositories)
            })
    }

    /// An empty object store that falls back on the repository's own.
    fn scratch_objects(&self) -> Result<TempDir, GitError> {
        let own = self
            .dir
            .join(self.run(["rev-parse", "--git-path", "objects"])?);
        let make = || {
            let scratch = tempfile::tempdir()?;
            let info = scratch.path().join("info");
            fs::create_dir(&info)?;
            fs::write(
                info.join("alternates"),
                std::path::absolute(&own)?.as_os_str().as_encoded_bytes(),
            )?;
            Ok(scratch)
        };
        make().map_err(|source| self.io_error(source))
    }

    fn with_scratch_index<T, E: From<GitError>>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, E>,
    ) -> Result<T, E> {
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

/// Whether spawnwise's output is redirected to this file. Such a file does not count as a change.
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
