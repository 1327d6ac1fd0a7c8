//! What a child runs on, and where each value comes from.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::catalog::Setting;
use crate::model::{History, SpawnTool};
use crate::sys::text::{Located, Place};

/// The agent that spawns. Its values are those that a child would inherit.
#[derive(Clone, Debug, Serialize)]
pub struct Parent {
    pub model: Sourced<String>,
    /// `None` only where neither the configuration nor the catalog gives one.
    pub effort: Option<Sourced<String>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Child {
    pub model: Sourced<String>,
    pub effort: Option<Sourced<String>>,
    pub history: Sourced<History>,
}

impl Parent {
    pub fn on(setting: Setting) -> Self {
        Self {
            model: Sourced::new(setting.model, SettingSource::Parent),
            effort: Some(Sourced::new(setting.effort, SettingSource::Parent)),
        }
    }
}

/// `model:effort`
impl fmt::Display for Parent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.model.value)?;
        self.effort
            .iter()
            .try_for_each(|effort| write!(f, ":{}", effort.value))
    }
}

/// Why a value is what it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SettingSource {
    Preset(String),
    Argument,
    /// A hook's rewrite, with the rule that it followed.
    Hook(String),
    AgentsDefault,
    ModelDefault(String),
    Parent,
    ToolDefault(SpawnTool),
    IgnoredCount,
    /// One of Claude Code's agent definitions.
    Definition(String),
    /// An environment variable or a key in Claude Code's settings.
    Variable(String),
    /// Claude Code gives history to a fork, and to no other type of agent.
    AgentType,
}

/// A value, its source and the line behind it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sourced<T> {
    pub value: T,
    pub source: SettingSource,
    pub place: Option<Place>,
}

impl<T> Sourced<T> {
    pub fn new(value: T, source: SettingSource) -> Self {
        Self {
            value,
            source,
            place: None,
        }
    }

    pub(super) fn located(Located { value, place }: Located<T>, source: SettingSource) -> Self {
        Self {
            value,
            source,
            place: Some(place),
        }
    }
}

impl fmt::Display for SettingSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Preset(name) => write!(f, "the preset `{name}`"),
            Self::Argument => f.write_str("the spawn's arguments"),
            Self::Hook(reason) => write!(f, "the hook ({reason})"),
            Self::AgentsDefault => f.write_str("the `[agents]` default"),
            Self::ModelDefault(model) => write!(f, "the default of `{model}`"),
            Self::Parent => f.write_str("the parent"),
            Self::ToolDefault(tool) => write!(f, "the default of the {tool:?} spawn tool"),
            Self::IgnoredCount => f.write_str("Codex, which treats any number of turns as `all`"),
            Self::Definition(name) => write!(f, "the definition of the agent `{name}`"),
            Self::Variable(name) => write!(f, "`{name}`"),
            Self::AgentType => f.write_str("the type of agent"),
        }
    }
}

/// The source is a sentence that names the place, which follows as `file` and `line` for scripts.
impl<T: Serialize> Serialize for Sourced<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a, T> {
            value: &'a T,
            source: String,
            #[serde(flatten)]
            place: &'a Option<Place>,
        }
        let Self {
            value,
            source,
            place,
        } = self;
        let source = match place {
            Some(place) => format!("{source} ({place})"),
            None => source.to_string(),
        };
        Fields {
            value,
            source,
            place,
        }
        .serialize(serializer)
    }
}
