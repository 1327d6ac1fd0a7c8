//! The files that verify a task and that the agent must not see.

use std::fs::{self, Permissions};
use std::io;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::BenchError;
use super::manifest::digest;
use super::snapshot::LITTER;

const MOST_MIB: u64 = 256;

/// Held in memory, so that every trial is verified by the files as they were at the start.
#[derive(Debug, Default)]
pub struct Hidden {
    files: Vec<File>,
}

#[derive(Debug)]
struct File {
    /// From the top of the folder.
    path: PathBuf,
    content: Vec<u8>,
    permissions: Permissions,
}

impl Hidden {
    pub fn read(folder: Option<&Path>) -> Result<Self, BenchError> {
        let mut hidden = Self::default();
        let Some(folder) = folder else {
            return Ok(hidden);
        };
        let mut bytes = 0;
        let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
        let is_meant = |entry: &DirEntry| LITTER.iter().all(|name| entry.file_name() != *name);
        for entry in walk.into_iter().filter_entry(is_meant) {
            let entry = entry.map_err(BenchError::at(folder))?;
            let metadata = fs::metadata(entry.path()).map_err(BenchError::at(entry.path()))?;
            if !metadata.is_file() {
                continue;
            }
            bytes += metadata.len();
            if bytes > MOST_MIB << 20 {
                return Err(BenchError::HiddenTooLarge {
                    folder: folder.to_owned(),
                    most_mib: MOST_MIB,
                });
            }
            hidden.files.push(File {
                path: entry
                    .path()
                    .strip_prefix(folder)
                    .unwrap_or(entry.path())
                    .to_owned(),
                content: fs::read(entry.path()).map_err(BenchError::at(entry.path()))?,
                permissions: metadata.permissions(),
            });
        }
        Ok(hidden)
    }

    pub fn paths(&self) -> impl Iterator<Item = String> {
        self.files.iter().map(|file| slashed(&file.path))
    }

    pub fn digest(&self) -> String {
        digest(
            self.files
                .iter()
                .map(|file| digest([slashed(&file.path).as_bytes(), &file.content])),
        )
    }

    /// Writes the files into `copy`, over whatever is in their way.
    pub fn lay_over(&self, copy: &Path) -> Result<(), BenchError> {
        for file in &self.files {
            file.lay_over(copy)
                .map_err(BenchError::at(&copy.join(&file.path)))?;
        }
        Ok(())
    }

    pub fn remove_from(&self, copy: &Path) -> io::Result<()> {
        self.files
            .iter()
            .try_for_each(|file| fs::remove_file(copy.join(&file.path)))
    }

    /// The first file that is no longer in `copy` as it was laid there.
    pub fn altered_in(&self, copy: &Path) -> Option<String> {
        let intact =
            |file: &File| fs::read(copy.join(&file.path)).is_ok_and(|now| now == file.content);
        self.files
            .iter()
            .find(|file| !intact(file))
            .map(|file| slashed(&file.path))
    }
}

impl File {
    /// An agent may have left a symlink anywhere on the path, and none may lead the write elsewhere.
    fn lay_over(&self, copy: &Path) -> io::Result<()> {
        let target = copy.join(&self.path);
        let mut place = copy.to_owned();
        for part in &self.path {
            place.push(part);
            match place.symlink_metadata() {
                Ok(found) if !found.is_dir() => fs::remove_file(&place)?,
                Ok(_) if place == target => fs::remove_dir_all(&place)?,
                _ => {}
            }
        }
        fs::create_dir_all(target.parent().unwrap_or(copy))?;
        fs::write(&target, &self.content)?;
        fs::set_permissions(&target, self.permissions.clone())
    }
}

/// A relative path as git and the experiment file write it.
pub(super) fn slashed(path: &Path) -> String {
    path.iter()
        .map(|part| part.to_string_lossy())
        .collect::<Vec<_>>()
        .join("/")
}
