//! Subagents that get a model or an effort that nobody chose for them.

use crate::agents::codex::config::{self, Located};
use crate::agents::codex::spawn::{self, Refusal, Sourced};
use crate::catalog::Usd;
use crate::check::{Diagnostic, Inputs, Rule, Severity};
use crate::model::{History, SpawnRequest};

/// This effort and those above it count as high.
const HIGH: &str = "high";

pub fn half_pinned(inputs: &Inputs) -> Vec<Diagnostic> {
    let config = &inputs.config;
    let default = config
        .default_subagent_model()
        .filter(|_| config.default_subagent_effort().is_none());
    let default = default.and_then(|model| missing_effort(inputs, &model, None));
    let presets = inputs
        .presets
        .active
        .iter()
        .filter(|preset| preset.effort.is_none());
    let presets = presets
        .filter_map(|preset| missing_effort(inputs, preset.model.as_ref()?, Some(&preset.name)));
    default.into_iter().chain(presets).collect()
}

/// Reports the effort that a spawn gets if it names only `preset`.
fn missing_effort(
    inputs: &Inputs,
    model: &Located<String>,
    preset: Option<&str>,
) -> Option<Diagnostic> {
    let request = SpawnRequest {
        tool: inputs.spawn_tool(),
        agent_type: preset.map(str::to_owned),
        history: Some(if preset.is_some() {
            History::None
        } else {
            History::All
        }),
        ..SpawnRequest::default()
    };
    let (subject, key) = match preset {
        Some(name) => (
            format!("the preset `{name}` sets"),
            "model_reasoning_effort",
        ),
        None => (
            "`[agents]` sets".to_owned(),
            "default_subagent_reasoning_effort",
        ),
    };
    let gets = |effort: &Sourced<String>| {
        format!(
            "{subject} a model and no effort, so `{}` gets `{}` from {}",
            model.value, effort.value, effort.source
        )
    };
    let help = format!("add `{key}` below this line");
    match spawn::resolve(
        &request,
        &inputs.main,
        &inputs.config,
        &inputs.presets,
        inputs.surroundings.models,
    ) {
        Ok(child) => Some(Rule::HalfPinned.at(&model.place, gets(&child.effort?), help).with_group_message("these presets set a model and no effort, so they get an effort that you did not choose")),
        Err(Refusal::UnsupportedEffort {
            model: lacking,
            effort,
            ..
        }) if lacking == model.value => {
            let message = format!(
                "{}, which it does not offer: the spawn is refused",
                gets(&effort)
            );
            Some(
                Rule::HalfPinned
                    .at(&model.place, message, help)
                    .with_severity(Severity::Error),
            )
        }
        // Another rule reports whatever else stops this spawn.
        Err(_) => None,
    }
}

pub fn unpinned(inputs: &Inputs) -> Vec<Diagnostic> {
    let (config, main) = (&inputs.config, &inputs.main);
    // A default model brings its own default effort, so neither is inherited.
    if !inputs.can_spawn()
        || inputs.spawns_are_guarded()
        || config.default_subagent_model().is_some()
    {
        return Vec::new();
    }
    let effort = main.effort.as_ref().filter(|effort| {
        config.default_subagent_effort().is_none() && is_high(&effort.value, inputs)
    });
    let (inherited, place) = match (is_expensive(inputs), effort) {
        (true, Some(effort)) => (
            format!(
                "an expensive model and a high effort, `{}:{}`",
                main.model.value, effort.value
            ),
            main.model.place.as_ref().or(effort.place.as_ref()),
        ),
        (true, None) => (
            format!("an expensive model, `{}`", main.model.value),
            main.model.place.as_ref(),
        ),
        (false, Some(effort)) => (
            format!("a high effort, `{}`", effort.value),
            effort.place.as_ref(),
        ),
        (false, None) => return Vec::new(),
    };
    let message = format!("subagents inherit {inherited}");
    let help = "run `spawnwise setup`, or set `default_subagent_model` and `default_subagent_reasoning_effort` under `[agents]`";
    vec![match place {
        Some(place) => Rule::UnpinnedSubagents.at(place, message, help),
        // No line sets this, so it is Codex's own default and only a note.
        None => {
            let file = config.home.path().join(config::FILE_NAME);
            let message = format!("{message}, which is Codex's default");
            Rule::UnpinnedSubagents
                .in_file(&file, message, help)
                .with_severity(Severity::Note)
        }
    }]
}

fn is_high(effort: &str, inputs: &Inputs) -> bool {
    let mut scales = inputs
        .surroundings
        .models
        .iter()
        .map(|model| model.efforts.iter());
    scales.any(|scale| {
        scale
            .skip_while(|level| *level != HIGH)
            .any(|level| level == effort)
    })
}

/// Whether the main model's output costs more than twice that of the catalog's median model.
fn is_expensive(inputs: &Inputs) -> bool {
    let output = |model: &str| {
        Some(
            inputs
                .surroundings
                .prices
                .price(model, inputs.surroundings.today())?
                .output,
        )
    };
    let listed = inputs
        .surroundings
        .models
        .iter()
        .filter(|model| model.listed);
    let mut prices: Vec<Usd> = listed.filter_map(|model| output(&model.name)).collect();
    prices.sort();
    let median = prices.get(prices.len().saturating_sub(1) / 2);
    output(&inputs.main.model.value)
        .zip(median)
        .is_some_and(|(own, &median)| own > median * 2)
}
