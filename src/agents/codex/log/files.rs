//! Finding and opening log files.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use uuid::Uuid;
use walkdir::WalkDir;

use crate::agents::codex::Home;

/// A log, plain or compressed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogFile {
    pub path: PathBuf,
}

impl LogFile {
    pub fn is_compressed(&self) -> bool {
        self.path
            .extension()
            .is_some_and(|extension| extension == "zst")
    }

    /// The thread id in a name of the form `rollout-<time>-<thread id>…`.
    pub fn named_thread(&self) -> Option<&str> {
        const ID_STARTS: usize = "rollout-2026-10-02T09-30-00-".len();
        let name = self.path.file_name()?.to_str()?;
        let id = name.get(ID_STARTS..ID_STARTS + uuid::fmt::Hyphenated::LENGTH)?;
        Uuid::try_parse(id).is_ok().then_some(id)
    }

    /// The log's text from byte `offset` on. A compressed log can only be read from its start.
    pub fn open(&self, offset: u64) -> io::Result<Box<dyn Read>> {
        let mut file = File::open(&self.path)?;
        if self.is_compressed() {
            return Ok(Box::new(zstd::Decoder::new(file)?));
        }
        if offset > 0 {
            file.seek(SeekFrom::Start(offset))?;
        }
        Ok(Box::new(file))
    }
}

/// Every log in `home`, and what could not be searched.
pub fn list(home: &Home) -> (Vec<LogFile>, Vec<walkdir::Error>) {
    let (mut logs, mut errors) = (Vec::new(), Vec::new());
    for folder in home
        .log_folders()
        .into_iter()
        .filter(|folder| folder.exists())
    {
        for entry in WalkDir::new(folder).follow_links(true) {
            match entry {
                Ok(entry) if entry.file_type().is_file() && is_log(entry.path()) => {
                    logs.push(LogFile {
                        path: entry.into_path(),
                    });
                }
                Ok(_) => {}
                Err(error) => errors.push(error),
            }
        }
    }
    // Codex unpacks a log in order to resume it, so the plain one of a pair is current.
    if logs.iter().any(LogFile::is_compressed) {
        let paths: HashSet<PathBuf> = logs.iter().map(|log| log.path.clone()).collect();
        logs.retain(|log| !(log.is_compressed() && paths.contains(&log.path.with_extension(""))));
    }
    (logs, errors)
}

fn is_log(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    name.ends_with(b".jsonl") || name.ends_with(b".jsonl.zst")
}

/// The millisecond in which a thread's or a turn's id was made, if it is a UUIDv7.
pub fn birth(id: &str) -> Option<u64> {
    let id = Uuid::try_parse(id)
        .ok()
        .filter(|id| id.get_version_num() == 7)?;
    Some(id.as_u64_pair().0 >> 16)
}
