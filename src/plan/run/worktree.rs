//! The run's own branch and checkout. The user's checkout is never changed.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::plan::PlanError;
use crate::run::change::WorkChange;
use crate::run::files::is_cache;
use crate::sys::edit;
use crate::sys::git::Git;
use crate::sys::process::inherited;

/// Used if git has no user name and email, so that the commit does not fail.
const FALLBACK_IDENTITY: [&str; 4] = [
    "-c",
    "user.name=spawnwise",
    "-c",
    "user.email=spawnwise@localhost",
];

pub struct Worktree {
    git: Git,
    branch: String,
    /// Lists what the setup made, which git is to ignore in this worktree alone.
    ignore_file: PathBuf,
}

pub fn branch_exists(repository: &Git, branch: &str) -> bool {
    repository
        .commit_id(&format!("refs/heads/{branch}"))
        .is_ok()
}

impl Worktree {
    pub fn at(path: &Path, branch: &str, ignore_file: PathBuf) -> Self {
        Self {
            git: Git::at(path),
            branch: branch.to_owned(),
            ignore_file,
        }
    }

    pub fn path(&self) -> &Path {
        self.git.dir()
    }

    /// Checks the branch out afresh, making it at `base` if it is new or missing.
    pub fn create(&self, repository: &Git, base: &str, is_new: bool) -> Result<(), PlanError> {
        let path = self.path();
        if path.exists() {
            fs::remove_dir_all(path).map_err(|source| PlanError::Folder {
                path: path.to_owned(),
                source,
            })?;
        }
        if self.ignore_file.exists() {
            edit::write(&self.ignore_file, "")?;
        }
        // Git remembers a worktree whose folder is gone, and keeps it locked if its creation was
        // interrupted. Usually there is none, and the error is ignored.
        let with_path = |args: &[&str]| {
            args.iter()
                .map(PathBuf::from)
                .chain([path.to_owned()])
                .collect::<Vec<_>>()
        };
        let _ = repository.run(with_path(&["worktree", "remove", "--force", "--force"]));
        if is_new || !branch_exists(repository, &self.branch) {
            repository.run(["branch", "--force", "--no-track", &self.branch, base])?;
        }
        repository.run(
            with_path(&["worktree", "add", "--quiet"])
                .into_iter()
                .chain([PathBuf::from(&self.branch)]),
        )?;
        Ok(())
    }

    /// Returns git for the worktree, after checking that it is on our branch. The worktree is
    /// inside the user's checkout, so without its `.git` file, commands would act on that checkout.
    pub fn git(&self) -> Result<Git, PlanError> {
        let head = self
            .git
            .run(["symbolic-ref", "--quiet", "HEAD"])
            .unwrap_or_default();
        if self.path().join(".git").is_file()
            && head.strip_prefix("refs/heads/") == Some(&self.branch)
        {
            return Ok(self.with_ignore_file());
        }
        Err(PlanError::OffBranch {
            path: self.path().to_owned(),
            branch: self.branch.clone(),
        })
    }

    /// A worktree has no `info/exclude` of its own, so our ignore file replaces the user's global
    /// one.
    fn with_ignore_file(&self) -> Git {
        if !self.ignore_file.metadata().is_ok_and(|file| file.len() > 0) {
            return self.git.clone();
        }
        let count = inherited("GIT_CONFIG_COUNT").and_then(|count| count.to_str()?.parse().ok());
        let next: usize = count.unwrap_or(0);
        self.git
            .env("GIT_CONFIG_COUNT", (next + 1).to_string())
            .env(format!("GIT_CONFIG_KEY_{next}"), "core.excludesFile")
            .env(format!("GIT_CONFIG_VALUE_{next}"), &self.ignore_file)
    }

    /// Makes git ignore the files that are untracked now. Untracked folders are ignored whole,
    /// unless the plan has files in them.
    pub fn ignore_untracked(&self, is_planned: impl Fn(&str) -> bool) -> Result<(), PlanError> {
        let git = self.git()?;
        let list = |options: &[&str]| {
            git.paths(
                [
                    &["ls-files", "-z", "--others", "--exclude-standard"],
                    options,
                ]
                .concat(),
            )
        };
        let (planned, mut paths): (Vec<_>, Vec<_>) = list(&["--directory"])?
            .into_iter()
            .partition(|path| is_planned(path));
        let is_in_planned = |file: &String| planned.iter().any(|folder| file.starts_with(folder));
        paths.extend(
            list(&[])?
                .into_iter()
                .filter(|file| is_in_planned(file) && !is_planned(file)),
        );
        if paths.is_empty() {
            return Ok(());
        }
        let config_home = inherited("XDG_CONFIG_HOME").map(PathBuf::from);
        let usual = config_home
            .unwrap_or_else(|| "~/.config".into())
            .join("git/ignore");
        let usual = format!("--default={}", usual.display());
        let in_force = git.run([
            "config",
            "--type=path",
            &usual,
            "--get",
            "core.excludesFile",
        ])?;
        let mut patterns = fs::read_to_string(in_force).unwrap_or_default();
        for path in paths {
            patterns += "\n/";
            for character in path.chars() {
                patterns.extend(r"\*?[ ".contains(character).then_some('\\'));
                patterns.push(character);
            }
        }
        Ok(edit::write(&self.ignore_file, patterns)?)
    }

    /// The files in the index.
    pub fn files(&self) -> Result<Vec<String>, PlanError> {
        Ok(self.git()?.paths(["ls-files", "-z"])?)
    }

    /// The files and the whole folders that git ignores, apart from caches. All else must be staged.
    pub fn ignored(&self) -> Result<BTreeSet<String>, PlanError> {
        let list = [
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
        ];
        let mut paths = self.git()?.paths(list)?;
        // Git also lists the contents of a folder that holds only ignored files.
        paths.dedup_by(|later, folder| folder.ends_with('/') && later.starts_with(&**folder));
        Ok(paths.into_iter().filter(|path| !is_cache(path)).collect())
    }

    /// Whether `path` is a file here that git ignores, and that no commit will therefore hold.
    pub fn holds_ignored(&self, path: &str) -> bool {
        let is_ignored = |git: Git| git.run(["check-ignore", "--quiet", "--", path]).is_ok();
        self.path().join(path).is_file() && self.git().is_ok_and(is_ignored)
    }

    /// The id of the tree that is staged.
    pub fn tree(&self) -> Result<String, PlanError> {
        Ok(self.git()?.run(["write-tree"])?)
    }

    /// Discards all unstaged changes, and returns the tracked files that had any.
    pub fn discard_unstaged(&self) -> Result<Vec<String>, PlanError> {
        let git = self.git()?;
        let edited = git.paths(["diff", "--name-only", "--ignore-submodules", "-z"])?;
        git.feed(
            ["checkout-index", "--force", "-z", "--stdin"],
            edited.join("\0").as_bytes(),
        )?;
        git.run(["clean", "--force", "-d", "--quiet"])?;
        Ok(edited)
    }

    pub fn head(&self) -> Result<String, PlanError> {
        Ok(self.git()?.commit_id("HEAD")?)
    }

    /// Stages all work so far, to separate it from the files that a gate leaves behind.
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

    /// The staged change since `commit`, with the size of each file's change.
    pub fn change_since(&self, commit: &str) -> Result<WorkChange, PlanError> {
        Ok(WorkChange::between(&self.git()?, commit, &self.tree()?)?)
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
