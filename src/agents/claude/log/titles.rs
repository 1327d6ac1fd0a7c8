//! The titles that Claude Code gives sessions, and those that users give them.

use std::io::Read;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use memchr::memmem;
use rayon::prelude::*;

use super::files::{Location, list_main};
use crate::agents::claude::Home;
use crate::agents::files;
use crate::agents::skim::Json;

/// Claude Code writes a title near the start of a log, and keeps repeating it near the end.
const END_BYTES: u64 = 64 << 10;
/// How each record with a title begins, and its key. The user's own title comes first.
const RECORDS: [(&str, &str); 3] = [
    (r#"{"type":"custom-title""#, "customTitle"),
    (r#"{"type":"ai-title""#, "aiTitle"),
    (r#"{"type":"summary""#, "summary"),
];

pub fn titles(home: &Home, wanted: &(impl Fn(&str) -> bool + Sync)) -> HashMap<String, String> {
    let titled = |log: PathBuf| {
        let session = Location::of(&log).session().filter(|id| wanted(id))?;
        let last_part = log.metadata().ok()?.len().saturating_sub(END_BYTES);
        let title = title_from(&log, last_part).or_else(|| title_from(&log, 0))?;
        Some((session.to_owned(), title))
    };
    list_main(home).into_par_iter().filter_map(titled).collect()
}

fn title_from(log: &Path, offset: u64) -> Option<String> {
    let mut part = Vec::with_capacity(END_BYTES as usize);
    let source = files::open(log, offset).ok()?;
    source.take(END_BYTES).read_to_end(&mut part).ok()?;
    RECORDS.iter().find_map(|(start, key)| {
        let record = Json::new(&part[memmem::rfind(&part, start.as_bytes())?..]);
        Some(record.text_at(key)?.into_owned())
    })
}
