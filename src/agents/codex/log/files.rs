//! Finding Codex's logs, and what their names say.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rayon::prelude::*;
use uuid::Uuid;

use crate::agents::codex::Home;
use crate::agents::files::{Found, is_compressed, is_unchanged};

/// The thread id in a name of the form `rollout-<time>-<thread id>…`.
pub fn named_thread(log: &Path) -> Option<&str> {
    const ID_STARTS: usize = "rollout-2026-10-02T09-30-00-".len();
    let name = log.file_name()?.to_str()?;
    let id = name.get(ID_STARTS..ID_STARTS + uuid::fmt::Hyphenated::LENGTH)?;
    Uuid::try_parse(id).is_ok().then_some(id)
}

/// Every log in `home`, but for the folders that have had no new log `since` that time.
pub fn list(home: &Home, since: Option<Timestamp>) -> Found {
    // Logs are in `sessions/YEAR/MONTH/DAY`, and directly in `archived_sessions`.
    let [sessions, archive] = home.log_folders();
    let mut top = Found::default();
    let mut folders = top.walk(&sessions, 3, is_log);
    folders.push(archive);
    let search = |mut found: Found, folder: PathBuf| {
        if !is_unchanged(&folder, since) {
            found.walk(&folder, usize::MAX, is_log);
        }
        found
    };
    let parts = folders.into_par_iter().fold(Found::default, search);
    let mut found = top.merged(parts.reduce(Found::default, Found::merged));
    // Codex unpacks a log in order to resume it, so the plain one of a pair is current.
    let compressed = found.logs.iter().filter(|log| is_compressed(log));
    let twins: HashSet<PathBuf> = compressed.map(|log| log.with_extension("")).collect();
    if !twins.is_empty() {
        let unpacked = found.logs.iter().filter(|log| twins.contains(*log));
        let outdated: HashSet<PathBuf> = unpacked
            .map(|log| log.with_added_extension("zst"))
            .collect();
        found.logs.retain(|log| !outdated.contains(log));
    }
    found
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
