//! The coding agents that spawnwise supports.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Agent {
    #[default]
    Codex,
    Claude,
}

impl Agent {
    pub const ALL: [Self; 2] = [Self::Codex, Self::Claude];

    /// The name in flags, files and JSON.
    pub fn id(self) -> &'static str {
        match self {
            Self::Codex => "codex",
            Self::Claude => "claude",
        }
    }
}

/// The product's name, for sentences.
impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Codex => "Codex",
            Self::Claude => "Claude Code",
        })
    }
}

/// Which agents a report covers.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum AgentChoice {
    Codex,
    Claude,
    All,
}

impl AgentChoice {
    /// The name in flags, files and JSON.
    pub fn id(self) -> &'static str {
        match self {
            Self::Codex => Agent::Codex.id(),
            Self::Claude => Agent::Claude.id(),
            Self::All => "all",
        }
    }

    pub fn includes(self, agent: Agent) -> bool {
        match self {
            Self::Codex => agent == Agent::Codex,
            Self::Claude => agent == Agent::Claude,
            Self::All => true,
        }
    }
}
