//! The results folder: `experiment.json`, and under `trials/` a folder for each trial.

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::BenchError;
use super::manifest::Manifest;
use super::trial::{Slot, Trial, Trials};
use crate::sys::edit;
use crate::sys::lock::Lock;

/// Version 2 added arms, revisions and unverified attempts. Version 1 reads as a file without them.
const VERSION: u32 = 2;
const MANIFEST: &str = "experiment.json";
const RECORD: &str = "trial.json";
const LOCK: &str = ".lock";

/// A results folder, which need not exist yet.
#[derive(Debug)]
pub struct Store {
    folder: PathBuf,
}

impl Store {
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whether a run has begun in the folder. One that holds somebody's files is refused.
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

    /// Makes the folder and keeps other runs out of it.
    pub fn claim(&self) -> Result<Lock, BenchError> {
        let is_begun = self.is_begun()?;
        let lock = Lock::attempt(&self.folder.join(LOCK)).map_err(BenchError::at(&self.folder))?;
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
        write(&self.folder.join(MANIFEST), manifest)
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
        write(&self.file(&trial.slot, Path::new(RECORD)), trial)
    }

    /// A file of a trial. Records may come from elsewhere, so only the last part of `name` is used.
    pub fn file(&self, slot: &Slot, name: &Path) -> PathBuf {
        let id = slot.id();
        let parts = [Path::new(&id), name].map(|part| part.file_name().unwrap_or_default());
        self.folder.join("trials").join(parts[0]).join(parts[1])
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    body: T,
}

fn write(path: &Path, body: &impl Serialize) -> Result<(), BenchError> {
    let json = serde_json::to_string_pretty(&Versioned {
        version: VERSION,
        body,
    })
    .map_err(BenchError::at(path))?;
    Ok(edit::write(path, json + "\n")?)
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, BenchError> {
    if !path.is_file() {
        return Ok(None);
    }
    let bytes = fs::read(path).map_err(BenchError::at(path))?;
    let damaged = |source| BenchError::Damaged {
        path: path.to_owned(),
        source,
    };
    let Versioned { version, body } = serde_json::from_slice(&bytes).map_err(damaged)?;
    if version > VERSION {
        return Err(BenchError::Newer {
            path: path.to_owned(),
            version,
        });
    }
    serde_json::from_value(body).map(Some).map_err(damaged)
}
