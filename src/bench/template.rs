//! Quick copies of a checked-out folder. An attempt needs three, and copying files takes a third
//! of the work that git needs to unpack them.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io, thread};

use rayon::prelude::*;
use tempfile::TempDir;
use walkdir::WalkDir;

/// A folder that is not meant to change, listed once.
#[derive(Debug, Default)]
pub struct Template {
    root: PathBuf,
    /// Each comes after its parent.
    folders: Vec<PathBuf>,
    /// With the time at which each was written.
    files: Vec<(PathBuf, SystemTime)>,
    symlinks: Vec<PathBuf>,
}

impl Template {
    pub fn list(root: &Path) -> io::Result<Self> {
        let mut template = Self {
            root: root.to_owned(),
            ..Self::default()
        };
        for entry in WalkDir::new(root) {
            let entry = entry?;
            let path = entry
                .path()
                .strip_prefix(root)
                .unwrap_or(entry.path())
                .to_owned();
            if entry.file_type().is_symlink() {
                template.symlinks.push(path);
            } else if entry.file_type().is_dir() {
                template.folders.push(path);
            } else {
                template.files.push((path, entry.metadata()?.modified()?));
            }
        }
        Ok(template)
    }

    /// Fills the new folder `place`, and returns the paths that it leaves to git: symlinks, which
    /// differ by platform, and files that have changed, since an agent may write anywhere in the
    /// temporary folder.
    pub fn copy_to(&self, place: &Path) -> io::Result<Vec<&PathBuf>> {
        self.folders
            .iter()
            .try_for_each(|folder| fs::create_dir_all(place.join(folder)))?;
        let (intact, changed): (Vec<_>, Vec<_>) =
            self.files.par_iter().partition(|(file, written)| {
                let now = fs::symlink_metadata(self.root.join(file)).and_then(|now| now.modified());
                now.is_ok_and(|now| now == *written)
            });
        intact
            .par_iter()
            .try_for_each(|(file, _)| fs::copy(self.root.join(file), place.join(file)).map(drop))?;
        Ok(changed
            .into_iter()
            .map(|(file, _)| file)
            .chain(&self.symlinks)
            .collect())
    }
}

/// Frees the name `folder` at once, and deletes its files while the work goes on. Whatever is left
/// goes with the folder above it.
pub fn discard(folder: &Path) {
    if let Some(bin) = folder
        .parent()
        .and_then(|parent| TempDir::new_in(parent).ok())
    {
        let _ = fs::rename(folder, bin.path().join("discarded"));
        thread::spawn(move || drop(bin));
    }
}
