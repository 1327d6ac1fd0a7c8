//! The run's own branch and checkout. Nothing here touches the user's.

use std::fs;
use std::path::{Path, PathBuf};

use crate::plan::PlanError;
use crate::sys::git::Git;

/// For a machine on which git has no identity: a task's work must not be lost for want of one.
const FALLBACK_IDENTITY: [&str; 4] = [
    "-c",
    "user.name=spawnwise",
    "-c",
    "user.email=spawnwise@localhost",
];

pub struct Worktree {
    git: Git,
    branch: String,
}

pub fn branch_exists(repository: &Git, branch: &str) -> bool {
    repository
        .commit_id(&format!("refs/heads/{branch}"))
        .is_ok()
}

impl Worktree {
    pub fn at(path: &Path, branch: &str) -> Self {
        Self {
            git: Git::at(path),
            branch: branch.to_owned(),
        }
    }

    pub fn path(&self) -> &Path {
        self.git.dir()
    }

    /// Checks the branch out afresh, making it at `base` if need be.
    pub fn create(&self, repository: &Git, base: &str) -> Result<(), PlanError> {
        let path = self.path();
        if path.exists() {
            fs::remove_dir_all(path).map_err(|source| PlanError::Folder {
                path: path.to_owned(),
                source,
            })?;
        }
        if !branch_exists(repository, &self.branch) {
            repository.run(["branch", "--no-track", &self.branch, base])?;
        }
        // Git remembers a worktree whose folder is gone, and keeps it locked if it was cut short.
        // Mostly there is none to forget, which it calls an error.
        let with_path = |args: &[&str]| {
            args.iter()
                .map(PathBuf::from)
                .chain([path.to_owned()])
                .collect::<Vec<_>>()
        };
        let _ = repository.run(with_path(&["worktree", "remove", "--force", "--force"]));
        repository.run(
            with_path(&["worktree", "add", "--quiet"])
                .into_iter()
                .chain([PathBuf::from(&self.branch)]),
        )?;
        Ok(())
    }

    /// Git, once it is sure to act on our branch. The worktree lies inside the user's checkout, so
    /// without its `.git` file every command would reach that instead.
    pub fn git(&self) -> Result<&Git, PlanError> {
        let head = self
            .git
            .run(["symbolic-ref", "--quiet", "HEAD"])
            .unwrap_or_default();
        if self.path().join(".git").is_file()
            && head.strip_prefix("refs/heads/") == Some(&self.branch)
        {
            return Ok(&self.git);
        }
        Err(PlanError::OffBranch {
            path: self.path().to_owned(),
            branch: self.branch.clone(),
        })
    }

    pub fn head(&self) -> Result<String, PlanError> {
        Ok(self.git()?.commit_id("HEAD")?)
    }

    /// Puts all the work so far in the index, which tells it from what a gate leaves behind.
    pub fn stage(&self) -> Result<(), PlanError> {
        self.git()?.run(["add", "--all"])?;
        Ok(())
    }

    /// Keeps a gate's edits, such as a formatter's, and drops the new files that git does not ignore.
    pub fn tidy_after_gate(&self) -> Result<(), PlanError> {
        let git = self.git()?;
        git.run(["add", "--update"])?;
        git.run(["clean", "--force", "-d", "--quiet"])?;
        Ok(())
    }

    /// The staged paths that differ from `commit`. A rename gives both of its names.
    pub fn changed_since(&self, commit: &str) -> Result<Vec<String>, PlanError> {
        Ok(self.git()?.paths([
            "diff",
            "--cached",
            "--name-only",
            "--no-renames",
            "-z",
            commit,
            "--",
        ])?)
    }

    pub fn uncommitted(&self) -> Result<Vec<String>, PlanError> {
        let git = self.git()?;
        Ok(git.paths([
            "diff-tree",
            "-r",
            "--name-only",
            "-z",
            "HEAD",
            &git.snapshot()?,
        ])?)
    }

    /// Commits what is staged, if anything is, so it is safe to repeat after a kill.
    pub fn commit(&self, message: &str) -> Result<(), PlanError> {
        if self.changed_since("HEAD")?.is_empty() {
            return Ok(());
        }
        let git = self.git()?;
        let identity = if git.run(["var", "GIT_AUTHOR_IDENT"]).is_ok() {
            &[][..]
        } else {
            &FALLBACK_IDENTITY
        };
        git.feed(
            identity.iter().chain(&["commit", "--quiet", "--file", "-"]),
            message.as_bytes(),
        )?;
        Ok(())
    }
}
