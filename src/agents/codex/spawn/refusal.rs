//! The reasons for which Codex itself refuses a spawn.

use super::Sourced;
use crate::agents::codex::presets::{Dropped, Presets};
use crate::catalog::models::{Model, Models};
use crate::error::{self, Hinted};
use crate::sys::text::Place;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("subagents are switched off by `{setting}`")]
    SwitchedOff { setting: &'static str, place: Place },
    #[error("`{0}` cannot be a task name")]
    BadTaskName(String),
    #[error("the V1 tool takes no `agent_type` on a full fork")]
    PresetOnFork,
    #[error("Codex knows no model `{}`, which comes from {}", .model.value, .model.source)]
    UnknownModel {
        model: Box<Sourced<String>>,
        nearest: Option<String>,
    },
    #[error("`{model}` does not take the effort `{}`, which comes from {}", .effort.value, .effort.source)]
    UnsupportedEffort {
        model: String,
        effort: Box<Sourced<String>>,
        supported: Vec<String>,
    },
    #[error("there is no preset `{name}`")]
    UnknownPreset {
        name: String,
        nearest: Option<String>,
    },
    #[error("Codex drops the preset `{name}`: {}", .dropped.reason)]
    DroppedPreset { name: String, dropped: Box<Dropped> },
}

impl Refusal {
    pub(super) fn unknown_model(model: &Sourced<String>, models: &Models) -> Self {
        let nearest = models.nearest(&model.value).map(str::to_owned);
        Self::UnknownModel {
            model: Box::new(model.clone()),
            nearest,
        }
    }

    pub(super) fn unsupported_effort(
        name: &str,
        model: Option<&Model>,
        effort: &Sourced<String>,
    ) -> Self {
        Self::UnsupportedEffort {
            model: name.to_owned(),
            effort: Box::new(effort.clone()),
            supported: model.map(|model| model.efforts.clone()).unwrap_or_default(),
        }
    }

    pub(super) fn missing_preset(name: &str, presets: &Presets) -> Self {
        // A file that does not parse is identified by its file name.
        let is_meant = |dropped: &&Dropped| match &dropped.name {
            Some(own) => own == name,
            None => dropped
                .place
                .file
                .file_stem()
                .is_some_and(|stem| stem == name),
        };
        match presets.dropped.iter().find(is_meant) {
            Some(dropped) => Self::DroppedPreset {
                name: name.to_owned(),
                dropped: Box::new(dropped.clone()),
            },
            None => Self::UnknownPreset {
                name: name.to_owned(),
                nearest: error::nearest(name, presets.names()).map(str::to_owned),
            },
        }
    }

    /// The line that causes the refusal, if there is one.
    pub fn place(&self) -> Option<&Place> {
        match self {
            Self::SwitchedOff { place, .. } => Some(place),
            Self::UnknownModel { model: value, .. }
            | Self::UnsupportedEffort { effort: value, .. } => value.place.as_ref(),
            Self::DroppedPreset { dropped, .. } => Some(&dropped.place),
            Self::BadTaskName(_) | Self::PresetOnFork | Self::UnknownPreset { .. } => None,
        }
    }
}

impl Hinted for Refusal {
    fn hint(&self) -> Option<String> {
        Some(match self {
            Self::SwitchedOff { .. } => "remove that line to allow them".to_owned(),
            Self::BadTaskName(name) if name.contains('-') => {
                "write `_` for each `-`, in a route's name too".to_owned()
            }
            Self::BadTaskName(_) => {
                "use lower-case letters, digits and underscores, and not `root`".to_owned()
            }
            Self::PresetOnFork => "leave out the preset or the fork".to_owned(),
            Self::UnknownModel {
                nearest: Some(name),
                ..
            }
            | Self::UnknownPreset {
                nearest: Some(name),
                ..
            } => {
                format!("did you mean `{name}`?")
            }
            Self::UnknownModel { .. } => "`spawnwise models` lists them".to_owned(),
            Self::UnknownPreset { .. } => {
                "use the `name` inside the preset's file, not the file's name".to_owned()
            }
            Self::UnsupportedEffort { supported, .. } if supported.is_empty() => {
                "Codex lists no efforts for that model, so leave the effort out".to_owned()
            }
            Self::UnsupportedEffort { supported, .. } => {
                format!("it takes {}", supported.join(", "))
            }
            Self::DroppedPreset { dropped, .. } => return dropped.reason.hint(),
        })
    }
}
