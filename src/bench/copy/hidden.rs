//! The files that verify a task and that the agent must not see.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::io;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::snapshot::ALWAYS_IGNORED;
use crate::bench::BenchError;
use crate::bench::digest::{digest, slashed};

const MOST_MIB: u64 = 256;
/// A larger file is data, and not a test's source.
const MOST_SOURCE_BYTES: usize = 1 << 20;
/// A shorter line of a test could appear in ordinary output by chance.
const LEAST_DISTINCTIVE_LENGTH: usize = 16;
const OMISSION: &str = "[source of a hidden test left out]";

/// Held in memory, so that every trial is verified by the files as they were at the start.
#[derive(Debug, Default)]
pub struct Hidden {
    files: Vec<File>,
}

#[derive(Debug)]
struct File {
    /// Relative to the hidden folder.
    path: PathBuf,
    content: Vec<u8>,
    permissions: Permissions,
}

impl Hidden {
    /// Keeps the user's own test runner from finding a stored test. It is dropped in a trial.
    pub const EXTENSION: &str = "bench-hidden";

    pub fn read(folder: Option<&Path>) -> Result<Self, BenchError> {
        let mut hidden = Self::default();
        let Some(folder) = folder else {
            return Ok(hidden);
        };
        let mut bytes = 0;
        let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
        let is_meant =
            |entry: &DirEntry| ALWAYS_IGNORED.iter().all(|name| entry.file_name() != *name);
        for entry in walk.into_iter().filter_entry(is_meant) {
            let entry = entry.map_err(BenchError::at(folder))?;
            let metadata = fs::metadata(entry.path()).map_err(BenchError::at(entry.path()))?;
            if !metadata.is_file() {
                continue;
            }
            bytes += metadata.len();
            if bytes > MOST_MIB << 20 {
                return Err(BenchError::HiddenTooLarge {
                    folder: folder.to_owned(),
                    most_mib: MOST_MIB,
                });
            }
            let path = entry.path().strip_prefix(folder).unwrap_or(entry.path());
            hidden.files.push(File {
                path: match path.extension() == Some(Self::EXTENSION.as_ref()) {
                    true => path.with_extension(""),
                    false => path.to_owned(),
                },
                content: fs::read(entry.path()).map_err(BenchError::at(entry.path()))?,
                permissions: metadata.permissions(),
            });
        }
        Ok(hidden)
    }

    pub fn paths(&self) -> impl Iterator<Item = String> {
        self.files.iter().map(|file| slashed(&file.path))
    }

    pub fn digest(&self) -> String {
        digest(
            self.files
                .iter()
                .map(|file| digest([slashed(&file.path).as_bytes(), &file.content])),
        )
    }

    /// The contents of the files that can be source code.
    pub fn sources(&self) -> impl Iterator<Item = &str> {
        let small = self
            .files
            .iter()
            .filter(|file| file.content.len() <= MOST_SOURCE_BYTES);
        small.filter_map(|file| str::from_utf8(&file.content).ok())
    }

    /// `output` without the lines in which a test runner quotes these files.
    pub fn redact(&self, output: &str) -> String {
        let lines = self.sources().flat_map(str::lines).map(str::trim);
        let source: HashSet<&str> = lines.filter(|line| !line.is_empty()).collect();
        let quotes = |line: &str| {
            // Runners put a marker or a line number before a quoted line.
            let code = line.trim_start_matches(|c: char| {
                c.is_whitespace() || c.is_ascii_digit() || ">|:│".contains(c)
            });
            source.contains(code.trim_end())
                || source
                    .iter()
                    .any(|known| known.len() >= LEAST_DISTINCTIVE_LENGTH && line.contains(known))
        };
        // rustc's suggestions quote a line with an edit, under the `-->` that names its file.
        let mut is_under_hidden = false;
        let mut is_suggestion = |line: &str| {
            if let Some(place) = line.trim_start().strip_prefix("--> ") {
                is_under_hidden = self.paths().any(|path| {
                    let file = place.split(':').next().unwrap_or(place).replace('\\', "/");
                    path.ends_with(&file) || file.ends_with(&path)
                });
            }
            let mut words = line.split_whitespace();
            is_under_hidden
                && words.next().is_some_and(|word| word.parse::<u32>().is_ok())
                && words
                    .next()
                    .is_some_and(|word| ["|", "+", "-", "~"].contains(&word))
        };
        let mut kept: Vec<&str> = output
            .lines()
            .map(|line| {
                if is_suggestion(line) || quotes(line) {
                    OMISSION
                } else {
                    line
                }
            })
            .collect();
        kept.dedup_by(|line, before| {
            *before == OMISSION && (*line == OMISSION || line.trim().is_empty())
        });
        kept.join("\n")
    }

    /// Writes the files into `copy`, replacing anything at their paths.
    pub fn lay_over(&self, copy: &Path) -> Result<(), BenchError> {
        for file in &self.files {
            file.lay_over(copy)
                .map_err(BenchError::at(&copy.join(&file.path)))?;
        }
        Ok(())
    }

    pub fn remove_from(&self, copy: &Path) -> io::Result<()> {
        self.files
            .iter()
            .try_for_each(|file| fs::remove_file(copy.join(&file.path)))
    }

    /// The first hidden file that has changed in `copy` since it was written.
    pub fn altered_in(&self, copy: &Path) -> Option<String> {
        let intact =
            |file: &File| fs::read(copy.join(&file.path)).is_ok_and(|now| now == file.content);
        self.files
            .iter()
            .find(|file| !intact(file))
            .map(|file| slashed(&file.path))
    }
}

impl File {
    /// Removes any symlink that an agent left on the path, so that the write stays inside the copy.
    fn lay_over(&self, copy: &Path) -> io::Result<()> {
        let target = copy.join(&self.path);
        let mut place = copy.to_owned();
        for part in &self.path {
            place.push(part);
            match place.symlink_metadata() {
                Ok(found) if !found.is_dir() => fs::remove_file(&place)?,
                Ok(_) if place == target => fs::remove_dir_all(&place)?,
                _ => {}
            }
        }
        fs::create_dir_all(target.parent().unwrap_or(copy))?;
        fs::write(&target, &self.content)?;
        fs::set_permissions(&target, self.permissions.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_source_is_left_out_and_the_message_stays() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(
            folder.path().join("a.py"),
            "def test():\n    x = 1\n\n    assert add(x, 2) == 3\n",
        )
        .unwrap();
        let output = "    def test():\n  2 |     x = 1\n\n>   assert add(x, 2) == 3\nE   assert 4 == 3\nin `assert add(x, 2) == 3`";
        assert_eq!(
            Hidden::read(Some(folder.path())).unwrap().redact(output),
            format!("{OMISSION}\nE   assert 4 == 3\n{OMISSION}")
        );
        let suggestions = " --> a.py:4:5\n4 +  assert sum(x, 2) == 3\n --> b.py:1:1\n1 | own";
        assert_eq!(
            Hidden::read(Some(folder.path()))
                .unwrap()
                .redact(suggestions),
            format!(" --> a.py:4:5\n{OMISSION}\n --> b.py:1:1\n1 | own")
        );
    }
}
