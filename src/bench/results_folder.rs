//! The results folder: `experiment.json`, and under `trials/` a folder for each trial.

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use walkdir::{DirEntry, WalkDir};

use super::BenchError;
use super::design::TaskDesign;
use super::manifest::Manifest;
use super::trial::{Slot, Trial, Trials};
use crate::sys::edit;
use crate::sys::lock::Lock;
use crate::sys::versioned::JsonFormat;

/// Version 2 added arms, revisions and unverified attempts. Version 1 reads as a file without them.
const FORMAT: JsonFormat = JsonFormat {
    version: 2,
    if_damaged: "restore the file, or delete the folder of that trial to run it again",
};
const MANIFEST: &str = "experiment.json";
const RECORD: &str = "trial.json";
const LOCK: &str = ".lock";

/// A results folder, which need not exist yet.
#[derive(Debug)]
pub struct ResultsFolder {
    folder: PathBuf,
}

impl ResultsFolder {
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
        }
    }

    /// The results folders in `folder` and up to three levels below it.
    pub fn find_in(folder: &Path) -> impl Iterator<Item = Self> {
        let is_searched = |entry: &DirEntry| {
            [".git", "node_modules"]
                .iter()
                .all(|name| entry.file_name() != *name)
        };
        let entries = WalkDir::new(folder).max_depth(4).into_iter();
        entries
            .filter_entry(is_searched)
            .flatten()
            .filter(|entry| entry.file_name() == MANIFEST)
            .filter_map(|entry| Some(Self::at(entry.path().parent()?)))
    }

    /// Whether an agent has worked on `task` here, with the same prompt and starting files.
    pub fn has_trials_of(&self, task: &TaskDesign) -> bool {
        // Another program may have a file with the manifest's name.
        let manifest = self.manifest().ok().flatten();
        let known = manifest
            .as_ref()
            .and_then(|manifest| manifest.design.task(&task.name));
        let is_of_task = |trial: &Trial| trial.slot.task == task.name && trial.has_work();
        known.is_some_and(|known| (&known.start, &known.prompt) == (&task.start, &task.prompt))
            && self
                .trials()
                .is_ok_and(|trials| trials.values().any(is_of_task))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whether a run has started in the folder. Fails if the folder holds other files.
    pub(super) fn is_begun(&self) -> Result<bool, BenchError> {
        // Hidden files may be all that is left of a run that was killed as it began.
        let visible = |entry: fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
        let has_files =
            fs::read_dir(&self.folder).is_ok_and(|entries| entries.flatten().any(visible));
        if has_files && !self.folder.join(MANIFEST).exists() {
            return Err(BenchError::Occupied(self.folder.clone()));
        }
        Ok(has_files)
    }

    /// Creates the folder and locks it against other runs.
    pub fn claim(&self) -> Result<Lock, BenchError> {
        let is_begun = self.is_begun()?;
        let lock =
            Lock::try_acquire(&self.folder.join(LOCK)).map_err(BenchError::at(&self.folder))?;
        let lock = lock.ok_or_else(|| BenchError::Busy(self.folder.clone()))?;
        let ignore = self.folder.join(".gitignore");
        if !is_begun && !ignore.exists() {
            edit::write(&ignore, "*\n")?;
        }
        Ok(lock)
    }

    pub fn manifest(&self) -> Result<Option<Manifest>, BenchError> {
        read(&self.folder.join(MANIFEST))
    }

    pub fn save_manifest(&self, manifest: &Manifest) -> Result<(), BenchError> {
        Ok(FORMAT.write(&self.folder.join(MANIFEST), manifest)?)
    }

    pub fn trials(&self) -> Result<Trials, BenchError> {
        let folder = self.folder.join("trials");
        let mut trials = Trials::new();
        if folder.exists() {
            for entry in fs::read_dir(&folder).map_err(BenchError::at(&folder))? {
                let record = entry.map_err(BenchError::at(&folder))?.path().join(RECORD);
                trials.extend(read::<Trial>(&record)?.map(|trial| (trial.slot.clone(), trial)));
            }
        }
        Ok(trials)
    }

    pub fn save(&self, trial: &Trial) -> Result<(), BenchError> {
        Ok(FORMAT.write(&self.file(&trial.slot, Path::new(RECORD)), trial)?)
    }

    /// A file of a trial. Records may come from elsewhere, so only the last part of `name` is used.
    pub fn file(&self, slot: &Slot, name: &Path) -> PathBuf {
        let id = slot.id();
        let parts = [Path::new(&id), name].map(|part| part.file_name().unwrap_or_default());
        self.folder.join("trials").join(parts[0]).join(parts[1])
    }
}

/// `None` if there is no such file.
fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, BenchError> {
    let file = path.is_file().then(|| FORMAT.read(path)).transpose()?;
    Ok(file.map(|file| file.body))
}
