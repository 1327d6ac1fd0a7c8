//! How a spawn names its route in Codex, and how Codex is made to run the route's setting.

use super::{Choice, Origin, Routing};
use crate::agents::codex::presets::{BUILT_IN, Preset, Presets};
use crate::catalog::models::Models;
use crate::model::{History, SpawnRequest};
use crate::policy::{Policy, Reason, Route};

pub(super) fn named_route<'a>(policy: &'a Policy, request: &SpawnRequest) -> Option<&'a Route> {
    let by_type = request
        .agent_type
        .as_deref()
        .and_then(|name| policy.find(name));
    by_type.or_else(|| policy.route_of_task(request.task_name.as_deref()?))
}

/// `history` is the most that the spawn may keep.
pub(super) fn route<'a>(
    policy: &'a Policy,
    route: Option<&'a Route>,
    request: &'a SpawnRequest,
    history: Option<History>,
    presets: &'a Presets,
    models: &'a Models,
) -> Routing<'a> {
    let pins = Pins::of(request.agent_type.as_deref().and_then(|it| presets.get(it)));
    // A preset beats the spawn's arguments.
    let stated = |pinned: Option<&'a str>, given: &'a Option<String>| {
        let given = given.as_deref().map(|value| (value, Origin::Spawn));
        pinned.map(|value| (value, Origin::Preset)).or(given)
    };
    let choice = route.map(Choice::of).unwrap_or_else(|| {
        let model = stated(pins.model, &request.model);
        let effort = stated(pins.effort, &request.effort);
        Choice::stated(policy, model, effort, |it| on_model(policy, it, models))
    });
    let delivery = delivery(policy, request, &choice, pins, presets, models);

    let mut wanted = SpawnRequest {
        history,
        ..request.clone()
    };
    match delivery {
        Delivery::Arguments => {
            // No argument is needed for a value that the named preset supplies.
            let needs_argument = |pinned: Option<&str>, given: &Option<String>| {
                pinned.is_none() || (route.is_some() && given.is_some())
            };
            if needs_argument(pins.model, &request.model) {
                wanted.model = Some(choice.model.to_owned());
            }
            if needs_argument(pins.effort, &request.effort) {
                wanted.effort = choice.effort.map(str::to_owned);
            }
        }
        Delivery::Preset(name) => {
            (wanted.model, wanted.effort) = (None, None);
            wanted.agent_type = Some(name.to_owned());
        }
        Delivery::Impossible => {}
    }
    // Codex would refuse this `agent_type`, yet it is the V1 tool's only way to name a route.
    let mere_route = wanted
        .agent_type
        .take_if(|name| policy.find(name).is_some() && !presets.knows(name));

    let mut corrections = Vec::from_iter(mere_route.map(|route| Reason::NotAType {
        route,
        argument: "agent_type",
    }));
    let differs = (&wanted.model, &wanted.effort) != (&request.model, &request.effort);
    match delivery {
        Delivery::Preset(name) if differs || wanted.agent_type != request.agent_type => {
            let agent_type = name.to_owned();
            corrections.push(Reason::NeedsPreset { agent_type });
        }
        _ if differs => corrections.push(choice.off_route("reasoning_effort")),
        _ => {}
    }
    Routing {
        is_deliverable: delivery != Delivery::Impossible,
        conflict: overriding_preset(presets, &wanted, &choice),
        choice,
        wanted,
        corrections,
    }
}

/// What a preset fixes.
#[derive(Clone, Copy)]
struct Pins<'a> {
    model: Option<&'a str>,
    effort: Option<&'a str>,
}

impl<'a> Pins<'a> {
    fn of(preset: Option<&'a Preset>) -> Self {
        Self {
            model: preset.and_then(|preset| Some(preset.model.as_ref()?.value.as_str())),
            effort: preset.and_then(|preset| Some(preset.effort.as_ref()?.value.as_str())),
        }
    }
}

/// How a child is given the setting that was chosen for it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Delivery<'a> {
    Arguments,
    /// Codex refuses a model outside its catalog as an argument, but accepts it from a preset.
    Preset(&'a str),
    Impossible,
}

fn delivery<'a>(
    policy: &'a Policy,
    request: &'a SpawnRequest,
    choice: &Choice,
    named: Pins,
    presets: &Presets,
    models: &Models,
) -> Delivery<'a> {
    if !policy.has_routes() {
        return Delivery::Impossible;
    }
    let is_implied =
        matches!(choice.model_from, Origin::Route(_)) && policy.fallback().file.is_none();
    if is_implied && (policy.doubts(choice.model, models) || models.is_providers_own(choice.model))
    {
        return Delivery::Impossible;
    }
    if !models.is_providers_own(choice.model) {
        let is_routed = [&choice.model_from, &choice.effort_from]
            .iter()
            .any(|origin| matches!(origin, Origin::Route(_)));
        let is_lacking = match (&choice.effort_from, choice.effort) {
            (Origin::Route(_), Some(effort)) => !models.can_run(choice.model, effort),
            _ => models.get(choice.model).is_none(),
        };
        // The built-in catalog may be older than the user's Codex, so it cannot rule a model out.
        return if is_routed && is_lacking && !models.source.is_built_in() {
            Delivery::Impossible
        } else {
            Delivery::Arguments
        };
    }
    let agent_type = request.agent_type.as_deref();
    let states_effort = choice.effort_from == Origin::Spawn;
    if let Some(name) = agent_type.filter(|_| named.model == Some(choice.model) && !states_effort) {
        return Delivery::Preset(name);
    }
    // Another preset in its place would lose the instructions of the user's own.
    if agent_type.is_some_and(|name| presets.get(name).is_some() && !BUILT_IN.contains(&name)) {
        return Delivery::Impossible;
    }
    let pins_choice = |route: &&Route| {
        let pins = Pins::of(presets.get(&route.name));
        (pins.model, pins.effort) == (Some(choice.model), choice.effort)
    };
    let own = named_route(policy, request).unwrap_or(policy.fallback());
    let mut routes = [own].into_iter().chain(policy.routes.values());
    routes
        .find(pins_choice)
        .map_or(Delivery::Impossible, |route| Delivery::Preset(&route.name))
}

/// The highest effort that any route uses with `model`, or else the model's default.
fn on_model<'a>(policy: &'a Policy, model: &'a str, models: &'a Models) -> Choice<'a> {
    let known = models.get(model);
    // Catalogs list efforts in rising order, and models share their names for them.
    let ladder = known
        .or(models.default_model())
        .map_or(&[][..], |model| &model.efforts);
    let rank = |route: &&Route| {
        ladder
            .iter()
            .position(|effort| *effort == route.setting.effort)
    };
    let routes = policy
        .routes
        .values()
        .filter(|route| route.setting.model == model);
    routes
        .max_by_key(rank)
        .map(Choice::of)
        .unwrap_or_else(|| Choice {
            model,
            model_from: Origin::Spawn,
            effort: known.and_then(|model| model.default_effort.as_deref()),
            effort_from: Origin::ModelDefault,
        })
}

/// Codex applies a preset after our rewrite, so the only way to stop one is to refuse.
fn overriding_preset(presets: &Presets, wanted: &SpawnRequest, choice: &Choice) -> Option<Reason> {
    let preset = presets.applying_to(wanted)?;
    let pins = Pins::of(Some(preset));
    let pairs = [
        pins.model.zip(Some(choice.model)),
        pins.effort.zip(choice.effort),
    ];
    let (pinned, chosen) = pairs
        .into_iter()
        .flatten()
        .find(|(pinned, chosen)| pinned != chosen)?;
    Some(Reason::PresetWins {
        preset: preset.name.clone(),
        pinned: pinned.to_owned(),
        wanted: chosen.to_owned(),
        was_named: wanted.agent_type.is_some(),
    })
}
