//! How a call names its route in Claude Code, and how Claude Code is made to run the route's setting.

use super::{Choice, Origin, Routing};
use crate::agents::claude::FACTS;
pub(super) use crate::agents::claude::config::GENERAL_PURPOSE;
use crate::agents::claude::config::{AgentDefinition, Definitions};
use crate::model::{History, SpawnRequest};
use crate::policy::{Policy, Reason, Route};

/// The `subagent_type`, or else the start of the description. Claude Code ignores letter case in a
/// type, so last of all its built-in `Explore` names the route `explore`, unless the call
/// asks for a model.
pub(super) fn named_route<'a>(policy: &'a Policy, request: &SpawnRequest) -> Option<&'a Route> {
    let agent_type = request.agent_type.as_deref().unwrap_or_default();
    let description = request.task_name.as_deref().unwrap_or_default();
    (policy.find(agent_type))
        .or_else(|| policy.route_of_task(&description.to_lowercase()))
        .or_else(|| {
            policy
                .find(&agent_type.to_lowercase())
                .filter(|_| request.model.is_none())
        })
}

/// `history` is the most that the call may keep.
pub(super) fn route<'a>(
    policy: &'a Policy,
    route: Option<&'a Route>,
    request: &'a SpawnRequest,
    history: Option<History>,
    definitions: &'a Definitions,
) -> Routing<'a> {
    let mut wanted = SpawnRequest {
        history,
        ..request.clone()
    };
    let stays_a_fork = wanted.history_or_default() != History::None;
    if history != request.history {
        wanted.agent_type = None;
    }
    // Claude Code would fail a call whose type is only the name of a route.
    let mere_route = wanted.agent_type.take_if(|name| {
        let is_route = policy.has_routes() && policy.find(&name.to_lowercase()).is_some();
        is_route && !stays_a_fork && definitions.get(name).is_none()
    });
    let definition = definitions.get(wanted.agent_type.as_deref().unwrap_or(GENERAL_PURPOSE));
    let pinned_model = definition.and_then(AgentDefinition::pinned_model);
    let pinned_effort = definition.and_then(AgentDefinition::pinned_effort);

    // The call's arguments beat the definition.
    let stated = |given: &'a Option<String>, pinned: Option<&'a str>| {
        let given = given.as_deref().map(|value| (value, Origin::Spawn));
        given.or(pinned.map(|value| (value, Origin::Preset)))
    };
    let choice = route.map(Choice::of).unwrap_or_else(|| {
        let model = stated(&request.model, pinned_model);
        let effort = stated(&request.effort, pinned_effort);
        Choice::stated(policy, model, effort, |model| on_model(policy, model))
    });
    // A fork ignores both arguments. An agent whose definition we cannot find may pin a cheaper
    // model than the fallback, so it keeps its own unless the call asks for another.
    let is_known = definition.is_some() || route.is_some() || request.model.is_some();
    let is_deliverable = policy.has_routes() && !stays_a_fork && is_known;
    if is_deliverable {
        let argument = |chosen: Option<&str>, given: &Option<String>, pinned| {
            let is_supplied = given.is_none() && pinned == chosen;
            chosen.filter(|_| !is_supplied).map(str::to_owned)
        };
        wanted.model = argument(Some(choice.model), &request.model, pinned_model);
        wanted.effort = argument(choice.effort, &request.effort, pinned_effort);
    }

    let not_a_type = mere_route.map(|route| Reason::NotAType {
        route,
        argument: "subagent_type",
    });
    let differs = (&wanted.model, &wanted.effort) != (&request.model, &request.effort);
    let off_route = differs.then(|| choice.off_route("effort"));
    Routing {
        corrections: not_a_type.into_iter().chain(off_route).collect(),
        choice,
        is_deliverable,
        wanted,
        conflict: None,
    }
}

/// Claude's models share their efforts, so a model gets the effort of the route on it that is
/// nearest to the fallback's. A model that no route uses gets its default.
fn on_model<'a>(policy: &'a Policy, model: &'a str) -> Choice<'a> {
    let rank = |route: &Route| FACTS.effort_rank(&route.setting.effort).unwrap_or_default();
    let routes = policy.routes.values();
    routes
        .filter(|route| route.setting.model == model)
        .min_by_key(|route| rank(route).abs_diff(rank(policy.fallback())))
        .map(Choice::of)
        .unwrap_or_else(|| Choice {
            model,
            model_from: Origin::Spawn,
            effort: Some(&FACTS.default_effort),
            effort_from: Origin::ModelDefault,
        })
}
