//! Starting a run and finding one again: its folder under `.spawnwise/plans/`, its lock and its state.

use std::fs;
use std::path::{Path, PathBuf};

use super::rules::{RuleChanges, Rules};
use super::state::{GateProof, PlanState};
use super::worktree::{self, Worktree};
use crate::plan::{Plan, PlanError};
use crate::run::change::Protection;
use crate::run::gate_probe;
use crate::run::project_folder::{PLAN_STATE, PLANS, ProjectFolder};
use crate::sys::git::Git;
use crate::sys::lock::Lock;
use crate::sys::paths::real_path;

/// A run's folder and state. For a new run, nothing is written until [`Self::open`].
pub struct SavedRun {
    repository: Git,
    folder: PathBuf,
    is_new: bool,
    pub(super) state: PlanState,
}

impl SavedRun {
    /// A new run from the repository's `HEAD`.
    pub fn start(
        repository: Git,
        plan: &Plan,
        branch: Option<String>,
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
        let folder = ProjectFolder::at(repository.dir())
            .path(PLANS)
            .join(slug(branch.trim_start_matches("spawnwise/")));
        let base = repository.head()?.ok_or(PlanError::NoCommit)?;
        let state = PlanState::new(identity(&repository, plan), branch, base, main_model);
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
        let entries = fs::read_dir(ProjectFolder::at(repository.dir()).path(PLANS))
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
            .filter(|folder| folder.join(PLAN_STATE).exists())
        {
            match PlanState::read(&folder.join(PLAN_STATE), repository.dir()) {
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

    /// The saved rules with `changes` applied, or the reason why they are invalid.
    pub fn rules_with(&self, changes: &RuleChanges, plan: &Plan) -> Result<Rules, PlanError> {
        if !changes.protect.is_empty() {
            let commit = if self.is_new {
                &self.state.base
            } else {
                &self.state.branch
            };
            let listed =
                self.repository
                    .paths(["ls-tree", "-r", "-z", "--name-only", commit, "--"]);
            Protection::check(&changes.protect, &listed?)?;
        }
        let rules = self.state.rules.with(changes, plan);
        if rules
            .task_gates
            .as_ref()
            .is_some_and(|gates| gates.values().all(Vec::is_empty))
        {
            return Err(PlanError::NoTaskGates);
        }
        Ok(rules)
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
        self.file("worktree")
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Holds the worktree's source files while they are broken to test the gate.
    pub(super) fn probe_backup(&self) -> PathBuf {
        self.file("probe-backup")
    }

    pub(super) fn repository(&self) -> &Path {
        self.repository.dir()
    }

    fn read_state(&self) -> Result<PlanState, PlanError> {
        PlanState::read(&self.file(PLAN_STATE), self.repository())
    }

    pub(super) fn save(&self) -> Result<(), PlanError> {
        self.state.save(&self.folder)
    }

    /// Takes the run's lock, and makes its worktree unless a usable one is there.
    pub(super) fn open(&mut self) -> Result<(Lock, Worktree), PlanError> {
        ProjectFolder::at(self.repository.dir()).create(PLANS)?;
        let path = self.folder.join("lock");
        let lock = Lock::try_acquire(&path).map_err(|source| PlanError::Folder { path, source })?;
        let lock = lock.ok_or_else(|| PlanError::Busy(self.state.branch.clone()))?;
        // Another process may have changed the state before we took the lock.
        if self.is_new {
            self.check_unused()?;
            self.save()?;
        } else {
            self.state = self.read_state()?;
        }
        let worktree = Worktree::at(
            &self.worktree_path(),
            &self.state.branch,
            self.file("ignore"),
        );
        let is_missing = !worktree.path().exists();
        // A kill may have come while the gate was being tested.
        let path = self.probe_backup();
        gate_probe::restore(worktree.path(), &path)
            .and_then(|()| self.bring_back_ignored())
            .map_err(|source| PlanError::Folder { path, source })?;
        if is_missing || self.state.begun().next().is_none() {
            worktree.create(&self.repository, &self.state.base, self.is_new)?;
            // The new worktree has neither the setup's files nor the current task's work.
            self.state.current = None;
            self.state.is_set_up = false;
            self.state.ignored_work.clear();
            self.state.gate_proof = GateProof::Untried;
        }
        let path = self.folder.clone();
        gate_probe::node::link_workspace(self.repository(), worktree.path())
            .map_err(|source| PlanError::Folder { path, source })?;
        Ok((lock, worktree))
    }

    /// Fails if the run's name is taken. A name is free again once its branch and worktree are
    /// removed, or if its run stopped before the first task.
    fn check_unused(&self) -> Result<(), PlanError> {
        let branch = self.state.branch.clone();
        let tip = self
            .repository
            .commit_id(&format!("refs/heads/{branch}"))
            .ok();
        let is_abandoned =
            |old: PlanState| old.is_unused() && old.branch == branch && tip == Some(old.base);
        if self.read_state().is_ok_and(is_abandoned) {
            return Ok(());
        }
        match (
            self.worktree_path().exists(),
            worktree::branch_exists(&self.repository, &branch),
        ) {
            (false, false) => Ok(()),
            (false, true) if !self.folder.join(PLAN_STATE).exists() => {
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
