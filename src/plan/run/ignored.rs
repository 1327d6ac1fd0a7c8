//! Files that an implementer made and git ignores. The gate sees them, but the branch lacks them.
//!
//! A name does not tell source code from a build's output, so the gate is tried without them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::saved::SavedRun;
use super::{Execution, Halt};
use crate::plan::PlanError;
use crate::plan::files::FileAction;
use crate::run::files::is_program;

impl Execution<'_> {
    /// Notes the ignored files that the gate fails without. It must have passed with them.
    pub(super) fn try_gate_without_ignored(&mut self) -> Result<(), Halt> {
        let ignored = self.worktree.ignored()?;
        let state = &mut self.saved.state;
        state.ignored_work.retain(|path| ignored.contains(path));
        state.gate_needs_ignored = false;
        if state.ignored_work.is_empty() {
            return Ok(());
        }
        // Until the answer is in, the branch counts as not gated, so a resumed run asks again.
        let gated_tree = state.whole_gate_tree.take();
        self.saved.save()?;
        let gate = self.gate(&self.saved.state.rules.gate);
        let (label, folder) = (
            "gate without the new files that git ignores",
            self.worktree.path(),
        );
        let run = || self.inputs.runner.command(label, &gate, folder);
        let result = self.saved.set_ignored_aside().map(|()| run());
        let result = (self.saved.bring_back_ignored().and(result)).map_err(|source| {
            let path = folder.to_owned();
            PlanError::Folder { path, source }
        })?;
        self.worktree.discard_unstaged()?;
        self.check_not_interrupted()?;
        self.saved.state.gate_needs_ignored = !result?.passed;
        self.saved.state.whole_gate_tree = gated_tree;
        Ok(())
    }

    /// What the branch needs and lacks: code that the plan lists, and what the gate fails without.
    pub(super) fn ignored_files(&self) -> Vec<String> {
        let listed = self.inputs.plan.tasks.iter().flat_map(|task| &task.files);
        let mut files: Vec<String> = listed
            .filter(|file| matches!(file.action, FileAction::Create | FileAction::Test))
            .filter(|file| is_program(&file.path) && self.worktree.holds_ignored(&file.path))
            .map(|file| file.path.clone())
            .collect();
        let state = &self.saved.state;
        let needed = state
            .ignored_work
            .iter()
            .filter(|_| state.gate_needs_ignored);
        super::add_new(&mut files, needed.cloned());
        files
    }
}

impl SavedRun {
    /// The place of each ignored file or folder in the worktree, and its place while it is set aside.
    fn ignored_places(&self) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        let paths = self.state.ignored_work.iter().enumerate();
        paths.map(|(number, path)| {
            let own = self.worktree_path().join(path.trim_end_matches('/'));
            (own, self.file(&format!("ignored-{number}")))
        })
    }

    fn set_ignored_aside(&self) -> io::Result<()> {
        self.ignored_places()
            .try_for_each(|(own, aside)| fs::rename(own, aside))
    }

    /// Also call this before using the worktree after a kill.
    pub(super) fn bring_back_ignored(&self) -> io::Result<()> {
        for (own, aside) in self.ignored_places() {
            if aside.symlink_metadata().is_ok() {
                remove(&own)?;
                fs::create_dir_all(own.with_file_name(""))?;
                fs::rename(aside, own)?;
            }
        }
        Ok(())
    }
}

/// Removes whatever the gate has made at `path`.
fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
