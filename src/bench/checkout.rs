//! A throwaway copy of a task's start, and what is changed in it.

use std::fs;
use std::path::{Path, PathBuf};

use super::BenchError;
use super::pool::{Pool, Tree};
use super::snapshot::sealed;
use super::trial::DiffSize;
use crate::sys::git::{Git, GitError};

/// A work tree of a snapshot, which is gone when this is dropped.
#[derive(Debug)]
pub struct Checkout<'a> {
    git: Git,
    /// The id of the git tree that changes are measured from.
    base: String,
    place: PathBuf,
    pool: &'a Pool,
    tree: Option<Tree>,
}

impl Drop for Checkout<'_> {
    fn drop(&mut self) {
        if let Some(tree) = self.tree.take() {
            self.pool.take_back(tree, self.path());
        }
        // Whatever stays goes with the run's temporary folder.
        let _ = fs::remove_dir_all(&self.place);
    }
}

/// What was changed in a checkout.
#[derive(Debug, Default)]
pub struct Diff {
    pub patch: Vec<u8>,
    pub size: DiffSize,
}

impl<'a> Checkout<'a> {
    /// It is alone in `place`. Agents often search `..`, and must find no other copy there, which
    /// might hold the hidden files.
    pub fn new(pool: &'a Pool, place: PathBuf, base: String) -> Result<Self, BenchError> {
        let folder = place.join("project");
        Ok(Self {
            tree: Some(pool.lend(&folder)?),
            // Named outright, so that git never goes looking above a copy that has lost its own.
            git: sealed(&folder).env("GIT_DIR", folder.join(".git")),
            base,
            place,
            pool,
        })
    }

    pub fn path(&self) -> &Path {
        self.git.dir()
    }

    /// Takes the files as they are now for the start, so that what `setup` made is nobody's change.
    pub fn settle(&mut self) -> Result<(), GitError> {
        self.base = self.git.snapshot()?;
        Ok(())
    }

    /// Writes files as the snapshot has them.
    pub fn restore(&self, files: impl Iterator<Item = String>) -> Result<(), GitError> {
        let list: String = files.map(|file| file + "\0").collect();
        self.git
            .feed(["checkout-index", "-z", "--stdin"], list.as_bytes())?;
        Ok(())
    }

    pub fn apply(&self, patch: &[u8]) -> Result<(), BenchError> {
        if !patch.is_empty() {
            self.git
                .feed(["apply", "--whitespace=nowarn"], patch)
                .map_err(BenchError::Patch)?;
        }
        Ok(())
    }

    pub fn diff(&self) -> Result<Diff, GitError> {
        let now = self.git.snapshot()?;
        let compare = |form: [&str; 2]| {
            self.git
                .bytes(["diff-tree", "-r", form[0], form[1], &self.base, &now])
        };
        let mut size = DiffSize::default();
        for entry in String::from_utf8_lossy(&compare(["--numstat", "-z"])?).split_terminator('\0')
        {
            if let [added, removed, file] = entry.splitn(3, '\t').collect::<Vec<_>>()[..] {
                // A binary file has `-` for both.
                size.lines_added += added.parse::<u64>().unwrap_or(0);
                size.lines_removed += removed.parse::<u64>().unwrap_or(0);
                size.files.push(file.to_owned());
            }
        }
        Ok(Diff {
            patch: compare(["--patch", "--binary"])?,
            size,
        })
    }
}
