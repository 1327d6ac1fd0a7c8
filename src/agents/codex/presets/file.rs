//! One preset file, and the reasons for which Codex drops one.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::Dropped;
use crate::agents::codex::config::TomlFile;
use crate::agents::codex::keys::{self, KEYS};
use crate::error::Hinted;
use crate::sys::text::{self, Place};

const NICKNAMES: &str = "nickname_candidates";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DropReason {
    /// Holds the parser's message.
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
    BadValue { key: String, expected: String },
    #[error("`{0}` is missing or blank")]
    MissingField(&'static str),
    #[error("its `config_file`, {}, does not exist", .0.display())]
    MissingFile(PathBuf),
    /// Codex lists such a preset, and refuses every spawn of it.
    #[error("its file is a symbolic link, which Codex does not follow for a spawn")]
    Link,
    #[error("its file is a symbolic link to a file that does not exist")]
    BrokenLink,
    #[error("`[agents]` has both `max_threads` and `max_concurrent_threads_per_session`")]
    TwoThreadLimits,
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
            Self::Link | Self::BrokenLink => {
                "put a copy of the preset here, or link the whole folder instead".to_owned()
            }
            Self::TwoThreadLimits => "remove `max_threads`, which is the older name".to_owned(),
        })
    }
}

/// Reads a preset file, and makes the checks that apply to both declared and discovered presets.
pub(super) fn read(path: &Path) -> Result<TomlFile, Dropped> {
    let file = TomlFile::read(path).map_err(|error| {
        let (place, reason) = match error {
            text::Error::Invalid { place, cause } => (place, DropReason::BadToml(cause)),
            _ if path.is_symlink() && !path.exists() => {
                (Place::at(path, "", 0), DropReason::BrokenLink)
            }
            _ => (Place::at(path, "", 0), DropReason::Unreadable),
        };
        Dropped {
            name: None,
            place,
            reason,
        }
    })?;
    let link = || {
        path.is_symlink()
            .then(|| (file.place(&["name"]), DropReason::Link))
    };
    match fault(&file).or_else(link) {
        Some((place, reason)) => Err(Dropped {
            name: filled(&file, &["name"]),
            place,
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

/// The first thing that Codex would object to.
fn fault(file: &TomlFile) -> Option<(Place, DropReason)> {
    let is_known = |key: &&str| KEYS.top_level().any(|known| known == *key);
    if let Some(key) = file.keys(&[]).find(|key| !is_known(key)) {
        let used = KEYS.used_in_presets.iter().map(String::as_str);
        let reason = DropReason::UnknownKey {
            key: key.to_owned(),
            nearest: keys::closest_key(key, used)
                .or_else(|| keys::closest_key(key, KEYS.top_level())),
        };
        return Some((file.place(&[key]), reason));
    }
    if let Some(invalid) = KEYS.invalid_values(file).first() {
        let expected = invalid
            .expected
            .to_string()
            .replace("NAME", &invalid.path.join("."));
        return Some(bad_value(file, &invalid.path, &expected));
    }
    if let Some(name) = keys::servers_without_transport(file, &[file]).first() {
        return Some(bad_value(
            file,
            &["mcp_servers", name],
            "a table with `command` or `url`",
        ));
    }
    let texts = [
        "description",
        "developer_instructions",
        "model_reasoning_effort",
    ];
    let blank = texts.into_iter().find_map(|key| blank_text(file, &[], key));
    blank.or_else(|| bad_nicknames(file, &[]))
}

/// What Codex would object to in the table `[agents.NAME]` of a config.
pub(super) fn table_fault(config: &TomlFile, name: &str) -> Option<(Place, DropReason)> {
    let limits = ["max_threads", "max_concurrent_threads_per_session"];
    if limits
        .iter()
        .all(|key| config.item(&["agents", key]).is_some())
    {
        return Some((
            config.place(&["agents", limits[0]]),
            DropReason::TwoThreadLimits,
        ));
    }
    let table = ["agents", name];
    blank_text(config, &table, "description").or_else(|| bad_nicknames(config, &table))
}

fn blank_text(file: &TomlFile, table: &[&str], key: &'static str) -> Option<(Place, DropReason)> {
    let text = file.string(&[table, &[key]].concat())?;
    text.value
        .trim()
        .is_empty()
        .then_some((text.place, DropReason::MissingField(key)))
}

fn bad_nicknames(file: &TomlFile, table: &[&str]) -> Option<(Place, DropReason)> {
    let path = [table, &[NICKNAMES]].concat();
    let names = file.strings(&path)?.value;
    let names: Vec<&str> = names.iter().map(|name| name.trim()).collect();
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || " -_".contains(c);
    let expected = if names.is_empty() || names.contains(&"") {
        "a list of at least one name, none of them blank"
    } else if !names.iter().all(|name| name.chars().all(is_allowed)) {
        "names of ASCII letters, digits, spaces, hyphens and underscores"
    } else if HashSet::<_>::from_iter(&names).len() < names.len() {
        "a list in which no name is repeated"
    } else {
        return None;
    };
    Some(bad_value(file, &path, expected))
}

fn bad_value(file: &TomlFile, path: &[&str], expected: &str) -> (Place, DropReason) {
    let reason = DropReason::BadValue {
        key: path.join("."),
        expected: expected.to_owned(),
    };
    (file.place(path), reason)
}
