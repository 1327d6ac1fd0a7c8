//! Starting a run and finding one again: its folder under `.spawnwise/plans/`, its lock and its state.

use std::fs;
use std::path::PathBuf;

use super::state::{self, State};
use super::worktree::{self, Worktree};
use crate::plan::{Plan, PlanError};
use crate::run::store::Store;
use crate::sys::git::Git;
use crate::sys::lock::Lock;
use crate::sys::paths::real_path;

const KIND: &str = "plans";

/// A run as it stands on disk, or as it would. Nothing is written until it is opened.
pub struct Saved {
    repository: Git,
    folder: PathBuf,
    is_new: bool,
    pub(super) state: State,
}

impl Saved {
    /// A new run from the repository's `HEAD`.
    pub fn start(
        repository: Git,
        plan: &Plan,
        branch: Option<String>,
        gate: String,
        main_model: Option<String>,
    ) -> Result<Self, PlanError> {
        let stem = plan.path.file_stem().unwrap_or_default().to_string_lossy();
        let branch = branch.unwrap_or_else(|| format!("spawnwise/{}", slug(&stem)));
        if !repository
            .run(["check-ref-format", "--branch", &branch])
            .is_ok_and(|name| name == branch)
        {
            return Err(PlanError::BadBranch(branch));
        }
        let folder = Store::at(repository.dir())
            .path(KIND)
            .join(slug(branch.trim_start_matches("spawnwise/")));
        let base = repository.head()?.ok_or(PlanError::NoCommit)?;
        let state = State::new(identity(&repository, plan), branch, base, gate, main_model);
        let saved = Self {
            repository,
            folder,
            is_new: true,
            state,
        };
        saved.check_unused()?;
        Ok(saved)
    }

    /// The latest run of `plan`, or its run on `branch`.
    pub fn resume(repository: Git, plan: &Plan, branch: Option<&str>) -> Result<Self, PlanError> {
        let wanted = identity(&repository, plan);
        let entries = fs::read_dir(Store::at(repository.dir()).path(KIND))
            .into_iter()
            .flatten()
            .flatten();
        let mut runs = Vec::new();
        // Another plan's unreadable state matters only if ours is not found.
        let mut missing = PlanError::NothingToResume {
            plan: plan.path.clone(),
        };
        for folder in entries
            .map(|entry| entry.path())
            .filter(|folder| folder.join(state::FILE).exists())
        {
            match State::read(&folder.join(state::FILE)) {
                Ok(state)
                    if state.plan == wanted
                        && branch.is_none_or(|branch| branch == state.branch) =>
                {
                    runs.push((folder, state))
                }
                Ok(_) => {}
                Err(error) => missing = error,
            }
        }
        let (folder, state) = runs
            .into_iter()
            .max_by_key(|(_, state)| state.started)
            .ok_or(missing)?;
        for (position, record) in state.begun().enumerate() {
            if plan
                .tasks
                .get(position)
                .is_none_or(|task| task.title != record.title)
            {
                return Err(PlanError::PlanChanged {
                    number: record.number,
                    title: record.title.clone(),
                });
            }
        }
        if !state.steps.is_empty() && !worktree::branch_exists(&repository, &state.branch) {
            return Err(PlanError::NothingToResume {
                plan: plan.path.clone(),
            });
        }
        Ok(Self {
            repository,
            folder,
            is_new: false,
            state,
        })
    }

    pub fn branch(&self) -> &str {
        &self.state.branch
    }

    pub fn gate(&self) -> &str {
        &self.state.gate
    }

    pub fn finished_tasks(&self) -> usize {
        self.state.finished.len()
    }

    /// Whether the user's checkout has edits to tracked files, which a new branch will not have.
    pub fn leaves_changes_behind(&self) -> bool {
        let status = [
            "--no-optional-locks",
            "status",
            "--porcelain",
            "--untracked-files=no",
        ];
        self.repository
            .run(status)
            .is_ok_and(|changes| !changes.is_empty())
    }

    pub fn worktree_path(&self) -> PathBuf {
        self.folder.join("worktree")
    }

    pub(super) fn save(&self) -> Result<(), PlanError> {
        self.state.save(&self.folder)
    }

    /// Takes the run's lock, and makes its worktree unless a usable one is there.
    pub(super) fn open(&mut self) -> Result<(Lock, Worktree), PlanError> {
        Store::at(self.repository.dir()).folder(KIND)?;
        let path = self.folder.join("lock");
        let lock = Lock::attempt(&path).map_err(|source| PlanError::Folder { path, source })?;
        let lock = lock.ok_or_else(|| PlanError::Busy(self.state.branch.clone()))?;
        // Another process may have got further between our look and our lock.
        if self.is_new {
            self.check_unused()?;
            self.save()?;
        } else {
            self.state = State::read(&self.folder.join(state::FILE))?;
        }
        let worktree = Worktree::at(&self.worktree_path(), &self.state.branch);
        let never_used = self.state.current.is_none() && self.state.finished.is_empty();
        if never_used || !worktree.path().exists() {
            worktree.create(&self.repository, &self.state.base)?;
            // The uncommitted work of the task under way went with the folder.
            self.state.current = None;
        }
        Ok((lock, worktree))
    }

    /// A run whose branch and worktree have both been removed is over, and its name is free again.
    fn check_unused(&self) -> Result<(), PlanError> {
        let branch = self.state.branch.clone();
        match (
            self.worktree_path().exists(),
            worktree::branch_exists(&self.repository, &branch),
        ) {
            (false, false) => Ok(()),
            (false, true) if !self.folder.join(state::FILE).exists() => {
                Err(PlanError::BranchExists(branch))
            }
            _ => Err(PlanError::AlreadyStarted(branch)),
        }
    }
}

/// The plan's path, the same from whichever folder it was named.
fn identity(repository: &Git, plan: &Plan) -> PathBuf {
    let plan = real_path(&plan.path);
    plan.strip_prefix(real_path(repository.dir()))
        .unwrap_or(&plan)
        .to_owned()
}

/// A name that suits both a branch and a folder.
fn slug(text: &str) -> String {
    let words: Vec<_> = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        "plan".to_owned()
    } else {
        words.join("-")
    }
}
