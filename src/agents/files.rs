//! Finding and opening log files, whichever agent wrote them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use walkdir::WalkDir;

use crate::model::Warning;

/// A command is looked for in so much of its line.
const LONGEST_CALL: u64 = 1 << 20;

pub fn is_compressed(log: &Path) -> bool {
    log.extension().is_some_and(|extension| extension == "zst")
}

/// The log's text from byte `offset` on. A compressed log can only be read from its start.
pub fn open(log: &Path, offset: u64) -> io::Result<Box<dyn Read>> {
    let mut file = File::open(log)?;
    if is_compressed(log) {
        return Ok(Box::new(zstd::Decoder::new(file)?));
    }
    if offset > 0 {
        file.seek(SeekFrom::Start(offset))?;
    }
    Ok(Box::new(file))
}

/// The line that begins at byte `offset` of the log's text.
pub fn line_at(log: &Path, offset: u64) -> io::Result<Vec<u8>> {
    let (mut source, mut line) = (open(log, offset)?, Vec::new());
    if is_compressed(log) {
        io::copy(&mut source.by_ref().take(offset), &mut io::sink())?;
    }
    BufReader::new(source.take(LONGEST_CALL)).read_until(b'\n', &mut line)?;
    Ok(line)
}

/// Whether the file or folder is known to be older than `since`.
pub fn is_unchanged(path: &Path, since: Option<Timestamp>) -> bool {
    let modified = || Timestamp::try_from(path.metadata().ok()?.modified().ok()?).ok();
    since.is_some() && modified().is_some_and(|at| Some(at) < since)
}

/// The logs that a search has found, and the errors that it met.
#[derive(Default)]
pub struct Found {
    pub logs: Vec<PathBuf>,
    pub warnings: Vec<Warning>,
}

impl Found {
    /// Searches `folder`, if there is one, down to `depth`. Returns the folders at that depth.
    pub fn walk(&mut self, folder: &Path, depth: usize, is_log: fn(&Path) -> bool) -> Vec<PathBuf> {
        let mut deepest = Vec::new();
        for entry in WalkDir::new(folder).follow_links(true).max_depth(depth) {
            match entry {
                Ok(entry) if entry.file_type().is_file() && is_log(entry.path()) => {
                    self.logs.push(entry.into_path());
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

    pub fn merged(mut self, other: Self) -> Self {
        self.logs.extend(other.logs);
        self.warnings.extend(other.warnings);
        self
    }
}
