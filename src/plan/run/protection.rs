//! The files that an implementer must leave alone: those under `--protect`, and the tests that the
//! plan lists as existing.

use super::state::CurrentTask;
use super::{Execution, add_new};
use crate::plan::PlanError;
use crate::plan::files::Listed;
use crate::plan::task::Task;
use crate::run::change::{ChangedFile, Protection, WorkChange};
use crate::sys::edit;

impl Execution<'_> {
    /// Measures the last implementer's change, and undoes its edits to protected files. Returns the
    /// change and those files. A person's edits between attempts are kept, except after a kill,
    /// when they look like the agent's.
    pub(super) fn collect_change(
        &mut self,
        task: &Task,
        current: &mut CurrentTask,
    ) -> Result<(WorkChange, Vec<String>), PlanError> {
        let Some(before) = current.tree_before.clone() else {
            return Ok(Default::default());
        };
        self.worktree.stage()?;
        let git = &self.worktree.git()?;
        let change = WorkChange::between(git, &before, &self.worktree.tree()?)?;
        let protection = Protection::new(&self.saved.state.rules.protect)?;
        let forbidden =
            change.only(|file| protection.forbids(file) || self.is_existing_test(task, file));
        if !forbidden.is_empty() {
            let name = format!("reverted-{}.patch", self.saved.state.attempts.len());
            edit::write(&self.saved.file(&name), forbidden.undo(git, &before)?)?;
            let files = forbidden.paths().join("`, `");
            let line =
                format!("changed the protected `{files}`; that was undone, and kept in `{name}`");
            self.inputs.runner.note(&line);
            add_new(&mut current.record.departures, [line]);
        }
        let (ignored, known) = (
            self.worktree.ignored()?,
            std::mem::take(&mut current.ignored_before),
        );
        add_new(
            &mut self.saved.state.ignored_work,
            ignored.difference(&known).cloned(),
        );
        current.tree_before = None;
        let last = self.saved.state.attempts.last_mut();
        if let Some(attempt) = last.filter(|attempt| attempt.change.is_none()) {
            attempt.change = Some(change.size());
            self.inputs.runner.record(attempt);
        }
        Ok((change, forbidden.paths()))
    }

    /// What `task` is told not to change.
    pub(super) fn protected_names(&self, task: &Task) -> Vec<String> {
        let mut names = self.saved.state.rules.protect.clone();
        let tests = self
            .existing_tests()
            .filter(|test| !self.is_to_change(task, &test.path));
        add_new(&mut names, tests.map(|test| test.path.clone()));
        names
    }

    /// A test that any task lists as existing is protected, except in tasks that list it for a
    /// change.
    fn is_existing_test(&self, task: &Task, file: &ChangedFile) -> bool {
        let covers = |test: &Listed| test.covers_in(self.worktree.path(), &file.path);
        !file.is_new && self.existing_tests().any(covers) && !self.is_to_change(task, &file.path)
    }

    fn existing_tests(&self) -> impl Iterator<Item = &Listed> {
        self.inputs.plan.tasks.iter().flat_map(Task::existing_tests)
    }

    fn is_to_change(&self, task: &Task, path: &str) -> bool {
        let covers = |file: &Listed| file.covers_in(self.worktree.path(), path);
        task.files.iter().any(covers) && !task.existing_tests().any(covers)
    }
}
