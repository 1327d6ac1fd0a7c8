//! Finding and opening log files.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rayon::prelude::*;
use uuid::Uuid;
use walkdir::WalkDir;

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
    // Logs lie in `sessions/YEAR/MONTH/DAY`, and directly in `archived_sessions`.
    let [sessions, archive] = home.log_folders();
    let mut top = Found::default();
    let mut folders = top.walk(&sessions, 3);
    folders.push(archive);
    let is_unchanged = |folder: &Path| {
        let modified = || Timestamp::try_from(folder.metadata().ok()?.modified().ok()?).ok();
        since.is_some() && modified().is_some_and(|at| Some(at) < since)
    };
    let search = |mut found: Found, folder: PathBuf| {
        if !is_unchanged(&folder) {
            found.walk(&folder, usize::MAX);
        }
        found
    };
    let parts: Vec<Found> = folders
        .into_par_iter()
        .fold(Found::default, search)
        .collect();
    let Found {
        mut logs,
        mut warnings,
    } = top;
    for part in parts {
        logs.extend(part.logs);
        warnings.extend(part.warnings);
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

#[derive(Default)]
struct Found {
    logs: Vec<LogFile>,
    warnings: Vec<Warning>,
}

impl Found {
    /// Searches `folder`, if there is one, down to `depth`. Returns the folders at that depth.
    fn walk(&mut self, folder: &Path, depth: usize) -> Vec<PathBuf> {
        let mut deepest = Vec::new();
        for entry in WalkDir::new(folder).follow_links(true).max_depth(depth) {
            match entry {
                Ok(entry) if entry.file_type().is_file() && is_log(entry.path()) => {
                    self.logs.push(LogFile {
                        path: entry.into_path(),
                    });
                }
                Ok(entry) if entry.depth() == depth && entry.file_type().is_dir() => {
                    deepest.push(entry.into_path())
                }
                Ok(_) => {}
                Err(error) if error.depth() == 0 && !folder.exists() => {}
                Err(error) => self.warnings.push(Warning::Unreadable {
                    file: error.path().unwrap_or(folder).to_owned(),
                    cause: error
                        .io_error()
                        .map_or_else(|| error.to_string(), ToString::to_string),
                }),
            }
        }
        deepest
    }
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
