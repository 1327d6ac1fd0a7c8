//! Where a project begins, as Codex sees it.

use std::path::{Path, PathBuf};

use crate::sys::text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProjectFolders {
    pub cwd: PathBuf,
    /// The nearest folder with a root marker, usually `.git`; or else `cwd`.
    pub root: PathBuf,
    /// For a linked git worktree, the checkout that it was made from.
    pub main_checkout: Option<PathBuf>,
}

impl ProjectFolders {
    pub(in crate::agents) fn find(cwd: &Path, markers: &[String]) -> Self {
        let is_root = |folder: &&Path| {
            markers
                .iter()
                .any(|marker| marks_a_root(&folder.join(marker)))
        };
        let root = cwd.ancestors().find(is_root).unwrap_or(cwd);
        Self {
            cwd: cwd.to_owned(),
            root: root.to_owned(),
            main_checkout: main_checkout(root),
        }
    }

    /// Every folder from the root down to the working folder.
    pub fn folders(&self) -> Vec<&Path> {
        let upwards = self
            .cwd
            .ancestors()
            .take_while(|folder| folder.starts_with(&self.root));
        let mut folders: Vec<&Path> = upwards.collect();
        folders.reverse();
        folders
    }

    /// This checkout's own git folder, which other worktrees do not share.
    pub fn git_folder(&self) -> Option<PathBuf> {
        let own = self.root.join(".git");
        if own.is_dir() {
            Some(own)
        } else {
            linked_git_folder(&self.root)
        }
    }

    /// Where `path` is in the main checkout, which a worktree takes its hooks from.
    pub fn in_main_checkout(&self, path: &Path) -> PathBuf {
        match (&self.main_checkout, path.strip_prefix(&self.root)) {
            (Some(main), Ok(inside)) => main.join(inside),
            _ => path.to_owned(),
        }
    }
}

/// A `.git` folder counts only if it is a real repository.
fn marks_a_root(marker: &Path) -> bool {
    if marker.ends_with(".git") && marker.is_dir() {
        marker.join("HEAD").exists()
    } else {
        marker.exists()
    }
}

/// The `.git` of a worktree or a submodule is a file that says `gitdir: PATH`.
fn linked_git_folder(root: &Path) -> Option<PathBuf> {
    let pointer = text::read(&root.join(".git")).ok()?;
    dunce::canonicalize(root.join(pointer.strip_prefix("gitdir:")?.trim())).ok()
}

/// A worktree's folder is `MAIN/.git/worktrees/NAME`.
fn main_checkout(root: &Path) -> Option<PathBuf> {
    let git_folder = linked_git_folder(root)?;
    let worktrees = git_folder
        .parent()
        .filter(|folder| folder.ends_with("worktrees"))?;
    Some(worktrees.parent()?.parent()?.to_owned())
}
