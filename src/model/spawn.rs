//! What a parent asks for when it starts a child.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The generation of the spawn tool. The parent's model decides which one it is offered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SpawnTool {
    V1,
    #[default]
    V2,
}

/// How much of its parent's conversation a child begins with, ordered from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum History {
    #[default]
    None,
    Turns(NonZeroU32),
    All,
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not `all`, `none` or a number of turns")]
pub struct NotAHistory(String);

impl FromStr for History {
    type Err = NotAHistory;

    fn from_str(text: &str) -> Result<Self, NotAHistory> {
        match text.trim().to_ascii_lowercase().as_str() {
            "none" => Ok(Self::None),
            "all" => Ok(Self::All),
            count => count
                .parse()
                .map(Self::Turns)
                .map_err(|_| NotAHistory(text.to_owned())),
        }
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.pad("none"),
            Self::Turns(count) => count.fmt(f),
            Self::All => f.pad("all"),
        }
    }
}

impl Serialize for History {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for History {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // People write a count with or without quotes. Binary formats hold only what we wrote.
        let text = if deserializer.is_human_readable() {
            match serde_json::Value::deserialize(deserializer)? {
                serde_json::Value::String(text) => text,
                other => other.to_string(),
            }
        } else {
            String::deserialize(deserializer)?
        };
        text.parse().map_err(de::Error::custom)
    }
}

/// What a parent asked for, without its message. `None` is an argument that it left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpawnRequest {
    pub tool: SpawnTool,
    pub task_name: Option<String>,
    pub agent_type: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub history: Option<History>,
}

impl SpawnRequest {
    /// The history that was asked for, or else the tool's default.
    pub fn history_or_default(&self) -> History {
        self.history.unwrap_or(match self.tool {
            SpawnTool::V1 => History::None,
            SpawnTool::V2 => History::All,
        })
    }
}
