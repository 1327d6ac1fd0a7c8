//! Snapshots of the user's folder. They use a temporary git index and object store, so nothing is
//! written to the user's repository, and the folder need not be a repository.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use tempfile::TempDir;
use walkdir::WalkDir;

use super::{NO_HOOKS, WorkChange};
use crate::error::Hinted;
use crate::run::files::is_cache;
use crate::run::project_folder::FOLDER;
use crate::sys::git::{Git, GitError};

/// A snapshot copies each file that git does not have yet, so there is a limit on those.
const MOST_NEW_FILES: usize = 50_000;
const MOST_NEW_BYTES: u64 = 500 << 20;

#[derive(Debug, thiserror::Error)]
pub enum TrackerError {
    #[error("the folder has more than 50,000 files or 500 MiB that git neither tracks nor ignores")]
    TooLarge,
    #[error(transparent)]
    Git(#[from] GitError),
    #[error("cannot write to the temporary folder: {0}")]
    Scratch(#[from] io::Error),
}

impl Hinted for TrackerError {
    fn hint(&self) -> Option<String> {
        match self {
            Self::TooLarge => {
                Some("run this in a git repository that ignores its large files".into())
            }
            Self::Git(error) => error.hint(),
            Self::Scratch(_) => None,
        }
    }
}

pub struct Tracker {
    git: Git,
    _scratch: TempDir,
}

impl Tracker {
    /// Tracks the repository that holds `dir`, or without one, `dir` itself.
    pub fn new(dir: &Path) -> Result<Self, TrackerError> {
        let scratch = TempDir::new()?;
        // In a folder that its repository ignores, git would see no change at all.
        let is_ignored = || Git::at(dir).run(["check-ignore", "--quiet", "."]).is_ok();
        let git = match Git::discover(dir) {
            Ok(repository) if repository.dir() == dir || !is_ignored() => {
                borrow_repository(&repository, scratch.path())?
            }
            _ => {
                // Count first, because git would list a huge folder completely before we could
                // refuse it.
                if WalkDir::new(dir).into_iter().nth(MOST_NEW_FILES).is_some() {
                    return Err(TrackerError::TooLarge);
                }
                Git::at(scratch.path()).run(["init", "--quiet", "--bare"])?;
                Git::at(dir)
                    .env("GIT_DIR", scratch.path())
                    .env("GIT_WORK_TREE", dir)
            }
        };
        Ok(Self {
            git,
            _scratch: scratch,
        })
    }

    /// Records the files that git does not ignore, and returns the id of that tree.
    pub fn snapshot(&self) -> Result<String, TrackerError> {
        let mut new = self
            .git
            .paths(["ls-files", "-z", "--others", "--exclude-standard"])?;
        // A name that ends with a slash is a nested repository.
        new.retain(|path| !path.ends_with('/') && !path.starts_with(FOLDER) && !is_cache(path));
        let size = |path: &String| {
            self.git
                .dir()
                .join(path)
                .symlink_metadata()
                .map_or(0, |file| file.len())
        };
        if new.len() > MOST_NEW_FILES || new.iter().map(size).sum::<u64>() > MOST_NEW_BYTES {
            return Err(TrackerError::TooLarge);
        }
        let settings = [
            NO_HOOKS,
            "core.safecrlf=false",
            "core.splitIndex=false",
            "core.looseCompression=0",
        ];
        let run = |words: &[&str], input: &str| {
            let settings = settings.iter().flat_map(|setting| ["-c", setting]);
            self.git
                .feed(settings.chain(words.iter().copied()), input.as_bytes())
        };
        run(&["add", "--update"], "")?;
        run(
            &["update-index", "--add", "--remove", "-z", "--stdin"],
            &new.join("\0"),
        )?;
        Ok(String::from_utf8_lossy(&run(&["write-tree"], "")?)
            .trim()
            .to_owned())
    }

    pub fn files(&self, tree: &str) -> Result<Vec<String>, GitError> {
        self.git.paths(["ls-tree", "-r", "-z", "--name-only", tree])
    }

    pub fn change(&self, from: &str, to: &str) -> Result<WorkChange, GitError> {
        WorkChange::between(&self.git, from, to)
    }

    /// See [`WorkChange::undo`]. No file may have changed since the last snapshot.
    pub fn undo(&self, change: &WorkChange, from: &str) -> Result<String, GitError> {
        change.undo(&self.git, from)
    }
}

/// Returns a `Git` that reads `repository` and writes only to `scratch`.
fn borrow_repository(repository: &Git, scratch: &Path) -> Result<Git, TrackerError> {
    let path_of = |name: &str| -> Result<PathBuf, GitError> {
        Ok(repository
            .dir()
            .join(repository.run(["rev-parse", "--git-path", name])?))
    };
    let (index, objects) = (scratch.join("index"), scratch.join("objects"));
    fs::create_dir(&objects)?;
    let own_index = path_of("index")?;
    if own_index.exists() {
        // Git compares each file's time with the index's time, so the copy must keep that time.
        let written = own_index.metadata()?.modified()?;
        fs::copy(&own_index, &index)?;
        fs::File::options()
            .write(true)
            .open(&index)?
            .set_modified(written)?;
    }
    let alternates = env::join_paths([path_of("objects")?]).map_err(io::Error::other)?;
    Ok(repository
        .env("GIT_INDEX_FILE", index)
        .env("GIT_OBJECT_DIRECTORY", objects)
        .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", alternates))
}
