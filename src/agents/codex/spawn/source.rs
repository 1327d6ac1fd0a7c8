//! Where each value of a spawn comes from.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::agents::codex::config::Located;
use crate::model::SpawnTool;
use crate::sys::text::Place;

/// Why a value is what it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Preset(String),
    Argument,
    /// A hook's rewrite, with the rule that it followed.
    Hook(String),
    AgentsDefault,
    ModelDefault(String),
    Parent,
    ToolDefault(SpawnTool),
    IgnoredCount,
}

/// A value, its source and the line behind it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sourced<T> {
    pub value: T,
    pub source: Source,
    pub place: Option<Place>,
}

impl<T> Sourced<T> {
    pub(super) fn new(value: T, source: Source) -> Self {
        Self {
            value,
            source,
            place: None,
        }
    }

    pub(super) fn located(Located { value, place }: Located<T>, source: Source) -> Self {
        Self {
            value,
            source,
            place: Some(place),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Preset(name) => write!(f, "the preset `{name}`"),
            Self::Argument => f.write_str("the spawn's arguments"),
            Self::Hook(reason) => write!(f, "the hook, by {reason}"),
            Self::AgentsDefault => f.write_str("the `[agents]` default"),
            Self::ModelDefault(model) => write!(f, "the default of `{model}`"),
            Self::Parent => f.write_str("the parent"),
            Self::ToolDefault(tool) => write!(f, "the default of the {tool:?} spawn tool"),
            Self::IgnoredCount => f.write_str("Codex, which takes a number of turns for all"),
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
