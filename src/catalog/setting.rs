//! A model together with its reasoning effort.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// What an agent runs on, written `model:effort`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Setting {
    pub model: String,
    pub effort: String,
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not of the form MODEL:EFFORT")]
pub struct NotASetting(String);

impl Setting {
    pub fn new(model: impl Into<String>, effort: impl Into<String>) -> Self {
        Self {
            model: model.into(),
            effort: effort.into(),
        }
    }
}

impl FromStr for Setting {
    type Err = NotASetting;

    fn from_str(text: &str) -> Result<Self, NotASetting> {
        // Local models have colons in their names; efforts never do.
        text.rsplit_once(':')
            .map(|(model, effort)| Self::new(model.trim(), effort.trim()))
            .filter(|setting| !setting.model.is_empty() && !setting.effort.is_empty())
            .ok_or_else(|| NotASetting(text.to_owned()))
    }
}

impl TryFrom<String> for Setting {
    type Error = NotASetting;

    fn try_from(text: String) -> Result<Self, NotASetting> {
        text.parse()
    }
}

impl From<Setting> for String {
    fn from(setting: Setting) -> String {
        setting.to_string()
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}:{}", self.model, self.effort))
    }
}

impl JsonSchema for Setting {
    fn schema_name() -> Cow<'static, str> {
        "Setting".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "description": "MODEL:EFFORT", "pattern": "^.+:[^:]+$" })
    }
}
