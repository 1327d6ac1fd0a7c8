//! Files that name the version of their format in a top-level `version` key.
//!
//! The version is checked first. A newer file may have keys that this release would refuse, and
//! an error about such a key would hide the real cause.

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::edit::{self, EditError};
use super::text::{self, Place};
use crate::error::Hinted;

/// Parses `text`, the content of a TOML `file` whose format has the versions 1 to `newest`.
pub fn parse_toml<T: DeserializeOwned>(
    file: &Path,
    text: &str,
    newest: u32,
) -> Result<T, text::Error> {
    #[derive(Deserialize)]
    struct Header {
        version: Spanned<u32>,
    }
    // `T` decides whether a missing version is an error.
    if let Ok(Header { version }) = toml::from_str(text) {
        let place = Place::at(file, text, version.span().start);
        check(place, version.into_inner(), newest)?;
    }
    text::parse_toml(file, text)
}

/// The format of a JSON file that spawnwise writes.
#[derive(Clone, Copy, Debug)]
pub struct JsonFormat {
    /// The version that is written. Earlier versions are read too.
    pub version: u32,
    /// The hint for a file that cannot be parsed.
    pub if_damaged: &'static str,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Versioned<T> {
    pub version: u32,
    #[serde(flatten)]
    pub body: T,
}

#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error(transparent)]
    Read(#[from] text::Error),
    #[error(transparent)]
    Write(#[from] EditError),
    #[error("{} is damaged", .path.display())]
    Damaged {
        path: PathBuf,
        source: serde_json::Error,
        hint: &'static str,
    },
}

impl Hinted for JsonError {
    fn hint(&self) -> Option<String> {
        match self {
            Self::Read(error) => error.hint(),
            Self::Write(error) => error.hint(),
            Self::Damaged { hint, .. } => Some((*hint).to_owned()),
        }
    }
}

impl JsonFormat {
    pub fn read<T: DeserializeOwned>(self, path: &Path) -> Result<Versioned<T>, JsonError> {
        // Not `text::read`, whose size limit is meant for files that people type.
        let json = fs::read_to_string(path).map_err(|source| text::Error::Unreadable {
            path: path.to_owned(),
            source,
        })?;
        let json = json.trim_start_matches('\u{feff}');
        let Versioned { version, body: () } =
            serde_json::from_str(json).map_err(self.damaged(path))?;
        let place = Place::at(path, json, json.find("\"version\"").unwrap_or(0));
        check(place, version, self.version)?;
        let body = serde_json::from_str(json).map_err(self.damaged(path))?;
        Ok(Versioned { version, body })
    }

    /// Replaces the file atomically.
    pub fn write(self, path: &Path, body: &impl Serialize) -> Result<(), JsonError> {
        let version = self.version;
        let json = serde_json::to_string_pretty(&Versioned { version, body });
        Ok(edit::write(path, json.map_err(self.damaged(path))? + "\n")?)
    }

    fn damaged(self, path: &Path) -> impl FnOnce(serde_json::Error) -> JsonError {
        move |source| JsonError::Damaged {
            path: path.to_owned(),
            source,
            hint: self.if_damaged,
        }
    }
}

fn check(place: Place, found: u32, newest: u32) -> Result<(), text::Error> {
    if (1..=newest).contains(&found) {
        return Ok(());
    }
    let cause =
        format!("this file has version {found}, and this spawnwise reads up to version {newest}");
    Err(text::Error::Version { place, cause })
}
