//! Work trees that are put back to the start and used again. An attempt needs three, and writing
//! and deleting every file for each would be most of our overhead.

use std::collections::HashMap;
use std::fs::{self, FileType, Permissions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempDir;
use walkdir::{DirEntry, WalkDir};

use super::BenchError;
use super::snapshot::sealed;

/// Lends work trees of the one commit of a repository.
#[derive(Debug)]
pub struct Pool {
    repository: PathBuf,
    /// The files of a `.git` folder that borrows the repository's objects, but for the index.
    git_files: Vec<(PathBuf, Vec<u8>)>,
    idle: Mutex<Vec<Tree>>,
}

/// What it takes to put a work tree back: its shape finds what was added, and git finds what was
/// edited or removed.
#[derive(Debug)]
pub struct Tree {
    /// Holds an index that no borrower uses, and the files while they are not lent.
    home: TempDir,
    shape: HashMap<PathBuf, (FileType, Permissions)>,
}

impl Pool {
    pub fn of(repository: &Path) -> io::Result<Self> {
        let git_dir = repository.join(".git");
        let objects = git_dir.join("objects");
        let loan = objects.as_os_str().as_encoded_bytes().to_vec();
        let mut git_files = vec![("objects/info/alternates".into(), loan)];
        let walk = WalkDir::new(&git_dir).into_iter();
        for entry in
            walk.filter_entry(|entry| entry.path() != objects && entry.file_name() != "index")
        {
            let entry = entry?;
            if entry.file_type().is_file() {
                let path = entry
                    .path()
                    .strip_prefix(&git_dir)
                    .map_err(io::Error::other)?;
                git_files.push((path.to_owned(), fs::read(entry.path())?));
            }
        }
        Ok(Self {
            repository: repository.to_owned(),
            git_files,
            idle: Mutex::default(),
        })
    }

    /// Puts a work tree at `folder`, which must not exist.
    pub fn lend(&self, folder: &Path) -> Result<Tree, BenchError> {
        // An agent may write anywhere in the temporary folder, so even an idle tree is not trusted.
        let used = self.idle().pop();
        let mut tree = match used.filter(|tree| tree.sweep().is_ok()) {
            Some(tree) => tree,
            None => Tree {
                home: TempDir::new_in(&self.repository)
                    .map_err(BenchError::at(&self.repository))?,
                shape: HashMap::new(),
            },
        };
        fs::create_dir_all(tree.files()).map_err(BenchError::at(tree.home.path()))?;
        sealed(tree.files())
            .env("GIT_DIR", self.repository.join(".git"))
            .env("GIT_INDEX_FILE", tree.index())
            .run(["read-tree", "--reset", "-u", "HEAD"])?;
        self.hand_over(&mut tree, folder)
            .map_err(BenchError::at(folder))?;
        Ok(tree)
    }

    fn hand_over(&self, tree: &mut Tree, folder: &Path) -> io::Result<()> {
        if tree.shape.is_empty() {
            for entry in tree.walk() {
                let entry = entry?;
                tree.shape.insert(entry.path().to_owned(), kind_of(&entry)?);
            }
        }
        let git_dir = tree.files().join(".git");
        for (path, content) in &self.git_files {
            let file = git_dir.join(path);
            fs::create_dir_all(file.parent().unwrap_or(&git_dir))?;
            fs::write(file, content)?;
        }
        // With an index that knows these very files, a diff reads only those that change.
        fs::copy(tree.index(), git_dir.join("index"))?;
        fs::create_dir_all(folder.parent().unwrap_or(folder))?;
        fs::rename(tree.files(), folder)
    }

    /// A tree that cannot be put in order is deleted instead.
    pub fn take_back(&self, tree: Tree, folder: &Path) {
        if fs::rename(folder, tree.files()).is_ok() && tree.sweep().is_ok() {
            self.idle().push(tree);
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Tree>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Tree {
    fn files(&self) -> PathBuf {
        self.home.path().join("files")
    }

    fn index(&self) -> PathBuf {
        self.home.path().join("index")
    }

    /// Follows no symlink, not even one that has taken the place of the whole tree.
    fn walk(&self) -> walkdir::IntoIter {
        WalkDir::new(self.files())
            .follow_root_links(false)
            .into_iter()
    }

    /// Deletes whatever is new, or has another type or mode. `git clean` would spare a nested
    /// `.git` and all that is in a submodule.
    fn sweep(&self) -> io::Result<()> {
        let mut walk = self.walk();
        while let Some(entry) = walk.next().transpose()? {
            if self.shape.get(entry.path()) == Some(&kind_of(&entry)?) {
                continue;
            }
            if entry.file_type().is_dir() {
                walk.skip_current_dir();
                fs::remove_dir_all(entry.path())?;
            } else {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}

fn kind_of(entry: &DirEntry) -> io::Result<(FileType, Permissions)> {
    let metadata = fs::symlink_metadata(entry.path())?;
    Ok((metadata.file_type(), metadata.permissions()))
}
