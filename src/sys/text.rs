//! Reads the text files that users edit, and names lines in them.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Hinted;

/// Far above any policy, plan or instruction file that a person writes.
const MAX_MIB: u64 = 8;

/// Why a text file could not be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}", .path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("{} is larger than {MAX_MIB} MiB", .0.display())]
    TooLarge(PathBuf),
    #[error("{} is not UTF-8 text", .0.display())]
    NotUtf8(PathBuf),
    #[error("{place}: {cause}")]
    Invalid { place: Place, cause: String },
    /// The file names a version of its format that this release does not read.
    #[error("{place}: {cause}")]
    Version { place: Place, cause: String },
}

impl Hinted for Error {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Unreadable { .. } => "check the path and its permissions",
            Self::TooLarge(_) => "check that this is the file you meant",
            Self::Version { .. } => {
                "upgrade spawnwise if the file is for a newer spawnwise, or else correct the version"
            }
            Self::NotUtf8(_) => "save it again with the encoding UTF-8",
            Self::Invalid { .. } => "correct that line and run the command again",
        };
        Some(hint.to_owned())
    }
}

/// A line of a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Place {
    pub file: PathBuf,
    /// Counted from 1.
    pub line: usize,
}

impl Place {
    /// The line that holds byte `offset` of `text`, which is the content of `file`.
    pub fn at(file: &Path, text: &str, offset: usize) -> Self {
        let before = &text.as_bytes()[..offset.min(text.len())];
        Self {
            file: file.to_owned(),
            line: memchr::memchr_iter(b'\n', before).count() + 1,
        }
    }

    /// `file:line`, relative to `folder` if the file is in it.
    pub fn seen_from(&self, folder: &Path) -> String {
        let file = self.file.strip_prefix(folder).unwrap_or(&self.file);
        format!("{}:{}", file.display(), self.line)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}

/// A value, and the line that sets it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Located<T> {
    pub value: T,
    pub place: Place,
}

/// The file's text as it is stored, with its byte-order mark if it has one.
pub fn read_verbatim(path: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes))
        .map_err(|source| Error::Unreadable {
            path: path.to_owned(),
            source,
        })?;
    if bytes.len() as u64 > MAX_MIB << 20 {
        return Err(Error::TooLarge(path.to_owned()));
    }
    String::from_utf8(bytes).map_err(|_| Error::NotUtf8(path.to_owned()))
}

/// The file's text without its byte-order mark.
pub fn read(path: &Path) -> Result<String, Error> {
    Ok(read_verbatim(path)?
        .trim_start_matches('\u{feff}')
        .to_owned())
}

/// Turns the failure to find a file into `None`, for files that need not exist.
pub fn optional<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(Error::Unreadable { source, .. })
            if matches!(
                source.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ) =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// Parses `text`, the content of `file`, and names the line of any mistake.
pub fn parse_toml<T: DeserializeOwned>(file: &Path, text: &str) -> Result<T, Error> {
    toml::from_str(text).map_err(|error| Error::Invalid {
        place: Place::at(file, text, error.span().map_or(0, |span| span.start)),
        cause: error.message().to_owned(),
    })
}
