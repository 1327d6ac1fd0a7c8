//! Copies of a task's starting files. Each is set up once, and restored to that state after every
//! use.
//!
//! A copy never moves, because a virtual environment or a build folder holds absolute paths. Each
//! worker has its own copy.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::snapshot::{Snapshot, sealed};
use crate::agents::codex::instructions;
use crate::bench::BenchError;
use crate::bench::digest::slashed;
use crate::bench::trial::DiffSize;
use crate::run::change::WorkChange;
use crate::sys::git::{Git, GitError};
use crate::sys::mirror::Mirror;

#[derive(Debug)]
pub struct Copies {
    pub snapshot: Snapshot,
    scratch: PathBuf,
    /// Whether a copy is saved after its setup. If not, it is saved before, and set up for every use.
    reuses_setup: bool,
    /// The copies that are not in use, by worker.
    idle: Mutex<HashMap<usize, SavedCopy>>,
    made: AtomicUsize,
}

#[derive(Debug)]
struct SavedCopy {
    folder: PathBuf,
    /// Restores the copy's parent folder, which holds nothing else, because agents often search
    /// `..`.
    mirror: Mirror,
    /// The id of the git tree that was saved.
    tree: String,
}

/// A copy in use. Dropping it undoes all that was done there.
#[derive(Debug)]
pub struct Checkout<'a> {
    git: Git,
    /// The id of the git tree that changes are measured from.
    base: String,
    copies: &'a Copies,
    worker: usize,
    saved: Option<SavedCopy>,
}

/// What was changed in a checkout.
#[derive(Debug, Default)]
pub struct Diff {
    pub patch: Vec<u8>,
    pub size: DiffSize,
}

/// Runs a task's setup command in a folder.
type SetUp<'a> = &'a dyn Fn(&Path) -> Result<(), BenchError>;

impl Copies {
    pub fn new(snapshot: Snapshot, scratch: PathBuf, reuses_setup: bool) -> Self {
        Self {
            snapshot,
            scratch,
            reuses_setup,
            idle: Mutex::default(),
            made: AtomicUsize::new(0),
        }
    }

    pub fn reuses_setup(&self) -> bool {
        self.reuses_setup
    }

    /// From now on every use of a copy begins with its setup.
    pub fn stop_reusing_setup(&mut self) {
        self.reuses_setup = false;
        self.idle().clear();
    }

    /// Makes the worker's copy, unless it has one.
    pub fn prepare(&self, worker: usize, set_up: Option<SetUp>) -> Result<(), BenchError> {
        if !self.idle().contains_key(&worker) {
            let saved = self.make(set_up)?;
            self.idle().insert(worker, saved);
        }
        Ok(())
    }

    pub fn check_out(
        &self,
        worker: usize,
        set_up: Option<SetUp>,
    ) -> Result<Checkout<'_>, BenchError> {
        // An agent may write anywhere in the temporary folder, so even an idle copy is checked.
        let idle = self.idle().remove(&worker);
        let saved = match idle.and_then(|saved| self.restore(saved)) {
            Some(saved) => saved,
            None => self.make(set_up)?,
        };
        let mut checkout = Checkout {
            git: git_in(&saved.folder),
            base: saved.tree.clone(),
            copies: self,
            worker,
            saved: Some(saved),
        };
        if let Some(set_up) = set_up.filter(|_| !self.reuses_setup) {
            set_up(checkout.path())?;
            checkout.base = checkout.git.snapshot()?;
        }
        Ok(checkout)
    }

    fn make(&self, set_up: Option<SetUp>) -> Result<SavedCopy, BenchError> {
        let number = self.made.fetch_add(1, Ordering::Relaxed);
        let place = self.scratch.join(number.to_string());
        let folder = place.join("project");
        self.snapshot.write_to(&folder)?;
        // Files that the setup creates do not count as changes.
        let tree = match set_up.filter(|_| self.reuses_setup) {
            Some(set_up) => {
                set_up(&folder)?;
                git_in(&folder).snapshot()?
            }
            None => self.snapshot.tree.clone(),
        };
        let mirror =
            Mirror::save(&place, &place.with_extension("saved")).map_err(BenchError::at(&place))?;
        Ok(SavedCopy {
            folder,
            mirror,
            tree,
        })
    }

    /// A copy that cannot be put back is deleted instead.
    fn restore(&self, mut saved: SavedCopy) -> Option<SavedCopy> {
        let is_source = |path: &Path| {
            path.strip_prefix(&saved.folder)
                .is_ok_and(|path| self.snapshot.files.contains(&slashed(path)))
        };
        if saved.mirror.restore(is_source).is_ok() {
            return Some(saved);
        }
        // Anything that remains is removed with the run's temporary folder.
        let _ = fs::remove_dir_all(saved.folder.parent()?);
        None
    }

    fn idle(&self) -> MutexGuard<'_, HashMap<usize, SavedCopy>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Sets `GIT_DIR`, so that git never searches parent folders if an agent deletes the copy's `.git`.
fn git_in(folder: &Path) -> Git {
    sealed(folder).env("GIT_DIR", folder.join(".git"))
}

impl Drop for Checkout<'_> {
    fn drop(&mut self) {
        if let Some(saved) = self
            .saved
            .take()
            .and_then(|saved| self.copies.restore(saved))
        {
            self.copies.idle().insert(self.worker, saved);
        }
    }
}

impl Checkout<'_> {
    pub fn path(&self) -> &Path {
        self.git.dir()
    }

    /// Replaces the project's AGENTS.md with `text`. The only commit is amended, so that `git diff`
    /// does not show the agent both versions.
    pub fn replace_instructions(&mut self, text: &str) -> Result<(), BenchError> {
        let names = [instructions::FILE_NAME, instructions::OVERRIDE_NAME];
        let [file, rival] = names.map(|name| self.path().join(name));
        // Removed first, since it is often a symlink to another tool's file.
        for old in [&file, &rival] {
            match fs::remove_file(old) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    return Err(BenchError::at(old)(error));
                }
                _ => {}
            }
        }
        fs::write(&file, text).map_err(BenchError::at(&file))?;
        self.git
            .run(["update-index", "--add", "--remove"].iter().chain(&names))?;
        self.git.run([
            "commit",
            "--quiet",
            "--amend",
            "--no-edit",
            "--no-verify",
            "--allow-empty",
        ])?;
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
        let change = WorkChange::between(&self.git, &self.base, &now)?;
        let lines = change.size();
        Ok(Diff {
            patch: self
                .git
                .bytes(["diff-tree", "-r", "--patch", "--binary", &self.base, &now])?,
            size: DiffSize {
                files: change.paths(),
                lines_added: lines.lines_added.into(),
                lines_removed: lines.lines_removed.into(),
                created: Some(change.only(|file| file.is_new).paths()),
            },
        })
    }
}
