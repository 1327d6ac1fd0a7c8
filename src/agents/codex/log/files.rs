//! Finding and opening log files.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use uuid::Uuid;
use walkdir::{DirEntry, WalkDir};

use crate::agents::codex::Home;
use crate::model::Warning;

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

/// Every log in `home`, and what stood in the way of finding them.
pub fn list(home: &Home) -> (Vec<LogFile>, Vec<Warning>) {
    list_since(home, None)
}

/// As [`list`], without the folders that have had no new log `since` that time.
pub fn list_since(home: &Home, since: Option<Timestamp>) -> (Vec<LogFile>, Vec<Warning>) {
    let (mut logs, mut warnings) = (Vec::new(), Vec::new());
    // Logs lie in `sessions/YEAR/MONTH/DAY`, and directly in `archived_sessions`.
    for (folder, log_depth) in home.log_folders().into_iter().zip([3, 0]) {
        if !folder.exists() {
            continue;
        }
        let is_unchanged = |entry: &DirEntry| {
            let modified = || Timestamp::try_from(entry.metadata().ok()?.modified().ok()?).ok();
            since.is_some()
                && entry.depth() == log_depth
                && entry.file_type().is_dir()
                && modified().is_some_and(|at| Some(at) < since)
        };
        let walk = WalkDir::new(folder).follow_links(true).into_iter();
        for entry in walk.filter_entry(|entry| !is_unchanged(entry)) {
            match entry {
                Ok(entry) if entry.file_type().is_file() && is_log(entry.path()) => {
                    logs.push(LogFile {
                        path: entry.into_path(),
                    });
                }
                Ok(_) => {}
                Err(error) => warnings.push(Warning::Unreadable {
                    file: error.path().unwrap_or(home.path()).to_owned(),
                    cause: error
                        .io_error()
                        .map_or_else(|| error.to_string(), ToString::to_string),
                }),
            }
        }
    }
    if logs.is_empty() {
        warnings.push(Warning::NoLogs {
            searched: home.log_folders().into(),
        });
    }
    // Codex unpacks a log in order to resume it, so the plain one of a pair is current.
    if logs.iter().any(LogFile::is_compressed) {
        let compressed = logs.iter().filter(|log| log.is_compressed());
        let twins: HashSet<PathBuf> = compressed.map(|log| log.path.with_extension("")).collect();
        let unpacked = logs.iter().filter(|log| twins.contains(&log.path));
        let outdated: HashSet<PathBuf> = unpacked
            .map(|log| log.path.with_added_extension("zst"))
            .collect();
        logs.retain(|log| !outdated.contains(&log.path));
    }
    (logs, warnings)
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
