//! Quick copies of a checked-out folder. An attempt needs three, and copying files takes a third
//! of the work that git needs to unpack them.

use std::path::{Path, PathBuf};
use std::{fs, io, thread};

use rayon::prelude::*;
use tempfile::TempDir;
use walkdir::WalkDir;

/// A folder that no longer changes, listed once.
#[derive(Debug, Default)]
pub struct Template {
    root: PathBuf,
    /// Each comes after its parent.
    folders: Vec<PathBuf>,
    files: Vec<PathBuf>,
    /// These are not copied. Each path is ended by a NUL, as git reads them.
    pub symlinks: Vec<u8>,
}

impl Template {
    pub fn list(root: &Path) -> io::Result<Self> {
        let mut template = Self {
            root: root.to_owned(),
            ..Self::default()
        };
        for entry in WalkDir::new(root) {
            let entry = entry?;
            let path = entry.path().strip_prefix(root).unwrap_or(entry.path());
            if entry.file_type().is_symlink() {
                template
                    .symlinks
                    .extend(path.as_os_str().as_encoded_bytes().iter().chain(&[0]));
            } else if entry.file_type().is_dir() {
                template.folders.push(path.to_owned());
            } else {
                template.files.push(path.to_owned());
            }
        }
        Ok(template)
    }

    /// `place` must not exist yet.
    pub fn copy_to(&self, place: &Path) -> io::Result<()> {
        self.folders
            .iter()
            .try_for_each(|folder| fs::create_dir(place.join(folder)))?;
        self.files
            .par_iter()
            .try_for_each(|file| fs::copy(self.root.join(file), place.join(file)).map(drop))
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
