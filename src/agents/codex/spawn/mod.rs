//! What a child runs on, by Codex's own precedence. Model and effort each resolve on their own:
//!
//! 1. what its preset pins;
//! 2. what the spawn asks for;
//! 3. the `[agents]` defaults;
//! 4. for the effort, the default of a model that step 2 or 3 chose;
//! 5. the parent's.

mod refusal;

pub use refusal::Refusal;

use super::config::{Config, Located};
use super::presets::Presets;
use crate::agents::release;
pub use crate::agents::spawn::{Child, Parent, SettingSource, Sourced};
use crate::catalog::models::Models;
use crate::model::{History, SpawnRequest, SpawnTool};

/// From this release on, Codex treats `fork_turns = N` as `all`.
const COUNTS_IGNORED_SINCE: [u64; 2] = [0, 162];

impl Parent {
    /// The main agent of a Codex that is started without flags.
    pub fn configured(config: &Config, models: &Models) -> Self {
        let model = config.model().map_or_else(
            || {
                let name = models.default_model().map(|model| model.name.clone());
                Sourced::new(name.unwrap_or_default(), SettingSource::Parent)
            },
            |model| Sourced::located(model, SettingSource::Parent),
        );
        let default_effort = || {
            Some(Sourced::new(
                models.describing(&model.value)?.default_effort.clone()?,
                SettingSource::Parent,
            ))
        };
        let effort = config
            .effort()
            .map(|effort| Sourced::located(effort, SettingSource::Parent));
        Self {
            effort: effort.or_else(default_effort),
            model,
        }
    }

    /// The spawn tool that this parent has, or would have if subagents were not switched off.
    pub fn tool(&self, config: &Config, models: &Models) -> SpawnTool {
        if forces_v2(config) || self.generation(models) == Some("v2") {
            SpawnTool::V2
        } else {
            SpawnTool::V1
        }
    }

    fn generation<'a>(&self, models: &'a Models) -> Option<&'a str> {
        models
            .describing(&self.model.value)?
            .multi_agent_version
            .as_deref()
    }

    /// Several settings look as if they stop subagents. These are the ones that do.
    pub fn switched_off(&self, config: &Config, models: &Models) -> Option<Refusal> {
        if forces_v2(config) {
            return None;
        }
        let if_false =
            |switch: Option<Located<bool>>| switch.filter(|on| !on.value).map(|on| on.place);
        let generation = self.generation(models);
        let no_depth = config
            .integer(&["agents", "max_depth"])
            .filter(|depth| depth.value < 1);
        let switches = [
            (
                "agents.enabled = false",
                if_false(config.boolean(&["agents", "enabled"])),
            ),
            (
                "features.multi_agent = false",
                if_false(config.feature("multi_agent")).filter(|_| generation.is_none()),
            ),
            (
                "agents.max_depth = 0",
                no_depth
                    .map(|depth| depth.place)
                    .filter(|_| generation != Some("v2")),
            ),
        ];
        switches.into_iter().find_map(|(setting, place)| {
            Some(Refusal::SwitchedOff {
                setting,
                place: place?,
            })
        })
    }
}

/// This feature outranks the catalog, and even `agents.enabled = false`.
fn forces_v2(config: &Config) -> bool {
    config
        .feature("multi_agent_v2")
        .is_some_and(|feature| feature.value)
}

/// The subagent that Codex starts for `request`, after any hooks have rewritten it.
pub fn resolve(
    request: &SpawnRequest,
    parent: &Parent,
    config: &Config,
    presets: &Presets,
    models: &Models,
) -> Result<Child, Refusal> {
    if let Some(refusal) = parent.switched_off(config, models) {
        return Err(refusal);
    }
    let history = history(request, models);
    check_arguments(request, history.value)?;

    let chosen = |argument: &Option<String>, default: Option<Located<String>>| {
        let argument = argument
            .clone()
            .map(|value| Sourced::new(value, SettingSource::Argument));
        argument.or_else(|| Some(Sourced::located(default?, SettingSource::AgentsDefault)))
    };
    let chosen_model = chosen(&request.model, config.default_subagent_model());
    let chosen_effort = chosen(&request.effort, config.default_subagent_effort());

    // Codex checks these choices before it looks at the preset, even if that replaces them.
    let mut child = Child {
        model: parent.model.clone(),
        effort: parent.effort.clone(),
        history,
    };
    if let Some(model) = chosen_model {
        let known = models
            .get(&model.value)
            .ok_or_else(|| Refusal::unknown_model(&model, models))?;
        let default = known.default_effort.clone();
        child.effort = default
            .map(|effort| Sourced::new(effort, SettingSource::ModelDefault(known.name.clone())));
        child.model = model;
    }
    if chosen_effort.is_some() {
        child.effort = chosen_effort;
        child.check_effort(models)?;
    }

    if let Some(name) = request
        .agent_type
        .as_ref()
        .filter(|name| !presets.knows(name))
    {
        return Err(Refusal::missing_preset(name, presets));
    }
    let as_forked = SpawnRequest {
        history: Some(child.history.value),
        ..request.clone()
    };
    if let Some(preset) = presets.applying_to(&as_forked) {
        let pinned = |pin: &Option<Located<String>>| {
            Some(Sourced::located(
                pin.clone()?,
                SettingSource::Preset(preset.name.clone()),
            ))
        };
        child.model = pinned(&preset.model).unwrap_or(child.model);
        child.effort = pinned(&preset.effort).or(child.effort);
        // If a preset names a model that the catalog lacks, Codex sends it to the provider
        // unchecked.
        if (preset.model.is_some() || preset.effort.is_some())
            && models.describing(&child.model.value).is_some()
        {
            child.check_effort(models)?;
        }
    }
    Ok(child)
}

/// Whether this release of Codex treats `fork_turns = N` as `all`.
pub fn counts_fork_all(version: &str) -> bool {
    release::is_since(version, &COUNTS_IGNORED_SINCE)
}

fn history(request: &SpawnRequest, models: &Models) -> Sourced<History> {
    match request.history {
        None => Sourced::new(
            request.history_or_default(),
            SettingSource::ToolDefault(request.tool),
        ),
        Some(History::Turns(_))
            if request.tool == SpawnTool::V1 || counts_fork_all(models.source.version()) =>
        {
            Sourced::new(History::All, SettingSource::IgnoredCount)
        }
        Some(history) => Sourced::new(history, SettingSource::Argument),
    }
}

fn check_arguments(request: &SpawnRequest, history: History) -> Result<(), Refusal> {
    let is_allowed =
        |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == '_';
    match (request.tool, &request.task_name) {
        (SpawnTool::V2, Some(name)) if name == "root" || !name.chars().all(is_allowed) => {
            Err(Refusal::BadTaskName(name.clone()))
        }
        (SpawnTool::V1, _) if request.agent_type.is_some() && history == History::All => {
            Err(Refusal::PresetOnFork)
        }
        _ => Ok(()),
    }
}

impl Child {
    fn check_effort(&self, models: &Models) -> Result<(), Refusal> {
        let model = models.describing(&self.model.value);
        match &self.effort {
            Some(effort) if !model.is_some_and(|model| model.supports(&effort.value)) => Err(
                Refusal::unsupported_effort(&self.model.value, model, effort),
            ),
            _ => Ok(()),
        }
    }
}
