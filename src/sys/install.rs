//! Gives the hook a permanent binary when spawnwise itself runs from the cache of `npx`.

use std::path::{Path, PathBuf};
use std::{env, fmt, fs, io};

use super::paths::{self, real_path};
use crate::error::Hinted;

/// Folders for a user's own programs, relative to their home. The first is the default.
const FOLDERS: [&str; 2] = [".local/bin", "bin"];

/// A copy of the running binary that has yet to be made. It displays as a sentence for the preview.
#[derive(Debug)]
pub struct PendingCopy {
    from: PathBuf,
    to: PathBuf,
    is_on_path: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot copy spawnwise to {}", to.display())]
pub struct CopyError {
    to: PathBuf,
    source: io::Error,
}

impl Hinted for CopyError {
    fn hint(&self) -> Option<String> {
        Some("install it with `npm install -g spawnwise`, and run `spawnwise setup`".into())
    }
}

impl PendingCopy {
    /// The copy that a binary in `node_modules` needs if the user's `PATH` has no `spawnwise`, or
    /// has an earlier copy that differs.
    pub fn find() -> Option<Self> {
        let from = env::current_exe().ok()?;
        from.iter().find(|folder| *folder == "node_modules")?;
        let (home, search_path) = (env::home_dir()?, paths::search_path()?);
        let folders = FOLDERS.map(|folder| PathBuf::from_iter(home.join(folder).components()));
        let on_path = folders
            .iter()
            .find(|folder| env::split_paths(&search_path).any(|entry| entry == **folder));
        let name = from.file_name()?;
        let to = on_path.unwrap_or(&folders[0]).join(name);

        // A link belongs to a package manager, which keeps it up to date.
        let is_installed = which::which_in(env!("CARGO_PKG_NAME"), Some(&search_path), &home)
            .is_ok_and(|found| real_path(&found) != real_path(&to) || is_same(&from, &to));
        (!is_installed && !to.is_symlink()).then_some(Self {
            is_on_path: on_path.is_some(),
            from,
            to,
        })
    }

    /// Replaces the file in one step, because a hook may be running it.
    pub fn make(&self) -> Result<(), CopyError> {
        let copy = || {
            fs::create_dir_all(self.folder())?;
            let partial = tempfile::NamedTempFile::new_in(self.folder())?.into_temp_path();
            fs::copy(&self.from, &partial)?;
            Ok(partial.persist(&self.to)?)
        };
        copy().map_err(|source| CopyError {
            to: self.to.clone(),
            source,
        })
    }

    fn folder(&self) -> &Path {
        self.to.parent().unwrap_or(&self.to)
    }
}

impl fmt::Display for PendingCopy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "The hook cannot rely on npm's cache, so setup copies spawnwise to {}.",
            self.to.display()
        )?;
        if !self.is_on_path {
            let folder = self.folder().display();
            write!(f, " Add {folder} to your PATH, or the hook will not run.")?;
        }
        Ok(())
    }
}

/// What to do if the hook's command is not on `PATH`. Adding npm's cache to `PATH` would be wrong.
pub fn advice_for_missing_command() -> String {
    match PendingCopy::find() {
        Some(copy) if copy.to.exists() => format!("add {} to your PATH", copy.folder().display()),
        Some(_) => "run `npx spawnwise setup`, which installs the program too".to_owned(),
        None => "add its folder to the PATH that the agent starts with".to_owned(),
    }
}

fn is_same(one: &Path, other: &Path) -> bool {
    matches!((fs::read(one), fs::read(other)), (Ok(one), Ok(other)) if one == other)
}
