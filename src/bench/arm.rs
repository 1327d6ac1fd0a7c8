//! What an experiment compares.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

use crate::catalog::Setting;

/// A setting, alone or with the Codex overrides and instructions of an entry in `[[arms]]`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Arm {
    pub setting: Setting,
    /// The name of the entry in `[[arms]]`, if there is one.
    #[serde(rename = "arm", default)]
    pub name: Option<String>,
}

impl Arm {
    /// The same overrides and instructions on another setting.
    pub fn on(&self, setting: &Setting) -> Self {
        Self {
            setting: setting.clone(),
            name: self.name.clone(),
        }
    }

    /// Serializes the arm as one string, for `serialize_with`.
    pub fn serialize_label<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl From<Setting> for Arm {
    fn from(setting: Setting) -> Self {
        Self {
            setting,
            name: None,
        }
    }
}

impl fmt::Display for Arm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{}+{name}", self.setting),
            None => self.setting.fmt(f),
        }
    }
}

/// An arm or a setting as part of a file's name.
pub fn slug(label: &impl fmt::Display) -> String {
    label
        .to_string()
        .to_lowercase()
        .replace(|c: char| !c.is_alphanumeric() && c != '.', "-")
}
