//! A small file of JSON lines in the Codex home, which the hook appends to.
//!
//! One appended write needs no lock, so the hook never waits here, as it could for the database.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::agents::codex::Home;

pub struct Journal {
    /// With the format's version, so that no release misreads another's files.
    pub name: &'static str,
    /// At this size the file replaces the older one, and a new one is begun.
    pub rotate_at_bytes: u64,
}

impl Journal {
    /// The older file, then the one that grows.
    pub fn files(&self, home: &Home) -> [PathBuf; 2] {
        [".old", ""].map(|age| {
            home.state_folder()
                .join(format!("{}{age}.jsonl", self.name))
        })
    }

    pub fn append(&self, home: &Home, entry: &impl Serialize) -> io::Result<()> {
        fs::create_dir_all(home.state_folder())?;
        let [old, current] = self.files(home);
        if fs::metadata(&current).is_ok_and(|file| file.len() > self.rotate_at_bytes) {
            // If this fails, another hook has just done it.
            let _ = fs::rename(&current, old);
        }
        let line = serde_json::to_string(entry)? + "\n";
        let mut file = File::options().create(true).append(true).open(current)?;
        file.write_all(line.as_bytes())
    }

    /// The entries that can be read, oldest first.
    pub fn read<T: DeserializeOwned>(&self, home: &Home) -> Vec<T> {
        let files = self
            .files(home)
            .map(|file| fs::read(file).unwrap_or_default());
        let lines = files
            .iter()
            .flat_map(|file| file.split(|byte| *byte == b'\n'));
        lines
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect()
    }
}
