//! One preset file, and the reasons for which Codex drops one.

use std::path::{Path, PathBuf};

use super::Dropped;
use crate::agents::codex::config::TomlFile;
use crate::error::{self, Hinted};
use crate::sys::text::{self, Place};

const KEYS: &str = include_str!("../../../../data/preset-keys.txt");
const TEXT_KEYS: [&str; 6] = [
    "name",
    "description",
    "developer_instructions",
    "model",
    "model_reasoning_effort",
    "sandbox_mode",
];
const SANDBOX_MODES: [&str; 3] = ["read-only", "workspace-write", "danger-full-access"];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DropReason {
    /// With the parser's own words.
    #[error("it is not valid TOML: {0}")]
    BadToml(String),
    #[error("it cannot be read as UTF-8 text")]
    Unreadable,
    #[error("`{key}` is not a key that Codex knows")]
    UnknownKey {
        key: String,
        nearest: Option<&'static str>,
    },
    #[error("`{key}` must be {expected}")]
    BadValue {
        key: &'static str,
        expected: &'static str,
    },
    #[error("`{0}` is missing or blank")]
    MissingField(&'static str),
    #[error("its `config_file`, {}, does not exist", .0.display())]
    MissingFile(PathBuf),
}

impl Hinted for DropReason {
    fn hint(&self) -> Option<String> {
        Some(match self {
            Self::BadToml(_) | Self::BadValue { .. } => "correct that line".to_owned(),
            Self::Unreadable => "check its permissions, and save it as UTF-8".to_owned(),
            Self::UnknownKey {
                nearest: Some(key), ..
            } => format!("did you mean `{key}`?"),
            Self::UnknownKey { key, .. } => format!("remove `{key}`"),
            Self::MissingField(key) => format!("add `{key} = \"...\"`"),
            Self::MissingFile(_) => "give a path relative to this config.toml".to_owned(),
        })
    }
}

/// Reads a preset file and checks what holds for every one, however Codex came upon it.
pub(super) fn read(path: &Path) -> Result<TomlFile, Dropped> {
    let file = TomlFile::read(path).map_err(|error| {
        let (place, reason) = match error {
            text::Error::Invalid { place, cause } => (place, DropReason::BadToml(cause)),
            _ => (Place::at(path, "", 0), DropReason::Unreadable),
        };
        Dropped {
            name: None,
            place,
            reason,
        }
    })?;
    match fault(&file) {
        Some((key, reason)) => Err(Dropped {
            name: filled(&file, &["name"]),
            place: file.place(&[key]),
            reason,
        }),
        None => Ok(file),
    }
}

/// The text at `keys`, unless it is blank.
pub(super) fn filled(file: &TomlFile, keys: &[&str]) -> Option<String> {
    let text = file.item(keys)?.as_str()?.trim();
    (!text.is_empty()).then(|| text.to_owned())
}

/// The first key that Codex would object to.
fn fault(file: &TomlFile) -> Option<(&str, DropReason)> {
    let bad = |key, expected| Some((key, DropReason::BadValue { key, expected }));
    if let Some(key) = file
        .keys(&[])
        .find(|key| !known_keys().any(|known| known == *key))
    {
        return Some((
            key,
            DropReason::UnknownKey {
                key: key.to_owned(),
                nearest: nearest_key(key),
            },
        ));
    }
    for key in TEXT_KEYS {
        match file.item(&[key]).map(toml_edit::Item::as_str) {
            Some(None) => return bad(key, "a string"),
            Some(Some(mode)) if key == "sandbox_mode" && !SANDBOX_MODES.contains(&mode) => {
                return bad(
                    key,
                    "`read-only`, `workspace-write` or `danger-full-access`",
                );
            }
            Some(Some(text)) if text.trim().is_empty() && !["name", "model"].contains(&key) => {
                return Some((key, DropReason::MissingField(key)));
            }
            _ => {}
        }
    }
    let key = "nickname_candidates";
    if file.item(&[key]).is_some()
        && file
            .strings(&[key])
            .is_none_or(|names| names.value.is_empty())
    {
        return bad(key, "a list of at least one name");
    }
    None
}

fn known_keys() -> impl Iterator<Item = &'static str> {
    KEYS.lines().filter(|line| !line.starts_with('#'))
}

/// People leave off the start of a key, as in `reasoning_effort`, more often than they mistype it.
fn nearest_key(typed: &str) -> Option<&'static str> {
    let longer = TEXT_KEYS.into_iter().find(|key| key.ends_with(typed));
    longer.or_else(|| error::nearest(typed, known_keys()))
}
