//! The latest sessions in a home, found without counting their logs.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use jiff::Timestamp;
use serde::Deserialize;
use walkdir::WalkDir;

use super::{Home, log};

/// A log begins with a few lines of bookkeeping that name no folder.
const FOLDER_WITHIN_LINES: usize = 20;

pub struct SessionLogs {
    pub id: String,
    pub main_log: PathBuf,
    pub modified: Timestamp,
}

/// The most recently written first.
pub fn latest(home: &Home) -> Vec<SessionLogs> {
    let entries = WalkDir::new(log::folder(home)).min_depth(2);
    let session = |entry: walkdir::DirEntry| {
        let id = entry.file_name().to_str()?.strip_suffix(".jsonl")?;
        Some(SessionLogs {
            id: id.to_owned(),
            modified: entry.metadata().ok()?.modified().ok()?.try_into().ok()?,
            main_log: entry.into_path(),
        })
    };
    let entries = entries.max_depth(2).into_iter().flatten();
    let mut sessions = Vec::from_iter(entries.filter_map(session));
    sessions.sort_by_key(|session| Reverse(session.modified));
    sessions
}

impl SessionLogs {
    /// The folder that Claude Code was started in.
    pub fn folder(&self) -> Option<PathBuf> {
        #[derive(Deserialize)]
        struct Line {
            cwd: PathBuf,
        }
        let lines = BufReader::new(File::open(&self.main_log).ok()?).split(b'\n');
        let mut lines = lines.take(FOLDER_WITHIN_LINES).map_while(Result::ok);
        lines.find_map(|line| Some(serde_json::from_slice::<Line>(&line).ok()?.cwd))
    }
}
