//! The values of an experiment file. Each is checked as it is parsed, so a mistake has a line.

use std::path::{Component, Path};
use std::time::Duration;

use globset::{GlobBuilder, GlobSet};
use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::catalog::Setting;

const MOST_COUNT: u32 = 1000;
const LONGEST_NAME: usize = 64;
const LONGEST_TIMEOUT: Duration = Duration::from_hours(7 * 24);

#[derive(Debug, thiserror::Error)]
pub enum BadValue {
    #[error("{0} is not a number from 1 to {MOST_COUNT}")]
    Count(i64),
    #[error("`{0}` is not a name of up to {LONGEST_NAME} letters, digits, `-` and `_`")]
    Name(String),
    #[error("`{0}` is not a time of up to a week, such as \"90s\" or \"20m\"")]
    Timeout(String),
    #[error("`{0}` is neither \"same\" nor of the form MODEL:EFFORT")]
    Repairer(String),
    #[error(transparent)]
    Glob(#[from] globset::Error),
}

/// A number of repeats or rounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "i64")]
#[schemars(!try_from)]
pub struct Count(#[schemars(range(min = 1, max = MOST_COUNT))] u32);

impl Count {
    pub const fn of<const N: u32>() -> Self {
        Self(N)
    }

    pub fn get(self) -> u32 {
        self.0
    }
}

impl TryFrom<i64> for Count {
    type Error = BadValue;

    fn try_from(number: i64) -> Result<Self, BadValue> {
        match u32::try_from(number) {
            Ok(count @ 1..=MOST_COUNT) => Ok(Self(count)),
            _ => Err(BadValue::Count(number)),
        }
    }
}

/// Up to 64 letters, digits, `-` and `_`, since it also names a folder.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Name {
    type Error = BadValue;

    fn try_from(name: String) -> Result<Self, BadValue> {
        let plain = name
            .chars()
            .all(|c| c.is_alphanumeric() || matches!(c, '-' | '_'));
        if plain && (1..=LONGEST_NAME).contains(&name.chars().count()) {
            Ok(Self(name))
        } else {
            Err(BadValue::Name(name))
        }
    }
}

/// A length of time, such as "90s" or "20m".
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Timeout(pub Duration);

impl Timeout {
    pub const fn minutes<const N: u64>() -> Self {
        Self(Duration::from_mins(N))
    }
}

impl TryFrom<String> for Timeout {
    type Error = BadValue;

    fn try_from(text: String) -> Result<Self, BadValue> {
        text.parse::<SignedDuration>()
            .ok()
            .and_then(|signed| Duration::try_from(signed).ok())
            .filter(|duration| !duration.is_zero() && *duration <= LONGEST_TIMEOUT)
            .map(Self)
            .ok_or(BadValue::Timeout(text))
    }
}

impl From<Timeout> for String {
    fn from(timeout: Timeout) -> String {
        format!("{}s", timeout.0.as_secs_f64())
    }
}

/// "same" for the setting of the first attempt, or MODEL:EFFORT.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub enum Repairer {
    Same,
    Other(Setting),
}

impl Repairer {
    /// The setting that repairs an attempt on `first`.
    pub fn after<'a>(&'a self, first: &'a Setting) -> &'a Setting {
        match self {
            Self::Same => first,
            Self::Other(setting) => setting,
        }
    }
}

impl TryFrom<String> for Repairer {
    type Error = BadValue;

    fn try_from(text: String) -> Result<Self, BadValue> {
        match text.as_str() {
            "same" => Ok(Self::Same),
            other => other
                .parse()
                .map(Self::Other)
                .map_err(|_| BadValue::Repairer(text)),
        }
    }
}

impl From<Repairer> for String {
    fn from(repairer: Repairer) -> String {
        match repairer {
            Repairer::Same => "same".to_owned(),
            Repairer::Other(setting) => setting.into(),
        }
    }
}

/// Patterns for paths, relative to the task's root. `*` stays within a folder, `**` crosses
/// folders, and a folder matches everything in it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Globs {
    patterns: Vec<String>,
    set: GlobSet,
}

impl Globs {
    pub fn everything() -> Self {
        vec!["**".to_owned()].try_into().expect("`**` is a glob")
    }

    pub fn cover(&self, path: &str) -> bool {
        self.set.is_match(path)
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = BadValue;

    fn try_from(patterns: Vec<String>) -> Result<Self, BadValue> {
        let mut set = GlobSet::builder();
        for pattern in &patterns {
            let pattern = match pattern.trim_start_matches("./").trim_matches('/') {
                "" | "." => "**",
                inner => inner,
            };
            for glob in [pattern, &format!("{pattern}/**")] {
                set.add(GlobBuilder::new(glob).literal_separator(true).build()?);
            }
        }
        Ok(Self {
            patterns,
            set: set.build()?,
        })
    }
}

impl From<Globs> for Vec<String> {
    fn from(globs: Globs) -> Self {
        globs.patterns
    }
}

/// A suite's report is deleted before each run, so it must be a part of the copy.
pub fn is_inside_copy(path: &Path) -> bool {
    path.file_name().is_some()
        && path
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_mean_what_people_mean_by_them() {
        let covers = |pattern: &str, path| {
            Globs::try_from(vec![pattern.to_owned()])
                .unwrap()
                .cover(path)
        };
        for pattern in [
            "src/**", "src", "src/", "./src/**", "/src", "**/*.js", ".", "**",
        ] {
            assert!(covers(pattern, "src/deep/a.js"), "{pattern}");
        }
        for pattern in ["src/*.js", "*.js", "sr", "deep"] {
            assert!(!covers(pattern, "src/deep/a.js"), "{pattern}");
        }
    }

    #[test]
    fn a_timeout_is_a_positive_time_with_a_unit() {
        let seconds = |text: &str| {
            Timeout::try_from(text.to_owned())
                .ok()
                .map(|time| time.0.as_secs())
        };
        assert_eq!(
            ["20m", "1h 30m", "90s"].map(seconds),
            [Some(1200), Some(5400), Some(90)]
        );
        assert_eq!(["20", "0s", "-1m", "9999h"].map(seconds), [None; 4]);
    }
}
