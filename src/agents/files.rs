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
    log.as_os_str().as_encoded_bytes().ends_with(b".zst")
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
        // A walk that follows links first opens every ancestor, to notice loops. That takes longer
        // than listing a day's logs, so it is done only where there is a link.
        let search = |follows_links| Self::search(folder, depth, is_log, follows_links);
        let (found, deepest) = search(false).or_else(|| search(true)).unwrap_or_default();
        *self = std::mem::take(self).merged(found);
        deepest
    }

    /// `None` if it meets a link that it does not follow.
    fn search(
        folder: &Path,
        depth: usize,
        is_log: fn(&Path) -> bool,
        follows_links: bool,
    ) -> Option<(Self, Vec<PathBuf>)> {
        let (mut found, mut deepest) = (Self::default(), Vec::new());
        for entry in WalkDir::new(folder)
            .follow_links(follows_links)
            .max_depth(depth)
        {
            match entry {
                Ok(entry) if entry.file_type().is_symlink() && entry.depth() > 0 => return None,
                Ok(entry) if entry.file_type().is_file() && is_log(entry.path()) => {
                    found.logs.push(entry.into_path());
                }
                Ok(entry) if entry.depth() == depth && entry.file_type().is_dir() => {
                    deepest.push(entry.into_path())
                }
                Ok(_) => {}
                Err(error) if error.depth() == 0 && !folder.exists() => {}
                Err(error) => found.warnings.push(Warning::Unreadable {
                    file: error.path().unwrap_or(folder).to_owned(),
                    cause: error
                        .io_error()
                        .map_or_else(|| error.to_string(), ToString::to_string),
                }),
            }
        }
        Some((found, deepest))
    }

    pub fn merged(mut self, other: Self) -> Self {
        self.logs.extend(other.logs);
        self.warnings.extend(other.warnings);
        self
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::sys::paths;

    #[test]
    fn links_are_followed_to_the_same_depth_and_a_loop_or_a_broken_link_is_named() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |path: &str| scratch.path().join(path);
        for folder in ["logs/month", "elsewhere/day"] {
            fs::create_dir_all(at(folder)).unwrap();
        }
        for file in ["logs/a", "elsewhere/b", "elsewhere/day/c"] {
            fs::write(at(file), "").unwrap();
        }
        for (link, target) in [
            ("top", "logs"),
            ("logs/moved", "elsewhere"),
            ("logs/month/day", "elsewhere/day"),
            ("logs/month/broken", "nowhere"),
        ] {
            paths::link(&at(target), &at(link)).unwrap();
        }
        let search = |depth| {
            let mut found = Found::default();
            let mut deepest = found.walk(&at("top"), depth, |_| true);
            deepest.sort();
            found.logs.sort();
            (found.logs, deepest, found.warnings.len())
        };
        let (logs, deepest, warnings) = search(2);
        assert_eq!(logs, ["top/a", "top/moved/b"].map(at));
        assert_eq!(deepest, ["top/month/day", "top/moved/day"].map(at));
        assert_eq!(warnings, 1);

        paths::link(&at("logs"), &at("logs/month/loop")).unwrap();
        let (logs, _, warnings) = search(usize::MAX);
        assert_eq!((logs.len(), warnings), (4, 2), "{logs:?}");
    }
}
